// What a recorded direct solve does if its result is not accurate.
#pragma once

#include <functional>

#include "comm/recorder.hpp"

namespace shellgraph {

// Unless the solves of all ranks were accurate, all pause and call `rescue`. A rank without a solve passes null.
void record_rescue(Recorder &record, const bool *is_accurate, std::function<void()> rescue);

// For a solve that the host does not attend. Sets the flag if it is not accurate, and never clears it.
void record_failure(Program &program, const bool *is_accurate, bool *has_failed);

}  // namespace shellgraph
