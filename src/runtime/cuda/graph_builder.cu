#include <algorithm>

#include "runtime/cuda/graph_builder.hpp"
#include "runtime/cuda/graph_tail.hpp"

namespace shellgraph {
namespace {

// A trip of a WHILE node costs as much as several kernels that return at once, so short bodies are unrolled to
// about this many kernels, and a branch is worth an IF node only when it is longer than a few.
constexpr int unrolled_kernels = 50;
constexpr int longest_inline_branch = 8;

#ifdef __CUDACC__
__global__ void publish_kernel(cudaGraphConditionalHandle handle, Guard guard) {
  cudaGraphSetConditional(handle, guard.open());
}
#endif

// Appends a kernel that tells a conditional node whether the guard is open.
void publish([[maybe_unused]] GraphTail &graph, [[maybe_unused]] cudaGraphConditionalHandle handle,
             [[maybe_unused]] Guard guard) {
#ifdef __CUDACC__
  void *arguments[] = {&handle, &guard};
  graph.add_kernel(reinterpret_cast<const void *>(publish_kernel), 1, 1, arguments, false);
#endif
}

// A loop of a few trips, such as a smoother's, is written out in full. Its kernels test its condition anyway.
bool is_written_out(const Step &loop);

// How many kernels the step launches, if every guard is open and each WHILE node makes one trip.
int count_kernels(const Step &step) {
  int count = step.kind == Step::Kind::kernel ? 1 : 0;
  for (const Step &inner : step.body) count += count_kernels(inner) * (is_written_out(inner) ? inner.number : 1);
  return count;
}

// Whether the body costs next to nothing when its guard is closed.
bool skips_itself(const Step &step) {
  return std::all_of(step.body.begin(), step.body.end(), [](const Step &inner) {
    if (inner.kind == Step::Kind::loop) return is_written_out(inner);
    return inner.kind != Step::Kind::foreign && skips_itself(inner);
  });
}

bool is_written_out(const Step &loop) {
  return loop.kind == Step::Kind::loop && loop.number > 0 && skips_itself(loop) &&
         loop.number * count_kernels(loop) <= unrolled_kernels;
}

void add_body(GraphTail &graph, const Step &step) {
  add_steps(graph, step.body.data(), step.body.data() + step.body.size(), nullptr);
}

void add_conditional(GraphTail &graph, const Step &step) {
  const bool is_loop = step.kind == Step::Kind::loop;
  cudaGraphConditionalHandle handle{};
  SG_CUDA(cudaGraphConditionalHandleCreate(&handle, graph.graph()));
  publish(graph, handle, step.guard);
  GraphTail body = graph.add_conditional(handle, is_loop ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf);
  const int copies = is_loop && skips_itself(step) ? unrolled_kernels / std::max(count_kernels(step), 1) : 1;
  for (int copy = 0; copy < std::max(copies, 1); ++copy) add_body(body, step);
  if (is_loop) publish(body, handle, step.guard);
}

}  // namespace

void add_steps(GraphTail &graph, const Step *first, const Step *last, StreamView capturing) {
  std::for_each(first, last, [&](const Step &step) {
    if (step.kind == Step::Kind::kernel) {
      step.run({capturing, step.guard, &graph});
    } else if (step.kind == Step::Kind::foreign) {
      step.foreign->add_to(graph);
    } else if (step.kind == Step::Kind::collective) {
      graph.add_by_capture(capturing, [&] { step.run({capturing, step.guard}); });
      graph.forbid_overlap_with_next();
    } else if (step.kind == Step::Kind::end_of_wait) {
      // A kernel that started early would hold multiprocessors, which a rank that shares the GPU may need.
      graph.forbid_overlap_with_next();
    } else if (step.kind == Step::Kind::branch && skips_itself(step) && count_kernels(step) <= longest_inline_branch) {
      add_body(graph, step);
    } else if (is_written_out(step)) {
      for (int trip = 0; trip < step.number; ++trip) add_body(graph, step);
    } else if (step.kind != Step::Kind::pause_point) {
      add_conditional(graph, step);
    }
  });
}

}  // namespace shellgraph
