#include "petsc/internals/plain_mpi.hpp"

#include <dlfcn.h>
#include <petsc/private/sfimpl.h>
#include <petscdevice.h>

#include "petsc/base/events.hpp"
#include "petsc/base/options.hpp"

namespace shellgraph {

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

namespace {

// Open MPI and MPICH have this function if they were built with an eye on GPUs.
bool mpi_says_it_is_gpu_aware() {
  auto *query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query && query() != 0;
}

// A PetscSF copies the switch when it is created. Those that exist cannot be listed, but each logs an event before it
// communicates, which is early enough to bring its copy up to date.
void update_star_forest(const LoggedEvent &event) {
  if (event.first && event.first->classid == PETSCSF_CLASSID)
    reinterpret_cast<PetscSF>(event.first)->use_gpu_aware_mpi = PETSC_FALSE;
}

}  // namespace

void allow_plain_mpi() {
  if (!use_gpu_aware_mpi || PetscDeviceInitialized(PETSC_DEVICE_CUDA)) return;
  if (bool_option(nullptr, "-use_gpu_aware_mpi") || bool_option(nullptr, "-sf_use_gpu_aware_mpi")) return;
  if (mpi_says_it_is_gpu_aware()) return;
  const bool some_may_have_read_it = PETSCSF_CLASSID != 0 && PetscGlobalSize > 1;
  if (some_may_have_read_it && !PetscDefined(USE_LOG)) return;
  if (some_may_have_read_it) listen_to_all_events(update_star_forest, nullptr);
  use_gpu_aware_mpi = PETSC_FALSE;
}

#else

void allow_plain_mpi() {}

#endif

}  // namespace shellgraph
