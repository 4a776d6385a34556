// A recorded program: device steps, host steps, loops and branches, with the memory that they use.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/condition.hpp"

namespace shellgraph {

class GraphTail;

// Where a step's kernel goes: into a graph that is being built, onto a stream, or with neither, onto the CPU.
struct Launch {
  StreamView stream;
  Guard guard;
  GraphTail *graph = nullptr;

  bool on_gpu() const { return stream != nullptr || graph != nullptr; }
};

// Device work that is not ours, such as a captured callback. It cannot test a guard, so it may run when its
// conditions are false and must write only to buffers of its own.
class ForeignWork {
 public:
  virtual ~ForeignWork() = default;
  virtual void launch(StreamView stream) = 0;
  // Only if it fits in a loop.
  virtual void add_to(GraphTail &graph) = 0;
  virtual bool fits_in_loop() const = 0;
  // Changes when graphs that hold the work need patching.
  virtual std::uint64_t version() const = 0;
};

struct Step {
  enum class Kind { kernel, foreign, host, loop, branch };

  Kind kind;
  Guard guard;
  std::function<void(const Launch &)> run;
  std::shared_ptr<ForeignWork> foreign;
  // Of a host step: the device work that overlaps it.
  std::vector<Step> body;
};

using Steps = std::vector<Step>;

// Whether any step, at any depth, satisfies the predicate.
bool any_step(const Step &step, const std::function<bool(const Step &)> &predicate);
// Whether the step can be part of one CUDA graph.
bool fits_in_graph(const Step &step);

class Program {
 public:
  using Recording = std::function<void()>;

  explicit Program(DevicePtr device);
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;

  const DevicePtr &device() const { return device_; }
  const Steps &steps() const { return steps_; }
  bool fits_in_graph() const;

  // Zeroed memory that lives as long as the program.
  template <class T>
  T *allocate(std::size_t size = 1, Memory memory = Memory::device) {
    auto buffer = std::make_shared<Buffer<T>>(device_, size, memory);
    keep(buffer);
    return buffer->data();
  }
  void keep(std::shared_ptr<const void> resource) { resources_.push_back(std::move(resource)); }

  Condition new_condition();
  ConditionBits *condition_bits() const { return bits_; }
  // As last seen from the host: exact only when the stream is idle.
  bool seems_open(Guard guard) const { return (*host_bits_ & guard.mask) == 0; }

  void kernel(std::function<void(const Launch &)> launch);
  void foreign(std::shared_ptr<ForeignWork> work);
  // `code` runs when all earlier steps are done. The device meanwhile runs the steps that `overlap` records.
  void host(
      std::function<void()> code, const Recording &overlap = [] {});
  void loop(Condition condition, const Recording &body);
  void when(Condition condition, const Recording &body);

  // A kernel that starts early holds its multiprocessors, which a rank that shares the GPU may need to make progress.
  void forbid_overlapping_launches() { overlaps_launches_ = false; }
  bool overlaps_launches() const { return overlaps_launches_; }

 private:
  void add_nested(Step step, const Recording &body);

  DevicePtr device_;
  std::vector<std::shared_ptr<const void>> resources_;
  Steps steps_;
  Steps *open_steps_ = &steps_;
  ConditionBits *bits_;
  volatile std::uint32_t *host_bits_;
  Guard guard_;
  std::uint32_t next_bit_ = 1;
  bool overlaps_launches_;
};

}  // namespace shellgraph
