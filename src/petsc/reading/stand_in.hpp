// For work that the device does in place of a part of PETSc's set-up, outside any solve.
#pragma once

#include <new>

#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {

// Gives what `work` gives. False also if the application is capturing or memory is short, and PETSc must do it.
template <class Work>
bool try_in_place_of_petsc(const Device &device, const Work &work) {
  if (device.is_gpu() && application_is_capturing()) return false;
  const RelaxedCapture relaxed;
  try {
    follow_application(device.stream());
    return work();
  } catch (const std::bad_alloc &) {
    return false;
  } catch (const Error &error) {
    if (error.kind() != Error::Kind::memory) throw;
    return false;
  }
}

}  // namespace shellgraph
