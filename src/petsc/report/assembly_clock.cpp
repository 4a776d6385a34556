#include "petsc/report/assembly_clock.hpp"

#include "petsc/base/events.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/solver_logs.hpp"

namespace shellgraph {
namespace {

// An event for each MatSetValues() would slow an assembly down, so it is on only until the first call has ended.
struct AssemblyClock {
  std::optional<double> seconds;
  PetscLogEvent insertion = -1;
  int open_insertions = 0;
  bool is_under_way = false;
  std::optional<double> start;   // An assembly inside a solver has none.
  PetscObject ending = nullptr;  // The outermost matrix that is in MatAssemblyEnd().
};

double time_outside_solvers() { return MPI_Wtime() - seconds_in_solvers(); }

AssemblyClock &note_assembly() {
  auto &clock = process_state<AssemblyClock>();
  if (!std::exchange(clock.is_under_way, true) && !Stopwatch::is_any_running()) clock.start = time_outside_solvers();
  return clock;
}

void begin_insertion(PetscObject /*A*/, PetscObject /*unused*/) { ++note_assembly().open_insertions; }

void end_insertion(PetscObject /*A*/, PetscObject /*unused*/) {
  auto &clock = process_state<AssemblyClock>();
  if (--clock.open_insertions <= 0) set_event_active(clock.insertion, false);
}

void begin_ending(PetscObject A, PetscObject /*unused*/) {
  AssemblyClock &clock = note_assembly();
  if (!clock.ending) clock.ending = A;
}

void end_ending(PetscObject A, PetscObject /*unused*/) {
  auto &clock = process_state<AssemblyClock>();
  if (A != clock.ending) return;
  clock.ending = nullptr;
  // A solver that runs between the application's entries assembles matrices of its own.
  if (clock.start && Stopwatch::is_any_running()) return;
  if (const auto start = std::exchange(clock.start, std::nullopt))
    clock.seconds = clock.seconds.value_or(0) + time_outside_solvers() - *start;
  clock.is_under_way = false;
  clock.open_insertions = 0;
  set_event_active(clock.insertion, true);
}

}  // namespace

void start_assembly_clock() {
  if (!PetscDefined(USE_LOG)) return;
  auto &clock = process_state<AssemblyClock>();
  clock.seconds = 0;
  clock.insertion = event_named("MatSetValues");
  listen_to_events({"MatSetValues"}, begin_insertion, end_insertion);
  listen_to_events({"MatSetValuesCOO", "MatAssemblyBegin"}, [](PetscObject, PetscObject) { note_assembly(); }, {});
  listen_to_events({"MatAssemblyEnd"}, begin_ending, end_ending);
  set_event_active(clock.insertion, true);
}

std::optional<double> seconds_in_assemblies() { return process_state<AssemblyClock>().seconds; }

}  // namespace shellgraph
