#include "kernels/for_entries.hpp"
#include "preconditioners/classical/couplings.hpp"

namespace shellgraph {
namespace {

// Gives an entry's size if it may be strong, and otherwise a number that is not positive.
struct Pull {
  CsrPattern pattern;
  const Scalar *values;
  const Index *fields;
  bool has_signs;

  SG_HD Real diagonal(Index row) const {
    const Index at = pattern.place_of(row, row);
    return at < 0 ? 0 : real_part(values[at]);
  }
  SG_HD bool is_within_field(Index row, Index at) const {
    return !fields || fields[row] == fields[pattern.columns[at]];
  }
  SG_HD Real operator()(Index row, Index at, Real diagonal) const {
    if (pattern.columns[at] == row || !is_within_field(row, at) || diagonal == 0) return 0;
    return has_signs && diagonal > 0 ? -real_part(values[at]) : real_part(values[at]);
  }
};

Buffer<std::uint8_t> entries_above_threshold(const DevicePtr &device, const DevicePattern &pattern, Pull pull,
                                             StrengthRule rule) {
  Buffer<std::uint8_t> all(device, pattern.entries());
  std::uint8_t *is_strong = all.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    const Index start = pull.pattern.starts[row], end = pull.pattern.starts[row + 1];
    const Real diagonal = pull.diagonal(row);
    Real largest = 0, sum = 0;
    for (Index at = start; at < end; ++at) {
      largest = larger(largest, pull(row, at, diagonal));
      if (pull.is_within_field(row, at)) sum += real_part(pull.values[at]);
    }
    if (rule.largest_row_sum < 1 && std::fabs(sum) > rule.largest_row_sum * std::fabs(diagonal)) return;
    for (Index at = start; at < end; ++at) {
      const Real size = pull(row, at, diagonal);
      is_strong[at] = size > 0 && size >= rule.threshold * largest ? 1 : 0;
    }
  });
  return all;
}

}  // namespace

Buffer<std::uint8_t> strong_entries(const DevicePtr &device, LevelMatrix matrix, const Index *fields,
                                    StrengthRule rule) {
  return entries_above_threshold(device, matrix.pattern.local,
                                 {matrix.pattern.local.view(), matrix.values, fields, true}, rule);
}

Buffer<std::uint8_t> strong_weights(const DevicePtr &device, LevelMatrix weights, Real threshold) {
  return entries_above_threshold(device, weights.pattern.local,
                                 {weights.pattern.local.view(), weights.values, nullptr, false}, {threshold, 1});
}

Buffer<std::uint8_t> entries_between_nodes(const DevicePtr &device, LevelMatrix matrix, const Index *fields,
                                           const DevicePattern &strong_nodes, const Index *node_of_column) {
  Buffer<std::uint8_t> all = strong_entries(device, matrix, fields, {0, 1});
  const Index *columns = matrix.pattern.local.view().columns;
  const CsrPattern nodes = strong_nodes.view();
  std::uint8_t *is_strong = all.data();
  run_for_entries(*device, matrix.pattern.local, [=] SG_HD(Index row, Index at) {
    if (is_strong[at] && nodes.place_of(node_of_column[row], node_of_column[columns[at]]) < 0) is_strong[at] = 0;
  });
  return all;
}

Couplings::Couplings(const CommunicatorPtr &ranks, LevelMatrix matrix, Buffer<std::uint8_t> is_strong)
    : is_strong_(std::move(is_strong)), pattern_(matrix.pattern) {
  const DevicePtr &device = ranks->device();
  const Rearranged strong = selected_entries(device, matrix.pattern.local, is_strong_.data());
  pattern_.local = strong.pattern;
  MatrixTranspose transpose(ranks, pattern_);
  transpose_ = {transpose.pattern(), transpose.values(strong.values(device, matrix.values).data())};
  ColumnNumbering numbering(pattern_, Ownership(ranks->comm(), pattern_.rows()).first_of(ranks->rank()));
  std::vector<Index> ghosts;
  for (const std::int64_t ghost : transpose_.pattern.ghost_columns) ghosts.push_back(numbering(ghost));
  ghosts_of_transpose_ = Buffer<Index>(device, ghosts);
  exchange_.emplace(ranks, pattern_.rows(), pattern_.ghost_columns);
}

CouplingsView Couplings::view() const {
  return {pattern_.rows(), pattern_.local.view(), transpose_.pattern.local.view(), ghosts_of_transpose_.data(),
          transpose_.values.data()};
}

}  // namespace shellgraph
