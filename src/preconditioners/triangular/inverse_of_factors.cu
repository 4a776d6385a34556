#include "preconditioners/triangular/inverse_of_factors.hpp"

#include "kernels/warp_team.hpp"

namespace shellgraph {
namespace {

struct RowsView {
  RowsView(const SourcedRows &rows, const Scalar *all)
      : starts(rows.pattern.view().starts),
        columns(rows.pattern.view().columns),
        sources(rows.sources.data()),
        values(all) {}

  SG_HD Scalar times(WarpTeam team, Index row, const Scalar *x) const {
    Scalar part = 0;
    for (Index at = starts[row] + team.member; at < starts[row + 1]; at += team.size)
      part += values[sources[at]] * x[columns[at]];
    return team.sum(part);
  }

  const Index *starts, *columns, *sources;
  const Scalar *values;
};

}  // namespace

std::vector<Scalar> InverseOfFactors::entries(const Scalar *values) const {
  const Index size = factors_.lower.pattern.rows();
  const Buffer<Scalar> forward(device_, size * size), backward(device_, size * size);
  const RowsView lower(factors_.lower, values), upper(factors_.reversed_upper, values),
      diagonal(factors_.inverse_diagonal, values);
  const Index *row_order = factors_.row_order.data(), *column_order = factors_.column_order.data();
  Scalar *all_y = forward.data(), *all_x = backward.data();
  run_in_warps(*device_, size, [=] SG_HD(WarpTeam team, Index column) {
    Scalar *y = all_y + column * size, *reversed_x = all_x + column * size;
    for (Index k = 0; k < size; ++k) {
      const Scalar entry = Real(ordered(row_order, k) == column ? 1 : 0) - lower.times(team, k, y);
      if (team.member == 0) y[k] = entry;
      team.meet();
    }
    for (Index k = 0; k < size; ++k) {
      const Scalar entry = diagonal.times(team, size - 1 - k, y) - upper.times(team, k, reversed_x);
      if (team.member == 0) reversed_x[k] = entry;
      team.meet();
    }
    // y has served its purpose, and takes the result.
    for (Index k = team.member; k < size; k += team.size) y[ordered(column_order, k)] = reversed_x[size - 1 - k];
  });
  return forward.download();
}

}  // namespace shellgraph
