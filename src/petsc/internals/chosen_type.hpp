// Keeps the type aijcusparse safe where the plugin has chosen it.
//
// That type takes every vector for a CUDA vector, and an optimized PETSc does not check, so with host vectors its
// results are silently wrong. The choice is made before the vectors are known: -vec_type cuda, for one, does not reach
// a DM's. So such a matrix binds itself to the CPU as soon as it turns out to be used with host vectors.
#pragma once

#include <petscksp.h>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// For a matrix that has just been given the type.
void guard_chosen_type(Mat A);
// Call before the preconditioner is set up, since its factors and levels inherit the matrix's type.
void suit_matrices_to_vectors(KSP ksp);

// For a solver that was set up on the GPU before it met host vectors. While this lives, it solves with CUDA copies.
class CudaStandIns {
 public:
  explicit CudaStandIns(KSP ksp);
  CudaStandIns(const CudaStandIns &) = delete;
  CudaStandIns &operator=(const CudaStandIns &) = delete;
  ~CudaStandIns();

  void copy_solution_back() const;

 private:
  KSP ksp_;
  Vec b_ = nullptr, x_ = nullptr;
  Owned<Vec> cuda_b_, cuda_x_;
};

}  // namespace shellgraph
