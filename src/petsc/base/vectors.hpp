// PETSc's vectors, as seen from the host.
#pragma once

#include <petscvec.h>

#include <vector>

#include "kernels/comparison.hpp"
#include "petsc/base/objects.hpp"

namespace shellgraph {

Index local_size(Vec v);
PetscInt largest_local_size(PetscLayout layout);
bool is_cuda(Vec v);
Owned<Vec> duplicate(Vec v);
// A vector of another type with the same layout and values.
Owned<Vec> copy_with_type(Vec v, VecType type);
// An error in a PETSc call leaves its input locked. Use this only on the plugin's own vectors.
void unlock(Vec v);

// Lends an array to a Vec or a dense Mat until the end of the scope.
template <class Handle>
class Lent {
 public:
  Lent(Handle owner, const Scalar *array, PetscErrorCode (*place)(Handle, const PetscScalar *),
       PetscErrorCode (*reset)(Handle))
      : owner_(owner), reset_(reset) {
    SG_PETSC(place(owner, reinterpret_cast<const PetscScalar *>(array)));
  }
  Lent(const Lent &) = delete;
  Lent &operator=(const Lent &) = delete;
  ~Lent() { (void)reset_(owner_); }

 private:
  Handle owner_;
  PetscErrorCode (*reset_)(Handle);
};

std::vector<Scalar> values_of(Vec v);
void set_values(Vec v, const std::vector<Scalar> &values);

// Different on each rank and for each seed, and the same in each run.
Buffer<Scalar> random_on(const DevicePtr &device, Index size, unsigned seed);
std::vector<Scalar> random_values(Index size, unsigned seed);
// Collective. The largest difference over the largest entry of `expected`. NaN if any entry is not finite.
Real relative_difference(MPI_Comm comm, const std::vector<Scalar> &actual, const std::vector<Scalar> &expected);
Real relative_difference(MPI_Comm comm, Largest largest);

}  // namespace shellgraph
