// What all of PETSc's objects have, but do not show.
#pragma once

#include <functional>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// A slot of an object's function table. Only install_hook() may replace what PETSc has put there.
template <class Function>
using InPlace = Function *&;

struct VecFunctions {
  InPlace<PetscErrorCode(Vec, Vec *)> duplicate;
  InPlace<PetscErrorCode(Vec, PetscInt, Vec **)> duplicatevecs;
};
VecFunctions functions_of(Vec v);

// PETSc counts an object's changes in its state, and drops what it has cached when that moves on.
PetscObjectState state_of(PetscObject subject);
void increase_state(PetscObject subject);

// What follows an object's header and its table of `functions` functions.
void *fields_after_header(PetscObject subject, int functions);

// Whether PETSc takes the GPU's copy of a Vec or a Mat to be current.
bool is_current_on_gpu(PetscObject subject);

enum class Place { host, gpu };
// Tells PETSc that a Vec or a Mat has been written there. It makes no call into PETSc, so any thread may do it.
void mark_as_written(PetscObject subject, Place place);
// Tells PETSc that its copies on the host and on the GPU are the same, and that the object is as it was in that state.
void mark_as_copied(PetscObject subject, PetscObjectState state);

// Whether the application has replaced the object's arithmetic, so that its entries no longer tell what it does.
bool has_replaced_product(Mat A);
bool has_replaced_inner_product(Vec v);
bool has_own_function(MatNullSpace space);
bool is_in_petscs_library(const void *function);

// While this lives, the vector gets new values at the moment when somebody asks for its array, if anybody does.
class DeferredValues {
 public:
  // True for a plain vector on the host, whose array no other vector shares.
  static bool can_defer(Vec v);

  DeferredValues(Vec v, std::function<void(Scalar *array)> fill);
  DeferredValues(const DeferredValues &) = delete;
  DeferredValues &operator=(const DeferredValues &) = delete;
  ~DeferredValues();

 private:
  static PetscErrorCode fill_and_get(Vec v, PetscScalar **array);

  Vec v_;
  std::function<void(Scalar *array)> fill_;
  const DeferredValues *outer_;
};

}  // namespace shellgraph
