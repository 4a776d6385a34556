// Whether our direct solver is to do a factorization, and how.
#pragma once

#include <petscksp.h>

#include <optional>

#include "petsc/direct/analysis.hpp"

namespace shellgraph {

// Collective. The part of the choice that needs only the matrix and the options. `owner` gives the options' prefix.
bool may_stand_in_for(Mat A, PetscObject owner);

// For a preconditioner with so many blocks on this rank, which are parts of its matrix or else copies of all of it.
bool may_blocks_gain(PC parent, std::size_t blocks, bool are_copies);

// Collective. Nothing if the package is to factor. `owner` is the preconditioner that is being set up, or null.
std::optional<DirectSettings> choose_to_stand_in(Mat factor, Mat A, const MatFactorInfo &settings, PC owner);

// Collective. For the solver type `shellgraph`, which has no package to leave a matrix to.
DirectSettings settings_of_own_type(Mat factor, Mat A, PC owner);

}  // namespace shellgraph
