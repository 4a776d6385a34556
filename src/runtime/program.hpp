// A recorded program: device steps, host steps, loops and branches, with the memory that they use.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <typeindex>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/condition.hpp"

namespace shellgraph {

class GraphTail;
struct KernelCall;

// Where a step's kernel goes: into a graph that is being built, onto a stream, into a description of the call, or with
// none of them, onto the CPU.
struct Launch {
  StreamView stream;
  Guard guard;
  GraphTail *graph = nullptr;
  KernelCall *described = nullptr;

  bool on_gpu() const { return stream != nullptr || graph != nullptr || described != nullptr; }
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
  enum class Kind { kernel, foreign, host, loop, branch, pause_point };

  Kind kind;
  Guard guard;
  std::function<void(const Launch &)> run;
  std::shared_ptr<ForeignWork> foreign;
  // Of a host step: the device work that overlaps it.
  std::vector<Step> body;
  // Of a loop: the most trips that it can make, or 0 if that is not known. Of a pause point: its number.
  int number = 0;
  const void *batched_kernel = nullptr;  // The kernel's form for a batch of programs. See kernels/batch.hpp.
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

  // Memory that lives as long as the program. It starts as zeros, but inside a scope it may hold anything.
  template <class T>
  T *allocate(std::size_t size = 1, Memory memory = Memory::device) {
    const Shape shape{typeid(T), size, memory};
    void *data = take_spare(shape);
    if (!data) {
      auto buffer = std::make_shared<Buffer<T>>(device_, size, memory);
      data = buffer->data();
      keep(std::move(buffer));
    }
    if (scope_) scope_->in_use.emplace(shape, data);
    return static_cast<T *>(data);
  }
  void keep(std::shared_ptr<const void> resource) { resources_.push_back(std::move(resource)); }

  // One object for all uses of `owner` in this program. `make` gives a shared pointer to it.
  template <class T, class Make>
  T &shared_by(const void *owner, const Make &make) {
    std::shared_ptr<void> &object = shared_[{owner, typeid(T)}];
    if (!object) object = make();
    return *static_cast<T *>(object.get());
  }

  // The conditions and the memory that `body` takes are free again afterwards. The next scope with the same owner gets
  // that memory, so twelve uses of an operator hold one set of work vectors.
  void in_scope(const void *owner, const Recording &body);

  // It holds at the start of a replay, unless an earlier scope has used it.
  Condition new_condition();
  ConditionBits *condition_bits() const { return bits_; }
  // As last seen from the host: exact only when the stream is idle.
  bool seems_open(Guard guard) const { return (*host_bits_ & guard.mask) == 0; }

  void kernel(std::function<void(const Launch &)> launch, const void *batched_kernel = nullptr);
  void foreign(std::shared_ptr<ForeignWork> work);
  // `code` runs when all earlier steps are done. The device meanwhile runs the steps that `overlap` records.
  void host(
      std::function<void()> code, const Recording &overlap = [] {});
  void loop(Condition condition, const Recording &body, int most_trips = 0);
  void when(Condition condition, const Recording &body);

  // What the host does when a program has paused. It must supply enough to go on, or else all that can be asked for.
  enum class Amount { enough_to_go_on, all };
  using Supply = std::function<void(Amount)>;
  PausePoint new_pause_point(Supply supply);
  // Marks where the program goes on. No step may come between the kernel that requests the pause and this.
  void resume_here(PausePoint point);
  bool can_pause() const { return !supplies_.empty(); }
  // For a replay that the host does not attend, and which must therefore never pause.
  void supply_all() const;
  // While the stream is idle: if the program has paused, supplies what it needs and gives the pause point's number.
  std::optional<int> serve_pause() const;

  // A kernel that starts early holds its multiprocessors, which a rank that shares the GPU may need to make progress.
  void forbid_overlapping_launches() { overlaps_launches_ = false; }
  bool overlaps_launches() const { return overlaps_launches_; }

  // How many recordings of this program will run side by side. Set it before recording.
  int batch_size = 1;
  // For a step that writes to memory which is not the program's, and which the other recordings would use too.
  void note_shared_state() { has_shared_state_ = true; }
  bool can_join_batch() const;

 private:
  using Shape = std::tuple<std::type_index, std::size_t, Memory>;
  using Blocks = std::multimap<Shape, void *>;
  struct Scope {
    Blocks &spare;
    Blocks in_use;
  };

  void *take_spare(const Shape &shape);
  void add_nested(Step step, const Recording &body);

  DevicePtr device_;
  std::vector<std::shared_ptr<const void>> resources_;
  std::map<std::pair<const void *, std::type_index>, std::shared_ptr<void>> shared_;
  std::map<const void *, Blocks> spare_by_owner_;
  Scope *scope_ = nullptr;
  std::vector<Supply> supplies_;
  Steps steps_;
  Steps *open_steps_ = &steps_;
  ConditionBits *bits_;
  volatile std::uint32_t *host_bits_;
  Guard guard_;
  std::uint32_t next_bit_ = 2;  // The first bit is set while the program is paused.
  bool overlaps_launches_;
  bool has_shared_state_ = false;
};

}  // namespace shellgraph
