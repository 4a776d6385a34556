#include "petsc/mat/whole_rows.hpp"

#include <unordered_map>

#include "comm/together.hpp"

namespace shellgraph {

std::uint64_t structure_of(const DevicePtr &device, const AijRows &rows) {
  Hash hash = Hash().add(DeviceCopy(device, rows.owned).structure()).add(DeviceCopy(device, rows.ghost).structure());
  rows.hash_layout(hash);
  return hash.value();
}

JoinedBlocks::JoinedBlocks(const DevicePtr &device, const AijRows &rows)
    : device_(device), pattern_(rows.with_columns(DeviceCopy(device, rows.owned).pattern())) {
  if (rows.ghost.entries() == 0) return;
  joined_ = joined(device, pattern_.rows(), pattern_.local,
                   {DeviceCopy(device, rows.ghost).pattern(), 0, pattern_.owned_columns});
  pattern_.local = std::exchange(joined_.pattern, {});
}

const Scalar *JoinedBlocks::values(const AijRows &rows, Buffer<Scalar> &room) const {
  const Scalar *owned = DeviceCopy(device_, rows.owned).values();
  if (rows.ghost.entries() == 0) return owned;
  room = joined_.values(device_, owned, DeviceCopy(device_, rows.ghost).values());
  return room.data();
}

BlockWriter::BlockWriter(const DevicePtr &device, const DistributedPattern &pattern, const AijRows &rows)
    : device_(device), owned_(found_in(device, pattern.local, DeviceCopy(device, rows.owned).pattern(), {})) {
  if (rows.ghost.entries() == 0) return;
  std::unordered_map<std::int64_t, Index> ghosts;
  for (Index column = pattern.owned_columns; column < pattern.columns(); ++column)
    ghosts.emplace(pattern.global_column(column, 0), column);
  std::vector<Index> columns(rows.ghost_count, pattern.columns());
  for (PetscInt k = 0; k < rows.ghost_count; ++k) {
    if (const auto ghost = ghosts.find(rows.ghost_columns[k]); ghost != ghosts.end()) columns[k] = ghost->second;
  }
  ghost_ = found_in(device, pattern.local, DeviceCopy(device, rows.ghost).pattern(), columns);
}

void BlockWriter::write(const Buffer<Scalar> &values, const AijRows &rows) const {
  DeviceCopy(device_, rows.owned).store(owned_.values(device_, values.data()));
  DeviceCopy(device_, rows.ghost).store(ghost_.values(device_, values.data()));
  increase_state(object(rows.matrix));
}

void fill_aij(Mat A, CsrPattern pattern, const std::vector<Scalar> &values,
              const std::function<std::int64_t(Index)> &global_column) {
  const PetscInt rows = row_layout(A)->n;
  std::vector<PetscInt> starts, columns;
  std::vector<PetscScalar> sorted;
  together(comm_of(A), [&] {
    starts.assign(pattern.starts, pattern.starts + rows + 1);
    columns.resize(values.size());
    sorted.resize(values.size());
    std::transform(pattern.columns, pattern.columns + columns.size(), columns.begin(), global_column);
    std::copy_n(reinterpret_cast<const PetscScalar *>(values.data()), values.size(), sorted.begin());
    for (PetscInt row = 0; row < rows; ++row) {
      SG_PETSC(PetscSortIntWithScalarArray(starts[row + 1] - starts[row], columns.data() + starts[row],
                                           sorted.data() + starts[row]));
    }
  });
  SG_PETSC(MatSeqAIJSetPreallocationCSR(A, starts.data(), columns.data(), sorted.data()));
  SG_PETSC(MatMPIAIJSetPreallocationCSR(A, starts.data(), columns.data(), sorted.data()));
}

void fill_aij(Mat A, const DistributedMatrix &matrix) {
  const DistributedPattern &pattern = matrix.pattern;
  const std::vector<Index> starts = pattern.local.starts()->download(), columns = pattern.local.columns()->download();
  fill_aij(A, {starts.data(), columns.data()}, matrix.values.download(),
           [&, first = column_layout(A)->rstart](Index column) { return pattern.global_column(column, first); });
}

}  // namespace shellgraph
