#include "petsc/internals/plain_mpi.hpp"

#include <dlfcn.h>
#include <petsc/private/sfimpl.h>
#include <petscdevice.h>

#include "petsc/base/options.hpp"

namespace shellgraph {

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

namespace {

// Open MPI and MPICH have this function if they were built with an eye on GPUs.
bool mpi_says_it_is_gpu_aware() {
  auto *query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query && query() != 0;
}

PetscErrorCode update_star_forest(PetscLogEvent /*event*/, int /*thread*/, PetscObject subject, PetscObject /*second*/,
                                  PetscObject /*third*/, PetscObject /*fourth*/) {
  if (subject && subject->classid == PETSCSF_CLASSID)
    reinterpret_cast<PetscSF>(subject)->use_gpu_aware_mpi = PETSC_FALSE;
  return PETSC_SUCCESS;
}

// A PetscSF copies the switch when it is created. Those that exist cannot be listed, but each logs an event before it
// communicates, which is early enough to bring its copy up to date.
void update_star_forests_when_used() {
  PetscLogHandler handler = nullptr;
  SG_PETSC(PetscLogHandlerCreateLegacy(PETSC_COMM_SELF, update_star_forest, nullptr, nullptr, nullptr, &handler));
  SG_PETSC(PetscLogHandlerStart(handler));
  SG_PETSC(PetscLogHandlerDestroy(&handler));  // PETSc holds it until PetscFinalize().
}

}  // namespace

void allow_plain_mpi() {
  if (!use_gpu_aware_mpi || PetscDeviceInitialized(PETSC_DEVICE_CUDA)) return;
  if (bool_option(nullptr, "-use_gpu_aware_mpi") || bool_option(nullptr, "-sf_use_gpu_aware_mpi")) return;
  if (mpi_says_it_is_gpu_aware()) return;
  const bool some_may_have_read_it = PETSCSF_CLASSID != 0 && PetscGlobalSize > 1;
  if (some_may_have_read_it && !PetscDefined(USE_LOG)) return;
  if (some_may_have_read_it) update_star_forests_when_used();
  use_gpu_aware_mpi = PETSC_FALSE;
}

#else

void allow_plain_mpi() {}

#endif

}  // namespace shellgraph
