#include <numeric>

#include "comm/lists.hpp"
#include "comm/together.hpp"
#include "operators/gathering.hpp"
#include "operators/row_update.hpp"
#include "operators/sparse/sparse.hpp"

namespace shellgraph {

SparseOperator::SparseOperator(const CommunicatorPtr &ranks, const DistributedPattern &pattern,
                               const DevicePattern &ghost)
    : Operator(pattern.rows(), pattern.owned_columns),
      device_(ranks->device()),
      owned_entries_(pattern.local.entries()),
      ghost_entries_(ghost.entries()),
      halo_(ranks->create_halo(pattern.owned_columns, pattern.ghost_columns)) {
  together(ranks->comm(), [&] {
    ghost_columns_ = pattern.ghost_columns;
    matrix_ = std::make_unique<SlicedMatrix>(device_, pattern.owned_columns, !pattern.ghost_columns.empty(),
                                             pattern.local, ghost);
  });
}

void SparseOperator::upload_values(const Scalar *owned, const Scalar *ghost) {
  if (!device_->is_gpu()) return set_values(owned, ghost);
  Buffer<Scalar> owned_copy(device_, owned_entries_);
  Buffer<Scalar> ghost_copy(device_, ghost_entries_);
  owned_copy.upload(owned);
  ghost_copy.upload(ghost);
  set_values(owned_copy.data(), ghost_copy.data());
}

void SparseOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  record_update(record, product(*this, x, y), {y});
}

OperatorPtr SparseOperator::gathered(Gathering &gathering) const {
  const Communicator &ranks = *gathering.ranks();
  const Ownership all_rows(ranks.comm(), rows()), all_columns(ranks.comm(), columns());
  GlobalIndices rows_and_columns;
  std::vector<const Scalar *> own_values;
  for (const SlicedMatrix::Entry &entry : matrix_->entries()) {
    rows_and_columns.push_back(all_rows.first_of(ranks.rank()) + entry.row);
    rows_and_columns.push_back(entry.column < columns() ? all_columns.first_of(ranks.rank()) + entry.column
                                                        : ghost_columns_[entry.column - columns()]);
    own_values.push_back(entry.value);
  }
  const auto on_root = [&](const Ownership &all) { return gathering.is_root() ? static_cast<Index>(all.total()) : 0; };
  std::vector<Index> starts(on_root(all_rows) + 1), whole_columns;
  for (const GlobalIndices &list : lists_at_root(ranks.comm(), std::move(rows_and_columns))) {
    for (std::size_t k = 0; k < list.size(); k += 2) {
      ++starts[list[k] + 1];
      whole_columns.push_back(static_cast<Index>(list[k + 1]));
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const auto whole = std::make_shared<SparseOperator>(
      gathering.self(),
      SparsePattern{on_root(all_rows), on_root(all_columns), {starts.data(), whole_columns.data()}, {}, {}});
  whole->keep_full_precision();  // Its values do not come through `set_values`.
  std::vector<Scalar *> targets;
  for (const SlicedMatrix::Entry &entry : whole->matrix_->entries()) targets.push_back(entry.value);
  gathering.carry(own_values, targets);
  return whole;
}

bool SparseOperator::overlaps() const {
  return halo_ && (owned_entries_ >= halo_->fewest_entries_to_overlap() || !device_->is_gpu());
}

bool SparseOperator::is_narrow_in(Program &program) const {
  if (!program.reads_single_precision || !may_be_narrow_) return false;
  matrix_->add_narrow_values();
  return program.has_single_precision = true;
}

SparseProduct SparseOperator::early_rows(Program &program, const Scalar *x) const {
  return {overlaps() ? matrix_->interior(is_narrow_in(program)) : SlicedView{}, x, nullptr};
}

SparseProduct SparseOperator::late_rows(Program &program, const Scalar *x) const {
  return overlaps() ? SparseProduct{matrix_->boundary(is_narrow_in(program)), x, halo_->ghosts()}
                    : all_rows(program, x);
}

SparseProduct SparseOperator::all_rows(Program &program, const Scalar *x) const {
  return {matrix_->all(is_narrow_in(program)), x, halo_ ? halo_->ghosts() : nullptr};
}

void SparseOperator::fetch_ghosts(Program &program, const Scalar *x, const Program::Recording &meanwhile) const {
  if (halo_) halo_->exchange(program, x, overlaps() ? meanwhile : nullptr);
}

}  // namespace shellgraph
