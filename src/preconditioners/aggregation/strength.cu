#include "kernels/for_entries.hpp"
#include "operators/algebra/local_product.hpp"
#include "preconditioners/aggregation/strength.hpp"

namespace shellgraph {
namespace {

// Row k has the `width` columns from k · width on or, if `merges`, the one column k / width, up to `last_column`.
DevicePattern block_pattern(const DevicePtr &device, Index rows, Index width, bool merges, Index last_column) {
  const Index length = merges ? 1 : width;
  Buffer<Index> all_starts(device, rows + 1), all_columns(device, std::size_t{1} * rows * length);
  Index *starts = all_starts.data(), *columns = all_columns.data();
  run_for_each(*device, rows + 1, [=] SG_HD(Index row) { starts[row] = row * length; });
  run_for_each(*device, rows * length,
               [=] SG_HD(Index at) { columns[at] = merges ? smaller(at / width, last_column) : at; });
  return {std::move(all_starts), std::move(all_columns)};
}

// Without values, gives ones.
Buffer<Scalar> magnitudes_of(const DevicePtr &device, const Scalar *values, Index count) {
  Buffer<Scalar> all(device, count);
  Scalar *magnitudes = all.data();
  run_for_each(*device, count, [=] SG_HD(Index at) { magnitudes[at] = values ? magnitude(values[at]) : Real(1); });
  return all;
}

// All ghosts count as one node. Its weights are found only if `weights` is given.
DevicePattern edges_between_blocks(const DevicePtr &device, const DistributedPattern &matrix, const Scalar *values,
                                   Index block_size, Buffer<Scalar> *weights) {
  const Index nodes = matrix.rows() / block_size;
  const DevicePattern merge_columns = block_pattern(device, matrix.columns(), block_size, true, nodes);
  const DevicePattern merge_rows = block_pattern(device, nodes, block_size, false, 0);
  const DevicePattern rows_to_nodes = pattern_of_product(device, matrix.local, merge_columns, nodes + 1);
  DevicePattern edges = pattern_of_product(device, merge_rows, rows_to_nodes, nodes + 1);
  if (!weights) return edges;
  const Buffer<Scalar> ones = magnitudes_of(device, nullptr, matrix.columns());
  const Buffer<Scalar> sums =
      values_of_product(device, {matrix.local, magnitudes_of(device, values, matrix.local.entries()).data()},
                        {merge_columns, ones.data()}, rows_to_nodes);
  *weights = values_of_product(device, {merge_rows, ones.data()}, {rows_to_nodes, sums.data()}, edges);
  return edges;
}

// A ghost's own weight is not known here, so it is taken to be like the node's.
Buffer<std::uint8_t> strong_edges(const DevicePtr &device, const DevicePattern &pattern, const Scalar *weights,
                                  Real threshold) {
  const Index nodes = pattern.rows();
  const CsrPattern edges = pattern.view();
  const Buffer<Real> all_scales(device, nodes);
  Buffer<std::uint8_t> result(device, pattern.entries());
  Real *scales = all_scales.data();
  std::uint8_t *is_strong = result.data();
  run_for_each(*device, nodes, [=] SG_HD(Index node) {
    const Index at = edges.place_of(node, node);
    scales[node] = at < 0 || is_zero(weights[at]) ? Real(1) : root(weights[at]);
  });
  run_for_entries(*device, pattern, [=] SG_HD(Index node, Index at) {
    const Index other = edges.columns[at] < nodes ? edges.columns[at] : node;
    const Index back = other != node ? edges.place_of(other, node) : -1;
    const Real weight = larger(magnitude(weights[at]), back < 0 ? Real(0) : magnitude(weights[back]));
    is_strong[at] = weight > threshold * scales[node] * scales[other] ? 1 : 0;
  });
  return result;
}

}  // namespace

StrengthGraph::StrengthGraph(const DevicePtr &device, const DistributedPattern &matrix, const Scalar *values,
                             Index block_size, Real threshold)
    : edges_(matrix.local) {
  Buffer<Scalar> weights;
  if (block_size > 1)
    edges_ = edges_between_blocks(device, matrix, values, block_size, threshold < 0 ? nullptr : &weights);
  if (threshold >= 0) is_strong_ = strong_edges(device, edges_, block_size > 1 ? weights.data() : values, threshold);
}

}  // namespace shellgraph
