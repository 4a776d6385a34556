// The structure of PETSc's composite preconditioners, where it has no getter, or none that leaves it as it is.
#pragma once

#include <optional>
#include <vector>

#include "petsc/internals/solver.hpp"

namespace shellgraph {

// False also if this PETSc's struct is not as expected.
bool is_sor_without_shift(PC pc);

// PCJACOBI makes its diagonal when it is first applied, and the diagonal's root when it is applied symmetrically.
Vec diagonal_of_jacobi(PC jacobi);
bool has_made_root_of_diagonal(PC jacobi);
// Has `write` fill in the inverted diagonal, as its own set-up would have. This is collective if it has none yet.
void write_diagonal_of_jacobi(PC jacobi, const std::function<void(Vec)> &write);

// Null unless the PC has a factor, and this PETSc's struct is as expected.
MatFactorInfo *factor_settings_of(PC pc);

struct GalerkinStructure {
  KSP solver;
  Mat restriction, interpolation;  // One of them may be null.
};

struct LscStructure {
  KSP laplacian;
  KSP mass;   // Null unless it is the commuted form.
  Vec scale;  // May be null.
};

// The PC must have been set up. These throw NotRecordable if this PETSc's struct is not as expected.
GalerkinStructure galerkin_structure_of(PC pc);
LscStructure lsc_structure_of(PC pc);
// Of the special kind of PCCOMPOSITE. May be null.
Mat matrix_between_parts_of(PC pc);

// Of the multiplicative kind of PCASM.
struct SchwarzSweepStructure {
  IS all;     // The union of this rank's subdomains, sorted.
  Mat *rows;  // For each subdomain, its rows of the matrix, with the columns of the union. Null before a set-up.
};
SchwarzSweepStructure schwarz_sweep_structure_of(PC pc);

struct MultigridStructure {
  // The coarsest level has only `down`, which is its solver.
  struct Level {
    KSP down, up;
    Mat matrix, restriction, interpolation;
    PetscInt coarse_cycles;
  };

  PCMGType kind;
  PetscInt cycles;
  bool has_custom_steps;      // A residual function of the application's, or compatible relaxation.
  std::vector<Level> levels;  // The coarsest comes first.
};

// For the transpose, the two smoothers and the two transfers have changed places.
MultigridStructure multigrid_structure_of(PC pc, bool transposed = false);

struct FieldSplitStructure {
  struct Field {
    KSP solver;
    IS indices;
    Mat rows;  // See FieldSweep.
    Mat block, preconditioning_block;
  };

  PCCompositeType kind;
  std::vector<Field> fields;

  // For the Schur kind. Its second field's solver is that of the Schur complement.
  PCFieldSplitSchurFactType factorization;
  PetscScalar diagonal_scale;
  Mat b, c;
  KSP upper_solver;                    // Null if it is the first field's.
  bool keeps_explicit_product;         // Of A^-1 B, which then replaces the last solve.
  bool computes_schur_matrix = false;  // For the second field's preconditioner, or as the explicit product.
};

// The PC must have been set up. Gives nothing if this PETSc's struct is not as expected.
std::optional<FieldSplitStructure> field_split_structure_of(PC pc);

// These take any PC. The last holds for the kinds of Jacobi whose diagonal the device can find.
bool is_plain_jacobi(PC pc);
bool is_l1_jacobi(PC pc);
inline bool is_jacobi_for_device(PC pc) { return is_plain_jacobi(pc) || is_l1_jacobi(pc); }

// Whether it is a PCMG, or a type that is built on one and that the plugin reads as one.
bool is_multigrid(PC pc);
// Whether the plugin may build its levels.
bool is_algebraic_multigrid(PC pc);

}  // namespace shellgraph
