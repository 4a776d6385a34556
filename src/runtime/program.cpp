#include "runtime/program.hpp"

#include <algorithm>
#include <utility>

#include "runtime/error.hpp"

namespace shellgraph {

bool any_step(const Step &step, const std::function<bool(const Step &)> &predicate) {
  return predicate(step) ||
         std::any_of(step.body.begin(), step.body.end(), [&](const Step &inner) { return any_step(inner, predicate); });
}

bool fits_in_graph(const Step &step) {
  return !any_step(step, [](const Step &inner) {
    return inner.kind == Step::Kind::host || (inner.foreign && !inner.foreign->fits_in_loop());
  });
}

Program::Program(DevicePtr device)
    : device_(std::move(device)),
      bits_(allocate<ConditionBits>()),
      host_bits_(allocate<std::uint32_t>(1, Memory::mapped)),
      guard_{bits_, 0},
      overlaps_launches_(device_->overlaps_launches()) {
  const ConditionBits initial{0, host_bits_};
  device_->copy(bits_, &initial, sizeof(initial));
}

bool Program::fits_in_graph() const { return std::all_of(steps_.begin(), steps_.end(), shellgraph::fits_in_graph); }

Condition Program::new_condition() {
  if (next_bit_ == 0) throw Error(Error::Kind::unsupported, "A program has room for 32 conditions");
  return {bits_, std::exchange(next_bit_, next_bit_ << 1U)};
}

void Program::kernel(std::function<void(const Launch &)> launch) {
  open_steps_->push_back({Step::Kind::kernel, guard_, std::move(launch), nullptr, {}});
}

void Program::foreign(std::shared_ptr<ForeignWork> work) {
  open_steps_->push_back({Step::Kind::foreign, guard_, nullptr, std::move(work), {}});
}

void Program::host(std::function<void()> code, const Recording &overlap) {
  add_nested({Step::Kind::host, guard_, [code = std::move(code)](const Launch &) { code(); }, nullptr, {}}, overlap);
}

void Program::loop(Condition condition, const Recording &body) {
  add_nested({Step::Kind::loop, {bits_, guard_.mask | condition.bit}, nullptr, nullptr, {}}, body);
}

void Program::when(Condition condition, const Recording &body) {
  add_nested({Step::Kind::branch, {bits_, guard_.mask | condition.bit}, nullptr, nullptr, {}}, body);
}

void Program::add_nested(Step step, const Recording &body) {
  Steps *outer_steps = std::exchange(open_steps_, &step.body);
  const Guard outer_guard = std::exchange(guard_, step.guard);
  body();
  guard_ = outer_guard;
  open_steps_ = outer_steps;
  open_steps_->push_back(std::move(step));
}

}  // namespace shellgraph
