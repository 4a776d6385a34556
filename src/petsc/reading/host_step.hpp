// An object that PETSc applies itself, on the host, at every replay.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

struct HostStep {
  PetscObject subject;
  PetscErrorCode (*apply)(PetscObject subject, bool transposed, Vec x, Vec y);
  bool transposed;
  Mat shape;  // Has the step's sizes before it is transposed.
  Vec model;  // If there is one, x and y are like it, and otherwise like the vectors of `shape`.
};

OperatorPtr make_host_step(Reading &reading, const std::string &cause, const HostStep &step);

// The vectors through which a host step passes its input and its result.
class HostVectors {
 public:
  HostVectors(DevicePtr device, Owned<Vec> input, Owned<Vec> output)
      : device_(std::move(device)), input_(std::move(input)), output_(std::move(output)) {}

  // Copies x in, calls `code(input, output)`, and copies the result out to y.
  void pass(const Scalar *x, Scalar *y, const std::function<void(Vec input, Vec output)> &code) const;

 private:
  DevicePtr device_;
  Owned<Vec> input_, output_;
};

}  // namespace shellgraph
