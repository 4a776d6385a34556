#include "petsc/mirror.hpp"

#include <petsc/private/matimpl.h>

#include "petsc/aij.hpp"
#include "petsc/mat_type.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {
namespace {

std::uint64_t stamp_of(Mat A) {
  Mat inner = A;
  if (has_type(A, {MATSEQMAIJ, MATMPIMAIJ})) SG_PETSC(MatMAIJGetAIJ(A, &inner));
  return Hash().add(object(A)->state).add(is_aij(inner) ? AijRows::of(inner).values_stamp() : 0).value();
}

struct Mirror {
  static constexpr const char *key = "shellgraph mirror";
  static constexpr const char *transposed_key = "shellgraph transposed mirror";

  Memo<SparseOperator> memo;
  std::uint64_t pattern_stamp = 0, values_stamp = 0, values_hash = 0;

  void follow_pattern(const Reading &reading, AijRows &rows) {
    const std::uint64_t stamp = rows.pattern_stamp();
    memo.get_together(reading, stamp == pattern_stamp ? memo.key : rows.pattern_hash(), [&] {
      const Phase phase(Phase::record, object(rows.matrix));
      values_stamp = 0;
      SparsePattern pattern;
      together(reading.comm(), [&] { pattern = rows.pattern(); });
      return std::make_shared<SparseOperator>(reading.ranks, pattern);
    });
    pattern_stamp = stamp;
  }

  void copy_values(const Device &device, const AijRows &rows, bool from_gpu) const {
    const Phase phase(Phase::update, object(rows.matrix));
    if (from_gpu) {
      const Scalar *owned = rows.owned.gpu_values();
      const Scalar *ghost = rows.ghost.gpu_values();
      follow_petsc(device.stream());
      return memo.kept->set_values(owned, ghost);
    }
    memo.kept->upload_values(rows.owned.host_values(), rows.ghost.host_values());
    log_upload(device, rows.owned.entries() + rows.ghost.entries());
  }

  void follow(const Reading &reading, Mat A, bool is_thorough) {
    AijRows rows = AijRows::of(A);
    follow_pattern(reading, rows);
    together(reading.comm(), [&] {
      // On the GPU, copying the values costs no more than comparing them would.
      const bool from_gpu = reading.device()->is_gpu() && rows.owned.is_on_gpu() && rows.ghost.is_on_gpu();
      const std::uint64_t stamp = rows.values_stamp();
      const std::uint64_t hash = is_thorough && !from_gpu ? rows.values_hash() : 0;
      if (stamp == values_stamp && (!is_thorough || (!from_gpu && hash == values_hash))) return;
      values_stamp = 0;
      copy_values(*reading.device(), rows, from_gpu);
      values_stamp = stamp;
      values_hash = hash;
    });
  }

  // Through a temporary AIJ matrix.
  void follow_copy(const Reading &reading, Mat A, bool transposed, bool is_thorough) {
    const std::uint64_t stamp = stamp_of(A);
    const std::uint64_t hash = is_thorough && is_aij(A) ? AijRows::of(A).values_hash() : 0;
    const bool is_current = memo.kept && memo.ranks == reading.ranks && stamp == values_stamp &&
                            (!is_thorough || (is_aij(A) && hash == values_hash));
    if (!on_any_rank(reading.comm(), !is_current)) return;
    values_stamp = 0;
    Owned<Mat> copy = Owned<Mat>::share(A);
    if (!is_aij(A)) SG_PETSC(MatConvert(A, MATAIJ, MAT_INITIAL_MATRIX, copy.out()));
    if (transposed) {
      Owned<Mat> transpose;
      SG_PETSC(MatTranspose(copy, MAT_INITIAL_MATRIX, transpose.out()));
      copy = std::move(transpose);
    }
    AijRows rows = AijRows::of(copy);
    follow_pattern(reading, rows);
    together(reading.comm(), [&] { copy_values(*reading.device(), rows, false); });
    values_stamp = stamp;
    values_hash = hash;
  }
};

}  // namespace

bool can_mirror(Mat A) {
  return is_aij(A) || has_type(A, {MATSEQMAIJ, MATMPIMAIJ, MATSEQBAIJ, MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ, MATSEQSELL,
                                   MATMPISELL, MATSEQDENSE, MATMPIDENSE, MATSEQDENSECUDA, MATMPIDENSECUDA});
}

bool has_mirror(Mat A) { return find<Mirror>(A) || find<Mirror>(A, Mirror::transposed_key); }

OperatorPtr mirror_matrix(Reading &reading, Mat A, bool transposed, Scrutiny scrutiny) {
  if (!has_mirror(A)) show_in_view(A);
  auto &mirror = attached<Mirror>(A, transposed ? Mirror::transposed_key : Mirror::key);
  if (is_aij(A) && !transposed) {
    mirror.follow(reading, A, scrutiny == Scrutiny::thorough);
  } else {
    mirror.follow_copy(reading, A, transposed, scrutiny == Scrutiny::thorough);
  }
  return mirror.memo.kept;
}

}  // namespace shellgraph
