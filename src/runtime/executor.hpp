// Replays a program on its device's backend.
#pragma once

#include <memory>
#include <vector>

#include "runtime/program.hpp"

namespace shellgraph {

class Executor {
 public:
  enum class Change { none, patched, rebuilt };

  // A program that runs once is not worth graphs.
  enum class Use { repeated, once };

  explicit Executor(std::shared_ptr<const Program> program, Use use = Use::repeated);
  Executor(const Executor &) = delete;
  Executor &operator=(const Executor &) = delete;
  ~Executor();

  // Brings the graphs up to date with the program's foreign work. Building them for the first time is no change.
  Change prepare();

  // Starts a replay, and returns the number of launches. It waits only where the host must take part, so a program
  // that runs unattended is not waited for at all. `after_wait` is called whenever it has waited.
  // On a capturing stream, it adds the program to that capture instead. The program must then run unattended.
  int run(StreamView stream, std::function<void()> after_wait = nullptr);
  // Waits for the end of the replay. If the program pauses, the rest of this replay goes step by step.
  void finish();

 private:
  struct Node;
  using Nodes = std::vector<Node>;

  bool joins_graph(const Step &step) const;
  Nodes plan(const Steps &steps, bool uses_graphs) const;
  void plan_body(Node &node, bool uses_graphs) const;
  bool build(Nodes &nodes) const;
  void run(const Nodes &nodes, std::size_t first = 0);
  bool run_after_pause(const Nodes &nodes, int pause_point);
  void run_graph(const Node &node);
  void run_loop(const Node &node);
  void run_host_step(const Node &node);
  bool is_entered(const Node &node);
  bool may_be_open(Guard guard);
  void wait();

  std::shared_ptr<const Program> program_;
  bool uses_graphs_;
  bool has_collectives_;
  Nodes nodes_;
  bool prepared_ = false;
  std::uint64_t foreign_version_ = 0;
  std::vector<const ForeignWork *> foreign_;

  StreamView stream_ = nullptr;
  std::function<void()> after_wait_;
  Event before_overlap_;
  bool idle_ = false;
  long waits_ = 0;
  int graph_launches_ = 0;
};

}  // namespace shellgraph
