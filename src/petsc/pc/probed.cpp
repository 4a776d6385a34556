// Diagonal, block-diagonal and dense preconditioners. Their values are found by applying them, so that every variant
// comes out right.
#include <numeric>

#include "operators/diagonal.hpp"
#include "operators/sparse/sparse.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "preconditioners/dense_inverse.hpp"

namespace shellgraph {
namespace {

template <class Kept>
struct Probed {
  ReusableMemo<Kept> memo;
  std::uint64_t setups = 0;  // At the time of the values.

  // Calls `find` if the operator is missing or out of date.
  template <class Find>
  OperatorPtr read(Reading &reading, PC pc, const Find &find) {
    if (reading.any_rank(setup_count(pc) != setups || !memo.kept || memo.ranks != reading.ranks())) {
      setups = 0;
      find(memo);
      setups = setup_count(pc);
    }
    return memo.kept;
  }
};

Index size_of(PC pc) { return local_index(row_layout(preconditioning_matrix_of(pc))->n); }

class Probe {
 public:
  Probe(PC pc, bool transposed) : pc_(pc), transposed_(transposed) {
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), y_.out(), x_.out()));
  }

  // Collective. Takes and gives this rank's entries.
  std::vector<Scalar> operator()(const std::vector<Scalar> &x) const {
    set_values(x_, x);
    SG_PETSC((transposed_ ? PCApplyTranspose : PCApply)(pc_, x_, y_));
    return values_of(y_);
  }

 private:
  PC pc_;
  bool transposed_;
  Owned<Vec> x_, y_;
};

// The dense blocks on the diagonal of this rank's rows.
struct DiagonalBlocks {
  explicit DiagonalBlocks(PC pc) {
    Mat P = preconditioning_matrix_of(pc);
    PetscInt count = 0;
    const PetscInt *sizes = nullptr;
    if (has_type(pc, {PCVPBJACOBI})) SG_PETSC(MatGetVariableBlockSizes(P, &count, &sizes));
    const PetscInt fixed_size = get(MatGetBlockSize, P);
    for (PetscInt k = 0; static_cast<Index>(first_columns.size()) < size_of(pc); ++k) {
      const Index size = local_index(k < count ? sizes[k] : fixed_size),
                  first = static_cast<Index>(first_columns.size());
      widest = std::max(widest, size);
      for (Index row = 0; row < size; ++row) {
        first_columns.push_back(first);
        starts.push_back(local_index(PetscInt64{starts.back()} + size));
      }
    }
  }

  std::shared_ptr<SparseOperator> make_operator(const CommunicatorPtr &ranks) const {
    const auto size = static_cast<Index>(first_columns.size());
    std::vector<Index> columns(starts.back());
    for (Index row = 0; row < size; ++row)
      std::iota(columns.begin() + starts[row], columns.begin() + starts[row + 1], first_columns[row]);
    return std::make_shared<SparseOperator>(ranks, SparsePattern{size, size, {starts.data(), columns.data()}, {}, {}});
  }

  // One application gives one column of every block.
  std::vector<Scalar> find_values(const Probe &probe, MPI_Comm comm) const {
    const auto size = static_cast<Index>(first_columns.size());
    double columns = widest;
    keep_largest(comm, &columns, 1);
    std::vector<Scalar> values(starts.back());
    for (Index column = 0; column < static_cast<Index>(columns); ++column) {
      std::vector<Scalar> v(size);
      for (Index row = 0; row < size; ++row) v[row] = Real(row == first_columns[row] + column ? 1 : 0);
      v = probe(v);
      for (Index row = 0; row < size; ++row) {
        if (starts[row] + column < starts[row + 1]) values[starts[row] + column] = v[row];
      }
    }
    return values;
  }

  std::vector<Index> starts{0}, first_columns;  // For each row.
  Index widest = 0;
};

}  // namespace

OperatorPtr read_identity(Reading &reading, PC pc, bool /*transposed*/) {
  return kept_or_made<DiagonalOperator>(reading, pc, 0, size_of(pc));
}

OperatorPtr read_jacobi(Reading &reading, PC pc, bool /*transposed*/) {
  const Index size = size_of(pc);
  return reading.kept<Probed<DiagonalOperator>>(pc).read(reading, pc, [&](auto &memo) {
    memo.get(reading, Hash().add(size), [&] { return std::make_shared<DiagonalOperator>(reading.device(), size); });
    Owned<Vec> ones;
    Owned<Vec> diagonal;
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), diagonal.out(), ones.out()));
    SG_PETSC(VecSet(ones, 1));
    SG_PETSC(PCApply(pc, ones, diagonal));
    copy_from_vec(*reading.device(), diagonal, memo.kept->entries());
  });
}

OperatorPtr read_point_block_jacobi(Reading &reading, PC pc, bool transposed) {
  return reading.kept<Probed<SparseOperator>>(pc, transposed).read(reading, pc, [&](auto &memo) {
    const DiagonalBlocks blocks(pc);
    memo.get(reading, Hash().add(blocks.starts), [&] { return blocks.make_operator(reading.ranks()); });
    const std::vector<Scalar> values = blocks.find_values(Probe(pc, transposed), reading.comm());
    reading.together([&] { memo.kept->upload_values(values.data(), nullptr); });
  });
}

OperatorPtr read_svd(Reading &reading, PC pc, bool transposed) {
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  reading.refuse_if(layout->N > largest_dense_size || layout->n != column_layout(preconditioning_matrix_of(pc))->n, pc,
                    "only a square matrix with up to 2000 rows is recorded");
  const Index size = local_index(layout->N), first = local_index(layout->rstart), last = local_index(layout->rend);
  return reading.kept<Probed<SparseOperator>>(pc, transposed).read(reading, pc, [&](auto &memo) {
    memo.get(reading, Hash().add(size).add(first).add(last),
             [&] { return make_dense_rows(reading.ranks(), size, first, last); });
    const Probe probe(pc, transposed);
    std::vector<std::vector<Scalar>> columns;
    for (Index j = 0; j < size; ++j) {
      std::vector<Scalar> unit(last - first);
      if (j >= first && j < last) unit[j - first] = 1;
      columns.push_back(probe(unit));
    }
    reading.together([&] {
      upload_dense_rows(
          size, first, last, [&](Index i, Index j) { return columns[j][i - first]; }, *memo.kept);
    });
  });
}

Cost estimate_svd(PC pc) {
  const PetscInt size = row_layout(preconditioning_matrix_of(pc))->N;
  if (size > largest_dense_size) return Cost::host_step(rows_of(pc));
  const double entries = rows_of(pc) * static_cast<double>(size);
  Cost cost = Cost::sparse_product(entries);
  cost[Cost::update_seconds] = static_cast<double>(size) * (5e-6 + 2e-9 * entries);  // An application for each column.
  cost[Cost::recording_seconds] += cost[Cost::update_seconds];
  return cost;
}

Cost estimate_diagonal(PC pc) {
  Cost cost = Cost::vector_passes(1, rows_of(pc));
  cost.iterations_an_edge = 0.16;
  return cost;
}

}  // namespace shellgraph
