#include <algorithm>

#include "solvers/resident/plan.hpp"

#ifdef __CUDACC__
namespace shellgraph {
namespace {

// A matrix's slices in the order of their rows, on the host and on the device.
struct OrderedSlices {
  OrderedSlices(const DevicePtr &device, const SlicedView &matrix)
      : on_host(matrix.slice_count), on_device(matrix.slices) {
    const auto by_row = [](const Slice &a, const Slice &b) { return a.first_row < b.first_row; };
    device->copy(on_host.data(), matrix.slices, on_host.size() * sizeof(Slice));
    if (std::is_sorted(on_host.begin(), on_host.end(), by_row)) return;
    std::sort(on_host.begin(), on_host.end(), by_row);
    on_device = (sorted = Buffer<Slice>(device, on_host)).data();
  }

  // A warp takes a slice's entries in batches, and waits once for each.
  static Index batches_of(const Slice &slice) { return larger(divide_up<Index>(slice.width, SparseProduct::batch), 1); }

  std::int64_t batches() const {
    std::int64_t total = 0;
    for (const Slice &slice : on_host) total += batches_of(slice);
    return total;
  }

  // Gives the blocks equal shares of the batches.
  std::vector<Cut> cut_for(int blocks, Index rows) const {
    const std::int64_t total = batches();
    std::int64_t before = 0;
    std::vector<Cut> cuts;
    for (std::size_t s = 0; s < on_host.size(); before += batches_of(on_host[s++])) {
      while (before * blocks >= total * static_cast<std::int64_t>(cuts.size()))
        cuts.push_back({static_cast<Index>(s), on_host[s].first_row});
    }
    cuts.resize(blocks + 1, {static_cast<Index>(on_host.size()), rows});
    return cuts;
  }

