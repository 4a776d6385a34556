// Guards against captured callbacks that share state with other code.
//
// A callback may load a __constant__ only when another one has used it since, or stage a value in a buffer that others
// use too. Each is then right when captured alone, and wrong when the replays alternate.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace shellgraph {

// A callback that a program replays instead of calling it. All methods are collective on its own communicator.
class ReplayedCallback {
 public:
  virtual ~ReplayedCallback() = default;

  // Differs between callbacks, and changes when one launches different kernels.
  virtual std::uint64_t identity() const = 0;
  // Whether a new capture has the same kernels. If not, the callback believes that work was done which never ran.
  virtual bool captures_the_same() = 0;
  // Replays it, calls it, and compares. Like the next, this keeps the vectors that a running program has in use.
  virtual bool replays_correctly() = 0;
  virtual void call_directly() = 0;
  // Makes it a host step, until its object changes.
  virtual void refuse(const std::string &cause) = 0;

  // The group of callbacks with which it has passed the check below.
  std::uint64_t verified_group = 0;
};

using ReplayedCallbacks = std::vector<std::shared_ptr<ReplayedCallback>>;

// Whether there are several, and they have not passed the next function together.
bool need_check_together(const ReplayedCallbacks &callbacks);
// Tries each callback after each other one. If any then behaves differently, refuses all and returns true.
bool refuse_if_interfering(const ReplayedCallbacks &callbacks);

// Gives the code to run after each host step, whose application code must not be called for a mere trial. After a
// step's first run it checks the callbacks. One that was disturbed is from then on called directly after every host
// step, so that it restores its state before the next replay.
std::function<void(bool is_first_run)> guard_against_host_steps(const ReplayedCallbacks &callbacks);

}  // namespace shellgraph
