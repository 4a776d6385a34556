#include "petsc/multigrid/owning_solver.hpp"

#include <memory>

#include "petsc/base/objects.hpp"
#include "petsc/internals/solver.hpp"

namespace shellgraph {
namespace {

// The solver holds this, and its preconditioner a weak pointer.
constexpr const char *solver_handle_key = "shellgraph solver handle";

}  // namespace

void note_owning_solver(KSP ksp) {
  attached<std::weak_ptr<KSP>>(pc_of(ksp), solver_handle_key) = attached<std::shared_ptr<KSP>>(ksp, solver_handle_key) =
      std::make_shared<KSP>(ksp);
}

KSP owning_solver_of(PC pc) {
  const auto *handle = find<std::weak_ptr<KSP>>(pc, solver_handle_key);
  const std::shared_ptr<KSP> solver = handle ? handle->lock() : nullptr;
  return solver && pc_of(*solver) == pc ? *solver : nullptr;
}

}  // namespace shellgraph
