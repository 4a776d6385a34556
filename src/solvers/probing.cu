#include "kernels/vector.hpp"
#include "solvers/probing.hpp"

namespace shellgraph {

struct ProbingState {
  Probes probes;
  std::int64_t done;
};

namespace {

// Stores the product of the vector before `next`, and loads that one. Both count from the start of the trip.
struct StoreAndLoad {
  const ProbingState *state;
  std::int64_t next;
  bool stores;
  Index rows, columns;
  const Scalar *y;
  Scalar *x;

  SG_HD void operator()(Index i) const {
    const Probes &p = state->probes;
    const std::int64_t k = state->done + next;
    if (stores && k <= p.count && i < rows) {
      if (!p.colours && !p.colour_starts) {
        p.results[(k - 1) * p.result_stride + i] = y[i];
      } else if (const std::int64_t at = p.colour_starts[p.first + k - 1] + i; at < p.colour_starts[p.first + k]) {
        p.results[at] = y[p.result_rows[at]];
      }
    }
    if (k >= p.count || i >= columns) return;
    const std::int64_t label = p.colours ? p.colours[i] : p.first_owned + i;
    x[i] = p.inputs ? p.inputs[k * p.input_stride + i] : Scalar(label == p.first + k ? 1 : 0);
  }
};

// Enough to hide the cost of a trip. Applications past the last vector are wasted, and host steps cannot be.
int applications_a_trip(const Recorder &one_application) {
  return one_application.device()->backend() == Backend::graph && one_application.fits_in_graph() ? 16 : 1;
}

void record_probing(Recorder &record, const Operator &op, ProbingState *state, std::int64_t per_trip, bool loops) {
  Scalar *x = op.own_input() ? op.own_input() : record.allocate<Scalar>(op.columns());
  Scalar *y = op.own_output() ? op.own_output() : record.allocate<Scalar>(op.rows());
  const Index size = larger(op.rows(), op.columns());
  const auto trip = [&] {
    for (std::int64_t k = 1; k <= per_trip; ++k) {
      op.apply(record, x, y);
      for_each(record, size, StoreAndLoad{state, k, true, op.rows(), op.columns(), y, x});
    }
  };
  for_each(record, size, StoreAndLoad{state, 0, false, op.rows(), op.columns(), y, x});
  if (!loops) return trip();
  const Condition more = record.new_condition();
  record.loop(more, [&] {
    trip();
    once(record, [=] SG_HD() { more.set((state->done += per_trip) < state->probes.count); });
  });
}

}  // namespace

Probing::Probing(const CommunicatorPtr &ranks, const OperatorPtr &op, std::int64_t straight)
    : record_(std::make_shared<Recorder>(ranks)), state_(record_->allocate<ProbingState>()) {
  record_->keep(op);
  Recorder trial(ranks);
  op->apply(trial, op->own_input(), op->own_output());
  // Ranks must agree on the number of applications, and with the mpi transport only some may have host steps.
  const int per_trip = ranks->size() > 1 ? 1 : applications_a_trip(trial);
  record_probing(*record_, *op, state_, straight > 0 ? straight : per_trip, straight == 0);
  executor_ = std::make_unique<Executor>(record_);
}

int Probing::start(const Probes &probes, StreamView stream) {
  if (probes.count == 0) return 0;
  run_once({stream, {}}, SetArguments<ProbingState>{record_->condition_bits(), state_, {probes, 0}});
  return executor_->run(stream);
}

std::vector<Scalar> apply_once(const CommunicatorPtr &ranks, const Operator &op, const std::vector<Scalar> &x) {
  const DevicePtr &device = ranks->device();
  Buffer<Scalar> input;
  Buffer<Scalar> output;
  std::shared_ptr<Recorder> record;
  together(ranks->comm(), [&] {
    input = Buffer<Scalar>(device, x);
    output = Buffer<Scalar>(device, op.rows());
    record = std::make_shared<Recorder>(ranks);
    op.apply(*record, input.data(), output.data());
  });
  Executor(record, Executor::Use::once).run(device->stream());
  auto y = output.download();
  ranks->check_no_timeout();
  return y;
}

}  // namespace shellgraph
