// What BoomerAMG's options mean for classical multigrid. PETSc has no setters for them, so the options say all.
#pragma once

#include <set>

#include "petsc/multigrid/classical_kind.hpp"

namespace shellgraph {

struct BoomerAmgOptions {
  // Those that are not in the database stay as they are, since frameworks remove theirs after KSPSetFromOptions().
  void read(PC pc);

  ClassicalOptions classical;
  PetscInt cycles = 1;
  PetscReal tolerance = 0;
  std::string only_in_hypre;            // An option that asks for a method that the plugin lacks, if any.
  std::set<std::string> substitutions;  // For the view: what takes the place of each algorithm that an option names.
};

}  // namespace shellgraph
