#include "preconditioners/block_jacobi.hpp"

#include "petsc/internals/solver.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/pc/readers.hpp"

namespace shellgraph {
namespace {

// The blocks are solved one after the other, so with many of them one host step is faster.
constexpr std::size_t most_blocks = 32;

std::vector<KSP> solvers_of(PC pc) {
  PetscInt count = 0;
  KSP *solvers = nullptr;
  SG_PETSC(PCBJacobiGetSubKSP(pc, &count, nullptr, &solvers));
  return {solvers, solvers + count};
}

bool is_recordable(const std::vector<KSP> &solvers) {
  return !solvers.empty() && solvers.size() <= most_blocks && ranks_of(comm_of(solvers.front())) == 1;
}

}  // namespace

OperatorPtr read_block_jacobi(Reading &reading, PC pc, bool transposed) {
  const std::vector<KSP> solvers = solvers_of(pc);
  reading.refuse_if(!is_recordable(solvers), pc, "a block on several ranks, or more than 32 on one, is not recorded");
  std::vector<OperatorPtr> blocks;
  auto &host_step = reading.kept<Agreement>(pc, transposed);
  const CommunicatorPtr self = reading.on_own_rank(comm_of(solvers.front()), host_step, [&] {
    const InnerUse use{pc, transposed};
    if (solvers.size() > 1) {
      for (KSP solver : solvers) blocks.push_back(read_inner_solve_or_refuse(reading, solver, use));
      return;
    }
    // A single block shares the matrix's storage, so PCApply() hands this setting down.
    SG_PETSC(KSPSetReusePreconditioner(solvers.front(), get(PCGetReusePreconditioner, pc)));
    blocks.push_back(read_inner_solve(reading, solvers.front(), use));
  });
  const Index size = local_index(row_layout(preconditioning_matrix_of(pc))->n);
  return kept_or_made<BlockJacobi>(reading, pc, transposed, size, blocks, self, !host_step.shared.empty());
}

Cost estimate_block_jacobi(PC pc) {
  const std::vector<KSP> solvers = solvers_of(pc);
  if (!is_recordable(solvers))
    return Cost::host_step(static_cast<double>(row_layout(preconditioning_matrix_of(pc))->n));
  Cost cost;
  for (KSP solver : solvers) cost += estimate_inner_solve(solver);
  cost[Cost::exchanges] = cost[Cost::host_steps];
  return cost;
}

}  // namespace shellgraph
