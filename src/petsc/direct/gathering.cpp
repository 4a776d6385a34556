#include "petsc/direct/gathering.hpp"

#include <chrono>
#include <numeric>
#include <thread>

#include "comm/together.hpp"
#include "direct/sparse_factors.hpp"

namespace shellgraph {
namespace {

std::vector<int> starts_from(const std::vector<int> &counts) {
  std::vector<int> starts(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  return starts;
}

std::vector<int> sizes_in(PetscLayout layout) {
  std::vector<int> sizes(layout->size);
  for (int rank = 0; rank < layout->size; ++rank)
    sizes[rank] = static_cast<int>(layout->range[rank + 1] - layout->range[rank]);
  return sizes;
}

void gather_parts(MPI_Comm comm, MPI_Datatype type, const void *own, PetscInt own_count, const std::vector<int> &counts,
                  void *whole) {
  SG_MPI(MPI_Gatherv(own, static_cast<int>(own_count), type, whole, counts.data(), starts_from(counts).data(), type, 0,
                     comm));
}

Owned<Mat> own_rows_of(Mat A) {
  if (starts_with(type_of(A), MATSEQAIJ)) return Owned<Mat>::share(A);
  Owned<Mat> rows;
  SG_PETSC(MatMPIAIJGetLocalMat(A, MAT_INITIAL_MATRIX, rows.out()));
  return rows;
}

std::string cause_of_failure_in(const std::function<void()> &code) {
  try {
    code();
    return "";
  } catch (const Unsolvable &refusal) {
    return refusal.cause;
  } catch (const PetscFailure &failure) {
    return "PETSc failed with the error " + std::to_string(failure.code);
  } catch (const std::exception &error) {
    return error.what();
  }
}

}  // namespace

bool is_first_rank(MPI_Comm comm) { return rank_in(comm) == 0; }

std::string on_solving_ranks(MPI_Comm comm, bool solves, Waiting waiting, const std::function<void()> &code) {
  std::string cause = solves ? cause_of_failure_in(code) : "";
  if (ranks_of(comm) == 1) return cause;
  int has_failed = cause.empty() ? 0 : 1;
  MPI_Request request = MPI_REQUEST_NULL;
  SG_MPI(MPI_Iallreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_MAX, comm, &request));
  while (waiting == Waiting::asleep && !are_complete(&request, 1))
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  SG_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
  return has_failed != 0 ? first_text(comm, cause) : "";
}

cpu_set_t cores_near_first_rank(MPI_Comm comm) {
  char own_node[MPI_MAX_PROCESSOR_NAME] = "", first_node[MPI_MAX_PROCESSOR_NAME] = "";
  int length = 0;
  SG_MPI(MPI_Get_processor_name(own_node, &length));
  std::copy_n(own_node, length, first_node);
  SG_MPI(MPI_Bcast(first_node, sizeof(first_node), MPI_CHAR, 0, comm));
  cpu_set_t own, all;
  if (std::string_view(own_node) != first_node || sched_getaffinity(0, sizeof(own), &own) != 0) CPU_ZERO(&own);
  CPU_ZERO(&all);
  SG_MPI(MPI_Reduce(&own, &all, sizeof(own), MPI_BYTE, MPI_BOR, 0, comm));
  return all;
}

GatheredRows::GatheredRows(Mat A)
    : matrix_(A), own_rows_(own_rows_of(A)), own_(own_rows_), entry_counts_(ranks_of(comm_of(A))) {
  const auto entries = static_cast<int>(own_.entries());
  SG_MPI(MPI_Gather(&entries, 1, MPI_INT, entry_counts_.data(), 1, MPI_INT, 0, comm_of(A)));
}

std::uint64_t GatheredRows::own_pattern_hash() const {
  Hash hash;
  own_.hash_pattern(hash);
  return hash.add(own_.rows()).value();
}

CsrPattern GatheredRows::gather_pattern() {
  const CsrPattern own = own_.pattern();
  MPI_Comm comm = comm_of(matrix_);
  if (ranks_of(comm) == 1) return own;
  std::vector<Index> lengths(own_.rows());
  for (Index row = 0; row < own_.rows(); ++row) lengths[row] = own.length(row);
  together(comm, [&] {
    starts_.assign(1 + (is_first_rank(comm) ? row_layout(matrix_)->N : 0), 0);
    columns_.resize(starts_from(entry_counts_).back());
  });
  gather_parts(comm, MPI_INT32_T, lengths.data(), own_.rows(), sizes_in(row_layout(matrix_)), starts_.data() + 1);
  gather_parts(comm, MPI_INT32_T, own.columns, static_cast<PetscInt>(own_.entries()), entry_counts_, columns_.data());
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  return {starts_.data(), columns_.data()};
}

const Scalar *GatheredRows::gather_values(std::vector<Scalar> &room) {
  MPI_Comm comm = comm_of(matrix_);
  if (ranks_of(comm) == 1) return own_.host_values();
  together(comm, [&] { room.resize(starts_from(entry_counts_).back()); });
  gather_parts(comm, MPIU_SCALAR, own_.host_values(), static_cast<PetscInt>(own_.entries()), entry_counts_,
               room.data());
  return room.data();
}

void gather_vector(PetscLayout layout, const Scalar *own, Scalar *whole) {
  gather_parts(layout->comm, MPIU_SCALAR, own, layout->n, sizes_in(layout), whole);
}

void scatter_vector(PetscLayout layout, const Scalar *whole, Scalar *own) {
  const std::vector<int> sizes = sizes_in(layout);
  SG_MPI(MPI_Scatterv(whole, sizes.data(), starts_from(sizes).data(), MPIU_SCALAR, own, static_cast<int>(layout->n),
                      MPIU_SCALAR, 0, layout->comm));
}

}  // namespace shellgraph
