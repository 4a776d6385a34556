#include "petsc/mat/whole_rows.hpp"

#include <unordered_map>

#include "comm/together.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/streams/stacking.hpp"

namespace shellgraph {

namespace {

// Those of the members' ghost blocks, one list after the other, in the owners' numbering.
GlobalIndices stacked_ghost_columns(const Team &team, const StackedNumbering &numbering, const AijRows &rows) {
  GlobalIndices own(rows.ghost_count);
  std::transform(rows.ghost_columns, rows.ghost_columns + rows.ghost_count, own.begin(),
                 [&](PetscInt column) { return numbering.from_petsc(column); });
  return team.stacked_on_host(std::move(own));
}

// One that the pattern lacks gets a number past all others.
std::vector<Index> local_columns(const DistributedPattern &pattern, std::int64_t first, const GlobalIndices &columns) {
  std::unordered_map<std::int64_t, Index> ghosts;
  for (Index column = pattern.owned_columns; column < pattern.columns(); ++column)
    ghosts.emplace(pattern.global_column(column, 0), column);
  std::vector<Index> local(columns.size());
  std::transform(columns.begin(), columns.end(), local.begin(), [&](std::int64_t column) {
    if (column >= first && column < first + pattern.owned_columns) return static_cast<Index>(column - first);
    const auto ghost = ghosts.find(column);
    return ghost == ghosts.end() ? pattern.columns() : ghost->second;
  });
  return local;
}

bool has_ghost_block(const Team &team, const AijRows &rows) {
  return (team.is_shared() && ranks_of(comm_of(rows.matrix)) > 1) || rows.ghost.entries() > 0;
}

// As PETSc has it before the first assembly: the owned block's columns are local, and the ghost block's global.
struct HostBlock {
  std::vector<PetscInt> lengths, columns;
};

// Each member takes its rows, and splits them itself.
void download_blocks(const Team &team, Mat A, const DistributedPattern &pattern, HostBlock &owned, HostBlock &ghost) {
  const StackedNumbering numbering(team, column_layout(A));
  std::int64_t of_owner[] = {numbering.first(), pattern.owned_columns, pattern.columns()};
  team.tell(of_owner, 3);
  DistributedPattern columns{{}, static_cast<Index>(of_owner[1]), pattern.ghost_columns};
  columns.ghost_columns.resize(of_owner[2] - of_owner[1]);
  team.tell(columns.ghost_columns.data(), columns.ghost_columns.size());

  const Shares rows = shares_in(team, row_layout(A));
  const CsrPattern on_device = pattern.local.view();
  std::vector<Index> starts(rows.own()), ends(rows.own());
  team.download(rows, starts.data(), on_device.starts);
  team.download(rows, ends.data(), on_device.starts ? on_device.starts + 1 : nullptr);
  std::vector<Index> all(starts.empty() ? 0 : ends.back() - starts.front());
  team.download(team.shares_of(all.size()), all.data(), on_device.columns);

  const Shares own_columns = shares_in(team, column_layout(A));
  const auto first = static_cast<Index>(own_columns.first()), count = static_cast<Index>(own_columns.own());
  owned.lengths.resize(rows.own());
  ghost.lengths.resize(rows.own());
  owned.columns.reserve(all.size());
  for (std::size_t row = 0; row < starts.size(); ++row) {
    for (Index at = starts[row] - starts[0]; at < ends[row] - starts[0]; ++at) {
      if (all[at] >= first && all[at] - first < count) {
        owned.columns.push_back(all[at] - first);
      } else {
        ghost.columns.push_back(numbering.to_petsc(columns.global_column(all[at], of_owner[0])));
        ++ghost.lengths[row];
      }
    }
    owned.lengths[row] = ends[row] - starts[row] - ghost.lengths[row];
    std::sort(ghost.columns.end() - ghost.lengths[row], ghost.columns.end());
  }
}

}  // namespace

std::uint64_t structure_of(const TeamPtr &team, const AijRows &rows) {
  Hash hash = Hash().add(DeviceCopy(team, rows.owned).structure()).add(DeviceCopy(team, rows.ghost).structure());
  rows.hash_layout(hash);
  return hash.value();
}

std::uint64_t version_of_values(const TeamPtr &team, const AijRows &rows) {
  return Hash().add(DeviceCopy(team, rows.owned).version()).add(DeviceCopy(team, rows.ghost).version()).value();
}

JoinedBlocks::JoinedBlocks(const TeamPtr &team, const AijRows &rows)
    : team_(team), pattern_(rows.with_columns(DeviceCopy(team, rows.owned).pattern())) {
  if (!has_ghost_block(*team, rows)) {
    pattern_.owned_columns = local_index(team->shares_of(pattern_.owned_columns).held());
    return;
  }
  const DevicePattern ghost = DeviceCopy(team, rows.ghost).pattern();
  if (team->is_shared()) {
    // Ghosts that another member has become the owner's own columns.
    const StackedNumbering numbering(*team, column_layout(rows.matrix));
    const GlobalIndices columns = stacked_ghost_columns(*team, numbering, rows);
    GlobalIndices &outside = pattern_.ghost_columns = {};
    std::copy_if(columns.begin(), columns.end(), std::back_inserter(outside),
                 [&](std::int64_t column) { return column < numbering.first() || column >= numbering.end(); });
    std::sort(outside.begin(), outside.end());
    outside.erase(std::unique(outside.begin(), outside.end()), outside.end());
    pattern_.owned_columns = held_size(*team, column_layout(rows.matrix));
    joined_ = merged(team->device(), pattern_.local, ghost, local_columns(pattern_, numbering.first(), columns));
  } else {
    joined_ = joined(team->device(), pattern_.rows(), pattern_.local, {ghost, 0, pattern_.owned_columns});
  }
  pattern_.local = std::exchange(joined_.pattern, {});
}

const Scalar *JoinedBlocks::values(const AijRows &rows, Buffer<Scalar> &room) const {
  const Scalar *owned = DeviceCopy(team_, rows.owned).values();
  if (!has_ghost_block(*team_, rows)) return owned;
  room = joined_.values(team_->device(), owned, DeviceCopy(team_, rows.ghost).values());
  return room.data();
}

BlockWriter::BlockWriter(const TeamPtr &team, const DistributedPattern &pattern, const AijRows &rows)
    : team_(team), owned_(found_in(team->device(), pattern.local, DeviceCopy(team, rows.owned).pattern(), {})) {
  if (!has_ghost_block(*team, rows)) return;
  const StackedNumbering numbering(*team, column_layout(rows.matrix));
  const GlobalIndices columns = stacked_ghost_columns(*team, numbering, rows);
  ghost_ = found_in(team->device(), pattern.local, DeviceCopy(team, rows.ghost).pattern(),
                    local_columns(pattern, numbering.first(), columns));
}

void BlockWriter::write(const Buffer<Scalar> &values, const AijRows &rows) const {
  DeviceCopy(team_, rows.owned).store(owned_.values(team_->device(), values.data()));
  DeviceCopy(team_, rows.ghost).store(ghost_.values(team_->device(), values.data()));
  increase_state(object(rows.matrix));
}

Update record_writing(const DevicePtr &device, const DevicePattern &pattern, const Scalar *values, Mat A) {
  const AijBlock block(A);
  const auto places = std::make_shared<Rearranged>(found_in(device, pattern, DeviceCopy(device, block).pattern(), {}));
  return [device, places, values, to = values_for_graph(block)] { places->gather(*device, values, nullptr, to); };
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

void give_pattern(const Team &team, Mat A, const DistributedPattern &pattern) {
  HostBlock owned, ghost;
  team.together([&] { download_blocks(team, A, pattern, owned, ghost); });
  SG_PETSC(MatSeqAIJSetPreallocation(A, 0, owned.lengths.data()));
  SG_PETSC(MatMPIAIJSetPreallocation(A, 0, owned.lengths.data(), 0, ghost.lengths.data()));
  Mat owned_block = A, ghost_block = nullptr;
  if (!has_type(A, {MATSEQAIJ, MATSEQAIJCUSPARSE}))
    SG_PETSC(MatMPIAIJGetSeqAIJ(A, &owned_block, &ghost_block, nullptr));
  if (!owned.columns.empty()) SG_PETSC(MatSeqAIJSetColumnIndices(owned_block, owned.columns.data()));
  if (!ghost.columns.empty()) SG_PETSC(MatSeqAIJSetColumnIndices(ghost_block, ghost.columns.data()));
  const WithoutOptions no_views;
  assemble(A);
}

void fill_aij(const TeamPtr &team, Mat A, const DistributedMatrix &matrix) {
  give_pattern(*team, A, matrix.pattern);
  team->together([&] { BlockWriter(team, matrix.pattern, AijRows::of(A)).write(matrix.values, AijRows::of(A)); });
}

}  // namespace shellgraph
