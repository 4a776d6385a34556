#include "petsc/internals/trust_region.hpp"

#include <petscsnes.h>

namespace shellgraph {
namespace {

struct Context {
  SNES snes;
  decltype(ConvergenceTest::function) function;
  void (*destroy)();
  void *context;
};

struct Parameter {
  PetscReal value, default_value;
};

struct NewtonTrData {
  PetscReal radius;
  Parameter first_radius, largest_radius, smallest_radius;
  PetscReal sufficient_decrease;
  Parameter thresholds[3], shrinking, growth;
  SNESNewtonTRQNType quasi_newton;
  Mat models[2];
  NormType norm;
};

struct DoglegData {
  PetscReal unused[2], radius, other_radii[5], thresholds[3], shrinking, growth;
};

// The two functions are private, so their addresses are not known. But they are the only private tests in PETSc's
// library, apart from the wrapper of Fortran functions, whose context is the KSP.
bool is_private_test_of_petsc(KSP ksp, ConvergenceTest test) {
  return PETSC_VERSION_LT(3, 27, 0) && test.context && test.context != ksp && test.function != KSPConvergedSkip &&
         !as_default_test(test) && is_in_petscs_library(reinterpret_cast<const void *>(test.function));
}

bool is_known_and_euclidean(SNES snes, const NewtonTrData &data) {
  PetscReal smallest = 0, largest = 0, first = 0, thresholds[3] = {}, shrinking = 0, growth = 0;
  SG_PETSC(SNESNewtonTRGetTolerances(snes, &smallest, &largest, &first));
  SG_PETSC(SNESNewtonTRGetUpdateParameters(snes, &thresholds[0], &thresholds[1], &thresholds[2], &shrinking, &growth));
  return data.first_radius.value == first && data.growth.value == growth && data.norm == NORM_2;
}

}  // namespace

std::optional<TrustRegionTest> trust_region_test_of(KSP ksp) {
  const ConvergenceTest test = test_of(ksp);
  if (!is_private_test_of_petsc(ksp, test)) return std::nullopt;
  const auto &[snes, function, destroy, context] = *static_cast<const Context *>(test.context);
  if (!snes || get(PetscObjectGetClassId, object(snes)) != SNES_CLASSID) return std::nullopt;
  if (has_type(snes, {SNESNEWTONTR})) {
    const auto &data = *static_cast<const NewtonTrData *>(implementation_of(snes));
    if (is_known_and_euclidean(snes, data)) return {{TrustRegion::before_residual, data.radius, {function, context}}};
  } else if (has_type(snes, {SNESNEWTONTRDC})) {
    const auto &data = *static_cast<const DoglegData *>(implementation_of(snes));
    if (data.shrinking == PetscReal(0.25) && data.growth == 2)
      return {{TrustRegion::after_residual, data.radius, {function, context}}};
  }
  return std::nullopt;
}

}  // namespace shellgraph
