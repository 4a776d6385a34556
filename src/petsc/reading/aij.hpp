// Read access to an AIJ matrix's arrays.
#pragma once

#include <petscmat.h>

#include <vector>

#include "operators/sparse.hpp"
#include "petsc/base/objects.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {

bool is_aij(Mat A);
// On this rank, for any assembled matrix that knows.
double entries_of(Mat A);

// One sequential block, or none. It borrows the matrix's arrays.
class AijBlock {
 public:
  explicit AijBlock(Mat block);

  Mat matrix() const { return block_; }
  std::size_t entries() const { return entries_; }
  CsrPattern pattern();
  const Scalar *host_values() const;
  bool is_on_gpu() const;
  const Scalar *gpu_values() const;

  // A stamp is cheap to compute, and changes whenever PETSc knows of a change. A hash reads the whole array.
  void stamp_pattern(Hash &hash) const;
  void stamp_columns(Hash &hash) const;
  void hash_pattern(Hash &hash) const;
  void hash_values(Hash &hash) const { hash.add_bytes(host_values(), entries_ * sizeof(Scalar)); }

 private:
  Mat block_;
  PetscInt rows_ = 0;
  const PetscInt *starts_ = nullptr;
  const PetscInt *columns_ = nullptr;
  std::size_t entries_ = 0;
  std::vector<Index> narrow_starts_, narrow_columns_;
};

// This rank's rows: the block with the columns that it owns, and the one with the others.
struct AijRows {
  static AijRows of(Mat A);

  SparsePattern pattern();
  std::uint64_t pattern_stamp() const;
  // Also changes whenever the application may have rewritten column indices in place, which PETSc does not notice.
  std::uint64_t contents_stamp() const;
  std::uint64_t pattern_hash() const;
  std::uint64_t values_hash() const;

  Mat matrix;
  AijBlock owned, ghost;
  const PetscInt *ghost_columns;
  PetscInt ghost_count;
};

}  // namespace shellgraph
