// Working while the application captures a graph of its own.
#pragma once

#include <petscvec.h>

#include <optional>

#include "petsc/internals/objects.hpp"
#include "petsc/streams/routing.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

// If `capturing`, lets set-up work run meanwhile: allocation is allowed, and PETSc keeps off the legacy stream.
class BesideCapture {
 public:
  BesideCapture(bool capturing, Backend backend);

 private:
  std::optional<RelaxedCapture> relaxed_;
  std::optional<Routing> routing_;
};

// Allocating a vector's device array, or uploading to it, waits for the stream, so it cannot be done on a capturing
// one.
void move_to_gpu_beside_capture(Vec v);

// The object lives as long as the graph that the stream is capturing.
void keep_with_callers_graph(StreamView stream, PetscObject read);
void keep_with_callers_graph(StreamView stream, std::shared_ptr<const void> resource);

// The same for a Vec or a Mat that the graph writes. Each launch also tells PETSc that it has changed. Otherwise PETSc
// would go on using a cached norm, or an older copy on the other side.
void mark_at_each_launch(StreamView stream, PetscObject written, Place place = Place::gpu);

}  // namespace shellgraph
