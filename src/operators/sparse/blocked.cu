#include "operators/sparse/blocked.hpp"

#include "comm/together.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// Where the lanes' values are for one row and column within the blocks of one of a slice's entries.
SG_HD std::size_t place_of(const Slice &slice, Index width, Index entry, Index i, Index j) {
  return (((std::size_t{slice.first_value} + entry) * width + i) * width + j) * warp_size;
}

// A source of rows, like SparseProduct.
struct BlockedProduct {
  static constexpr int fewest_resident_blocks = sizeof(Scalar) > 8 ? 2 : 4;

  SlicedView matrix;
  Index width;  // Of a block.
  const Scalar *x;
  const Scalar *ghosts;
  bool is_reversed = false;

  std::size_t threads() const { return static_cast<std::size_t>(matrix.slice_count) * width * warp_size; }

  // One lane's part of row i within its blocks.
  SG_HD Scalar lane_sum(const Slice &slice, Index i, int lane) const {
    constexpr int batch = 4;  // Blocks whose loads are in flight together.
    const Index row = slice.first_row + (lane >> slice.log_lanes), entries = slice.width;
    const Index *offsets = matrix.offsets + std::size_t{slice.first_offset} * warp_size + lane;
    Scalar sum = 0;
    for (Index first = 0; first < entries; first += batch) {
      const Scalar *inputs[batch];
      for (int k = 0; k < batch; ++k) {
        const Index offset = first + k < entries ? offsets[std::ptrdiff_t{first + k} * warp_size] : no_entry;
        const std::ptrdiff_t column = std::ptrdiff_t{row} + offset, ghost = column - matrix.owned_columns;
        inputs[k] = offset == no_entry ? nullptr : ghost < 0 ? x + column * width : ghosts + ghost * width;
      }
#ifdef __CUDA_ARCH__
#pragma unroll 3
#endif
      for (Index j = 0; j < width; ++j) {
        Scalar value[batch], input[batch];
        for (int k = 0; k < batch; ++k) {
          value[k] = inputs[k] ? matrix.values[place_of(slice, width, first + k, i, j) + lane] : Scalar(0);
          input[k] = inputs[k] ? inputs[k][j] : Scalar(0);
        }
        for (int k = 0; k < batch; ++k) sum += value[k] * input[k];
      }
    }
    return sum;
  }

  template <class Visit>
  void visit_on_host(const Visit &visit) const {
    for (Index task = 0; task < matrix.slice_count * width; ++task) {
      const Slice slice = matrix.slices[task / width];
      for (Index lane = 0, row = slice.first_row; lane < warp_size && row < matrix.rows; ++row) {
        Scalar sum = 0;
        for (int k = 0; k < 1 << slice.log_lanes; ++k) sum += lane_sum(slice, task % width, lane++);
        visit(row * width + task % width, sum);
      }
    }
  }

#ifdef __CUDACC__
  template <class Visit>
  __device__ bool visit_on_gpu(Guard guard, const Visit &visit) const {
    constexpr int warps = block_size / warp_size;
    if (!begin_kernel(guard)) return false;
    const int lane = threadIdx.x % warp_size;
    const Index tasks = matrix.slice_count * width;
    for (Index turn = blockIdx.x * warps + threadIdx.x / warp_size; turn < tasks; turn += gridDim.x * warps) {
      const Index task = is_reversed ? tasks - 1 - turn : turn;
      const Slice slice = matrix.slices[task / width];
      const Index row = slice.first_row + (lane >> slice.log_lanes), lanes = 1 << slice.log_lanes;
      const Scalar sum = sum_over_lanes(lane_sum(slice, task % width, lane), lanes);
      if (lane % lanes == 0 && row < matrix.rows) visit(row * width + task % width, sum);
    }
    return true;
  }
#endif
};

struct Store {
  Scalar *y;
  SG_HD void operator()(Index i, Scalar value) const { y[i] = value; }
};

