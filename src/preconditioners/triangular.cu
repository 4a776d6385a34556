#include <algorithm>

#include "kernels/vector.hpp"
#include "preconditioners/sweep_layout.hpp"
#include "preconditioners/triangular.hpp"

namespace shellgraph {
namespace {

using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
constexpr Bits pending_bits = ~Bits{0};  // This NaN marks an unknown that is not ready. A result that happens to have
                                         // the same bits is stored as another NaN.

struct SweepView {
  Index threads;
  const Index *rows;
  const std::uint8_t *threads_a_row;
  const std::size_t *warp_starts;
  const Index *columns;
  const Scalar *values;
  const Scalar *inverse_diagonal;
  unsigned *started_blocks;
};

SG_HD void mark_pending(Scalar *entry) {
  for (int k = 0; k < reals_per_scalar; ++k) reinterpret_cast<volatile Bits *>(entry)[k] = pending_bits;
}

void solve_on_host(const SweepView &sweep, const Scalar *b, Scalar *x) {
  for (Index thread = 0; thread < sweep.threads; ++thread) {
    const Index row = sweep.rows[thread];
    if (row < 0) continue;
    const std::size_t *range = sweep.warp_starts + thread / warp_size;
    Scalar sum = b[row];
    const int threads = sweep.threads_a_row ? sweep.threads_a_row[thread / warp_size] : 1;
    for (Index k = 0;; ++k) {
      const std::size_t at = range[0] + place_in_warp(k, thread % warp_size, threads);
      if (at >= range[1] || sweep.columns[at] < 0) break;
      sum -= sweep.values[at] * x[sweep.columns[at]];
    }
    x[row] = sweep.inverse_diagonal ? sum * sweep.inverse_diagonal[thread] : sum;
  }
}

#ifdef __CUDACC__

__device__ bool try_read(const Scalar *entry, Scalar &value) {
  Bits parts[reals_per_scalar];
  bool ready = true;
  for (int k = 0; k < reals_per_scalar; ++k) {
    parts[k] = reinterpret_cast<const volatile Bits *>(entry)[k];
    ready &= parts[k] != pending_bits;
  }
  memcpy(static_cast<void *>(&value), parts, sizeof(value));
  return ready;
}

__device__ void publish(Scalar *entry, Scalar value) {
  Bits parts[reals_per_scalar];
  memcpy(parts, &value, sizeof(value));
  for (int k = 0; k < reals_per_scalar; ++k) {
    reinterpret_cast<volatile Bits *>(entry)[k] = parts[k] == pending_bits ? pending_bits - 1 : parts[k];
  }
}

// Also marks `next`, the result of the following sweep, as pending.
template <bool shares_rows>
__global__ void __launch_bounds__(block_size)
    sweep_kernel(Guard guard, SweepView sweep, const Scalar *b, Scalar *x, Scalar *next) {
  if (!begin_kernel(guard)) return;
  // Every wait is for a running thread and so ends soon. As a last resort, a row gives NaN after this many polls.
  constexpr unsigned most_polls = 1U << 26U;
  constexpr int batch = 4;
  const unsigned chunks = divide_up(sweep.threads, block_size);
  __shared__ unsigned chunk;
  for (;;) {
    __syncthreads();
    if (threadIdx.x == 0) chunk = atomicInc(sweep.started_blocks, chunks + gridDim.x - 1);
    __syncthreads();
    if (chunk >= chunks) return;
    const Index thread = chunk * block_size + threadIdx.x;
    const Index row = thread < sweep.threads ? sweep.rows[thread] : -1;
    if (shares_rows ? thread >= sweep.threads : row < 0) continue;
    const int threads = shares_rows ? sweep.threads_a_row[thread / warp_size] : 1;
    const std::size_t end = sweep.warp_starts[thread / warp_size + 1];
    const Scalar scale = sweep.inverse_diagonal ? sweep.inverse_diagonal[thread] : Scalar(1);
    Scalar sum = row >= 0 ? b[row] : Scalar(0);
    if (row >= 0) mark_pending(next + row);
    for (std::size_t at = sweep.warp_starts[thread / warp_size] + thread % warp_size; at < end;
         at += batch * warp_size) {
      Index column[batch];
      Scalar value[batch];
      Scalar known[batch] = {};
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        column[k] = at + k * warp_size < end ? sweep.columns[at + k * warp_size] : -1;
        value[k] = at + k * warp_size < end ? sweep.values[at + k * warp_size] : Scalar(0);
      }
      bool ready = false;
      for (unsigned poll = 0; !ready && poll < most_polls; ++poll) {
        ready = true;
#pragma unroll
        for (int k = 0; k < batch; ++k) ready &= column[k] < 0 || try_read(x + column[k], known[k]);
      }
#pragma unroll
      for (int k = 0; k < batch; ++k) sum -= value[k] * known[k];
    }
    if (shares_rows) sum = sum_over_lanes(sum, threads);
    if (row >= 0) publish(x + row, sum * scale);
  }
}

#endif

void record_sweep(Program &program, const TriangularSolve::Sweep &stored, const Scalar *b, Scalar *x,
                  [[maybe_unused]] Scalar *next) {
  const SweepView sweep{static_cast<Index>(stored.rows.size()),
                        stored.rows.data(),
                        stored.threads_a_row.data(),
                        stored.warp_starts.data(),
                        stored.columns.data(),
                        stored.values.data(),
                        stored.inverse_diagonal.data(),
                        stored.started_blocks.data()};
  if (sweep.threads == 0) return;
  // More blocks would only add to the polling.
  [[maybe_unused]] const int blocks =
      std::min(divide_up(sweep.threads, block_size), program.device()->multiprocessors());
  program.kernel([=](const Launch &launch) {
#ifdef __CUDACC__
    const auto kernel = sweep.threads_a_row ? sweep_kernel<true> : sweep_kernel<false>;
    if (launch.on_gpu()) return launch_kernel(launch, kernel, blocks, block_size, sweep, b, x, next);
#endif
    if (launch.guard.open()) solve_on_host(sweep, b, x);
  });
}

void mark_all_pending(const Device &device, Index size, Scalar *x) {
  run_for_each(device, size, [=] SG_HD(Index i) { mark_pending(x + i); });
}

std::vector<Index> reordering_of(const TriangularFactors &factors) {
  if (factors.row_order == factors.column_order) return {};
  std::vector<Index> sources(factors.lower.size());
  for (Index k = 0; k < factors.lower.size(); ++k)
    sources[factors.column_order.empty() ? k : factors.column_order[k]] =
        factors.row_order.empty() ? k : factors.row_order[k];
  return sources;
}

}  // namespace

