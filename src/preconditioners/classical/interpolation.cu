// The interpolation is `spread` times `to_coarse`. A coarse point's row is that of the identity in both. For a fine
// one,
//
//   to_coarse_jk = a_jk                        for its strong coarse neighbours k, whose sum is β_j,
//   spread_ik    = -a_ik / d_i                 for its strong coarse neighbours k,
//   spread_ij    = -a_ij / (β_j + a_ji) / d_i  for its strong fine neighbours j,
//
// where d_i is a_ii, plus its weak entries, plus each a_ij a_ji / (β_j + a_ji). The error at an isolated point is taken
// to be zero.
#include "kernels/launch.hpp"
#include "preconditioners/classical/interpolation.hpp"

namespace shellgraph {
namespace {

// A factor as a weight for each of the matrix's entries, and a flag for those that it has.
struct FactorEntries {
  FactorEntries(const DevicePtr &device, Index entries) : is_kept(device, entries), weights(device, entries) {}

  DistributedMatrix compacted(const DevicePtr &device, const DistributedPattern &matrix) const {
    const Rearranged kept = selected_entries(device, matrix.local, is_kept.data());
    return {{kept.pattern, matrix.owned_columns, matrix.ghost_columns}, kept.values(device, weights.data())};
  }

  Buffer<std::uint8_t> is_kept;
  Buffer<Scalar> weights;
};

struct SplitMatrix {
  CsrPattern pattern;
  const Scalar *values;
  const Index *fields;
  const std::uint8_t *is_strong;
  const std::int64_t *numbers;
};

// Also finds the sums β.
DistributedMatrix factor_to_coarse(const DevicePtr &device, const DistributedPattern &pattern, SplitMatrix a,
                                   Real *sums) {
  const FactorEntries entries(device, pattern.local.entries());
  std::uint8_t *is_kept = entries.is_kept.data();
  Scalar *weights = entries.weights.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    const bool is_coarse = a.numbers[row] >= 0;
    Real sum = 0;
    for (Index at = a.pattern.starts[row]; at < a.pattern.starts[row + 1]; ++at) {
      const Index column = a.pattern.columns[at];
      if (is_coarse ? column != row : !a.is_strong[at] || a.numbers[column] < 0) continue;
      const Real weight = is_coarse ? 1 : real_part(a.values[at]);
      is_kept[at] = 1;
      weights[at] = weight;
      sum += weight;
    }
    sums[row] = sum;
  });
  return entries.compacted(device, pattern);
}

SG_HD void spread_fine_row(const SplitMatrix &a, const CouplingsView &couplings, const Real *sums, Index row,
                           std::uint8_t *is_kept, Scalar *weights) {
  const Index start = a.pattern.starts[row], end = a.pattern.starts[row + 1];
  Real diagonal = 0, lumped = 0;
  for (Index at = start; at < end; ++at) {
    const Index column = a.pattern.columns[at];
    const Real entry = real_part(a.values[at]);
    if (a.numbers[column] == Splitting::isolated || (a.fields && a.fields[column] != a.fields[row])) continue;
    if (column == row) diagonal = entry;
    if (!a.is_strong[at] || sums[column] == 0) {
      lumped += entry;
      continue;
    }
    const Real back = a.numbers[column] >= 0 ? 0 : real_part(couplings.entry_back(row, column));
    const Real weight = entry / (sums[column] + back);
    is_kept[at] = 1;
    weights[at] = weight;
    lumped += weight * back;
  }
  // In a row that is far from diagonally dominant, lumping could leave nothing to divide by.
  constexpr Real least_share = 0.05F;
  const Real scale = -1 / (lumped / diagonal > least_share ? lumped : diagonal);
  for (Index at = start; at < end; ++at) {
    if (is_kept[at]) weights[at] *= scale;
  }
}

DistributedMatrix factor_to_spread(const DevicePtr &device, const DistributedPattern &pattern, SplitMatrix a,
                                   CouplingsView couplings, const Real *sums) {
  const FactorEntries entries(device, pattern.local.entries());
  std::uint8_t *is_kept = entries.is_kept.data();
  Scalar *weights = entries.weights.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    if (a.numbers[row] == Splitting::fine) spread_fine_row(a, couplings, sums, row, is_kept, weights);
    if (const Index at = a.numbers[row] >= 0 ? a.pattern.place_of(row, row) : -1; at >= 0) {
      is_kept[at] = 1;
      weights[at] = 1;
    }
  });
  return entries.compacted(device, pattern);
}

void renumber_as_coarse(const Communicator &ranks, const Splitting &splitting, const CoarseLayout &layout,
                        DistributedPattern &pattern) {
  const DevicePattern old = std::exchange(pattern, {{}, layout.owned, {}}).local;
  const Buffer<Index> all_numbers = numbered_locally(ranks, splitting.numbers, layout.first_owned, pattern);
  Buffer<Index> all_columns(ranks.device(), old.entries());
  const Index *numbers = all_numbers.data(), *old_columns = old.view().columns;
  Index *columns = all_columns.data();
  run_for_each(*ranks.device(), old.entries(), [=] SG_HD(Index at) { columns[at] = numbers[old_columns[at]]; });
  pattern.local = {old.starts(), std::move(all_columns)};
}

}  // namespace

DistributedMatrix extended_interpolation(const CommunicatorPtr &ranks, LevelMatrix matrix, const Index *fields,
                                         const Couplings &couplings, const Splitting &splitting,
                                         const CoarseLayout &layout) {
  const DevicePtr &device = ranks->device();
  const SplitMatrix a{matrix.pattern.local.view(), matrix.values, fields, couplings.is_strong(),
                      splitting.numbers.data()};
  const Buffer<Real> sums(device, couplings.pattern().columns());
  DistributedMatrix to_coarse = factor_to_coarse(device, matrix.pattern, a, sums.data());
  renumber_as_coarse(*ranks, splitting, layout, to_coarse.pattern);
  couplings.exchange().fill_ghosts(sums);
  const DistributedMatrix spread = factor_to_spread(device, matrix.pattern, a, couplings.view(), sums.data());
  MatrixProduct product(ranks, spread.pattern, to_coarse.pattern);
  return {product.pattern(), product.values(spread.values.data(), to_coarse.values.data())};
}

void truncate_rows(const DevicePtr &device, Truncation rule, DistributedMatrix &interpolation) {
  const CsrPattern pattern = interpolation.pattern.local.view();
  FactorEntries entries(device, interpolation.pattern.local.entries());
  const Scalar *old = interpolation.values.data();
  std::uint8_t *is_kept = entries.is_kept.data();
  Scalar *weights = entries.weights.data();
  run_for_each(*device, interpolation.pattern.rows(), [=] SG_HD(Index row) {
    const Index start = pattern.starts[row], end = pattern.starts[row + 1];
    Real sum = 0, kept_sum = 0, least = 0;
    for (Index at = start; at < end; ++at) sum += real_part(old[at]);
    for (Index k = 0; k < smaller(rule.most_entries, end - start); ++k) {
      Index best = -1;
      for (Index at = start; at < end; ++at) {
        if (!is_kept[at] && (best < 0 || magnitude(old[at]) > magnitude(old[best]))) best = at;
      }
      if (k == 0) least = rule.factor * magnitude(old[best]);
      if (magnitude(old[best]) < least) break;
      is_kept[best] = 1;
      kept_sum += real_part(old[best]);
    }
    for (Index at = start; at < end; ++at) weights[at] = old[at] * quotient_or_zero(sum, kept_sum);
  });
  interpolation = entries.compacted(device, interpolation.pattern);
}

}  // namespace shellgraph
