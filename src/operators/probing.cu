#include "kernels/launch.hpp"
#include "kernels/vector.hpp"
#include "operators/probing.hpp"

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
    const Scalar yi = stores && i < rows ? y[i] : Scalar(0);
    const Probes p = state->probes;
    const std::int64_t k = state->done + next;
    if (stores && k <= p.count && i < rows) {
      if (!p.colours && !p.colour_starts) {
        p.results[(k - 1) * p.result_stride + i] = yi;
      } else if (const std::int64_t at = p.colour_starts[p.first + k - 1] + i; at < p.colour_starts[p.first + k]) {
        p.results[p.result_places[at]] = y[p.result_rows[at]];
      }
    }
    if (k >= p.count || i >= columns) return;
    const std::int64_t label = p.colours ? p.colours[i] : p.first_owned + i;
    x[i] = p.inputs ? p.inputs[k * p.input_stride + i] : Scalar(label == p.first + k ? 1 : 0);
  }
};

// This step does nothing past the last vector. So it can do without a guard, whose load would delay all others.
void record_store_and_load(Recorder &record, const StoreAndLoad &step) {
  const Device *device = record.device().get();
  record.kernel([=](Launch launch) {
    launch.guard = {};
    run_for_rows(*device, launch, Range{larger(step.rows, step.columns)}, IgnoreValue<StoreAndLoad>{step});
  });
}

void record_probing(Recorder &record, const Operator &op, ProbingState *state, std::int64_t per_trip, bool loops) {
  Scalar *x = op.own_input() ? op.own_input() : record.allocate<Scalar>(op.columns());
  Scalar *y = op.own_output() ? op.own_output() : record.allocate<Scalar>(op.rows());
  const auto trip = [&] {
    for (std::int64_t k = 1; k <= per_trip; ++k) {
      op.apply(record, x, y);
      record_store_and_load(record, StoreAndLoad{state, k, true, op.rows(), op.columns(), y, x});
    }
  };
  record_store_and_load(record, StoreAndLoad{state, 0, false, op.rows(), op.columns(), y, x});
  if (!loops) return trip();
  const Condition more = record.new_condition();
  record.loop(more, [&] {
    trip();
    once(record, [=] SG_HD() { more.set((state->done += per_trip) < state->probes.count); });
  });
}

}  // namespace

Probing::Probing(const CommunicatorPtr &ranks, const OperatorPtr &op, std::int64_t per_trip, bool loops)
    : record_(std::make_shared<Recorder>(ranks)), state_(record_->allocate<ProbingState>()) {
  record_->keep(op);
  Recorder trial(ranks);
  op->apply(trial, trial.allocate<Scalar>(op->columns()), trial.allocate<Scalar>(op->rows()));
  // An unrolled loop may apply the operator past the last vector, which would waste too much time in a host step. With
  // several ranks, another one may have host steps where this one has none.
  const bool unrolls = ranks->size() == 1 && ranks->device()->backend() == Backend::graph && trial.fits_in_graph();
  record_probing(*record_, *op, state_, unrolls || !loops ? per_trip : 1, loops);
  record_->supply_all();
  executor_ = std::make_unique<Executor>(record_);
}

int Probing::start(const Probes &probes, StreamView stream) {
  if (probes.count == 0) return 0;
  run_once({stream, {}}, SetArguments<ProbingState>{record_->condition_bits(), state_, {probes, 0}});
  return executor_->run(stream);
}

void apply_once(const CommunicatorPtr &ranks, const Operator &op, const Scalar *x, Scalar *y) {
  const DevicePtr &device = ranks->device();
  Buffer<Scalar> input;
  Buffer<Scalar> output;
  std::shared_ptr<Recorder> record;
  together(ranks->comm(), [&] {
    input = Buffer<Scalar>(device, op.columns());
    input.upload(x);
    output = Buffer<Scalar>(device, op.rows());
    record = std::make_shared<Recorder>(ranks);
    op.apply(*record, input.data(), output.data());
  });
  Executor executor(record, Executor::Use::once);
  executor.run(device->stream());
  executor.finish();
  device->copy(y, output.data(), output.size() * sizeof(Scalar));
  ranks->check_no_timeout_anywhere();
}

std::vector<Scalar> apply_once(const CommunicatorPtr &ranks, const Operator &op, const std::vector<Scalar> &x) {
  std::vector<Scalar> y(op.rows());
  apply_once(ranks, op, x.data(), y.data());
  return y;
}

}  // namespace shellgraph
