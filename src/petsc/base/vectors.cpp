#include "petsc/base/vectors.hpp"

#include "comm/mpi.hpp"
#include "comm/together.hpp"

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

Owned<Vec> duplicate(Vec v) {
  Owned<Vec> copy;
  SG_PETSC(VecDuplicate(v, copy.out()));
  return copy;
}

Owned<Vec> copy_with_type(Vec v, VecType type) {
  Owned<Vec> copy;
  SG_PETSC(VecCreate(comm_of(v), copy.out()));
  SG_PETSC(VecSetLayout(copy, get(VecGetLayout, v)));
  SG_PETSC(VecSetType(copy, type));
  set_values(copy, values_of(v));
  return copy;
}

void unlock(Vec v) {
  PetscInt locks = 0;
  SG_PETSC(VecLockGet(v, &locks));
  for (; locks > 0; --locks) SG_PETSC(VecLockReadPop(v));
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

Buffer<Scalar> random_on(const DevicePtr &device, Index size, unsigned seed) {
  return random_vector(device, size, seed + 7919U * static_cast<unsigned>(PetscGlobalRank));
}

std::vector<Scalar> random_values(Index size, unsigned seed) {
  return random_on(std::make_shared<Device>(Backend::host), size, seed).download();
}

Real relative_difference(MPI_Comm comm, Largest largest) {
  double both[] = {largest.difference, largest.expected};
  expect_all_ranks(comm);
  keep_largest(comm, both, 2);
  if (std::isinf(both[1])) return NAN;
  if (both[0] == 0) return 0;
  return static_cast<Real>(both[1] == 0 ? INFINITY : both[0] / both[1]);
}

Real relative_difference(MPI_Comm comm, const std::vector<Scalar> &actual, const std::vector<Scalar> &expected) {
  const auto host = std::make_shared<Device>(Backend::host);
  return relative_difference(comm,
                             compare_vectors(host, static_cast<Index>(actual.size()), actual.data(), expected.data()));
}

}  // namespace shellgraph
