// Elliptic problems that try an algebraic multigrid.
#pragma once

#include "support.hpp"

// Finite volumes for -∇·(K ∇u) + v·∇u on an edge x edge grid, with upwinding.
struct Diffusion {
  PetscInt edge = 40;
  PetscReal anisotropy = 1;  // The coefficient along y, over that along x.
  PetscReal jump = 1;        // The coefficient on the black squares of a 4 x 4 chessboard.
  PetscReal peclet = 0;      // Of a cell, at most, in a flow that turns around the centre.
  PetscReal mass = 0;
  bool is_neumann = false;
  bool is_shuffled = false;  // Numbers the cells so that neighbours lie on different ranks.

  Own<Mat> matrix() const;
  // Gives a matrix of the same pattern these values.
  void fill(Mat A) const;
};

// The Laplacian with quadratic elements on 2 edge² triangles, with rows of the identity on the boundary.
Own<Mat> quadratic_elements(PetscInt edge);

// A hypre that was built for the CPU crashes on CUDA objects.
bool has_hypre();

// A right-hand side in the matrix's range, even if that is singular.
Own<Vec> image_of_wave(Mat A);
PetscReal relative_residual(Mat A, Vec b, Vec x);

// The options are removed from the database afterwards, as frameworks do.
Own<KSP> multigrid_solver(Mat A, const std::string &options);

struct Solved {
  PetscInt iterations;
  Own<Vec> x;
  ShellGraphCounters counts;
};
// It must converge.
Solved solve_once(KSP ksp, Vec b, const std::string &options = "");

// Whether KSPView() prints the text. All ranks get the answer.
bool shows(KSP ksp, const std::string &text);
PetscInt levels_of(KSP ksp);
Mat level_matrix(KSP ksp, PetscInt level);
bool is_only_on_device(Mat A);
PetscReal operator_complexity(KSP ksp);
