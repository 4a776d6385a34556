#include "direct/ordering/dissection.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace shellgraph {
namespace {

struct RowsToDissect {
  explicit RowsToDissect(const std::vector<std::set<Index>> &rows) {
    for (const std::set<Index> &row : rows) {
      columns.insert(columns.end(), row.begin(), row.end());
      starts.push_back(static_cast<Index>(columns.size()));
    }
  }

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
  Dissection dissected(const std::vector<Index> &constraints = {}, int threads = 1) const {
    return dissect(size(), {starts.data(), columns.data()}, constraints, threads);
  }

  std::vector<Index> starts{0}, columns;
};

// Nine points, with `fields` unknowns at each node.
RowsToDissect box_stencil(Index edge, Index fields) {
  std::vector<std::set<Index>> rows(edge * edge * fields);
  for (Index row = 0; row < edge * edge * fields; ++row) {
    const Index x = row / fields % edge, y = row / fields / edge;
    for (Index j = std::max(y - 1, 0); j <= std::min(y + 1, edge - 1); ++j) {
      for (Index k = std::max(x - 1, 0) * fields; k < std::min(x + 2, edge) * fields; ++k)
        rows[row].insert(j * edge * fields + k);
    }
  }
  return RowsToDissect(rows);
}

// cuDSS faults on a tree in which an entry joins two blocks of which neither is above the other.
void expect_valid_tree(const RowsToDissect &rows, const Dissection &dissection) {
  ASSERT_EQ(dissection.block_sizes.size(), (1U << dissection.levels) - 1);
  ASSERT_EQ(std::accumulate(dissection.block_sizes.begin(), dissection.block_sizes.end(), 0), rows.size());
  std::vector<Index> blocks(rows.size());
  auto unknown = dissection.order.begin();
  auto size = dissection.block_sizes.begin();
  for (int level = dissection.levels - 1; level >= 0; --level) {
    for (Index block = 1 << level; block < 2 << level; ++block, ++size) {
      EXPECT_GT(*size, 0);
      for (Index k = 0; k < *size; ++k) blocks[*unknown++] = block;
    }
  }
  ASSERT_EQ(std::count(blocks.begin(), blocks.end(), 0), 0);
  for (Index row = 0; row < rows.size(); ++row) {
    for (Index k = rows.starts[row]; k < rows.starts[row + 1]; ++k) {
      const Index upper = std::min(blocks[row], blocks[rows.columns[k]]);
      Index lower = std::max(blocks[row], blocks[rows.columns[k]]);
      while (lower > upper) lower /= 2;
      ASSERT_EQ(lower, upper);
    }
  }
}

TEST(Dissection, CutsAGridStraightWithAnyNumberOfThreads) {
  const RowsToDissect rows = box_stencil(40, 2);
  const Dissection dissection = rows.dissected();
  expect_valid_tree(rows, dissection);
  EXPECT_GE(dissection.levels, 6);
  EXPECT_LE(dissection.largest_separator, 2 * 44);
  EXPECT_EQ(rows.dissected({}, 3).order, dissection.order);
}

TEST(Dissection, SplitsBetweenBlocksFirst) {
  RowsToDissect rows({});
  for (const Index edge : {20, 24, 22}) {
    const RowsToDissect block = box_stencil(edge, 1);
    const Index first_row = rows.size(), first_entry = rows.starts.back();
    for (const Index column : block.columns) rows.columns.push_back(first_row + column);
    for (Index row = 1; row <= block.size(); ++row) rows.starts.push_back(first_entry + block.starts[row]);
  }
  const Dissection dissection = rows.dissected();
  expect_valid_tree(rows, dissection);
  EXPECT_EQ(dissection.block_sizes.back(), 1);
}

TEST(Dissection, PutsConstraintsAfterTheirUnknowns) {
  const RowsToDissect rows = box_stencil(20, 2);
  std::vector<Index> constraints, places(rows.size());
  for (Index row = 1; row < rows.size(); row += 2) constraints.push_back(row);
  const Dissection dissection = rows.dissected(constraints);
  expect_valid_tree(rows, dissection);
  for (Index place = 0; place < rows.size(); ++place) places[dissection.order[place]] = place;
  for (const Index row : constraints) {
    for (Index k = rows.starts[row]; k < rows.starts[row + 1]; k += 2) EXPECT_LT(places[rows.columns[k]], places[row]);
  }
}

TEST(Dissection, TakesAnyPattern) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<std::set<Index>> entries(1 + random() % (trial % 2 == 0 ? 60 : 900));
    const auto any_row = [&] { return static_cast<Index>(random() % entries.size()); };
    for (std::size_t k = 0; k < entries.size() * (trial % 5); ++k)
      entries[k % 2 == 0 && trial % 3 == 0 ? 0 : any_row()].insert(any_row());
    const RowsToDissect rows(entries);
    expect_valid_tree(rows, rows.dissected({any_row()}));
  }
}

}  // namespace
}  // namespace shellgraph
