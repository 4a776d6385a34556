// For PETSc calls that may well fail, without that being an error of the application's.
#pragma once

#include <string>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// While this lives, PETSc keeps the first error's message here instead of printing it.
class QuietErrors {
 public:
  QuietErrors() { SG_PETSC(PetscPushErrorHandler(keep, this)); }
  QuietErrors(const QuietErrors &) = delete;
  QuietErrors &operator=(const QuietErrors &) = delete;
  ~QuietErrors() {
#if PetscDefined(USE_DEBUG) && !PetscDefined(HAVE_THREADSAFETY)
    petscstack = stack_;
#endif
    (void)PetscPopErrorHandler();
  }

  std::string message;

 private:
  static PetscErrorCode keep(MPI_Comm /*comm*/, int /*line*/, const char * /*function*/, const char * /*file*/,
                             PetscErrorCode code, PetscErrorType type, const char *text, void *self) {
    auto &message = static_cast<QuietErrors *>(self)->message;
    if (type == PETSC_ERROR_INITIAL && message.empty() && text) unless_out_of_memory([&] { message = text; });
    return code;
  }

#if PetscDefined(USE_DEBUG) && !PetscDefined(HAVE_THREADSAFETY)
  // A callback without PetscFunctionBegin pops its callers' frames when it fails, and their returns would abort.
  PetscStack stack_ = petscstack;
#endif
};

}  // namespace shellgraph
