#include "petsc/base/events.hpp"

#include <petscksp.h>

#include <array>
#include <list>
#include <thread>

#include "petsc/base/objects.hpp"
#include "petsc/base/process_state.hpp"

namespace shellgraph {
namespace {

enum EventEdge { begin_of_event, end_of_event };

struct EventListeners {
  EventListeners() = default;
  EventListeners(const EventListeners &) = delete;
  EventListeners &operator=(const EventListeners &) = delete;
  ~EventListeners() {
    if (handler) (void)PetscLogHandlerStop(handler);
  }

  Owned<PetscLogHandler> handler;
  std::list<std::array<LogListener, 2>> entries;  // By their edge. A listener may add another.
};

template <EventEdge edge>
PetscErrorCode pass_event_on(PetscLogEvent event, int /*thread*/, PetscObject first, PetscObject second,
                             PetscObject third, PetscObject /*fourth*/) {
  return SG_BOUNDARY([&] {
    for (const auto &entry : process_state<EventListeners>().entries) {
      if (entry[edge]) entry[edge]({event, first, second, third});
    }
  });
}

LogListener only_for(PetscLogEvent id, const EventListener &listener) {
  if (!listener) return nullptr;
  return [id, listener, thread = std::this_thread::get_id()](const LoggedEvent &event) {
    if (event.id == id && event.first && std::this_thread::get_id() == thread) listener(event.first, event.third);
  };
}

}  // namespace

void listen_to_events(std::initializer_list<const char *> names, const EventListener &at_begin,
                      const EventListener &at_end) {
  if (!PetscDefined(USE_LOG)) return;
  for (const char *name : names) {
    const PetscLogEvent id = event_named(name);
    listen_to_all_events(only_for(id, at_begin), only_for(id, at_end));
  }
}

void listen_to_all_events(const LogListener &at_begin, const LogListener &at_end) {
  if (!PetscDefined(USE_LOG)) return;
  auto &listeners = process_state<EventListeners>();
  listeners.entries.push_back({at_begin, at_end});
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
