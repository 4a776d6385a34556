// Operators whose work is somebody else's code.
#pragma once

#include <functional>
#include <utility>

#include "kernels/vector.hpp"
#include "operators/inner_solve.hpp"
#include "operators/operator.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include "runtime/cuda/graph_tail.hpp"
#endif

namespace shellgraph {

// Code that gets the addresses of x and y in the device's memory, at every replay.
class CallbackOperator final : public Operator {
 public:
  using Code = std::function<void(const Scalar *x, Scalar *y)>;

  enum class Step {
    host,
    // Called in place of a kernel: on the host backend, and where it only adds to a capture.
    device,
  };

  CallbackOperator(Index rows, Index columns, Step step, Code code)
      : Operator(rows, columns), step_(step), code_(std::move(code)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    if (step_ == Step::host) return record.callback([this, x, y] { code_(x, y); });
    record.note_shared_state();
    record.kernel([this, x, y](const Launch &launch) {
#ifdef SHELLGRAPH_HAVE_CUDA
      if (launch.graph) return launch.graph->add_by_capture(launch.stream, [&] { code_(x, y); });
#endif
      if (launch.guard.open()) code_(x, y);
    });
  }

 private:
  Step step_;
  Code code_;
};

// A solve that the host does.
class HostSolve final : public InnerSolve {
 public:
  // Without a guess, it starts from zero.
  using Code = std::function<void(const Scalar *b, std::optional<const Scalar *> guess, Scalar *x)>;

  HostSolve(Index size, Code code) : InnerSolve(size), code_(std::move(code)) {}

  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override {
    record.callback([this, b, x] { code_(b, std::nullopt, x); });
  }

  void improve(Recorder &record, const Scalar *b, Iterates &x) const override {
    if (x.is_zero) return InnerSolve::improve(record, b, x);
    record.callback([this, b, current = x.current] { code_(b, current, current); });
  }

 private:
  Code code_;
};

// Device work that reads and writes one fixed pair of buffers.
class ForeignOperator final : public Operator {
 public:
  ForeignOperator(Index rows, Index columns, Scalar *input, Scalar *output, std::shared_ptr<ForeignWork> work)
      : Operator(rows, columns), input_(input), output_(output), work_(std::move(work)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    copy(record, columns(), x, input_);
    record.foreign(work_);
    copy(record, rows(), output_, y);
  }

  Scalar *own_input() const override { return input_; }
  Scalar *own_output() const override { return output_; }

 private:
  Scalar *input_;
  Scalar *output_;
  std::shared_ptr<ForeignWork> work_;
};

}  // namespace shellgraph
