// The blocks of all ranks of a preconditioner, in shared teams.
//
// The owner takes them in *rounds*. All blocks that apply the same kind of preconditioner once are one round, and
// usually the only one. A block that iterates has a round to itself, in which the other ranks take part without rows.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Blocks that cannot be merged are solved one after the other. With more than so many, one host step is faster.
constexpr std::size_t most_separate_blocks = 32;

// Collective. Throws NotRecordable. A multiplicative sweep has steps from 1 on, each with a block from some ranks.
OperatorPtr read_blocks_of_teams(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed,
                                 int step = 0);

// Collective. `in_turn` acts on a vector that is sorted by turns, and the result on one with each member's blocks side
// by side. For each of this rank's solvers, `turn_of` has a number below `turns`.
OperatorPtr in_order_of_members(Reading &reading, PC parent, int variant, const OperatorPtr &in_turn,
                                const std::vector<KSP> &solvers, const std::vector<int> &turn_of, int turns);

}  // namespace shellgraph
