// A shell's multiply as y = G' f(G x), where G gathers the ghosted local vector. Since G is a sparse matrix, both
// exchanges are recorded like any other product, and only f is captured.
#pragma once

#include <petscshellgraph.h>

#include "operators/affine.hpp"
#include "petsc/user_callback.hpp"

namespace shellgraph {

class LocalOperation {
 public:
  // Collective. Each entry of the local vector has a global index, or is below zero and stays zero.
  static void install(Mat A, const std::vector<PetscInt> &global_indices, PetscInt block_size,
                      MatShellGraphLocalFn *function);

  // For a copy of the matrix.
  std::shared_ptr<LocalOperation> clone() const;
  bool is_multiply_of(Mat A) const;
  OperatorPtr record(Reading &reading, Mat A);
  const std::string &state() const { return callback_.state(); }

 private:
  struct Maps {
    MatShellGraphLocalFn *function;
    Owned<Mat> gather;
    Owned<VecScatter> scatter;  // The same map, for MatMult().
    Owned<Vec> x, y;
  };

  static PetscErrorCode multiply(Mat A, Vec x, Vec y);
  OperatorPtr record_scalings(Reading &reading, Mat A, const OperatorPtr &inner);

  std::shared_ptr<const Maps> maps_;
  UserCallback callback_;
  Memo<const Operator> chain_;
  Memo<AffineOperator> scaled_;
};

void set_local_operation(Mat A, DM dm, MatShellGraphLocalFn *function);
void set_local_operation(Mat A, PetscSF sf, MatShellGraphLocalFn *function);

}  // namespace shellgraph
