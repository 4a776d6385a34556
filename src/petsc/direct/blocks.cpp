#include "petsc/direct/blocks.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/direct/choice.hpp"
#include "petsc/internals/factor_matrix.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/pc_setup.hpp"

namespace shellgraph {
namespace {

void give_roles_to_blocks(PC parent) {
  const std::vector<KSP> solvers = block_solvers_of(parent);
  if (solvers.empty() || ranks_of(comm_of(solvers.front())) > 1) return;
  if (solvers.size() == 1 && ranks_of(comm_of(parent)) == 1) return;
  const bool is_copy = has_type(parent, {PCREDUNDANT});
  const bool may_gain = may_blocks_gain(parent, solvers.size(), is_copy);
  for (KSP solver : solvers) {
    if (pc_of(solver)) attached<BlockRole>(pc_of(solver)) = {solver, is_copy, may_gain};
  }
}

PetscErrorCode set_up_parent(PC pc) {
  return SG_BOUNDARY([&] {
    const bool is_new = !keeps_pattern(pc);
    SG_PETSC(original(pc, set_up_parent)(pc));
    if (is_new) give_roles_to_blocks(pc);
  });
}

}  // namespace

void watch_parents_of_blocks() {
  for (const PCType type : {PCASM, PCBJACOBI, PCREDUNDANT})
    on_constructing(type, [](PC pc) { install_hook(pc, functions_of(pc).setup, set_up_parent); });
}

}  // namespace shellgraph
