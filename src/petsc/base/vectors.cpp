#include "petsc/base/vectors.hpp"

#include <random>

#include "comm/mpi.hpp"

#include "comm/together.hpp"

namespace shellgraph {
namespace {

void fill_randomly(Scalar *values, std::size_t count, unsigned seed) {
  std::minstd_rand generator(1 + seed + 7919U * static_cast<unsigned>(PetscGlobalRank));
  generator.discard(4);
  std::generate_n(reinterpret_cast<Real *>(values), count * reals_per_scalar,
                  [&] { return static_cast<Real>(generator()) * Real(0x1p-30) - 1; });
}

Real difference_of_arrays(MPI_Comm comm, std::size_t count, const Scalar *actual, const Scalar *expected) {
  enum { difference, size, not_finite };
  Real largest[3] = {};
  for (std::size_t i = 0; i < count; ++i) {
    if (!is_finite(actual[i]) || !is_finite(expected[i])) {
      largest[not_finite] = 1;
      break;
    }
    largest[difference] = std::max(largest[difference], magnitude(actual[i] - expected[i]));
    largest[size] = std::max(largest[size], magnitude(expected[i]));
  }
  expect_all_ranks(comm);
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, largest, 3, mpi_real(), MPI_MAX, comm));
  if (largest[not_finite] > 0) return NAN;
  if (largest[difference] == 0) return 0;
  return largest[size] == 0 ? Real(INFINITY) : largest[difference] / largest[size];
}

}  // namespace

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

std::vector<Scalar> random_values(Index size, unsigned seed) {
  std::vector<Scalar> values(size);
  fill_randomly(values.data(), values.size(), seed);
  return values;
}

void set_random_values(Vec v, unsigned seed) {
  PetscScalar *array = nullptr;
  SG_PETSC(VecGetArrayWrite(v, &array));
  fill_randomly(ours(array), local_size(v), seed);
  SG_PETSC(VecRestoreArrayWrite(v, &array));
}

Real relative_difference(MPI_Comm comm, const std::vector<Scalar> &actual, const std::vector<Scalar> &expected) {
  return difference_of_arrays(comm, actual.size(), actual.data(), expected.data());
}

Real relative_difference(MPI_Comm comm, Vec actual, Vec expected) {
  const PetscScalar *found = nullptr, *wanted = nullptr;
  SG_PETSC(VecGetArrayRead(actual, &found));
  SG_PETSC(VecGetArrayRead(expected, &wanted));
  const Real difference = difference_of_arrays(comm, local_size(actual), ours(found), ours(wanted));
  SG_PETSC(VecRestoreArrayRead(expected, &wanted));
  SG_PETSC(VecRestoreArrayRead(actual, &found));
  return difference;
}

}  // namespace shellgraph