  std::vector<Slice> on_host;
  const Slice *on_device;
  Buffer<Slice> sorted;
};

struct Candidate {
  CrewShape::Kind kind;
  int blocks;
};

// A crew holds its multiprocessors while it waits for another rank's, so the crews of all ranks on a GPU must fit on it
// together. They may take only half, since a cluster needs multiprocessors that are close to each other.
bool fits_beside_other_ranks(Recorder &record, int blocks) {
  const int ranks = record.ranks().ranks_side_by_side();
  return ranks == 1 || 2 * ranks * blocks <= record.device()->multiprocessors();
}

// The smaller a crew is, the faster its waits are, but the fewer multiprocessors do the work. A grid is not used on
// several ranks, since its own waits would have to outlast those for another rank.
std::vector<Candidate> candidates_for(Recorder &record, std::int64_t batches) {
  constexpr int most_in_a_block = 32, fewest_in_block_of_grid = 8, most_in_block_of_grid = 300;
  const Device &device = *record.device();
  const bool has_grid =
      record.residency == Residency::all && record.ranks().size() == 1 && device.has_cooperative_grids();
  std::vector<Candidate> candidates;
  if (batches <= most_in_a_block && fits_beside_other_ranks(record, 1))
    candidates.push_back({CrewShape::Kind::block, 1});
  for (const int blocks : {+CrewShape::largest_cluster, CrewShape::largest_cluster / 2}) {
    if (batches <= blocks * most_in_a_block * (has_grid ? 1 : 2) && fits_beside_other_ranks(record, blocks))
      candidates.push_back({CrewShape::Kind::cluster, blocks});
  }
  // A grid starts only once all its blocks can, so it leaves some multiprocessors to the application's small kernels.
  const int spare = device.multiprocessors() / 32;
  const int most_blocks = std::min(device.multiprocessors() - spare, +CrewShape::largest_grid);
  if (has_grid && batches <= most_blocks * most_in_block_of_grid) {
    const int wanted = divide_up(static_cast<int>(batches), fewest_in_block_of_grid);
    candidates.push_back({CrewShape::Kind::grid, std::min(wanted, most_blocks)});
  }
  return candidates;
}

// Fills in the sizes and the shape. Says whether the frame fits.
bool lay_out(ResidentPlan &plan, const Device &device, const std::vector<Cut> &cuts, std::size_t fixed_bytes,
             const std::function<void(Placement &)> &list_frame) {
  plan.most_rows = plan.most_slices = 0;
  for (std::size_t block = 0; block + 1 < cuts.size(); ++block) {
    plan.most_rows = larger(plan.most_rows, cuts[block + 1].row - cuts[block].row);
    plan.most_slices = larger(plan.most_slices, cuts[block + 1].slice - cuts[block].slice);
  }
  const std::size_t all = device.shared_bytes_of_block();
  Placement placement(all - fixed_bytes, plan.most_rows);
  list_frame(placement);
  plan.room_for_frame = placement.used();
  const std::size_t matrix_bytes = plan.most_slices * (sizeof(Slice) + std::size_t{1} * plan.widest_slice * warp_size *
                                                                           (sizeof(Scalar) + sizeof(Index)));
  plan.keeps_matrix = fixed_bytes + placement.used() + matrix_bytes <= all;
  plan.shape.shared_bytes = fixed_bytes + placement.used() + (plan.keeps_matrix ? matrix_bytes : 0);
  const Index rounds = divide_up(plan.most_slices * warp_size, most_resident_threads);
  plan.shape.threads = larger(divide_up(plan.most_slices, rounds), 4) * warp_size;
  return placement.has_room_for_essentials();
}

}  // namespace

std::optional<ResidentPlan> plan_resident_loop(const Solve &solve, const ResidentKernels &kernels,
                                               std::size_t fixed_bytes,
                                               const std::function<void(Placement &)> &list_frame) {
  constexpr int fewest_iterations = 4;  // Fewer do not repay filling the shared memory.
  Recorder &record = solve.record;
  const DevicePtr &device = record.device();
  const Structure &structure = solve.structure;
  const auto *format = as_sparse(solve.A);
  const bool is_short = structure.few_iterations > 0 && structure.few_iterations < fewest_iterations;
  if (!device->is_gpu() || record.residency == Residency::none || record.batch_size > 1 || !format || is_short ||
      structure.shows == Shows::norms_and_outcome || solve.n == 0)
    return std::nullopt;
  Transport &transport = record.ranks().transport();
  const bool is_alone = record.ranks().size() == 1;
  const Halo *halo = format->halo();
  if (!is_alone && (!transport.waits_in_kernels() || (halo && !halo->by_mail()))) return std::nullopt;

  ResidentPlan plan{};
  plan.product = format->all_rows(nullptr);
  SlicedView &matrix = plan.product.matrix;
  if (candidates_for(record, matrix.slice_count).empty()) return std::nullopt;  // Each is a batch or more.
  const auto &slices =
      record.shared_by<OrderedSlices>(matrix.slices, [&] { return std::make_shared<OrderedSlices>(device, matrix); });
  matrix.slices = slices.on_device;
  for (const Slice &slice : slices.on_host) plan.widest_slice = larger<Index>(plan.widest_slice, slice.width);
  for (const Candidate &candidate : candidates_for(record, slices.batches())) {
    const std::vector<Cut> cuts = slices.cut_for(candidate.blocks, matrix.rows);
    plan.shape = {candidate.kind, candidate.blocks, 0, 0};
    if (!lay_out(plan, *device, cuts, fixed_bytes, list_frame) ||
        !can_launch(*device, kernels[plan.keeps_matrix], plan.shape))
      continue;
    const auto stored_cuts = std::make_shared<Buffer<Cut>>(device, cuts);
    const bool is_grid = candidate.kind == CrewShape::Kind::grid;
    const auto board = std::make_shared<Buffer<CrewBoard>>(device, is_grid ? 1 : 0);
    record.has_resident_grid |= is_grid;
    record.keep(stored_cuts);
    record.keep(board);
    plan.cuts = stored_cuts->data();
    plan.board = board->data();
    if (halo) plan.halo = *halo->by_mail();
    plan.sum = transport.route_sum(record, CrewShape::most_sums).by_mail;
    return plan;
  }
  return std::nullopt;
}

}  // namespace shellgraph
#endif
