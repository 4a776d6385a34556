#include "kernels/launch.hpp"
#include "preconditioners/algebraic/hierarchy.hpp"

namespace shellgraph {
namespace {

// The first rank of each group of consecutive ranks owns what the group has chosen.
CoarseLayout layout_in_groups(const Communicator &ranks, const Ownership &chosen, int group_size) {
  const int rank = ranks.rank(), next_leader = std::min((rank / group_size + 1) * group_size, ranks.size());
  const std::int64_t end = chosen.first_of(next_leader), first = rank % group_size == 0 ? chosen.first_of(rank) : end;
  if (end - first > max_local_size) throw Error(Error::Kind::memory, "A coarse level is past the 32-bit indices");
  return {chosen.first_of(rank), first, static_cast<Index>(end - first)};
}

SplitOperator operator_with(const CommunicatorPtr &ranks, const DistributedPattern &pattern,
                            const Buffer<Scalar> &values) {
  SplitOperator op = make_sparse_operator(ranks, pattern);
  op.pieces->set_values(values.data(), nullptr);
  return op;
}

// A zero column of the interpolation leaves a coarse row of zeros. This gives such a row a diagonal entry like its
// block's others, so that the coarse matrix stays regular.
void mend_empty_rows(const Device &device, const DevicePattern &pattern, Index block_size, Scalar *values) {
  const CsrPattern matrix = pattern.view();
  run_for_each(device, pattern.rows() / block_size, [=] SG_HD(Index node) {
    Scalar model = 0;
    for (Index row = node * block_size; row < (node + 1) * block_size && is_zero(model); ++row) {
      if (const Index at = matrix.place_of(row, row); at >= 0) model = values[at];
    }
    for (Index row = node * block_size; row < (node + 1) * block_size; ++row) {
      if (const Index at = matrix.place_of(row, row); at >= 0 && is_zero(values[at]))
        values[at] = is_zero(model) ? Scalar(1) : model;
    }
  });
}

}  // namespace

Hierarchy::Hierarchy(CommunicatorPtr ranks, LevelMatrix finest, std::unique_ptr<Coarsener> coarsener,
                     LevelLimits limits)
    : ranks_(std::move(ranks)), coarsener_(std::move(coarsener)), limits_(limits) {
  for (bool goes_on = limits_.most_levels > 1; goes_on;) goes_on = coarsen(matrix_on(coarsenings_.size(), finest));
  if (!coarsenings_.empty()) {
    Coarsening &last = coarsenings_.back();
    if (Ownership(ranks_->comm(), last.coarse.pattern.rows()).total() <= limits_.largest_direct_size) {
      last.coarse_operator = {};
      return;
    }
    if (!last.coarse_operator.whole)
      last.coarse_operator = operator_with(ranks_, last.coarse.pattern, last.coarse.values);
  }
  coarsener_->prepare_smoothing(matrix_on(coarsenings_.size(), finest), true, smoothings_.emplace_back());
}

LevelMatrix Hierarchy::matrix_on(std::size_t level, LevelMatrix finest) const {
  if (level == 0) return finest;
  const Coarsening &step = coarsenings_[level - 1];
  return {step.coarse.pattern, step.coarse.values.data(), step.coarse_operator.whole.get()};
}

// Says whether another level is to follow.
bool Hierarchy::coarsen(LevelMatrix fine) {
  const std::size_t level = coarsenings_.size();
  const Ownership chosen(ranks_->comm(), coarsener_->choose(fine, level));
  const std::int64_t size = chosen.total();
  if (size == 0) return false;
  const bool is_last =
      size <= limits_.coarse_limit || size < 2 * coarse_block_size() || level + 2 == limits_.most_levels;
  const bool needs_one_rank = is_last && limits_.gathers_coarsest_level && size <= limits_.largest_direct_size;
  const std::int64_t active = needs_one_rank ? 1 : std::max<std::int64_t>(size / limits_.fewest_rows_a_rank, 1);
  const auto group_size = static_cast<int>(divide_up<std::int64_t>(ranks_->size(), active));

  coarsener_->prepare_smoothing(fine, true, smoothings_.emplace_back());
  Coarsening &step = coarsenings_.emplace_back();
  step.interpolation =
      coarsener_->interpolation(fine, smoothings_.back().spectrum, layout_in_groups(*ranks_, chosen, group_size));
  step.product.emplace(ranks_, fine.pattern, step.interpolation.pattern);
  step.restriction_values = step.product->transpose().values(step.interpolation.values.data());
  step.coarse.pattern = step.product->pattern();
  step.coarse.values = Buffer<Scalar>(ranks_->device(), step.coarse.pattern.local.entries());
  multiply(step, fine.values, Buffer<Scalar>(ranks_->device(), step.product->entries_of_a_p()).data());
  step.interpolation_operator = operator_with(ranks_, step.interpolation.pattern, step.interpolation.values);
  step.restriction_operator = operator_with(ranks_, step.product->transpose().pattern(), step.restriction_values);
  if (!is_last) step.coarse_operator = operator_with(ranks_, step.coarse.pattern, step.coarse.values);
  return !is_last;
}

void Hierarchy::multiply(Coarsening &step, const Scalar *fine_values, Scalar *room_for_a_p) const {
  step.product->write_values(fine_values, step.interpolation.values.data(), step.restriction_values.data(),
                             room_for_a_p, step.coarse.values.data());
  mend_empty_rows(*ranks_->device(), step.coarse.pattern.local, coarse_block_size(), step.coarse.values.data());
}

std::function<void()> Hierarchy::record_update(LevelMatrix finest) {
  Index most_entries = 0;
  for (const Coarsening &step : coarsenings_) most_entries = std::max(most_entries, step.product->entries_of_a_p());
  return [this, finest, room = std::make_shared<Buffer<Scalar>>(ranks_->device(), most_entries)] {
    for (std::size_t level = 0; level < coarsenings_.size(); ++level) {
      Coarsening &step = coarsenings_[level];
      multiply(step, matrix_on(level, finest).values, room->data());
      if (step.coarse_operator.pieces) step.coarse_operator.pieces->set_values(step.coarse.values.data(), nullptr);
    }
    for (std::size_t level = 0; level < smoothings_.size(); ++level)
      coarsener_->renew_scaling(matrix_on(level, finest), smoothings_[level]);
  };
}

void Hierarchy::estimate_again(LevelMatrix finest) {
  for (std::size_t level = 0; level < smoothings_.size(); ++level)
    coarsener_->prepare_smoothing(matrix_on(level, finest), false, smoothings_[level]);
}

}  // namespace shellgraph
