// Lets a matrix type of ours pass its operations on to another type, which it takes at the first call.
#pragma once

#include <petscmat.h>

#include <memory>

namespace shellgraph {

// Collective. Gives the matrix another type, in place. It must leave any other matrix alone.
using TypeChange = void (*)(Mat);

// Fills the slots of all collective operations that read or change an assembled matrix's entries. Each applies `change`
// to its matrices, and then calls the new type's operation. One function serves the whole process.
void forward_operations(Mat A, TypeChange change);

// Some of PETSc's functions read an AIJ matrix's private struct without a look at its type. A matrix that is yet to
// become AIJ has this in that struct's place.
class AijPlaceholder {
 public:
  // A must have forwarded operations and no data. MatSeqAIJGetArray() and its relatives then change its type too.
  explicit AijPlaceholder(Mat A);

  // For MatSeqAIJGetMaxRowNonzeros().
  void set_longest_row(PetscInt length);
  // For a function that got hold of this before A became MPIAIJ, and goes on to read its blocks.
  void show_blocks_of(Mat A);

 private:
  union Data;
  std::shared_ptr<Data> data_;
};

}  // namespace shellgraph