TriangularSolve::Sweep::Sweep(const DevicePtr &device, const Triangle &triangle, Direction direction,
                              const std::vector<Index> &places)
    : started_blocks(device, 1) {
  const auto place_of = [&](Index unknown) { return places.empty() || unknown < 0 ? unknown : places[unknown]; };
  SweepLayout layout(triangle, direction);
  for (std::size_t thread = 0; thread < layout.rows.size() && !triangle.inverse_diagonal_sources.empty(); ++thread)
    diagonal_sources.push_back(layout.rows[thread] < 0 ? -1 : triangle.inverse_diagonal_sources[layout.rows[thread]]);
  for (std::vector<Index> *unknowns : {&layout.rows, &layout.columns})
    std::transform(unknowns->begin(), unknowns->end(), unknowns->begin(), place_of);
  value_sources = std::move(layout.sources);
  rows = Buffer<Index>(device, layout.rows);
  threads_a_row = Buffer<std::uint8_t>(device, layout.threads_a_row);
  warp_starts = Buffer<std::size_t>(device, layout.warp_starts);
  columns = Buffer<Index>(device, layout.columns);
  values = Buffer<Scalar>(device, layout.columns.size());
  inverse_diagonal = Buffer<Scalar>(device, diagonal_sources.size());
}

void TriangularSolve::Sweep::set_values(const Scalar *factors) {
  const auto upload = [&](const std::vector<Index> &sources, Buffer<Scalar> &to) {
    std::vector<Scalar> gathered(sources.size());
    std::transform(sources.begin(), sources.end(), gathered.begin(),
                   [&](Index source) { return source < 0 ? Scalar(0) : factors[source]; });
    to.upload(gathered.data());
  };
  upload(value_sources, values);
  upload(diagonal_sources, inverse_diagonal);
}

TriangularSolve::TriangularSolve(const DevicePtr &device, const TriangularFactors &factors)
    : Operator(factors.lower.size(), factors.lower.size()),
      forward_(device, factors.lower, Direction::forward, factors.row_order),
      backward_(device, factors.upper, Direction::backward, factors.row_order),
      between_(device, rows()),
      reordering_(device, reordering_of(factors)),
      flops_(2.0 * static_cast<double>(factors.lower.columns.size() + factors.upper.columns.size()) + rows()) {
  mark_all_pending(*device, rows(), between_.data());
}

void TriangularSolve::set_values(const Scalar *values) {
  forward_.set_values(values);
  backward_.set_values(values);
}

void TriangularSolve::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  // In a long sweep, blocks of the next kernel that start early slow the polling threads down, so overlap is turned
  // off.
  constexpr Index longest_overlapped = 50'000;
  if (rows() > longest_overlapped) record.forbid_overlapping_launches();
  Scalar *solution = reordering_.size() > 0 ? record.allocate<Scalar>(rows()) : y;
  record_sweep(record, forward_, x, between_.data(), solution);
  record_sweep(record, backward_, between_.data(), solution, between_.data());
  if (solution != y) gather(record, rows(), reordering_.data(), solution, y);
}

}  // namespace shellgraph
