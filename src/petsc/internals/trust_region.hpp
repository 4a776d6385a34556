// The convergence tests that SNESNEWTONTR and SNESNEWTONTRDC put around their KSP's own.
#pragma once

#include "petsc/internals/solver.hpp"
#include "solvers/settings.hpp"

namespace shellgraph {

struct TrustRegionTest {
  TrustRegion kind;
  PetscReal radius;  // In the 2-norm.
  ConvergenceTest inner;
};

// Nothing if the KSP has another test, if the radius is in another norm, or if this PETSc's structs are not as
// expected.
std::optional<TrustRegionTest> trust_region_test_of(KSP ksp);

}  // namespace shellgraph
