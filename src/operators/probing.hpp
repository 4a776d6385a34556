// Applies an operator to many vectors in one replay: its columns, a dense matrix's, or sums of columns of one colour.
// The operator is recorded a fixed number of times, however many vectors there are.
#pragma once

#include <vector>

#include "operators/operator.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {

// This may change from replay to replay.
struct Probes {
  std::int64_t first = 0;
  std::int64_t count = 0;

  // Vector j is the column j - first of `inputs`, if there is one; else it is 1 where `colours` is j, if there are
  // any; else it is the unit vector j, whose entries on this rank start at `first_owned`.
  const Scalar *inputs = nullptr;
  std::size_t input_stride = 0;
  const Index *colours = nullptr;
  std::int64_t first_owned = 0;

  // Product j is the column j - first of `results`. With colours, results[result_places[k]] is its row
  // result_rows[k] instead, for each k from colour_starts[j] to colour_starts[j + 1].
  Scalar *results = nullptr;
  std::size_t result_stride = 0;
  const std::int64_t *colour_starts = nullptr;
  const Index *result_rows = nullptr;
  const Index *result_places = nullptr;
};

// An operator whose input and output each hold `width` vectors, which lie these distances apart.
struct PanelOperator {
  static PanelOperator of_single_vectors(const OperatorPtr &op) { return {op, 1, op->rows(), op->columns(), 0, 0}; }

  OperatorPtr op;
  Index width;
  Index rows, columns;  // For one vector.
  Index output_stride, input_stride;
};

struct ProbingState;

class Probing {
 public:
  // How many applications one trip of the loop holds. More of them spread the trip's own cost, but those that come
  // after the last vector are wasted.
  static std::int64_t applications_a_trip(std::int64_t applications, Index width) {
    return larger<std::int64_t>(smaller<std::int64_t>(applications / 16, 64 / width), 1);
  }

  // Without `loops`, the program is one trip.
  Probing(const CommunicatorPtr &ranks, const PanelOperator &panel, std::int64_t per_trip, bool loops);

  Executor::Change prepare() { return executor_->prepare(); }
  bool runs_unattended() const { return record_->runs_unattended(); }
  // Returns the number of launches.
  int start(const Probes &probes, StreamView stream);

 private:
  std::shared_ptr<Recorder> record_;
  std::unique_ptr<Executor> executor_;
  ProbingState *state_;
};

// Collective. For checking an operator.
Buffer<Scalar> apply_once(const CommunicatorPtr &ranks, const Operator &op, const Buffer<Scalar> &x);

}  // namespace shellgraph
