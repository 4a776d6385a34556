#include "kernels/arrays.hpp"
#include "kernels/for_entries.hpp"
#include "kernels/warp_team.hpp"
#include "operators/algebra/distributed.hpp"
#include "preconditioners/aggregation/prolongator.hpp"

namespace shellgraph {
namespace {

// Each of a node's rows has the columns of its aggregate, and in them the near-null vectors.
DistributedMatrix cut_to_aggregates(const Communicator &ranks, Index rows, const Aggregates &aggregates,
                                    const CoarseLayout &layout, const NearNullSpace &space) {
  const DevicePtr &device = ranks.device();
  const Index block_size = space.block_size, width = space.vectors;
  DistributedPattern of_aggregates{{}, layout.owned / width, {}};
  const Buffer<Index> local = numbered_locally(ranks, aggregates.of_node, layout.first_owned / width, of_aggregates);
  if (std::int64_t{of_aggregates.columns()} * larger(width, warp_size) > max_local_size)
    throw Error(Error::Kind::memory, "There are too many aggregates for 32-bit indices");
  GlobalIndices ghosts;
  for (const std::int64_t aggregate : of_aggregates.ghost_columns) {
    for (Index k = 0; k < width; ++k) ghosts.push_back(aggregate * width + k);
  }
  const Index *aggregate_of = local.data();
  Buffer<Index> all_starts(device, rows + 1);
  Index *starts = all_starts.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) { starts[row] = aggregate_of[row / block_size] < 0 ? 0 : width; });
  Buffer<Index> all_columns(device, counts_to_starts(device, all_starts));
  Buffer<Scalar> all_values(device, all_columns.size());
  const Real *vectors = space.entries.data();
  Index *columns = all_columns.data();
  Scalar *values = all_values.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) {
    for (Index k = 0; k < starts[row + 1] - starts[row]; ++k) {
      columns[starts[row] + k] = aggregate_of[row / block_size] * width + k;
      values[starts[row] + k] =
          vectors ? vectors[std::ptrdiff_t{row} * width + k] : Real(k == row % block_size ? 1 : 0);
    }
  });
  return {{{std::move(all_starts), std::move(all_columns)}, layout.owned, std::move(ghosts)}, std::move(all_values)};
}

// One aggregate's part of the prolongator, as a dense matrix by columns. Each member of the team keeps to its own rows.
struct AggregateBlock {
  WarpTeam team;
  Index rows;
  Scalar *values;

  SG_HD Scalar &entry(Index row, Index column) const { return values[column * rows + row]; }

  SG_HD Real dot(Index first, Index second) const {
    Scalar part = 0;
    for (Index row = team.member; row < rows; row += team.size) part += entry(row, first) * entry(row, second);
    return real_part(team.sum(part));
  }

  // Gram-Schmidt, twice over for accuracy. `factor` is the triangle that gives the old columns from the new ones.
  SG_HD void make_orthonormal(Index width, Real *factor) const {
    for (Index column = 0; column < width; ++column) {
      const Real before = dot(column, column);
      for (Index step = 0; step < 2 * column; ++step) {
        const Index earlier = step % column;
        const Real component = dot(earlier, column);
        for (Index row = team.member; row < rows; row += team.size)
          entry(row, column) -= component * entry(row, earlier);
        if (team.member == 0) factor[earlier * width + column] += component;
      }
      const Real after = column > 0 ? dot(column, column) : before;
      const Real norm = after > 1e4F * epsilon * epsilon * before ? std::sqrt(after) : 0;
      for (Index row = team.member; row < rows; row += team.size)
        entry(row, column) = quotient_or_zero(entry(row, column), norm);
      if (team.member == 0) factor[column * width + column] = norm;
    }
  }
};

}  // namespace

// The transpose brings all of an aggregate's entries to the rank that owns it.
DistributedMatrix tentative_prolongator(const CommunicatorPtr &ranks, Index rows, const Aggregates &aggregates,
                                        const CoarseLayout &layout, NearNullSpace &space) {
  const DevicePtr &device = ranks->device();
  const Index width = space.vectors;
  const DistributedMatrix cut = cut_to_aggregates(*ranks, rows, aggregates, layout, space);
  MatrixTranspose by_columns(ranks, cut.pattern);
  const Buffer<Scalar> all_values = by_columns.values(cut.values.data());
  Buffer<Real> all_factors(device, std::size_t{1} * layout.owned * width);
  const CsrPattern columns = by_columns.pattern().local.view();
  Scalar *values = all_values.data();
  Real *factors = all_factors.data();
  run_in_warps(*device, layout.owned / width, [=] SG_HD(WarpTeam team, Index aggregate) {
    const AggregateBlock block{team, columns.length(aggregate * width), values + columns.starts[aggregate * width]};
    block.make_orthonormal(width, factors + std::ptrdiff_t{aggregate} * width * width);
  });
  space = {width, width, std::move(all_factors)};
  MatrixTranspose by_rows(ranks, by_columns.pattern());
  return {by_rows.pattern(), by_rows.values(values)};
}

void smooth_prolongator(const CommunicatorPtr &ranks, const DistributedPattern &matrix, const Scalar *values,
                        const Scalar *inverse_diagonal, Real weight, DistributedMatrix &prolongator) {
  MatrixProduct product(ranks, matrix, prolongator.pattern);
  const Buffer<Scalar> all_steps(ranks->device(), matrix.local.entries());
  const Index *columns = matrix.local.view().columns;
  Scalar *step = all_steps.data();
  run_for_entries(*ranks->device(), matrix.local, [=] SG_HD(Index row, Index at) {
    step[at] = Real(columns[at] == row ? 1 : 0) - weight * inverse_diagonal[row] * values[at];
  });
  prolongator = {product.pattern(), product.values(step, prolongator.values.data())};
}

}  // namespace shellgraph
