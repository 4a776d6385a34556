#include "kernels/for_entries.hpp"
#include "preconditioners/aggregation/strength.hpp"

namespace shellgraph {
namespace {

Buffer<std::uint8_t> strong_edges(const DevicePtr &device, const DistributedPattern &pattern, const Scalar *weights,
                                  const GhostExchange &exchange, Real threshold) {
  const Index nodes = pattern.rows();
  const CsrPattern edges = pattern.local.view();
  const Buffer<Real> all_scales(device, pattern.columns());
  Buffer<std::uint8_t> result(device, pattern.local.entries());
  Real *scales = all_scales.data();
  std::uint8_t *is_strong = result.data();
  run_for_each(*device, nodes, [=] SG_HD(Index node) {
    const Index at = edges.place_of(node, node);
    scales[node] = at < 0 || is_zero(weights[at]) ? Real(1) : root(weights[at]);
  });
  exchange.fill_ghosts(all_scales);
  run_for_entries(*device, pattern.local, [=] SG_HD(Index node, Index at) {
    const Index other = edges.columns[at], back = other < nodes ? edges.place_of(other, node) : -1;
    const Real weight = larger(magnitude(weights[at]), back < 0 ? Real(0) : magnitude(weights[back]));
    is_strong[at] = weight > threshold * scales[node] * scales[other] ? 1 : 0;
  });
  return result;
}

}  // namespace

StrengthGraph::StrengthGraph(const CommunicatorPtr &ranks, const DistributedPattern &matrix, const Scalar *values,
                             Index block_size, Real threshold) {
  std::optional<NodeMatrix> nodes;
  if (block_size > 1) nodes.emplace(ranks->device(), matrix, threshold < 0 ? nullptr : values, block_size);
  edges_ = nodes ? nodes->pattern : matrix;
  exchange_.emplace(ranks, edges_.rows(), edges_.ghost_columns);
  if (threshold >= 0)
    is_strong_ = strong_edges(ranks->device(), edges_, nodes ? nodes->weights.data() : values, *exchange_, threshold);
}

}  // namespace shellgraph
