#include "operators/sparse/long_rows.hpp"

#include <numeric>

#include "operators/chain.hpp"

namespace shellgraph {
namespace {

constexpr Index piece_length = 512;

// One warp would spend more time on a row above this length than the whole GPU spends on all other rows.
Index longest_whole_row(const SparsePattern &pattern) {
  return larger(8 * piece_length,
                pattern.owned.entries(pattern.rows) / 300 + pattern.ghost.entries(pattern.rows) / 300);
}

bool has_long_rows(const SparsePattern &pattern) {
  const Index limit = longest_whole_row(pattern);
  for (Index row = 0; row < pattern.rows; ++row) {
    if (pattern.owned.length(row) > limit - pattern.ghost.length(row)) return true;
  }
  return false;
}

struct Pieces {
  explicit Pieces(const SparsePattern &pattern) {
    const Index limit = longest_whole_row(pattern);
    for (Index row = 0; row < pattern.rows; ++row) {
      Index owned = pattern.owned.length(row);
      Index ghost = pattern.ghost.length(row);
      const Index most = owned > limit - ghost ? piece_length : limit;
      do {
        owned_starts.push_back(owned_starts.back() + smaller(owned, most));
        ghost_starts.push_back(ghost_starts.back() + smaller(ghost, most));
        owned -= smaller(owned, most);
        ghost -= smaller(ghost, most);
      } while (owned > 0 || ghost > 0);
      first_of_row.push_back(static_cast<Index>(owned_starts.size()) - 1);
    }
    numbers.resize(first_of_row.back());
    std::iota(numbers.begin(), numbers.end(), 0);
  }

  std::vector<Index> owned_starts{0}, ghost_starts{0}, first_of_row{0}, numbers;
};

}  // namespace

SplitOperator make_sparse_operator(const CommunicatorPtr &ranks, const SparsePattern &pattern) {
  if (!on_any_rank(ranks->comm(), has_long_rows(pattern))) {
    const auto plain = std::make_shared<SparseOperator>(ranks, pattern);
    return {plain, plain};
  }
  const Pieces pieces(pattern);
  const Index count = pieces.first_of_row.back();
  SparsePattern split = pattern;
  split.rows = count;
  split.owned.starts = pieces.owned_starts.data();
  split.ghost.starts = pieces.ghost_starts.data();
  const auto first = std::make_shared<SparseOperator>(ranks, split);
  const auto sums = std::make_shared<SparseOperator>(
      ranks, SparsePattern{pattern.rows, count, {pieces.first_of_row.data(), pieces.numbers.data()}, {}, {}});
  sums->upload_values(std::vector<Scalar>(count, Scalar(1)).data(), nullptr);
  return {first, std::make_shared<ChainOperator>(first, sums)};
}

}  // namespace shellgraph
