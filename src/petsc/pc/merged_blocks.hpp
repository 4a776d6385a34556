// Blocks that each apply the same kind of preconditioner once, as one operator. Hundreds of them then take no more
// kernels than one.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// What the preconditioners of blocks must have in common to be merged. It holds no pointers, so ranks can exchange it.
struct BlockKind {
  enum class Family { other, diagonal, factors, sor };

  static BlockKind of(PC pc);
  // Its family is `other` unless the solvers are alike, and each only applies its preconditioner.
  static BlockKind of(const std::vector<KSP> &solvers);

  bool is_mergeable() const { return family != Family::other; }
  std::uint64_t hash() const;

  Family family = Family::other;
  // These are for SOR.
  MatSORType direction = SOR_FORWARD_SWEEP;
  PetscReal omega = 0;
  PetscInt sweeps = 0, local_sweeps = 0;
};

// Null if they cannot be merged. `parent` is the preconditioner that they belong to.
OperatorPtr read_merged_blocks(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed);

// The same for just the preconditioners of the solvers, which are set up and of that kind. In shared teams this is
// collective, and merges those of all members. Round 0 has all of the parent's blocks, and any other has some of them.
OperatorPtr merge_preconditioners(Reading &reading, PC parent, const BlockKind &kind, const std::vector<KSP> &solvers,
                                  bool transposed, int round = 0);
// Says in the view that they are merged, and has those that only apply their preconditioner get their results.
void note_merged_blocks(Reading &reading, PC parent, const std::vector<KSP> &solvers);

}  // namespace shellgraph
