#include "petsc/streams/cuda/observer.hpp"

#include <petscmat.h>
#include <petscsf.h>

#include <vector>

#include "petsc/base/events.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/cuda/redirection.hpp"

namespace shellgraph {
namespace {

struct Observer {
  bool is_listening = false, is_observing = false;
  std::string hazard;
  std::vector<LoggedEvent> open_events;
};

Observer &observer() { return process_state<Observer>(); }

bool is_of_class(PetscObject subject, PetscClassId kind) {
  return subject && get(PetscObjectGetClassId, subject) == kind;
}

std::string hazard_of(PetscLogEvent event, PetscObject subject) {
  PetscLogState state = nullptr;
  PetscLogEventInfo info{};
  SG_PETSC(PetscLogGetState(&state));
  SG_PETSC(PetscLogStateEventGetInfo(state, event, &info));
  const std::string_view name = info.name;
  for (const char *waits : {"VecDot", "VecTDot", "VecMDot", "VecMTDot", "VecDotNorm2", "VecNorm", "VecNormalize",
                            "VecMax", "VecMin", "VecReduceArith", "KSPSolve"}) {
    if (name == waits) {
      return "it calls " + std::string(name) + ", which waits for the device; keep such results in device memory";
    }
  }
  if (name == "VecCUDACopyFrom" || name == "VecCUDACopyTo") {
    return "it works on the host; use VecCUDAGetArray() and kernels on the object's stream";
  }
  return is_of_class(subject, PETSCSF_CLASSID) && ranks_of(comm_of(subject)) > 1
             ? "it communicates; use MatShellGraphSetLocalOperation()"
             : "";
}

void on_begin(const LoggedEvent &event) {
  if (!observer().is_observing) return;
  observer().open_events.push_back(event);
  if (observer().hazard.empty()) observer().hazard = hazard_of(event.id, event.first);
  if (event.first) redirect(event.first);
}

void on_end(const LoggedEvent &event) {
  if (!observer().is_observing) return;
  auto &open = observer().open_events;
  const auto match =
      std::find_if(open.rbegin(), open.rend(), [&](const LoggedEvent &other) { return other.id == event.id; });
  if (match != open.rend()) open.erase(std::next(match).base());
}

}  // namespace

void start_observing() {
  observer().hazard.clear();
  observer().open_events.clear();
  if (!PetscDefined(USE_LOG)) return;
  if (!std::exchange(observer().is_listening, true)) listen_to_all_events(on_begin, on_end);
  begin_redirections();
  observer().is_observing = true;
}

void stop_observing() {
  end_redirections();
  observer().is_observing = false;
}

std::string take_observed_hazard() { return std::exchange(observer().hazard, {}); }

void unwind_interrupted_calls() {
  for (auto open = std::exchange(observer().open_events, {}); !open.empty(); open.pop_back()) {
    const LoggedEvent &call = open.back();
    if (is_of_class(call.first, MAT_CLASSID) && is_of_class(call.second, VEC_CLASSID)) {
      auto *input = reinterpret_cast<Vec>(call.second);
      PetscInt locks = 0;
      SG_PETSC(VecLockGet(input, &locks));
      if (locks > 0) SG_PETSC(VecLockReadPop(input));
    }
    SG_PETSC(PetscLogEventEnd(call.id, nullptr, nullptr, nullptr, nullptr));
  }
}

}  // namespace shellgraph
