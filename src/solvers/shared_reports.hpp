// The outermost solve's list of reports, as the inner solves of the same program find it.
#pragma once

#include <functional>

#include "runtime/error.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

struct SolveState;

// There is no telling how many reports inner solves will make. So the program pauses when the list is nearly full, and
// the host empties it.
struct SharedReports {
  // More than all levels of solves can add between two looks at the list's length.
  static constexpr int reserve = 256;

  static const SharedReports &of(Program &program) {
    return program.shared_by<SharedReports>(&program, []() -> std::shared_ptr<SharedReports> {
      throw Error(Error::Kind::state, "An inner solve can report only inside a recorded solve");
    });
  }

  SolveState *outermost;
  std::function<void()> empty;
};

}  // namespace shellgraph