std::vector<std::int64_t> unknowns_of(const std::vector<std::int64_t> &blocks, Index width) {
  std::vector<std::int64_t> unknowns;
  for (const std::int64_t block : blocks) {
    for (Index k = 0; k < width; ++k) unknowns.push_back(block * width + k);
  }
  return unknowns;
}

std::vector<Index> starts_of(Index rows, CsrPattern pattern) {
  return pattern.starts ? std::vector<Index>(pattern.starts, pattern.starts + rows + 1) : std::vector<Index>(rows + 1);
}

}  // namespace

BlockedOperator::BlockedOperator(const CommunicatorPtr &ranks, const SparsePattern &pattern, Index block_size)
    : Operator(pattern.rows * block_size, pattern.owned_columns * block_size),
      device_(ranks->device()),
      block_size_(block_size),
      flops_(2.0 * block_size * block_size *
             (1.0 * pattern.owned.entries(pattern.rows) + pattern.ghost.entries(pattern.rows))) {
  std::vector<std::int64_t> ghosts;
  together(ranks->comm(), [&] {
    ghosts = unknowns_of(pattern.ghost_columns, block_size);
    slices_ = std::make_unique<SlicedMatrix>(device_, pattern.owned_columns, !ghosts.empty(),
                                             DevicePattern(device_, pattern.rows, pattern.owned),
                                             DevicePattern(device_, pattern.rows, pattern.ghost));
    owned_starts_ = Buffer<Index>(device_, starts_of(pattern.rows, pattern.owned));
    ghost_starts_ = Buffer<Index>(device_, starts_of(pattern.rows, pattern.ghost));
    std::vector<Slice> slices(slices_->all().slice_count);
    device_->copy(slices.data(), slices_->all().slices, slices.size() * sizeof(Slice));
    if (slices.size() * block_size > max_local_size / warp_size)
      throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
    std::size_t end = 0;
    for (const Slice &slice : slices) end = larger(end, place_of(slice, block_size, slice.width, 0, 0));
    values_ = Buffer<Scalar>(device_, end);
  });
  halo_ = ranks->create_halo(columns(), ghosts);
}

void BlockedOperator::set_values(const Scalar *owned, const Scalar *ghost) {
  const SlicedView matrix = slices_->all();
  const Index *owned_starts = owned_starts_.data(), *ghost_starts = ghost_starts_.data();
  const Index width = block_size_;
  Scalar *values = values_.data();
  run_for_each(*device_, matrix.slice_count * width * warp_size, [=] SG_HD(Index thread) {
    const Slice slice = matrix.slices[thread / warp_size / width];
    const Index lane = thread % warp_size, i = thread / warp_size % width, lanes = 1 << slice.log_lanes;
    const Index row = slice.first_row + lane / lanes;
    if (row >= matrix.rows) return;
    const Index owned_length = owned_starts[row + 1] - owned_starts[row];
    const Index length = owned_length + ghost_starts[row + 1] - ghost_starts[row];
    for (Index k = lane % lanes; k < length; k += lanes) {
      const Scalar *block = k < owned_length ? owned + (owned_starts[row] + k) * width * width
                                             : ghost + (ghost_starts[row] + k - owned_length) * width * width;
      for (Index j = 0; j < width; ++j) values[place_of(slice, width, k / lanes, i, j) + lane] = block[j * width + i];
    }
  });
}

void BlockedOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const auto record_rows = [&](SlicedView part) {
    part.values = values_.data();
    for_rows(record, BlockedProduct{part, block_size_, x, halo_ ? halo_->ghosts() : nullptr}, Store{y});
  };
  const bool overlaps = halo_ && (values_.size() >= halo_->fewest_entries_to_overlap() || !device_->is_gpu());
  const Program::Recording interior = [&] { record_rows(slices_->interior()); };
  if (halo_) halo_->exchange(record, x, overlaps ? interior : nullptr);
  record_rows(overlaps ? slices_->boundary() : slices_->all());
}

}  // namespace shellgraph
