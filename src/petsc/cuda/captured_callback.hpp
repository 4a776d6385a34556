// Captures a callback, and guards against the ways in which that goes wrong without any error.
#pragma once

#include <optional>

#include "petsc/cuda/trial_capture.hpp"
#include "petsc/user_callback.hpp"

namespace shellgraph {

class CapturedCallback {
 public:
  CapturedCallback(const DevicePtr &device, const CallbackSource &source);

  // Collective. Captures again and gives the operator, which stays the same while programs can be patched.
  OperatorPtr record(Reading &reading, const CallbackSource &source);

 private:
  class Work;

  void call(const CallbackSource &source);
  std::string run_directly(const Reading &reading, const CallbackSource &source);
  TrialCapture try_capture(const Reading &reading, const CallbackSource &source);
  std::string verify(const Reading &reading, const CallbackSource &source);
  std::string refresh(const Reading &reading, const CallbackSource &source);
  void refresh_in_callers_capture(const Reading &reading, const CallbackSource &source);
  OperatorPtr repeated_call(const Reading &reading, const CallbackSource &source);

  DevicePtr device_;
  std::shared_ptr<Work> work_;
  Owned<Vec> input_, output_;  // Over the work's buffers, whose addresses the capture holds.
  OperatorPtr op_;
  bool op_fits_in_loop_ = true;
  std::optional<std::uint64_t> verified_shape_, current_stamp_, refused_stamp_;
  std::string refusal_;
};

}  // namespace shellgraph
