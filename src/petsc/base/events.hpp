// Listens to PETSc's logging events. PETSc has room for only four log handlers, so all listeners share one.
#pragma once

#include <petsclog.h>

#include <functional>
#include <initializer_list>

namespace shellgraph {

// Gets the event's first object, such as the KSP, and its third, which for a solve is the solution.
using EventListener = std::function<void(PetscObject subject, PetscObject result)>;

// Listens until PetscFinalize(), to events of Mat, PC or KSP. Either function may be empty. An error skips the end of
// an event, and a PETSc without logging has none.
void listen_to_events(std::initializer_list<const char *> names, const EventListener &at_begin,
                      const EventListener &at_end);

struct LoggedEvent {
  PetscLogEvent id;
  PetscObject first, second, third;  // Any may be null.
};
using LogListener = std::function<void(const LoggedEvent &)>;
// The same for the events of all classes, and of all threads.
void listen_to_all_events(const LogListener &at_begin, const LogListener &at_end);

PetscLogEvent event_named(const char *name);
// In all stages.
void set_event_active(PetscLogEvent event, bool is_active);

}  // namespace shellgraph
