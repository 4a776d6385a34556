#pragma once

#include "support.hpp"

// How many times PETSc does something, as -log_view would say. The log ends with this object, since a debug PETSc's log
// waits for all ranks, and later tests make one rank fail. PETSc has room for four logs, and the plugin and -log take
// one each, so keep at most two of these at a time.
class EventCount {
 public:
  explicit EventCount(const char *name) {
    OK(PetscLogEventGetId(name, &event_));
    OK(PetscLogHandlerCreate(PETSC_COMM_WORLD, &log_));
    OK(PetscLogHandlerSetType(log_, PETSCLOGHANDLERDEFAULT));
    OK(PetscLogHandlerStart(log_));
  }
  EventCount(const EventCount &) = delete;
  EventCount &operator=(const EventCount &) = delete;
  ~EventCount() {
    (void)PetscLogHandlerStop(log_);
    (void)PetscLogHandlerDestroy(&log_);
  }

  int since() const {
    PetscEventPerfInfo *info = nullptr;
    OK(PetscLogHandlerGetEventPerfInfo(log_, 0, event_, &info));
    return info->count;
  }

 private:
  PetscLogEvent event_ = 0;
  PetscLogHandler log_ = nullptr;
};
