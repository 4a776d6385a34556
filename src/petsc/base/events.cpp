#include "petsc/base/events.hpp"

#include <petscksp.h>

#include <list>
#include <thread>

#include "petsc/base/objects.hpp"
#include "petsc/base/process_state.hpp"

namespace shellgraph {
namespace {

enum EventEdge { begin_of_event, end_of_event };

struct EventListeners {
  struct Entry {
    PetscLogEvent event;
    EventListener at[2];
  };

  EventListeners() = default;
  EventListeners(const EventListeners &) = delete;
  EventListeners &operator=(const EventListeners &) = delete;
  ~EventListeners() {
    if (handler) (void)PetscLogHandlerStop(handler);
  }

  Owned<PetscLogHandler> handler;
  std::list<Entry> entries;  // A listener may add another.
  std::thread::id thread = std::this_thread::get_id();
};

template <EventEdge edge>
PetscErrorCode pass_event_on(PetscLogEvent event, int /*thread*/, PetscObject subject, PetscObject /*second*/,
                             PetscObject result, PetscObject /*fourth*/) {
  return SG_BOUNDARY([&] {
    const auto &listeners = process_state<EventListeners>();
    if (!subject || std::this_thread::get_id() != listeners.thread) return;
    for (const auto &entry : listeners.entries) {
      if (entry.event == event && entry.at[edge]) entry.at[edge](subject, result);
    }
  });
}

}  // namespace

void listen_to_events(std::initializer_list<const char *> names, const EventListener &at_begin,
                      const EventListener &at_end) {
  if (!PetscDefined(USE_LOG)) return;
  auto &listeners = process_state<EventListeners>();
  for (const char *name : names) listeners.entries.push_back({event_named(name), {at_begin, at_end}});
  if (listeners.handler) return;
  SG_PETSC(PetscLogHandlerCreateLegacy(PETSC_COMM_SELF, pass_event_on<begin_of_event>, pass_event_on<end_of_event>,
                                       nullptr, nullptr, listeners.handler.out()));
  SG_PETSC(PetscLogHandlerStart(listeners.handler));
}

PetscLogEvent event_named(const char *name) {
  PetscLogEvent event = -1;
  SG_PETSC(MatInitializePackage());
  SG_PETSC(PCInitializePackage());
  SG_PETSC(KSPInitializePackage());
  SG_PETSC(PetscLogEventGetId(name, &event));
  return event;
}

void set_event_active(PetscLogEvent event, bool is_active) {
  PetscLogState state = nullptr;
  SG_PETSC(PetscLogGetState(&state));
  if (!state) return;
  // PetscLogEventSetActiveAll() reaches only the current stage.
  for (PetscLogStage stage = 0, stages = local_index(get(PetscLogStateGetNumStages, state)); stage < stages; ++stage)
    SG_PETSC(PetscLogStateEventSetActive(state, stage, event, is_active ? PETSC_TRUE : PETSC_FALSE));
}

}  // namespace shellgraph
