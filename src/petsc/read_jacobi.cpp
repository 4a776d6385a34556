#include "petsc/read_jacobi.hpp"

#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "operators/diagonal.hpp"
#include "operators/sparse.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {
namespace {

// An operator whose values are found by applying the preconditioner, so that every variant comes out right.
template <class Kept>
struct Probed {
  Memo<Kept> memo;
  std::uint64_t setups = 0;

  bool is_stale(const Reading &reading, PC pc) {
    if (memo.is_new) setups = 0;
    return on_any_rank(reading.comm(), setup_count(pc) != setups);
  }
};

OperatorPtr record_block(Reading &reading, KSP solver, bool transposed) {
  PC inner = nullptr;
  Mat matrix = nullptr;
  SG_PETSC(KSPSetUp(solver));
  SG_PETSC(KSPGetPC(solver, &inner));
  SG_PETSC(KSPGetOperators(solver, &matrix, nullptr));
  if (!has_type(solver, {KSPPREONLY, KSPNONE}) || matrix->nullsp) {
    throw NotRecordable{describe(solver) + ": a block is recorded only with preonly and no null space"};
  }
  // The ranks' blocks may differ, and only these add no step in which all ranks take part.
  if (!has_type(inner, {PCILU, PCICC, PCJACOBI, PCPBJACOBI, PCNONE})) {
    throw NotRecordable{describe(inner) + ": this type is not recorded as a block"};
  }
  expect_bare_method(reading, solver);
  Reading local(comm_of(solver), reading.options, reading.callers_capture);
  OperatorPtr block = record_preconditioner(local, inner, transposed);
  reading.premises.add(local.premises.value());
  return block;
}

}  // namespace

OperatorPtr record_identity(Reading &reading, PC pc) {
  const Index size = local_index(pc->pmat->rmap->n);
  auto &memo = attached<Memo<const Operator>>(pc, "shellgraph identity");
  return memo.get(reading.ranks, size, [&] { return std::make_shared<DiagonalOperator>(size); });
}

OperatorPtr record_jacobi(Reading &reading, PC pc) {
  const Index size = local_index(pc->pmat->rmap->n);
  auto &jacobi = attached<Probed<DiagonalOperator>>(pc, "shellgraph jacobi");
  jacobi.memo.get_together(reading, size, [&] { return std::make_shared<DiagonalOperator>(reading.device(), size); });
  if (jacobi.is_stale(reading, pc)) {
    Owned<Vec> ones;
    Owned<Vec> diagonal;
    SG_PETSC(MatCreateVecs(pc->pmat, diagonal.out(), ones.out()));
    SG_PETSC(VecSet(ones, 1));
    SG_PETSC(PCApply(pc, ones, diagonal));
    copy_from_vec(*reading.device(), diagonal, jacobi.memo.kept->entries());
    jacobi.setups = setup_count(pc);
  }
  return jacobi.memo.kept;
}

// One application gives one column of every block.
OperatorPtr record_point_block_jacobi(Reading &reading, PC pc, bool transposed) {
  PetscInt block_size = 1;
  SG_PETSC(MatGetBlockSize(pc->pmat, &block_size));
  const Index size = local_index(pc->pmat->rmap->n);
  const auto block = static_cast<Index>(block_size);
  const Index entries = local_index(PetscInt64{size} * block);
  auto &jacobi =
      attached<Probed<SparseOperator>>(pc, transposed ? "shellgraph transposed blocks" : "shellgraph blocks");
  jacobi.memo.get_together(reading, Hash().add(size).add(block).value(), [&] {
    std::vector<Index> starts(size + 1);
    std::vector<Index> columns(entries);
    for (Index row = 0; row <= size; ++row) starts[row] = row * block;
    for (Index at = 0; at < entries; ++at) columns[at] = at / block / block * block + at % block;
    return std::make_shared<SparseOperator>(reading.ranks,
                                            SparsePattern{size, size, {starts.data(), columns.data()}, {}, {}});
  });
  if (jacobi.is_stale(reading, pc)) {
    Owned<Vec> x;
    Owned<Vec> y;
    SG_PETSC(MatCreateVecs(pc->pmat, y.out(), x.out()));
    std::vector<Scalar> values(entries);
    for (Index column = 0; column < block; ++column) {
      std::vector<Scalar> probe(size);
      for (Index row = column; row < size; row += block) probe[row] = 1;
      set_values(x, probe);
      SG_PETSC((transposed ? PCApplyTranspose : PCApply)(pc, x, y));
      probe = values_of(y);
      for (Index row = 0; row < size; ++row) values[row * block + column] = probe[row];
    }
    together(reading.comm(), [&] { jacobi.memo.kept->upload_values(values.data(), nullptr); });
    jacobi.setups = setup_count(pc);
  }
  return jacobi.memo.kept;
}

OperatorPtr record_block_jacobi(Reading &reading, PC pc, bool transposed) {
  PetscInt blocks = 0;
  KSP *solvers = nullptr;
  SG_PETSC(PCBJacobiGetSubKSP(pc, &blocks, nullptr, &solvers));
  int ranks_of_block = 1;
  if (blocks == 1) SG_MPI(MPI_Comm_size(comm_of(solvers[0]), &ranks_of_block));
  if (on_any_rank(reading.comm(), blocks != 1 || ranks_of_block != 1)) {
    throw NotRecordable{describe(pc) + ": only one block a rank is recorded"};
  }
  OperatorPtr block;
  std::string cause;
  together(reading.comm(), [&] {
    try {
      SG_PETSC(KSPSetReusePreconditioner(solvers[0], pc->reusepreconditioner));
      block = record_block(reading, solvers[0], transposed);
    } catch (const NotRecordable &refusal) {
      cause = refusal.cause;
    }
  });
  cause = first_text(reading.comm(), cause);
  if (!cause.empty()) throw NotRecordable{cause};
  return block;
}

}  // namespace shellgraph
