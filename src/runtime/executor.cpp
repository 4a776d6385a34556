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

namespace {

bool any_of_kind(const Step *first, const Step *last, Step::Kind kind) {
  return std::any_of(first, last, [&](const Step &step) { return has_step_of_kind(step, kind); });
}

bool any_of_kind(const Steps &steps, Step::Kind kind) {
  return any_of_kind(steps.data(), steps.data() + steps.size(), kind);
}

// The host runs a loop that holds collectives, and looks at its condition only after several trips. Kernels return at
// once after the last one that counts. All ranks have the same collectives, so all get the same number here.
int trips_at_a_time(const Step &loop) {
  constexpr int collectives_at_a_time = 24;
  int collectives = 0;
  for (const Step &step : loop.body) {
    if (step.kind == Step::Kind::collective) {
      ++collectives;
    } else if (has_step_of_kind(step, Step::Kind::collective)) {
      return 1;
    }
  }
  if (collectives == 0) return 1;
  return std::clamp(collectives_at_a_time / collectives, 1, loop.number > 0 ? loop.number : collectives_at_a_time);
}

}  // namespace

// One step that the host interprets or, on the graph backend, a run of steps that is one graph.
struct Executor::Node {
  const Step *first = nullptr;
  const Step *last = nullptr;
  Nodes body;
  int repeats = 1;  // Of a graph: how many copies of the steps it holds. Of a loop: trips between two looks.
  bool has_collectives = false;
  bool needs_attendant = false;
#ifdef SHELLGRAPH_HAVE_CUDA
  std::unique_ptr<ExecutableGraph> graph;
#endif
};

Executor::Executor(std::shared_ptr<const Program> program, Use use)
    : program_(std::move(program)),
      uses_graphs_(use == Use::repeated && program_->device()->backend() == Backend::graph),
      has_collectives_(any_of_kind(program_->steps(), Step::Kind::collective)),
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

// A pause may happen on one rank alone. Its collectives must not run on in vain, so the host serves the pause at once.
bool Executor::joins_graph(const Step &step) const {
  if (has_collectives_ && has_step_of_kind(step, Step::Kind::pause_point)) return false;
  return step.kind == Step::Kind::collective || fits_in_graph(step);
}

Executor::Nodes Executor::plan(const Steps &steps, bool uses_graphs) const {
  Nodes nodes;
  const auto joins = [&](const Step &step) { return uses_graphs && joins_graph(step); };
  const Step *end = steps.data() + steps.size();
  for (const Step *step = steps.data(); step != end; step = nodes.back().last) {
    Node &node = nodes.emplace_back();
    node.first = step;
    node.last = joins(*step) ? std::find_if_not(step, end, joins) : step + 1;
    node.has_collectives = has_collectives_ && any_of_kind(step, node.last, Step::Kind::collective);
    node.needs_attendant = program_->attendant() && any_of_kind(step, node.last, Step::Kind::end_of_wait);
    if (!joins(*step)) plan_body(node, uses_graphs);
#ifdef SHELLGRAPH_HAVE_CUDA
    if (joins(*step)) node.graph = std::make_unique<ExecutableGraph>();
#endif
  }
  return nodes;
}

void Executor::plan_body(Node &node, bool uses_graphs) const {
  const Step &step = *node.first;
  node.body = plan(step.body, uses_graphs);
  if (step.kind != Step::Kind::loop || !node.has_collectives) return;
  const bool is_one_graph = uses_graphs && node.body.size() == 1 && joins_graph(step.body.front());
  (is_one_graph ? node.body.front() : node).repeats = trips_at_a_time(step);
}

// Says whether every graph could be patched.
bool Executor::build(Nodes &nodes) const {
  bool patched = true;
  for (Node &node : nodes) {
    patched &= build(node.body);
#ifdef SHELLGRAPH_HAVE_CUDA
    if (!node.graph) continue;
    const bool overlaps = program_->device()->overlaps_launches();
    UniqueGraph graph;
    if (node.has_collectives) {  // A library's nodes can only be captured.
      const Stream stream(Stream::Kind::independent);
      graph = capture(stream.view(), [&] {
        GraphTail tail = GraphTail::of_capture(stream.view(), overlaps);
        for (int copy = 0; copy < node.repeats; ++copy) add_steps(tail, node.first, node.last, stream.view());
        tail.hand_to_capture(stream.view());
      });
    } else {
      GraphTail tail((graph = empty_graph()).get(), overlaps);
      add_steps(tail, node.first, node.last, nullptr);
    }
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
    if (!program_->runs_unattended())
      throw Error(Error::Kind::state, "A program that needs the host cannot be captured");
    const Steps &steps = program_->steps();
    GraphTail tail = GraphTail::of_capture(stream, program_->device()->overlaps_launches());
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
  if (program_->attendant()) wait();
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
  while (is_entered(node)) {
    const long earlier_waits = waits_;
    for (int trip = 0; trip < node.repeats; ++trip) run(node.body);
    if (waits_ == earlier_waits) wait();  // Without this the host would queue trips without end.
  }
}

void Executor::run_graph([[maybe_unused]] const Node &node) {
#ifdef SHELLGRAPH_HAVE_CUDA
  node.graph->launch(stream_);
#endif
  ++graph_launches_;
  idle_ = false;
  if (node.needs_attendant) wait();
}

void Executor::run(const Nodes &nodes, std::size_t first) {
  for (std::size_t k = first; k < nodes.size(); ++k) {
    const Node &node = nodes[k];
    const Step &step = *node.first;
#ifdef SHELLGRAPH_HAVE_CUDA
    if (node.graph) {
      // A kernel's guard is that of the whole sequence, so if it is closed, nothing that is left here would run.
      if (step.kind == Step::Kind::kernel && idle_ && !has_collectives_ && !program_->seems_open(step.guard)) return;
      run_graph(node);
      continue;
    }
#endif
    switch (step.kind) {
      case Step::Kind::kernel:
      case Step::Kind::collective:
        step.run({stream_, step.guard});
        idle_ = false;
        break;
      case Step::Kind::foreign:
        if (may_be_open(step.guard)) step.foreign->launch(stream_);
        idle_ = false;
        break;
      case Step::Kind::host: run_host_step(node); break;
      case Step::Kind::branch:
        if (is_entered(node)) run(node.body);
        break;
      case Step::Kind::loop: run_loop(node); break;
      case Step::Kind::end_of_wait:
        if (node.needs_attendant) wait();
        break;
      case Step::Kind::pause_point:
        if (!has_collectives_) break;
        wait();
        program_->serve_pause();
        break;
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

// All ranks must make the same choice for a body with collectives, so that is made from the conditions as they are.
bool Executor::is_entered(const Node &node) {
  if (node.has_collectives) wait();
  return may_be_open(node.first->guard);
}

// The host's copy of the conditions may lag behind. Launching guarded steps in vain is harmless, since they test their
// guards themselves, but skipping them is not. So only a closed guard is confirmed by waiting.
bool Executor::may_be_open(Guard guard) {
  if (program_->seems_open(guard)) return true;
  wait();
  return program_->seems_open(guard);
}

void Executor::wait() {
  if (!idle_) program_->attendant() ? program_->attendant()->attend(stream_, after_wait_) : synchronize(stream_);
  idle_ = true;
  ++waits_;
  if (after_wait_) after_wait_();
}

}  // namespace shellgraph
