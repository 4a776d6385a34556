#include "petsc/reading/pc_setup.hpp"

#include "petsc/internals/solver.hpp"

namespace shellgraph {
namespace {

struct SetupCounter {
  static constexpr const char *key = "shellgraph setup counter";

  void count(bool is_full) {
    ++all;
    full += is_full ? 1 : 0;
  }

  PetscErrorCode (*setup)(PC) = nullptr;
  PetscErrorCode (*set_jacobi_type)(PC, PCJacobiType) = nullptr;
  std::uint64_t all = 0, full = 0;
};

PetscErrorCode counted_setup(PC pc) {
  return SG_BOUNDARY([&] {
    auto &counter = attached<SetupCounter>(pc);
    counter.count(!keeps_pattern(pc));
    if (counter.setup) SG_PETSC(counter.setup(pc));
  });
}

// This drops Jacobi's diagonal, which the next application makes anew without PCSetUp().
PetscErrorCode counted_set_jacobi_type(PC pc, PCJacobiType type) {
  return SG_BOUNDARY([&] {
    auto &counter = attached<SetupCounter>(pc);
    counter.count(true);
    SG_PETSC(counter.set_jacobi_type(pc, type));
  });
}

const SetupCounter &counter_of(PC pc) {
  auto &counter = attached<SetupCounter>(pc);
  if (functions_of(pc).setup == counted_setup) return counter;
  counter.count(true);  // A new type.
  hook_composed(pc, "PCJacobiSetType_C", counter.set_jacobi_type, counted_set_jacobi_type);
  hook(functions_of(pc).setup, counter.setup, counted_setup);
  return counter;
}

}  // namespace

void set_up_preconditioner(Reading &reading, PC pc) {
  if (reading.any_rank(needs_set_up(pc))) {
    SG_PETSC(PCSetUp(pc));
    SG_PETSC(PCSetUpOnBlocks(pc));
  }
  reading.refuse_if(get(PCGetFailedReason, pc) != PC_NOERROR, pc, "its set-up failed");
}

void set_up_solver(Reading &reading, KSP ksp) {
  const bool has_work = reading.any_rank(needs_set_up(ksp));
  SG_PETSC(KSPSetUp(ksp));  // Even without work to do, this resolves the norm and the side.
  if (has_work) SG_PETSC(KSPSetUpOnBlocks(ksp));
  set_up_preconditioner(reading, pc_of(ksp));
}

std::uint64_t setup_count(PC pc) { return counter_of(pc).all; }
std::uint64_t full_setup_count(PC pc) { return counter_of(pc).full; }

}  // namespace shellgraph
