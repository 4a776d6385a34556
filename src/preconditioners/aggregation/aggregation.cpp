#include "preconditioners/aggregation/aggregation.hpp"

#include "comm/together.hpp"
#include "kernels/comparison.hpp"
#include "preconditioners/aggregation/spectrum.hpp"
#include "preconditioners/inverses/diagonal_inverse.hpp"

namespace shellgraph {
namespace {

// The step of Jacobi's iteration that damps the upper part of the spectrum best is about 4 / 3 over its end. The
// estimate of that end is low, and GAMG uses this weight.
constexpr Real smoothing_weight = 1.4F;

class Aggregation final : public Coarsener {
 public:
  Aggregation(CommunicatorPtr ranks, NearNullSpace space, AggregationSettings settings)
      : ranks_(std::move(ranks)), space_(std::move(space)), settings_(std::move(settings)) {}

  std::int64_t choose(LevelMatrix fine, std::size_t level) override {
    const StrengthGraph graph(ranks_, fine.pattern, fine.values, space_.block_size, settings_.thresholds[level]);
    const bool is_aggressive = static_cast<int>(level) < settings_.aggressive_levels;
    aggregates_.emplace(*ranks_, graph, is_aggressive ? settings_.aggressive_distance : 1);
    return std::int64_t{aggregates_->count} * space_.vectors;
  }

  DistributedMatrix interpolation(LevelMatrix fine, Spectrum spectrum, const CoarseLayout &layout) override {
    DistributedMatrix prolongator = tentative_prolongator(ranks_, fine.pattern.rows(), *aggregates_, layout, space_);
    aggregates_.reset();
    const Buffer<Scalar> inverse_diagonal = inverse_diagonal_of(fine);
    for (int k = 0; k < settings_.smoothing_steps; ++k) {
      smooth_prolongator(ranks_, fine.pattern, fine.values, inverse_diagonal.data(),
                         quotient_or_zero(smoothing_weight, spectrum.highest), prolongator);
    }
    return prolongator;
  }

  Index block_size() const override { return space_.vectors; }

  void prepare_smoothing(LevelMatrix matrix, bool has_first_values, Smoothing &smoothing) const override {
    if (has_first_values && settings_.given_spectrum.highest > 0) {
      smoothing.spectrum = settings_.given_spectrum;
      return;
    }
    const Buffer<Scalar> inverse_diagonal = inverse_diagonal_of(matrix);
    auto sample = std::make_shared<Buffer<Scalar>>(sample_of_scaled(ranks_->device(), matrix, inverse_diagonal.data()));
    // Chebyshev's smoother allows its upper bound 10%, so a far smaller change of every row needs no new estimate.
    constexpr double harmless_change = 0.01;
    const bool has_changed =
        !smoothing.sample ||
        compare_vectors(ranks_->device(), matrix.pattern.rows(), sample->data(), smoothing.sample->data()).difference >
            harmless_change * smoothing.spectrum.highest;
    if (!on_any_rank(ranks_->comm(), has_changed)) return;
    smoothing.spectrum = estimate_spectrum(ranks_, *matrix.op, inverse_diagonal.data(), settings_.estimate_steps);
    smoothing.sample = std::move(sample);
  }

 private:
  Buffer<Scalar> inverse_diagonal_of(LevelMatrix matrix) const {
    Buffer<Scalar> inverse(ranks_->device(), matrix.pattern.rows());
    invert_diagonal(*ranks_->device(), matrix.pattern.rows(), {matrix.pattern.local.view(), matrix.values}, {}, {},
                    inverse.data());
    return inverse;
  }

  CommunicatorPtr ranks_;
  NearNullSpace space_;  // Of the level that is coarsened next.
  AggregationSettings settings_;
  std::optional<Aggregates> aggregates_;
};

}  // namespace

std::unique_ptr<Coarsener> make_aggregation(CommunicatorPtr ranks, NearNullSpace space, AggregationSettings settings) {
  return std::make_unique<Aggregation>(std::move(ranks), std::move(space), std::move(settings));
}

}  // namespace shellgraph
