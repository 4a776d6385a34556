#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "runtime/error.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/graph_builder.hpp"
#include "runtime/cuda/graph_tail.hpp"
#endif

namespace shellgraph {

// One step that the host interprets or, on the graph backend, a run of steps that is one graph.
struct Executor::Node {
  const Step *first = nullptr;
  const Step *last = nullptr;
  Nodes body;
#ifdef SHELLGRAPH_HAVE_CUDA
  std::unique_ptr<ExecutableGraph> graph;
#endif
};

Executor::Executor(std::shared_ptr<const Program> program, Use use)
    : program_(std::move(program)),
      uses_graphs_(use == Use::repeated && program_->device()->backend() == Backend::graph),
      nodes_(plan(program_->steps(), uses_graphs_)) {
  for (const Step &step : program_->steps()) {
    any_step(step, [&](const Step &inner) {
      const ForeignWork *work = inner.foreign.get();
      if (work && work->fits_in_loop() && std::find(foreign_.begin(), foreign_.end(), work) == foreign_.end())
        foreign_.push_back(work);
      return false;
    });
  }
}

Executor::~Executor() = default;

Executor::Nodes Executor::plan(const Steps &steps, [[maybe_unused]] bool uses_graphs) const {
  Nodes nodes;
  const Step *end = steps.data() + steps.size();
  for (const Step *step = steps.data(); step != end; step = nodes.back().last) {
    Node &node = nodes.emplace_back();
    node.first = step;
    node.last = step + 1;
#ifdef SHELLGRAPH_HAVE_CUDA
    if (uses_graphs && fits_in_graph(*step)) {
      node.last = std::find_if_not(step, end, fits_in_graph);
      node.graph = std::make_unique<ExecutableGraph>();
      continue;
    }
#endif
    node.body = plan(step->body, uses_graphs);
  }
  return nodes;
}

// Says whether every graph could be patched.
bool Executor::build(Nodes &nodes) const {
  bool patched = true;
  for (Node &node : nodes) {
    patched &= build(node.body);
#ifdef SHELLGRAPH_HAVE_CUDA
    if (!node.graph) continue;
    const UniqueGraph graph = empty_graph();
    GraphTail tail(graph.get(), program_->overlaps_launches());
    add_steps(tail, node.first, node.last, nullptr);
    patched &= node.graph->assign(graph.get());
#endif
  }
  return patched;
}

Executor::Change Executor::prepare() {
  std::uint64_t version = 0;
  for (const ForeignWork *work : foreign_) version += work->version();
  if (prepared_ && version == foreign_version_) return Change::none;
  const bool was_prepared = std::exchange(prepared_, false);
  const bool patched = build(nodes_);
  prepared_ = true;
  foreign_version_ = version;
  if (!was_prepared) return Change::none;
  return patched ? Change::patched : Change::rebuilt;
}

int Executor::run(StreamView stream, std::function<void()> after_wait) {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (is_capturing(stream)) {
    if (!program_->fits_in_graph()) throw Error(Error::Kind::state, "A program with host steps cannot be captured");
    const Steps &steps = program_->steps();
    GraphTail tail = GraphTail::of_capture(stream, program_->overlaps_launches());
    add_steps(tail, steps.data(), steps.data() + steps.size(), stream);
    tail.hand_to_capture(stream);
    keep_with_capture(stream, program_);
    return 0;
  }
#endif
  prepare();
  stream_ = stream;
  after_wait_ = std::move(after_wait);
  idle_ = false;
  graph_launches_ = 0;
  run(nodes_);
  return uses_graphs_ ? graph_launches_ : 1;
}

void Executor::finish() {
  wait();
  while (const auto pause_point = program_->serve_pause()) {
    run_after_pause(plan(program_->steps(), false), *pause_point);
    wait();
  }
}

// Says whether the pause point is among these nodes, and if so runs all that follows it.
bool Executor::run_after_pause(const Nodes &nodes, int pause_point) {
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    const Step &step = *nodes[k].first;
    const bool is_the_point = step.kind == Step::Kind::pause_point && step.number == pause_point;
    if (!is_the_point && !run_after_pause(nodes[k].body, pause_point)) continue;
    if (step.kind == Step::Kind::loop) run_loop(nodes[k]);
    run(nodes, k + 1);
    return true;
  }
  return false;
}

void Executor::run_loop(const Node &node) {
  while (may_be_open(node.first->guard)) {
    const long earlier_waits = waits_;
    run(node.body);
    if (waits_ == earlier_waits) wait();  // Without this the host would queue trips without end.
  }
}

void Executor::run(const Nodes &nodes, std::size_t first) {
  for (std::size_t k = first; k < nodes.size(); ++k) {
    const Node &node = nodes[k];
    const Step &step = *node.first;
#ifdef SHELLGRAPH_HAVE_CUDA
    if (node.graph) {
      // A kernel's guard is that of the whole sequence, so if it is closed, nothing that is left here would run.
      if (step.kind == Step::Kind::kernel && idle_ && !program_->seems_open(step.guard)) return;
      node.graph->launch(stream_);
      ++graph_launches_;
      idle_ = false;
      continue;
    }
#endif
    switch (step.kind) {
      case Step::Kind::kernel:
        step.run({stream_, step.guard});
        idle_ = false;
        break;
      case Step::Kind::foreign:
        if (may_be_open(step.guard)) step.foreign->launch(stream_);
        idle_ = false;
        break;
      case Step::Kind::host: run_host_step(node); break;
      case Step::Kind::branch:
        if (may_be_open(step.guard)) run(node.body);
        break;
      case Step::Kind::loop: run_loop(node); break;
      case Step::Kind::pause_point: break;
    }
  }
}

// It waits before it tests the guard, so all ranks agree on whether a collective step runs.
void Executor::run_host_step(const Node &node) {
  if (node.body.empty() || !stream_) {
    wait();
    run(node.body);
  } else {
    before_overlap_.record(stream_);
    run(node.body);
    before_overlap_.wait();
    ++waits_;
  }
  if (program_->seems_open(node.first->guard)) node.first->run({stream_, node.first->guard});
}

// The host's copy of the conditions may lag behind. Launching guarded steps in vain is harmless, since they test their
// guards themselves, but skipping them is not. So only a closed guard is confirmed by waiting.
bool Executor::may_be_open(Guard guard) {
  if (program_->seems_open(guard)) return true;
  wait();
  return program_->seems_open(guard);
}

void Executor::wait() {
  if (!idle_) synchronize(stream_);
  idle_ = true;
  ++waits_;
  if (after_wait_) after_wait_();
}

}  // namespace shellgraph
