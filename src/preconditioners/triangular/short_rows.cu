// A factorization takes as long as its longest chain of rows, so all that counts is the time from the last row that one
// needs to its own result. The row therefore stays in registers, the places of what it needs are found before the
// wait, and those values are polled together.
#include "kernels/pending.hpp"
#include "kernels/reduction.hpp"
#include "preconditioners/triangular/elimination.hpp"

namespace shellgraph {

#ifdef __CUDACC__
namespace {

// Each lane holds `slots` entries, which lie a warp apart. The row is eliminated by `group` earlier rows at a time.
template <int slots, int group>
class ShortRow {
 public:
  __device__ ShortRow(const FactorView &f, const SourceMatrix &matrix, Index row)
      : f_(f), start_(f.starts[row]), length_(f.starts[row + 1] - start_), lower_(f.diagonal[row] - start_) {
#pragma unroll
    for (int s = 0; s < slots; ++s) {
      const bool exists = place(s) < length_, is_lower = place(s) < lower_;
      column_[s] = exists ? f.columns[start_ + place(s)] : -1;
      value_[s] = exists ? matrix.value_for(start_ + place(s), 1) : Scalar(0);
      if (place(s) == lower_) value_[s] += f.state->search.shift;
      pivot_above_[s] = is_lower ? f.diagonal[column_[s]] : 0;
      end_above_[s] = is_lower ? f.starts[column_[s] + 1] : 0;
    }
  }

  __device__ void run(const PivotRule &rule) {
    // The last rows are those that are waited for longest, so the first group is the one that is not full.
    for (Index first = lower_ - divide_up(lower_, +group) * group; first < lower_; first += group) eliminate(first);
    Scalar pivot = of_entry(value_, lower_);
    const bool is_rejected = rule.rejects(pivot, rule.is_relative() ? row_sum() : 0);
    if (is_rejected) pivot += rule.amount;
    if ((is_rejected && rule.shift != PivotRule::Shift::in_place) || is_zero(pivot)) f_.state->has_failed = 1;
    const Scalar inverse = Real(1) / pivot;
#pragma unroll
    for (int s = 0; s < slots; ++s) {
      const Scalar result = place(s) < lower_ ? value_[s] : place(s) == lower_ ? inverse : inverse * value_[s];
      if (place(s) < length_) publish(f_.values + start_ + place(s), result);
    }
  }

 private:
  __device__ static Index place(int slot) { return slot * warp_size + static_cast<Index>(threadIdx.x % warp_size); }

  // Gives all lanes what one of them holds for the row's entry `at`.
  template <class T>
  __device__ static T of_entry(const T (&held)[slots], Index at) {
    T own = held[0];
#pragma unroll
    for (int s = 1; s < slots; ++s) own = at >= s * warp_size ? held[s] : own;
    const auto from_lane = [=](auto part) { return __shfl_sync(~0U, part, at % warp_size); };
    if constexpr (std::is_same_v<T, Index>) {
      return from_lane(own);
    } else {
      return shuffle_parts(own, from_lane);
    }
  }

  // Finds each of the lane's columns in the group's rows, from their pivots on, or gives -1. The searches go in step,
  // so that their loads overlap.
  __device__ void find_columns(Index first, Index (&found)[group][slots]) const {
    Index ends[group];
#pragma unroll
    for (int k = 0; k < group; ++k) {
      ends[k] = first + k >= 0 ? of_entry(end_above_, first + k) : 0;
      const Index pivot = first + k >= 0 ? of_entry(pivot_above_, first + k) : 0;
#pragma unroll
      for (int s = 0; s < slots; ++s) found[k][s] = pivot;
    }
    for (Index step = slots * warp_size / 2; step > 0; step /= 2) {
#pragma unroll
      for (int k = 0; k < group * slots; ++k) {
        Index &at = found[k / slots][k % slots];
        const Index column = at + step < ends[k / slots] ? __ldg(f_.columns + at + step) : INT32_MAX;
        if (column <= column_[k % slots]) at += step;
      }
    }
#pragma unroll
    for (int k = 0; k < group * slots; ++k) {
      Index &at = found[k / slots][k % slots];
      const Index column = at < ends[k / slots] ? __ldg(f_.columns + at) : INT32_MAX;
      if (column != column_[k % slots]) at = -1;
    }
  }

  __device__ void eliminate(Index first) {
    Index found[group][slots];
    Scalar above[group][slots] = {};
    find_columns(first, found);
    bool are_ready = false;
    for (unsigned poll = 0; !are_ready && poll < most_polls; ++poll) {
      are_ready = true;
#pragma unroll
      for (int k = 0; k < group * slots; ++k) {
        const Index at = found[k / slots][k % slots];
        if (at >= 0 && (poll == 0 || is_pending(above[k / slots][k % slots])))
          above[k / slots][k % slots] = read_now(f_.values + at);
      }
#pragma unroll
      for (int k = 0; k < group * slots; ++k) are_ready &= !is_pending(above[k / slots][k % slots]);
    }
    if (!are_ready) f_.state->has_failed = 1;
#pragma unroll
    for (int k = 0; k < group; ++k) {
      if (first + k < 0) continue;
      const Scalar entry = of_entry(value_, first + k);
#pragma unroll
      for (int s = 0; s < slots; ++s) {
        // The entry itself has found the inverse pivot, and the others a row of U that is scaled by it.
        if (found[k][s] >= 0) value_[s] = place(s) == first + k ? entry * above[k][s] : value_[s] - entry * above[k][s];
      }
    }
  }

  __device__ Real row_sum() const {
    Real part = 0;
#pragma unroll
    for (int s = 0; s < slots; ++s) {
      if (place(s) > lower_ || (place(s) < lower_ && !f_.is_cholesky)) part += magnitude(value_[s]);
    }
    return real_part(sum_over_lanes(part));
  }

  const FactorView &f_;
  Index start_, length_, lower_;
  Index column_[slots], pivot_above_[slots], end_above_[slots];
  Scalar value_[slots];
};

template <int slots, int group>
__global__ void __launch_bounds__(block_size) short_rows_kernel(Guard guard, FactorView f, SourceMatrix matrix) {
  if (!begin_kernel(guard)) return;
  const PivotRule rule = f.state->rule;
  f.for_own_rows([&](Index row) { ShortRow<slots, group>(f, matrix, row).run(rule); });
}

template <int slots, int group>
void record_short_rows(Program &program, const FactorView &f, const SourceMatrix &matrix, std::size_t threads) {
  constexpr auto kernel = short_rows_kernel<slots, group>;
  const int blocks = grid_size<kernel>(*program.device(), threads);
  program.kernel([=](const Launch &launch) { launch_kernel(launch, kernel, blocks, block_size, f, matrix); });
}

}  // namespace
#endif

void record_short_row_elimination([[maybe_unused]] Program &program, [[maybe_unused]] const FactorView &f,
                                  [[maybe_unused]] const SourceMatrix &matrix,
                                  [[maybe_unused]] const RowShapes &shapes) {
#ifdef __CUDACC__
  for_each(program, shapes.entries, [=] SG_HD(Index k) { mark_pending(f.values + k); });
  const auto record = shapes.longest > 2 * warp_size ? record_short_rows<4, 8>
                      : shapes.longest > warp_size   ? record_short_rows<2, 16>
                      : shapes.longest_lower > 4     ? record_short_rows<1, 16>
                                                     : record_short_rows<1, 4>;
  record(program, f, matrix, shapes.threads_in_flight(f.size, 2));
#endif
}

}  // namespace shellgraph
