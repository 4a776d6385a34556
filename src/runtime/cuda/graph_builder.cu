#include <algorithm>

#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/graph_builder.hpp"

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

void publish([[maybe_unused]] cudaGraphConditionalHandle handle, [[maybe_unused]] Guard guard,
             [[maybe_unused]] cudaStream_t stream) {
#ifdef __CUDACC__
  void *arguments[] = {&handle, &guard};
  SG_CUDA(cudaLaunchKernel(reinterpret_cast<const void *>(publish_kernel), 1, 1, arguments, 0, stream));
#endif
}

int count_kernels(const Step &step) {
  int count = 0;
  any_step(step, [&](const Step &inner) {
    count += inner.kind == Step::Kind::kernel ? 1 : 0;
    return false;
  });
  return count;
}

// Whether the body costs next to nothing when its guard is closed.
bool skips_itself(const Step &step) {
  return !any_step(step, [&](const Step &inner) {
    return inner.kind == Step::Kind::foreign || (inner.kind == Step::Kind::loop && &inner != &step);
  });
}

class Builder {
 public:
  Builder(const Program &program, cudaStream_t stream) : program_(program), stream_(stream) {}

  void add(const Step &step) {
    if (step.kind == Step::Kind::kernel) {
      step.run({stream_, step.guard, follows_kernel_ && program_.overlaps_launches()});
      follows_kernel_ = true;
    } else if (step.kind == Step::Kind::branch && skips_itself(step) && count_kernels(step) <= longest_inline_branch) {
      for (const Step &inner : step.body) add(inner);
    } else {
      step.foreign ? step.foreign->launch(stream_) : add_conditional(step);
      follows_kernel_ = step.foreign && step.foreign->ends_in_kernel();
    }
  }

 private:
  void add_conditional(const Step &step) {
    const bool is_loop = step.kind == Step::Kind::loop;
    cudaGraphNodeParams node{};
    node.type = cudaGraphNodeTypeConditional;
    node.conditional.type = is_loop ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf;
    node.conditional.size = 1;
    SG_CUDA(cudaGraphConditionalHandleCreate(&node.conditional.handle, CapturePoint(stream_).graph));
    publish(node.conditional.handle, step.guard, stream_);
    CapturePoint(stream_).add(node);

    const int copies = is_loop && skips_itself(step) ? unrolled_kernels / std::max(count_kernels(step), 1) : 1;
    const Stream body_stream(Stream::Kind::independent);
    capture_into(node.conditional.phGraph_out[0], body_stream.view(), [&] {
      Builder body(program_, body_stream.view());
      for (int copy = 0; copy < std::max(copies, 1); ++copy) {
        for (const Step &inner : step.body) body.add(inner);
      }
      if (is_loop) publish(node.conditional.handle, step.guard, body_stream.view());
    });
  }

  const Program &program_;
  cudaStream_t stream_;
  bool follows_kernel_ = false;
};

}  // namespace

void add_to_capture(const Program &program, const Step *first, const Step *last, StreamView stream) {
  Builder builder(program, stream);
  std::for_each(first, last, [&](const Step &step) { builder.add(step); });
}

}  // namespace shellgraph
