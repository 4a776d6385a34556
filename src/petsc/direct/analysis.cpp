#include "petsc/direct/analysis.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "direct/cudss.hpp"
#include "direct/cudss_factors.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/direct/host_factors.hpp"
#include "petsc/streams/teams.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

// Below this, the factors are little more than a band, and a CPU finds them as fast as they can be sent.
constexpr Index smallest_worthwhile_separator = 64;
constexpr int most_ordering_threads = 16;

struct RefusedPatterns {
  std::set<std::uint64_t> keys;
};

// A launcher binds each rank to a few cores, and new threads inherit that.
class BorrowedCores {
 public:
  explicit BorrowedCores(const cpu_set_t &cores) {
    is_borrowed_ = sched_getaffinity(0, sizeof(own_), &own_) == 0 && sched_setaffinity(0, sizeof(cores), &cores) == 0;
  }
  BorrowedCores(const BorrowedCores &) = delete;
  BorrowedCores &operator=(const BorrowedCores &) = delete;
  ~BorrowedCores() {
    if (is_borrowed_) sched_setaffinity(0, sizeof(own_), &own_);
  }

 private:
  cpu_set_t own_{};
  bool is_borrowed_;
};

// The rows whose diagonal is missing, or too small to be a pivot.
std::vector<Index> constraints_in(Index rows, CsrPattern pattern, const Scalar *values) {
  constexpr Real smallest_share = 1e-6;
  std::vector<Index> constraints;
  for (Index row = 0; row < rows; ++row) {
    Real diagonal = 0, largest = 0;
    for (Index k = pattern.starts[row]; k < pattern.starts[row + 1]; ++k) {
      if (k > pattern.starts[row] && pattern.columns[k] <= pattern.columns[k - 1])
        throw Unsolvable{"the columns of its rows do not ascend"};
      if (pattern.columns[k] == row) diagonal = magnitude(values[k]);
      largest = std::fmax(largest, magnitude(values[k]));
    }
    if (largest == 0) throw Unsolvable{"it has a row of zeros"};
    if (std::isless(diagonal, smallest_share * largest)) constraints.push_back(row);
  }
  return constraints;
}

Dissection order_unknowns(Index rows, CsrPattern pattern, const Scalar *values, const cpu_set_t &cores) {
  constexpr Index rows_a_thread = 2000;
  const std::vector<Index> constraints = constraints_in(rows, pattern, values);
  const BorrowedCores borrowed(cores);
  return dissect(rows, pattern, constraints,
                 std::min({CPU_COUNT(&cores), most_ordering_threads, rows / rows_a_thread}));
}

}  // namespace

std::string obstacle_to_gpu_factors() { return Cudss::get().problem; }

AnalysedPattern::AnalysedPattern(const DirectSettings &settings, Index rows, CsrPattern pattern, const Scalar *values,
                                 const cpu_set_t &cores) {
  if (!pattern.starts) throw Unsolvable{"it has no entries"};
  const Backend backend = settings.options.backend.value_or(Backend::graph);
  Hash hash =
      Hash().add(&typeid(DirectSolver)).add(settings.kind).add_bytes(pattern.starts, (rows + 1) * sizeof(Index));
  const std::uint64_t key = hash.add_bytes(pattern.columns, pattern.entries(rows) * sizeof(Index)).value();
  std::set<std::uint64_t> &refused = process_state<RefusedPatterns>().keys;
  if (settings.is_optional && !refused.insert(key).second) throw Unsolvable{"its pattern was refused before"};

  const auto own_rank = [&] { return team_for(lasting_self(), backend, settings.options); };
  // The cache is empty until CUDA has started, which it can do during the ordering.
  if (backend == Backend::host || has_cuda_context()) entry_ = recording_cache().take(*own_rank(), key, 1, true);
  if (entry_) {
    solver_ = std::static_pointer_cast<DirectSolver>(std::const_pointer_cast<void>(entry_->object));
    try {
      solver_->factor(values);
    } catch (const Unsolvable &) {  // It was ordered for other values, whose constraints may have differed.
      solver_.reset();
      entry_.reset();
    }
  }
  if (!solver_) {
    if (backend != Backend::host) start_cuda_in_background();
    // Meanwhile this thread waits for CUDA, and starts cuDSS.
    std::future<Dissection> ordering =
        std::async(std::launch::async | std::launch::deferred, order_unknowns, rows, pattern, values, cores);
    const CommunicatorPtr ranks = own_rank()->owners();
    if (backend != Backend::host) Cudss::get().start();
    const Dissection dissection = ordering.get();
    if (settings.is_optional && dissection.largest_separator < smallest_worthwhile_separator)
      throw Unsolvable{"its factors are so thin that the CPU is faster"};
    const auto make_factors = [&](const DirectSystem &system) {
      const std::size_t room =
          settings.options.memory_limit - std::min(settings.options.memory_limit, system.device->bytes_in_use());
      return (backend == Backend::host ? make_host_factors : make_cudss_factors)(system, dissection, room);
    };
    solver_ = std::make_shared<DirectSolver>(ranks->device(), settings.kind, rows, pattern, make_factors);
    solver_->factor(values);
    const std::size_t bytes = solver_->factors().bytes + pattern.entries(rows) * (sizeof(Scalar) + sizeof(Index));
    entry_ = {{ranks.get(), key, recording_cache().next_serial(lasting_self())},
              solver_,
              bytes,
              recording_cache().captures()};
  }
  refused.erase(key);
}

AnalysedPattern::~AnalysedPattern() {
  if (!entry_) return;
  recording_cache().put(std::move(*entry_));
  recording_cache().trim();
}

}  // namespace shellgraph
