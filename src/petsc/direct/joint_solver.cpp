#include "petsc/direct/joint_solver.hpp"

#include <numeric>

#include "operators/algebra/stacked_pattern.hpp"
#include "petsc/direct/gathering.hpp"

namespace shellgraph {
namespace {

// For the owner.
cpu_set_t cores_of(const Team &team) {
  cpu_set_t own, all;
  if (sched_getaffinity(0, sizeof(own), &own) != 0) CPU_ZERO(&own);
  CPU_ZERO(&all);
  for (const cpu_set_t &cores : team.stacked_on_host(std::vector{own})) CPU_OR(&all, &all, &cores);
  return all;
}

}  // namespace

std::string JointSolver::factor(const Team &team, const std::vector<Owned<Mat>> &blocks,
                                const DirectSettings &settings) {
  Hash pattern = Hash().add(settings.kind).add(team.owners());
  team.together([&] {
    own_values_.clear();
    for (Mat A : blocks) {
      const AijBlock block(A);
      block.hash_pattern(pattern.add(block.rows()));
      if (block.entries() > 0)
        own_values_.insert(own_values_.end(), block.host_values(), block.host_values() + block.entries());
    }
  });
  const bool is_new = team.any_rank(std::exchange(own_pattern_, std::nullopt) != pattern.value());
  // The ordering depends on which diagonal entries are zero, so after a failure a new one is tried.
  if (is_new || !factor_again(team)) {
    if (!is_new && analysed_) analysed_->discard();
    analysed_.reset();
    if (std::string cause = analyse(team, blocks, settings); !cause.empty()) return cause;
  }
  own_pattern_ = pattern.value();
  return "";
}

bool JointSolver::factor_again(const Team &team) {
  team.together([&] {
    team.upload(team.shares_of(own_values_.size()), solver() ? solver()->new_values() : nullptr, own_values_.data());
  });
  return on_solving_ranks(team.all(), solver() != nullptr, Waiting::busy, [&] { solver()->factor(); }).empty();
}

std::string JointSolver::analyse(const Team &team, const std::vector<Owned<Mat>> &blocks,
                                 const DirectSettings &settings) {
  std::vector<Index> starts, columns;
  std::vector<Scalar> values;
  cpu_set_t cores{};
  team.together([&] {
    std::vector<Index> lengths;
    for (Mat A : blocks) {
      AijBlock block(A);
      const CsrPattern own = block.pattern();
      const Index first = local_index(static_cast<PetscInt64>(lengths.size()));
      for (Index row = 0; row < block.rows(); ++row) lengths.push_back(block.entries() > 0 ? own.length(row) : 0);
      for (std::size_t at = 0; at < block.entries(); ++at) columns.push_back(first + own.columns[at]);
    }
    columns = stacked_indices(team, static_cast<Index>(lengths.size()), std::move(columns));
    starts = team.stacked_on_host(std::move(lengths));
    starts.insert(starts.begin(), 0);
    values = team.stacked_on_host(own_values_);
    cores = cores_of(team);
  });
  const auto rows = static_cast<Index>(starts.size() - 1);
  return on_solving_ranks(team.all(), rows > 0, Waiting::asleep, [&] {
    if (2 * static_cast<double>(values.size()) > max_local_size) throw Unsolvable{"they have more than 2^30 entries"};
    if (team.backend() != Backend::host && !obstacle_to_gpu_factors().empty())
      throw Unsolvable{obstacle_to_gpu_factors() + "; see `shellgraph check`"};
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    analysed_.emplace(settings, rows, CsrPattern{starts.data(), columns.data()}, values.data(), cores);
  });
}

void JointSolver::discard() {
  if (analysed_) analysed_->discard();
  analysed_.reset();
  own_pattern_.reset();
  own_values_ = std::vector<Scalar>();
}

}  // namespace shellgraph
