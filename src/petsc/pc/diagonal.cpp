// Diagonal and block-diagonal preconditioners. Their values are found by applying them, so that every variant comes
// out right.
#include "operators/diagonal.hpp"

#include "operators/sparse.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

template <class Kept>
struct Probed {
  Memo<Kept> memo;
  std::uint64_t setups = 0;  // At the time of the values.

  bool needs_values(Reading &reading, PC pc) {
    if (memo.is_new) setups = 0;
    return reading.any_rank(setup_count(pc) != setups);
  }
};

Index size_of(PC pc) { return local_index(row_layout(preconditioning_matrix_of(pc))->n); }

}  // namespace

OperatorPtr read_identity(Reading &reading, PC pc, bool /*transposed*/) {
  return kept_or_made<DiagonalOperator>(reading, pc, 0, size_of(pc));
}

OperatorPtr read_jacobi(Reading &reading, PC pc, bool /*transposed*/) {
  const Index size = size_of(pc);
  auto &jacobi = reading.kept<Probed<DiagonalOperator>>(pc);
  jacobi.memo.get(reading, Hash().add(size),
                  [&] { return std::make_shared<DiagonalOperator>(reading.device(), size); });
  if (jacobi.needs_values(reading, pc)) {
    Owned<Vec> ones;
    Owned<Vec> diagonal;
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), diagonal.out(), ones.out()));
    SG_PETSC(VecSet(ones, 1));
    SG_PETSC(PCApply(pc, ones, diagonal));
    copy_from_vec(*reading.device(), diagonal, jacobi.memo.kept->entries());
    jacobi.setups = setup_count(pc);
  }
  return jacobi.memo.kept;
}

// One application gives one column of every block.
OperatorPtr read_point_block_jacobi(Reading &reading, PC pc, bool transposed) {
  const Index size = size_of(pc);
  const auto block = static_cast<Index>(get(MatGetBlockSize, preconditioning_matrix_of(pc)));
  const Index entries = local_index(PetscInt64{size} * block);
  auto &jacobi = reading.kept<Probed<SparseOperator>>(pc, transposed);
  jacobi.memo.get(reading, Hash().add(size).add(block), [&] {
    std::vector<Index> starts(size + 1);
    std::vector<Index> columns(entries);
    for (Index row = 0; row <= size; ++row) starts[row] = row * block;
    for (Index at = 0; at < entries; ++at) columns[at] = at / block / block * block + at % block;
    return std::make_shared<SparseOperator>(reading.ranks(),
                                            SparsePattern{size, size, {starts.data(), columns.data()}, {}, {}});
  });
  if (jacobi.needs_values(reading, pc)) {
    Owned<Vec> x;
    Owned<Vec> y;
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), y.out(), x.out()));
    std::vector<Scalar> values(entries);
    for (Index column = 0; column < block; ++column) {
      std::vector<Scalar> probe(size);
      for (Index row = column; row < size; row += block) probe[row] = 1;
      set_values(x, probe);
      SG_PETSC((transposed ? PCApplyTranspose : PCApply)(pc, x, y));
      probe = values_of(y);
      for (Index row = 0; row < size; ++row) values[row * block + column] = probe[row];
    }
    reading.together([&] { jacobi.memo.kept->upload_values(values.data(), nullptr); });
    jacobi.setups = setup_count(pc);
  }
  return jacobi.memo.kept;
}

Cost estimate_diagonal(PC pc) {
  Cost cost = Cost::vector_passes(1, static_cast<double>(row_layout(preconditioning_matrix_of(pc))->n));
  cost.iterations_an_edge = 0.16;
  return cost;
}

}  // namespace shellgraph
