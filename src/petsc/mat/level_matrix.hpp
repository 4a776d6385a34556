// A multigrid level's matrix or interpolation that so far exists only on the device.
//
// Recorded solves use it as it is. The first call that needs its entries turns it into an AIJ matrix, in place.
#pragma once

#include "operators/algebra/distributed_pattern.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {

constexpr const char *level_matrix_type = "shellgraphlevel";

struct LevelSource {
  TeamPtr team;
  PetscInt rows;  // This rank's in PETSc. In a team, the owner has all rows of a coarse level.
  std::shared_ptr<const DistributedMatrix> matrix;
  OperatorPtr op, transpose;  // Either may be null.
  Index row_block_size, column_block_size;
  bool is_for_cuda_vectors;
};

// These are collective.
Owned<Mat> make_level_matrix(MPI_Comm comm, LevelSource source);
// Does nothing to any other matrix.
void turn_into_aij(Mat A);
// Call this when the source has new values.
void renew_level_matrix(Mat A);
// For a caller's graph in which an update has just renewed the source, from the values of `finest`.
void renew_level_in_graph(const Reading &reading, Mat A, Mat finest);
// At a KSP's set-up. Of all preconditioners, only Jacobi and l1-Jacobi can do without the entries.
void suit_levels_to_smoother(KSP ksp);

// What the matrix was made from, even if it has become an AIJ matrix since. Null unless that is on this device.
const DistributedMatrix *origin_of_level(const Device &device, Mat A);
// The same, but null once it has become an AIJ matrix.
const DistributedMatrix *level_on(const Device &device, Mat A);

OperatorPtr read_level_matrix(Reading &reading, Mat A, bool transposed);

// Lets MatGetFactor() and MatCreateMAIJ() accept the type.
void register_level_matrices();

}  // namespace shellgraph
