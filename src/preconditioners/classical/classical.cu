#include <numeric>

#include "kernels/launch.hpp"
#include "preconditioners/algebraic/node_matrix.hpp"
#include "preconditioners/classical/classical.hpp"
#include "preconditioners/classical/l1_smoothing.hpp"

namespace shellgraph {
namespace {

Buffer<Index> interleaved_fields(const DevicePtr &device, Index rows, Index unknowns_a_node) {
  Buffer<Index> all(device, rows);
  Index *fields = all.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) { fields[row] = row % unknowns_a_node; });
  return all;
}

Buffer<Index> fields_of_coarse_points(const DevicePtr &device, Index rows, const Index *fields,
                                      const Splitting &splitting, std::int64_t first) {
  Buffer<Index> all(device, splitting.coarse_count);
  const std::int64_t *numbers = splitting.numbers.data();
  Index *coarse = all.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) {
    if (numbers[row] >= 0) coarse[numbers[row] - first] = fields[row];
  });
  return all;
}

// Collective.
Buffer<Index> with_ghosts(const CommunicatorPtr &ranks, const Buffer<Index> &own, const GlobalIndices &ghosts) {
  const DevicePtr &device = ranks->device();
  Buffer<Index> all(device, own.size() + ghosts.size());
  device->start_copy(all.data(), own.data(), own.size() * sizeof(Index), device->stream());
  GhostExchange(ranks, static_cast<Index>(own.size()), ghosts).fill_ghosts(all);
  return all;
}

class Classical final : public Coarsener {
 public:
  Classical(CommunicatorPtr ranks, ClassicalSettings settings) : ranks_(std::move(ranks)), settings_(settings) {}

  std::int64_t choose(LevelMatrix fine, std::size_t level) override {
    if (level == 0 && is_system())
      fields_ = interleaved_fields(ranks_->device(), fine.pattern.rows(), settings_.unknowns_a_node);
    split(fine);
    if (static_cast<int>(level) < settings_.aggressive_levels) split_again(fine);
    return splitting_.coarse_count;
  }

  DistributedMatrix interpolation(LevelMatrix fine, Spectrum /*spectrum*/, const CoarseLayout &layout) override {
    if (!skipped_) return interpolate(fine, layout);
    const DistributedMatrix second = interpolate(skipped_->level(), layout);
    const DistributedMatrix first = std::move(std::exchange(skipped_, std::nullopt)->interpolation);
    MatrixProduct product(ranks_, first.pattern, second.pattern);
    DistributedMatrix both{product.pattern(), product.values(first.values.data(), second.values.data())};
    truncate_rows(ranks_->device(), settings_.truncation, both);
    return both;
  }

  Index block_size() const override { return settings_.coarsens_nodes ? settings_.unknowns_a_node : 1; }

  void prepare_smoothing(LevelMatrix matrix, bool /*has_first_values*/, Smoothing &smoothing) const override {
    prepare_l1_smoothing(*ranks_, matrix, smoothing);
  }

  void renew_scaling(LevelMatrix matrix, const Smoothing &smoothing) const override {
    write_l1_scaling(*ranks_->device(), matrix, smoothing.scaling->entries());
  }

 private:
  // The level that aggressive coarsening passes over.
  struct SkippedLevel {
    DistributedMatrix interpolation, matrix;

    LevelMatrix level() const { return {matrix.pattern, matrix.values.data(), nullptr}; }
  };

  bool is_system() const { return settings_.unknowns_a_node > 1; }

  void split(LevelMatrix matrix) {
    const DevicePtr &device = ranks_->device();
    if (is_system()) fields_ = with_ghosts(ranks_, fields_, matrix.pattern.ghost_columns);
    if (block_size() == 1) {
      couplings_.emplace(ranks_, matrix, strong_entries(device, matrix, fields_.data(), settings_.strength));
      splitting_ = split_by_pmis(*ranks_, *couplings_);
      return;
    }
    const NodeMatrix nodes(device, matrix.pattern, matrix.values, block_size());
    const LevelMatrix weights{nodes.pattern, nodes.weights.data(), nullptr};
    const Couplings between_nodes(ranks_, weights, strong_weights(device, weights, settings_.strength.threshold));
    couplings_.emplace(ranks_, matrix,
                       entries_between_nodes(device, matrix, fields_.data(), between_nodes.pattern().local,
                                             nodes.node_of_column->data()));
    splitting_ = split_like_nodes(*ranks_, *couplings_, split_by_pmis(*ranks_, between_nodes), block_size());
  }

  void split_again(LevelMatrix fine) {
    const std::int64_t first = Ownership(ranks_->comm(), splitting_.coarse_count).first_of(ranks_->rank());
    DistributedMatrix p = interpolate(fine, {first, first, splitting_.coarse_count});
    GalerkinProduct product(ranks_, fine.pattern, p.pattern);
    Buffer<Scalar> values =
        product.values(fine.values, p.values.data(), product.transpose().values(p.values.data()).data());
    skipped_ = {std::move(p), {product.pattern(), std::move(values)}};
    split(skipped_->level());
  }

  // Also moves the fields on to the coarse level.
  DistributedMatrix interpolate(LevelMatrix matrix, const CoarseLayout &layout) {
    const DevicePtr &device = ranks_->device();
    const Splitting splitting = std::move(splitting_);
    DistributedMatrix p = extended_interpolation(ranks_, matrix, fields_.data(), *couplings_, splitting, layout);
    couplings_.reset();
    truncate_rows(device, settings_.truncation, p);
    if (!is_system()) return p;
    GlobalIndices gathered(std::max(layout.owned - splitting.coarse_count, 0));
    std::iota(gathered.begin(), gathered.end(), layout.first_chosen + splitting.coarse_count);
    fields_ = with_ghosts(
        ranks_, fields_of_coarse_points(device, matrix.pattern.rows(), fields_.data(), splitting, layout.first_chosen),
        gathered);
    if (layout.owned == 0) fields_ = {};
    return p;
  }

  CommunicatorPtr ranks_;
  ClassicalSettings settings_;
  Buffer<Index> fields_;  // Which unknown of its node each row is. From a split to its interpolation, also the ghosts.
  std::optional<Couplings> couplings_;
  Splitting splitting_;
  std::optional<SkippedLevel> skipped_;
};

}  // namespace

std::unique_ptr<Coarsener> make_classical(CommunicatorPtr ranks, ClassicalSettings settings) {
  return std::make_unique<Classical>(std::move(ranks), settings);
}

}  // namespace shellgraph
