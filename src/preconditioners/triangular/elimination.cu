#include "preconditioners/triangular/elimination.hpp"

#include "kernels/pending.hpp"
#include "kernels/search.hpp"
#include "kernels/warp_team.hpp"
#include "preconditioners/small_blocks.hpp"
#include "preconditioners/triangular/incomplete_lu.hpp"

#ifdef __CUDACC__
#include <cuda/atomic>
#endif

namespace shellgraph {
namespace {

// The threads that share a row.
struct RowTeam : WarpTeam {
  // Says whether the row was finished in time.
  SG_HD bool await([[maybe_unused]] int &is_done) const {
#ifdef __CUDA_ARCH__
    const cuda::atomic_ref<int, cuda::thread_scope_device> flag(is_done);
    for (unsigned poll = 0; poll < most_polls && flag.load(cuda::memory_order_relaxed) == 0;) ++poll;
    return flag.load(cuda::memory_order_acquire) != 0;
#else
    return true;
#endif
  }

  SG_HD void announce([[maybe_unused]] int &is_done) const {
#ifdef __CUDA_ARCH__
    __syncwarp();
    if (member == 0) cuda::atomic_ref<int, cuda::thread_scope_device>(is_done).store(1, cuda::memory_order_release);
#endif
  }
};

// A block size of 1 is known when compiling, which removes the loops over a block.
template <bool has_blocks>
struct RowElimination {
  static constexpr Index largest = has_blocks ? IncompleteLu::largest_block_size : 1;

  const FactorView &f;
  RowTeam team;
  Index row;

  SG_HD Index width() const { return has_blocks ? f.block_size : 1; }
  SG_HD Scalar *block(Index at) const { return f.values + at * width() * width(); }

  // Subtracts the entry `at` times the finished row of U that it points to. The shorter of the two rows is searched for
  // in the longer, which keeps a hub cheap.
  SG_HD void eliminate(Index at) const {
    const Index above = f.columns[at], area = width() * width();
    const Index own_first = at + 1, own_last = f.starts[row + 1];
    const Index other_first = f.diagonal[above] + 1, other_last = f.starts[above + 1];
    const bool walks_own = own_last - own_first < other_last - other_first;
    const Index count = (walks_own ? own_last - own_first : other_last - other_first) * area;
    for (Index first = 0; first == 0 || first < count; first += team.size) {
      const Index k = first + team.member;
      Index own = own_first + k / area, other = other_first + k / area;
      if (k < count && walks_own) other = place_among(f.columns, other_first, other_last, f.columns[own]);
      if (k < count && !walks_own) own = place_among(f.columns, own_first, own_last, f.columns[other]);
      if (first == 0 && !team.await(f.is_done[above])) f.state->has_failed = 1;
      if (k >= count || own < 0 || other < 0) continue;
      const Index i = k % width(), j = k % area / width();
      block(own)[k % area] -= strided_dot(width(), block(at) + i, width(), block(other) + j * width(), 1);
    }
    team.meet();
  }

  // Multiplies the entry by the inverse pivot of its column. Gives this thread's part of the result's magnitude.
  SG_HD Real finish_lower(Index at) const {
    const Scalar *inverse = block(f.diagonal[f.columns[at]]);
    Real part = 0;
    for (Index i = team.member; i < width(); i += team.size) {
      Scalar product[largest];
      for (Index j = 0; j < width(); ++j)
        product[j] = strided_dot(width(), block(at) + i, width(), inverse + j * width(), 1);
      for (Index j = 0; j < width(); ++j) part += magnitude(block(at)[j * width() + i] = product[j]);
    }
    return part;
  }

  SG_HD bool invert_pivot(Real row_sum) const {
    Scalar *pivot = block(f.diagonal[row]);
    Scalar copy[largest * largest]{};
    for (Index k = 0; k < width() * width(); ++k) copy[k] = pivot[k];
    if (const PivotRule &rule = f.state->rule; !has_blocks && rule.rejects(copy[0], row_sum)) {
      if (rule.shift != PivotRule::Shift::in_place) return false;
      copy[0] += rule.amount;
    }
    if (has_blocks) return invert_block(width(), copy, pivot);
    if (is_zero(copy[0])) return false;
    *pivot = Real(1) / copy[0];
    return true;
  }

  SG_HD void finish_upper() const {
    const Index count = (f.starts[row + 1] - f.diagonal[row] - 1) * width();
    for (Index k = team.member; k < count; k += team.size) {
      Scalar *column = block(f.diagonal[row] + 1) + k * width();
      Scalar product[largest];
      for (Index i = 0; i < width(); ++i)
        product[i] = strided_dot(width(), block(f.diagonal[row]) + i, width(), column, 1);
      for (Index i = 0; i < width(); ++i) column[i] = product[i];
    }
  }

  SG_HD void run() const {
    Real row_sum = 0;
    for (Index at = f.starts[row]; at < f.diagonal[row]; ++at) {
      eliminate(at);
      row_sum += finish_lower(at);
    }
    if (f.is_cholesky) row_sum = 0;
    for (Index at = f.diagonal[row] + 1 + team.member; !has_blocks && at < f.starts[row + 1]; at += team.size)
      row_sum += magnitude(f.values[at]);
    row_sum = real_part(team.sum(row_sum));
    if (team.member == 0 && !invert_pivot(row_sum)) f.state->has_failed = 1;
    team.meet();
    finish_upper();
    team.announce(f.is_done[row]);
  }
};

#ifdef __CUDACC__
template <bool has_blocks>
__global__ void __launch_bounds__(block_size) elimination_kernel(Guard guard, FactorView f) {
  if (!begin_kernel(guard)) return;
  const RowTeam team{{static_cast<int>(threadIdx.x % warp_size), warp_size}};
  f.for_own_rows([&](Index row) { RowElimination<has_blocks>{f, team, row}.run(); });
}
#endif

template <bool has_blocks>
void record_rows(Program &program, const FactorView &f, [[maybe_unused]] std::size_t threads) {
  [[maybe_unused]] const Device *device = program.device().get();
  program.kernel([=](const Launch &launch) {
#ifdef __CUDACC__
    constexpr auto kernel = elimination_kernel<has_blocks>;
    if (launch.on_gpu()) return launch_kernel(launch, kernel, grid_size<kernel>(*device, threads), block_size, f);
#endif
    // Going on after a bad pivot could overflow, which some programs trap.
    for (Index row = 0; launch.guard.open() && row < f.size && !f.state->has_failed; ++row)
      RowElimination<has_blocks>{f, {}, row}.run();
  });
}

}  // namespace

void record_elimination(Program &program, const FactorView &f, const SourceMatrix &matrix, const RowShapes &shapes) {
  const Index width = f.block_size;
  for_each(program, shapes.entries * width * width, [=] SG_HD(Index k) { f.values[k] = matrix.value_for(k, width); });
  for_each(program, f.size, [=] SG_HD(Index row) {
    if (width == 1) f.values[f.diagonal[row]] += f.state->search.shift;
    f.is_done[row] = 0;
  });
  (width > 1 ? record_rows<true> : record_rows<false>)(program, f, shapes.threads_in_flight(f.size, 16));
}

}  // namespace shellgraph
