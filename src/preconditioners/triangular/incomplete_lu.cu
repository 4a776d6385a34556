#include "preconditioners/triangular/incomplete_lu.hpp"

#include "kernels/search.hpp"
#include "kernels/warp_team.hpp"
#include "preconditioners/small_blocks.hpp"
#include "preconditioners/triangular/levels.hpp"
#include "runtime/error.hpp"

#ifdef __CUDACC__
#include <cuda/atomic>
#endif

namespace shellgraph {
namespace {

struct State {
  PivotRule rule;
  ShiftSearch search;
  int has_failed = 0;
  unsigned next_row = 0;
};

struct FactorView {
  Index size, block_size;
  bool is_cholesky;
  const Index *starts, *columns, *diagonal;
  const Index *by_level;
  Scalar *values;
  int *is_done;  // For each row.
  State *state;
};

// The threads that share a row.
struct RowTeam : WarpTeam {
  // Says whether the row was finished in time. The limit is only a last resort.
  SG_HD bool await([[maybe_unused]] int &is_done) const {
#ifdef __CUDA_ARCH__
    const cuda::atomic_ref<int, cuda::thread_scope_device> flag(is_done);
    for (unsigned poll = 0; poll < 1U << 26U && flag.load(cuda::memory_order_relaxed) == 0;) ++poll;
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
  constexpr unsigned warps = block_size / warp_size;
  __shared__ unsigned first;
  for (;;) {
    __syncthreads();
    if (threadIdx.x == 0) first = atomicAdd(&f.state->next_row, warps);
    __syncthreads();
    if (first >= f.size) return;
    if (const unsigned k = first + threadIdx.x / warp_size; k < f.size)
      RowElimination<has_blocks>{f, team, f.by_level[k]}.run();
  }
}
#endif

template <bool has_blocks>
void record_elimination(Program &program, const FactorView &f, [[maybe_unused]] std::size_t rows_in_flight) {
  [[maybe_unused]] const Device *device = program.device().get();
  program.kernel([=](const Launch &launch) {
#ifdef __CUDACC__
    constexpr auto kernel = elimination_kernel<has_blocks>;
    const std::size_t threads = rows_in_flight * warp_size;
    if (launch.on_gpu()) return launch_kernel(launch, kernel, grid_size<kernel>(*device, threads), block_size, f);
#endif
    // Going on after a bad pivot could overflow, which some programs trap.
    for (Index row = 0; launch.guard.open() && row < f.size && !f.state->has_failed; ++row)
      RowElimination<has_blocks>{f, {}, row}.run();
  });
}

void record_loading(Program &program, const FactorView &f, const Scalar *matrix, const Index *sources, Index entries,
                    bool conjugates) {
  const Index width = f.block_size, area = width * width;
  for_each(program, entries * area, [=] SG_HD(Index k) {
    const Index source = sources ? sources[k / area] : k / area, within = k % area;
    Scalar value = source >= 0 ? matrix[source * area + within] : Scalar(0);
    if (source < FactorPattern::fill) {
      value = matrix[FactorPattern::mirrored(source) * area + within % width * width + within / width];
      if (conjugates) value = conjugate(value);
    }
    f.values[k] = value;
  });
  for_each(program, f.size, [=] SG_HD(Index row) {
    if (area == 1) f.values[f.diagonal[row]] += f.state->search.shift;
    f.is_done[row] = 0;
  });
}

// It is needed only after a failure, which is rare, so one block will do.
void record_dominant_shift(Program &program, State *state, Index size, const Index *starts, const Index *diagonal,
                           const Scalar *matrix) {
  auto *largest = program.allocate<Real>(2 * warp_size);
  in_one_block(program, [=] SG_HD(Team team) {
    if (!state->has_failed || state->search.retries > 0 || state->rule.shift != PivotRule::Shift::positive_definite)
      return;
    Real most = 0;
    for (Index row = team.member; row < size; row += team.size) {
      Real excess = 0;
      for (Index at = starts[row]; at < starts[row + 1]; ++at)
        excess += at == diagonal[row] ? -real_part(matrix[at]) : magnitude(matrix[at]);
      most = larger(most, excess);
    }
    largest[team.member] = most;
    team.barrier();
    for (int k = 0; k < team.size && team.member == 0; ++k)
      state->search.dominant_shift = larger(state->search.dominant_shift, largest[k]);
  });
}

// The matrix that is factored.
struct MatrixView {
  const Index *starts, *diagonal, *sources;
  const Scalar *values;
  bool is_conjugated_in_mirror;
};

void record_factorization(Program &program, const FactorView &f, Index entries, Index level_count,
                          const MatrixView &matrix, IncompleteLu::Call *call) {
  // A long row must start early to be ready in time. Rows that are further ahead would only add to the polling.
  const std::size_t rows_in_flight =
      std::size_t{16U + static_cast<unsigned>(entries / f.size)} * divide_up(f.size, level_count);
  const Condition tries = program.new_condition();
  once(program, [=] SG_HD() {
    *f.state = {call->rule, {}};
    tries.set(true);
  });
  program.loop(tries, [&] {
    record_loading(program, f, matrix.values, matrix.sources, entries, matrix.is_conjugated_in_mirror);
    (f.block_size > 1 ? record_elimination<true> : record_elimination<false>)(program, f, rows_in_flight);
    if (f.block_size == 1)
      record_dominant_shift(program, f.state, f.size, matrix.starts, matrix.diagonal, matrix.values);
    once(program, [=] SG_HD() {
      State &state = *f.state;
      call->has_succeeded = state.has_failed == 0;
      tries.set(f.block_size == 1 && state.search.goes_on(state.rule, state.has_failed != 0, !f.is_cholesky));
      state.has_failed = 0;
      state.next_row = 0;
    });
  });
}

}  // namespace

IncompleteLu::IncompleteLu(const FactorPattern &factors, const DevicePattern &matrix, Symmetry symmetry)
    : factors_(factors),
      symmetry_(symmetry),
      matrix_starts_(matrix.starts()),
      matrix_values_(factors.device(),
                     static_cast<std::size_t>(matrix.entries()) * factors.block_size() * factors.block_size()),
      call_(factors.device(), 1, Memory::mapped),
      keeps_values_(factors.value_count() <= most_values_kept) {
  const DevicePtr &device = factors.device();
  const Levels levels = Levels::of(device, factors.rows());
  level_count_ = levels.count;
  by_level_ = levels.sorted_rows(device);
  const FactorPattern without_fill(device, matrix, factors.block_size());
  matrix_diagonal_ = without_fill.diagonal();
  const bool is_matrix_pattern = without_fill.hash() == factors.hash();
  if (is_matrix_pattern) factors_ = without_fill;
  if (!is_matrix_pattern || symmetry != Symmetry::none) sources_ = factors.sources_in(matrix, symmetry);
}

void IncompleteLu::record() {
  values_ = Buffer<Scalar>(factors_.device(), factors_.value_count());
  const auto program = std::make_shared<Program>(factors_.device());
  const FactorView f{factors_.size(),
                     factors_.block_size(),
                     symmetry_ != Symmetry::none,
                     factors_.rows().view().starts,
                     factors_.rows().view().columns,
                     factors_.diagonal()->data(),
                     by_level_.data(),
                     values_.data(),
                     program->allocate<int>(factors_.size()),
                     program->allocate<State>()};
  const MatrixView matrix{matrix_starts_->data(), matrix_diagonal_->data(), sources_.data(), matrix_values_.data(),
                          symmetry_ == Symmetry::from_lower};
  record_factorization(*program, f, factors_.rows().entries(), level_count_, matrix, call_.data());
  // The host waits for the outcome anyway, and most factorizations take one attempt, so a graph would gain nothing.
  executor_ = std::make_unique<Executor>(program, Executor::Use::once);
}

bool IncompleteLu::factor(const PivotRule &rule) {
  if (!executor_) record();
  *call_.data() = {rule, false};
  executor_->run(factors_.device()->stream());
  executor_->finish();
  return call_.data()->has_succeeded;
}

void IncompleteLu::keep_values() {
  keeps_values_ = true;
  const PivotRule rule = call_.data()->rule;
  if (!executor_ && !factor(rule)) throw Error(Error::Kind::gpu, "A factorization failed when it was repeated");
}

const Scalar *IncompleteLu::factor_again() {
  executor_->run(factors_.device()->stream());
  return values_.data();
}

const Scalar *IncompleteLu::values(Buffer<Scalar> &room) {
  if (!executor_) keep_values();
  if (keeps_values_) return values_.data();
  executor_.reset();
  room = std::exchange(values_, {});
  return room.data();
}

}  // namespace shellgraph
