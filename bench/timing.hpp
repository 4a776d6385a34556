#pragma once

#include <petscshellgraph.h>

#include <algorithm>
#include <functional>
#include <vector>

#ifdef SHELLGRAPH_HAVE_CUDA
#include <cuda_runtime.h>
#endif

inline bool has_gpu() {
  PetscBool has = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_SELF, ShellGraphHasGPU(&has));
  return has;
}

// Seconds, from when all ranks and their GPUs are idle until they are again.
inline double time_once(const std::function<PetscErrorCode()> &work) {
  const auto now = [] {
#ifdef SHELLGRAPH_HAVE_CUDA
    if (has_gpu()) cudaDeviceSynchronize();
#endif
    MPI_Barrier(PETSC_COMM_WORLD);
    return MPI_Wtime();
  };
  const double start = now();
  PetscCallAbort(PETSC_COMM_WORLD, work());
  return now() - start;
}

struct Timing {
  double first, median, spread;  // The spread is the range of the warm runs over their median.
};

inline Timing time_warm(double first_time, PetscInt repeats, const std::function<PetscErrorCode()> &warm) {
  std::vector<double> times(std::max<PetscInt>(repeats, 1));
  for (double &time : times) time = time_once(warm);
  std::sort(times.begin(), times.end());
  const double median = times[times.size() / 2];
  return {first_time, median, (times.back() - times.front()) / median};
}
