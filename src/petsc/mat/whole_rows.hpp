// Translates between PETSc's AIJ matrices, which keep a rank's rows in two blocks, and distributed patterns.
//
// In shared teams, an owner's pattern has its whole team's rows, and the classes here are collective. If each
// member gives a sequential matrix, it is the block diagonal matrix of those.
#pragma once

#include "comm/team/team.hpp"
#include "operators/algebra/distributed_pattern.hpp"
#include "operators/algebra/rearranged.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/graph_updates.hpp"

namespace shellgraph {

// Changes with the pattern of this rank's rows, and is the same for equal patterns.
std::uint64_t structure_of(const TeamPtr &team, const AijRows &rows);
// Changes with their values.
std::uint64_t version_of_values(const TeamPtr &team, const AijRows &rows);

// Reads both blocks as one pattern, whose columns ascend in each row.
class JoinedBlocks {
 public:
  JoinedBlocks(const TeamPtr &team, const AijRows &rows);

  const DistributedPattern &pattern() const { return pattern_; }
  void release_pattern() { pattern_ = {}; }
  // From a matrix with the constructor's pattern. If the values have to be joined, that is done in `room`.
  const Scalar *values(const AijRows &rows, Buffer<Scalar> &room) const;

 private:
  TeamPtr team_;
  Rearranged joined_;
  DistributedPattern pattern_;
};

// Writes the values of a distributed pattern into an AIJ matrix that has all of its entries.
class BlockWriter {
 public:
  // The pattern's columns must ascend in each row.
  BlockWriter(const TeamPtr &team, const DistributedPattern &pattern, const AijRows &rows);

  void write(const Buffer<Scalar> &values, const AijRows &rows) const;

 private:
  TeamPtr team_;
  Rearranged owned_, ghost_;
};

// The same in the caller's graph, for a sequential matrix on the GPU. PETSc does not notice the change.
Update record_writing(const DevicePtr &device, const DevicePattern &pattern, const Scalar *values, Mat A);

// Collective. Fills a new AIJ matrix, which has its sizes and its type. `pattern` and `values` are on the host.
void fill_aij(Mat A, CsrPattern pattern, const std::vector<Scalar> &values,
              const std::function<std::int64_t(Index)> &global_column);
// These are the same from the owners' devices, where the columns must ascend in each row. The first leaves the values
// undefined.
void give_pattern(const Team &team, Mat A, const DistributedPattern &pattern);
void fill_aij(const TeamPtr &team, Mat A, const DistributedMatrix &matrix);

}  // namespace shellgraph
