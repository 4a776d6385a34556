#include "kernels/arrays.hpp"
#include "kernels/for_entries.hpp"
#include "kernels/warp_team.hpp"
#include "operators/algebra/distributed.hpp"
#include "preconditioners/aggregation/prolongator.hpp"

namespace shellgraph {
namespace {

// Each of a node's `block_size` rows has the `width` columns of its aggregate.
DevicePattern pattern_of_aggregates(const DevicePtr &device, const Aggregates &aggregates, Index block_size,
                                    Index width) {
  const Index rows = static_cast<Index>(aggregates.of_node.size()) * block_size;
  const Index *aggregate_of = aggregates.of_node.data();
  Buffer<Index> all_starts(device, rows + 1);
  Index *starts = all_starts.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) { starts[row] = aggregate_of[row / block_size] < 0 ? 0 : width; });
  Buffer<Index> all_columns(device, counts_to_starts(device, all_starts));
  Index *columns = all_columns.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) {
    for (Index at = starts[row]; at < starts[row + 1]; ++at)
      columns[at] = aggregate_of[row / block_size] * width + at - starts[row];
  });
  return {std::move(all_starts), std::move(all_columns)};
}

// One aggregate's part of the prolongator, as a dense matrix. Each member of the team keeps to its own rows.
struct AggregateBlock {
  WarpTeam team;
  const Index *nodes;
  Index rows, block_size;
  const Index *starts;
  Scalar *values;

  SG_HD Scalar &entry(Index row, Index column) const {
    return values[starts[nodes[row / block_size] * block_size + row % block_size] + column];
  }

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

DistributedMatrix tentative_prolongator(const DevicePtr &device, const Aggregates &aggregates, NearNullSpace &space) {
  const Index block_size = space.block_size, width = space.vectors;
  if (std::int64_t{aggregates.count} * larger(width, warp_size) > max_local_size)
    throw Error(Error::Kind::memory, "There are too many aggregates for 32-bit indices");
  const DevicePattern pattern = pattern_of_aggregates(device, aggregates, block_size, width);
  const DevicePattern all_members =
      transposed(device, pattern_of_aggregates(device, aggregates, 1, 1), aggregates.count).pattern;
  Buffer<Scalar> all_values(device, pattern.entries());
  Buffer<Real> all_factors(device, std::size_t{1} * aggregates.count * width * width);
  const CsrPattern members = all_members.view();
  const Index *starts = pattern.view().starts;
  const Real *vectors = space.entries.data();
  Scalar *values = all_values.data();
  Real *factors = all_factors.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    for (Index k = 0; k < starts[row + 1] - starts[row]; ++k)
      values[starts[row] + k] =
          vectors ? vectors[std::ptrdiff_t{row} * width + k] : Real(k == row % block_size ? 1 : 0);
  });
  run_in_warps(*device, aggregates.count, [=] SG_HD(WarpTeam team, Index aggregate) {
    const AggregateBlock block{
        team,  members.columns + members.starts[aggregate], members.length(aggregate) * block_size, block_size, starts,
        values};
    block.make_orthonormal(width, factors + std::ptrdiff_t{aggregate} * width * width);
  });
  space = {width, width, std::move(all_factors)};
  return {{pattern, aggregates.count * width, {}}, std::move(all_values)};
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

void mend_empty_rows(const Device &device, const DevicePattern &pattern, Index block_size, Scalar *values) {
  const CsrPattern matrix = pattern.view();
  run_for_each(device, pattern.rows() / block_size, [=] SG_HD(Index node) {
    Scalar model = 0;
    for (Index row = node * block_size; row < (node + 1) * block_size && is_zero(model); ++row) {
      if (const Index at = matrix.place_of(row, row); at >= 0) model = values[at];
    }
    for (Index row = node * block_size; row < (node + 1) * block_size; ++row) {
      if (const Index at = matrix.place_of(row, row); at >= 0 && is_zero(values[at]))
        values[at] = is_zero(model) ? Scalar(1) : model;
    }
  });
}

}  // namespace shellgraph
