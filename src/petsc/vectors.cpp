#include "petsc/vectors.hpp"

#include <random>

#include "comm/mpi.hpp"
#include "petsc/report.hpp"

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#include <petscdevice_cuda.h>
#endif

namespace shellgraph {

Index local_size(Vec v) {
  PetscInt size = 0;
  SG_PETSC(VecGetLocalSize(v, &size));
  return local_index(size);
}

PetscInt largest_local_size(PetscLayout layout) {
  PetscInt largest = 0;
  for (int rank = 0; rank < layout->size; ++rank)
    largest = std::max(largest, layout->range[rank + 1] - layout->range[rank]);
  return largest;
}

bool is_cuda(Vec v) { return has_type(v, {VECSEQCUDA, VECMPICUDA}); }

bool is_on_gpu(const Device &device, Vec v) {
  PetscBool is_bound = PETSC_FALSE;
  SG_PETSC(VecBoundToCPU(v, &is_bound));
  return device.is_gpu() && is_cuda(v) && !is_bound;
}

Owned<Vec> duplicate(Vec v) {
  Owned<Vec> copy;
  SG_PETSC(VecDuplicate(v, copy.out()));
  return copy;
}

void unlock(Vec v) {
  PetscInt locks = 0;
  SG_PETSC(VecLockGet(v, &locks));
  for (; locks > 0; --locks) SG_PETSC(VecLockReadPop(v));
}

void follow_petsc([[maybe_unused]] StreamView stream) {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  if (!stream) return;
  Event event;
  if (PetscDefaultCudaStream) event.order(PetscDefaultCudaStream, stream);
  // The event waits for all blocking streams, as any work on the legacy stream does.
  if (!legacy_stream_is_barred()) event.order(cudaStreamLegacy, stream);
#endif
}

const Scalar *array_to_read(const Device &device, Vec v) {
  if (!is_on_gpu(device, v)) return nullptr;
  const PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayReadAndMemType(v, &array, nullptr));
  const Scalar *kept = ours(array);
  SG_PETSC(VecRestoreArrayReadAndMemType(v, &array));
  return kept;
}

Scalar *array_to_write(const Device &device, Vec v, bool keeps_values) {
  if (!is_on_gpu(device, v)) return nullptr;
  PetscScalar *array = nullptr;
  SG_PETSC((keeps_values ? VecGetArrayAndMemType : VecGetArrayWriteAndMemType)(v, &array, nullptr));
  Scalar *kept = ours(array);
  SG_PETSC((keeps_values ? VecRestoreArrayAndMemType : VecRestoreArrayWriteAndMemType)(v, &array));
  SG_PETSC(PetscObjectStateIncrease(object(v)));
  return kept;
}

void copy_from_vec(const Device &device, Vec from, Scalar *to) {
  const std::size_t size = local_size(from);
  if (const Scalar *array = array_to_read(device, from)) {
    follow_petsc(device.stream());
    return device.copy(to, array, size * sizeof(Scalar));
  }
  const PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayRead(from, &array));
  device.copy(to, array, size * sizeof(Scalar));
  SG_PETSC(VecRestoreArrayRead(from, &array));
  log_upload(device, size);
}

void copy_to_vec(const Device &device, const Scalar *from, Vec to) {
  const std::size_t size = local_size(to);
  if (Scalar *array = array_to_write(device, to, false)) {
    follow_petsc(device.stream());
    return device.copy(array, from, size * sizeof(Scalar));
  }
  PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayWrite(to, &array));
  device.copy(array, from, size * sizeof(Scalar));
  SG_PETSC(VecRestoreArrayWrite(to, &array));
  log_download(device, size);
}

std::vector<Scalar> values_of(Vec v) {
  const PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayRead(v, &array));
  std::vector<Scalar> values(ours(array), ours(array) + local_size(v));
  SG_PETSC(VecRestoreArrayRead(v, &array));
  return values;
}

void set_values(Vec v, const std::vector<Scalar> &values) {
  PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayWrite(v, &array));
  std::copy(values.begin(), values.end(), ours(array));
  SG_PETSC(VecRestoreArrayWrite(v, &array));
}

std::vector<Scalar> random_values(Index size, unsigned seed) {
  int rank = 0;
  SG_MPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  std::minstd_rand generator(1 + seed + 7919U * static_cast<unsigned>(rank));
  generator.discard(4);
  std::vector<Scalar> values(size);
  auto *parts = reinterpret_cast<Real *>(values.data());
  std::generate_n(parts, values.size() * reals_per_scalar,
                  [&] { return static_cast<Real>(generator()) * Real(0x1p-30) - 1; });
  return values;
}

Real relative_difference(MPI_Comm comm, const std::vector<Scalar> &actual, const std::vector<Scalar> &expected) {
  enum { difference, size, not_finite };
  Real largest[3] = {};
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!is_finite(actual[i]) || !is_finite(expected[i])) {
      largest[not_finite] = 1;
      break;
    }
    largest[difference] = std::max(largest[difference], magnitude(actual[i] - expected[i]));
    largest[size] = std::max(largest[size], magnitude(expected[i]));
  }
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, largest, 3, mpi_real(), MPI_MAX, comm));
  if (largest[not_finite] > 0) return NAN;
  if (largest[difference] == 0) return 0;
  return largest[size] == 0 ? Real(INFINITY) : largest[difference] / largest[size];
}

}  // namespace shellgraph
