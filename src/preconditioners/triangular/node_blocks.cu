#include "kernels/arrays.hpp"
#include "kernels/for_entries.hpp"
#include "preconditioners/triangular/node_blocks.hpp"

namespace shellgraph {
namespace {

// Whether the indices from `first` on are those of one node, in their order.
SG_HD bool is_whole_node(const Index *first, Index width) {
  bool is_whole = first[0] % width == 0;
  for (Index k = 1; k < width; ++k) is_whole = is_whole && first[k] == first[0] + k;
  return is_whole;
}

bool has_nodes_of(const FactorPattern &factors, Index width) {
  if (factors.size() % width != 0 || factors.rows().entries() % (width * width) != 0) return false;
  const Buffer<int> result(factors.device(), 1);
  int *differs = result.data();
  const CsrPattern rows = factors.rows().view();
  const Index *row_order = factors.row_order(), *column_order = factors.column_order();
  run_for_each(*factors.device(), factors.size(), [=] SG_HD(Index row) {
    const Index first = row - row % width, length = rows.length(row);
    bool fits = length % width == 0 && length == rows.length(first);
    fits = fits && (!row_order || is_whole_node(row_order + first, width));
    fits = fits && (!column_order || is_whole_node(column_order + first, width));
    for (Index k = 0; fits && k < length; k += width) {
      const Index *own = rows.columns + rows.starts[row] + k;
      fits = is_whole_node(own, width) && *own == rows.columns[rows.starts[first] + k];
    }
    if (!fits) *differs = 1;
  });
  return read_one(*factors.device(), result.data()) == 0;
}

Buffer<Index> order_of_nodes(const DevicePtr &device, const Index *order, Index nodes, Index width) {
  Buffer<Index> result(device, order ? nodes : 0);
  Index *of_nodes = result.data();
  if (order) run_for_each(*device, nodes, [=] SG_HD(Index node) { of_nodes[node] = order[node * width] / width; });
  return result;
}

FactorPattern pattern_of_nodes(const FactorPattern &factors, Index width) {
  const DevicePtr &device = factors.device();
  const Index nodes = factors.size() / width, blocks = factors.rows().entries() / (width * width);
  const CsrPattern rows = factors.rows().view();
  Buffer<Index> all_starts(device, nodes + 1), all_columns(device, blocks);
  Index *starts = all_starts.data(), *columns = all_columns.data();
  run_for_each(*device, nodes + 1,
               [=] SG_HD(Index node) { starts[node] = rows.starts[node * width] / (width * width); });
  run_for_entries(*device, starts, nodes, blocks, [=] SG_HD(Index node, Index at) {
    columns[at] = rows.columns[rows.starts[node * width] + (at - starts[node]) * width] / width;
  });
  return {device,
          {std::move(all_starts), std::move(all_columns)},
          width,
          order_of_nodes(device, factors.row_order(), nodes, width),
          order_of_nodes(device, factors.column_order(), nodes, width)};
}

// Each thread solves for one row or column of one block.
struct BlockLine {
  CsrPattern nodes;
  const Index *diagonal;
  Index size, width;
  const Scalar *singles;
  Scalar *blocks;

  // Among the single values, which are stored row by row.
  SG_HD Scalar single(Index node, Index at, Index i, Index j) const {
    return singles[(nodes.starts[node] * width + i * nodes.length(node) + at - nodes.starts[node]) * width + j];
  }
  SG_HD Scalar within(Index node, Index i, Index j) const { return single(node, diagonal[node], i, j); }

  SG_HD void operator()(Index thread) const {
    const Index at = thread / width, line = thread % width;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the analyzer loses the pattern when it is copied.
    const Index node = first_not_below(nodes.starts, 0, size, at + 1) - 1, other = nodes.columns[at];
    Scalar *block = blocks + at * width * width;
    if (other < node) {
      for (Index j = width - 1; j >= 0; --j) {
        Scalar sum = single(node, at, line, j);
        for (Index k = j + 1; k < width; ++k) sum -= block[k * width + line] * within(other, k, j);
        block[j * width + line] = sum;
      }
      return;
    }
    Scalar *column = block + line * width;
    for (Index i = width - 1; i >= 0; --i) {
      Scalar sum = single(node, at, i, line);
      for (Index k = i + 1; other > node && k < width; ++k) sum -= within(node, i, k) * column[k];
      column[i] = sum;
    }
  }
};

}  // namespace

std::optional<NodeBlocks> NodeBlocks::of(const FactorPattern &factors) {
  if (factors.block_size() > 1 || factors.size() == 0 || !factors.has_whole_diagonal()) return std::nullopt;
  for (Index width = widest_node; width > 1; --width) {
    if (has_nodes_of(factors, width)) return NodeBlocks(pattern_of_nodes(factors, width));
  }
  return std::nullopt;
}

const Scalar *NodeBlocks::values(const Scalar *of_factors) const {
  const Index width = blocks_.block_size();
  run_for_each(
      *blocks_.device(), blocks_.rows().entries() * width,
      BlockLine{blocks_.rows().view(), blocks_.diagonal()->data(), blocks_.size(), width, of_factors, values_.data()});
  return values_.data();
}

}  // namespace shellgraph
