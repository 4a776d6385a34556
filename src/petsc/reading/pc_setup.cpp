#include "petsc/reading/pc_setup.hpp"

#include <map>

#include "petsc/base/hooks.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/solver_logs.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/device_copy.hpp"

namespace shellgraph {
namespace {

struct SetUps {
  static constexpr const char *key = "shellgraph set-ups";

  void count(bool is_full) {
    ++all;
    full += is_full ? 1 : 0;
  }

  std::uint64_t all = 0, full = 0;
  void (*function)(PC) = set_up_in_petsc;
  SolverLog *log = nullptr;  // If they are timed.
  std::function<bool()> before_blocks;
};

struct SetUpsUnderWay {
  int most_ranks = 0, most_ranks_of_blocks = 0;
};

SolverLog::Activity activity_of_set_up(PC pc) { return keeps_pattern(pc) ? SolverLog::new_values : SolverLog::set_up; }

PetscErrorCode watched_set_up_of_blocks(PC pc) {
  return SG_BOUNDARY([&] {
    auto &set_ups = attached<SetUps>(pc);
    std::optional<Stopwatch> watch;
    if (set_ups.log) watch.emplace(activity_of_set_up(pc), set_ups.log);
    int &most_ranks = process_state<SetUpsUnderWay>().most_ranks_of_blocks;
    const Scoped inside(most_ranks, std::max(most_ranks, ranks_of(comm_of(pc))));
    if (set_ups.before_blocks && !set_ups.before_blocks()) set_ups.before_blocks = nullptr;
    SG_PETSC(original(pc, watched_set_up_of_blocks)(pc));
  });
}

void watch_set_up_of_blocks(PC pc) {
  if (set_up_on_blocks_of(pc)) install_hook(pc, set_up_on_blocks_of(pc), watched_set_up_of_blocks);
}

PetscErrorCode watched_set_up(PC pc) {
  return SG_BOUNDARY([&] {
    auto &set_ups = attached<SetUps>(pc);
    std::optional<Stopwatch> watch;
    if (set_ups.log) watch.emplace(activity_of_set_up(pc), set_ups.log);
    set_ups.count(!keeps_pattern(pc));
    const OneSearchForChanges search;
    int &most_ranks = process_state<SetUpsUnderWay>().most_ranks;
    const Scoped inside(most_ranks, std::max(most_ranks, ranks_of(comm_of(pc))));
    set_ups.function(pc);
    if (set_ups.log || set_ups.before_blocks) watch_set_up_of_blocks(pc);
  });
}

// Another type drops Jacobi's diagonal, which the next application makes anew without PCSetUp().
PetscErrorCode watched_set_jacobi_type(PC pc, PCJacobiType type) {
  return SG_BOUNDARY([&] {
    if (get(PCJacobiGetType, pc) != type) {
      attached<SetUps>(pc).count(true);
      forget_postponed_set_up(pc);
    }
    SG_PETSC(original(pc, watched_set_jacobi_type)(pc, type));
  });
}

const SetUps &counts_of(PC pc) {
  auto &set_ups = attached<SetUps>(pc);
  if (functions_of(pc).setup != watched_set_up) set_ups.count(true);  // Any number may have gone unseen.
  return set_ups;
}

struct PcConstructors {
  struct Wrapped {
    PetscErrorCode (*original)(PC) = nullptr;
    void (*afterwards)(PC) = nullptr;
  };

  std::map<std::string, Wrapped> by_type;
};

// PCSetType() has already named the type.
PetscErrorCode construct_wrapped_pc(PC pc) {
  return SG_BOUNDARY([&] {
    const PcConstructors::Wrapped constructor = process_state<PcConstructors>().by_type.at(std::string(type_of(pc)));
    SG_PETSC(constructor.original(pc));
    constructor.afterwards(pc);
  });
}

}  // namespace

void set_up_preconditioner(Reading &reading, PC pc) {
  if (reading.any_rank(needs_set_up(pc))) {
    SG_PETSC(PCSetUp(pc));
    SG_PETSC(PCSetUpOnBlocks(pc));
  }
  watch_set_ups(pc);
  reading.refuse_if(get(PCGetFailedReason, pc) != PC_NOERROR, pc, "its set-up failed");
}

void set_up_solver(Reading &reading, KSP ksp) {
  const bool has_work = reading.any_rank(needs_set_up(ksp));
  const Scoped last_reason(fields_of(ksp).reason, fields_of(ksp).reason);  // It stands until the solver runs again.
  SG_PETSC(KSPSetUp(ksp));  // Even without work to do, this resolves the norm and the side.
  if (has_work) SG_PETSC(KSPSetUpOnBlocks(ksp));
  set_up_preconditioner(reading, pc_of(ksp));
}

void watch_set_ups(PC pc) {
  if (functions_of(pc).setup == watched_set_up) return;
  auto &set_ups = attached<SetUps>(pc);
  set_ups.count(true);
  set_ups.function = set_up_in_petsc;
  set_ups.before_blocks = nullptr;
  install_hook(pc, functions_of(pc).setup, watched_set_up);
  install_hook(pc, "PCJacobiSetType_C", watched_set_jacobi_type);
}

std::uint64_t setup_count(PC pc) { return counts_of(pc).all; }
std::uint64_t full_setup_count(PC pc) { return counts_of(pc).full; }

bool is_inside_set_up(MPI_Comm comm) { return process_state<SetUpsUnderWay>().most_ranks >= ranks_of(comm); }

bool is_inside_larger_set_up(MPI_Comm comm) {
  const auto &under_way = process_state<SetUpsUnderWay>();
  return std::max(under_way.most_ranks, under_way.most_ranks_of_blocks) > ranks_of(comm);
}

void time_set_ups(PC pc, SolverLog &log) {
  watch_set_ups(pc);
  attached<SetUps>(pc).log = &log;
}

void set_up_by(PC pc, void (*function)(PC)) {
  watch_set_ups(pc);
  attached<SetUps>(pc).function = function;
}

void set_step_before_blocks(Reading &reading, PC pc, std::function<bool()> step) {
  reading.together([&] { watch_set_up_of_blocks(pc); });
  attached<SetUps>(pc).before_blocks = std::move(step);
}

bool has_step_before_blocks(PC pc) { return attached<SetUps>(pc).before_blocks != nullptr; }

void set_up_in_petsc(PC pc) {
  forget_postponed_set_up(pc);
  if (const auto set_up = original(pc, watched_set_up)) SG_PETSC(set_up(pc));
}

void on_constructing(PCType type, void (*function)(PC)) {
  PcConstructors::Wrapped &wrapped = process_state<PcConstructors>().by_type[type];
  wrapped.afterwards = function;
  SG_PETSC(PCInitializePackage());
  SG_PETSC(PetscFunctionListFind(PCList, type, &wrapped.original));
  if (wrapped.original) SG_PETSC(PCRegister(type, construct_wrapped_pc));
}

bool renews(const Reading &reading, PC pc) { return reading.updates && !get(PCGetReusePreconditioner, pc); }

}  // namespace shellgraph
