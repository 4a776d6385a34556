#include "petsc/pc_setup.hpp"

#include <petsc/private/pcimpl.h>

#include "comm/together.hpp"
#include "petsc/objects.hpp"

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
    counter.count(pc->flag != SAME_NONZERO_PATTERN);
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
  if (pc->ops->setup == counted_setup) return counter;
  counter.count(true);  // A new type.
  hook_composed(pc, "PCJacobiSetType_C", counter.set_jacobi_type, counted_set_jacobi_type);
  hook(pc->ops->setup, counter.setup, counted_setup);
  return counter;
}

}  // namespace

void set_up_preconditioner(MPI_Comm comm, PC pc) {
  SG_PETSC(PCSetUp(pc));
  SG_PETSC(PCSetUpOnBlocks(pc));
  if (on_any_rank(comm, pc->failedreason != PC_NOERROR)) throw NotRecordable{describe(pc) + ": its set-up failed"};
}

std::uint64_t setup_count(PC pc) { return counter_of(pc).all; }
std::uint64_t full_setup_count(PC pc) { return counter_of(pc).full; }

}  // namespace shellgraph
