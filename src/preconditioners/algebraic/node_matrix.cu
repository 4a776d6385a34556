#include "kernels/launch.hpp"
#include "operators/algebra/local_product.hpp"
#include "preconditioners/algebraic/node_matrix.hpp"

namespace shellgraph {
namespace {

// Gives 0, step, 2 · step and so on.
Buffer<Index> multiples(const DevicePtr &device, Index count, Index step) {
  Buffer<Index> all(device, count);
  Index *numbers = all.data();
  run_for_each(*device, count, [=] SG_HD(Index k) { numbers[k] = k * step; });
  return all;
}

// Without values, gives ones.
Buffer<Scalar> magnitudes_of(const DevicePtr &device, const Scalar *values, Index count) {
  Buffer<Scalar> all(device, count);
  Scalar *magnitudes = all.data();
  run_for_each(*device, count, [=] SG_HD(Index at) { magnitudes[at] = values ? magnitude(values[at]) : Real(1); });
  return all;
}

// Adds the ghost nodes to `nodes`.
Buffer<Index> nodes_of_columns(const DevicePtr &device, const DistributedPattern &matrix, Index block_size,
                               DistributedPattern &nodes) {
  ColumnNumbering numbering(nodes, INT64_MIN);  // No ghost's node is owned.
  std::vector<Index> on_host;
  for (const std::int64_t column : matrix.ghost_columns) on_host.push_back(numbering(column / block_size));
  const Buffer<Index> all_ghosts(device, on_host);
  Buffer<Index> all(device, matrix.columns());
  const Index owned = matrix.owned_columns, *ghosts = all_ghosts.data();
  Index *node = all.data();
  run_for_each(*device, matrix.columns(), [=] SG_HD(Index column) {
    node[column] = column < owned ? column / block_size : ghosts[column - owned];
  });
  return all;
}

}  // namespace

NodeMatrix::NodeMatrix(const DevicePtr &device, const DistributedPattern &matrix, const Scalar *values,
                       Index block_size)
    : pattern{{}, matrix.rows() / block_size, {}} {
  const DevicePattern merge_columns(multiples(device, matrix.columns() + 1, 1),
                                    nodes_of_columns(device, matrix, block_size, pattern));
  const DevicePattern merge_rows(multiples(device, pattern.owned_columns + 1, block_size),
                                 multiples(device, matrix.rows(), 1));
  const DevicePattern rows_to_nodes = pattern_of_product(device, matrix.local, merge_columns, pattern.columns());
  pattern.local = pattern_of_product(device, merge_rows, rows_to_nodes, pattern.columns());
  node_of_column = merge_columns.columns();
  if (!values) return;
  const Buffer<Scalar> ones = magnitudes_of(device, nullptr, matrix.columns());
  const Buffer<Scalar> sums =
      values_of_product(device, {matrix.local, magnitudes_of(device, values, matrix.local.entries()).data()},
                        {merge_columns, ones.data()}, rows_to_nodes);
  weights = values_of_product(device, {merge_rows, ones.data()}, {rows_to_nodes, sums.data()}, pattern.local);
}

}  // namespace shellgraph
