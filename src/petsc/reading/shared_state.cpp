#include "petsc/reading/shared_state.hpp"

#include <algorithm>

#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

bool disturbs(ReplayedCallback &earlier, ReplayedCallback &later) {
  earlier.call_directly();
  const bool is_the_same = later.captures_the_same();
  earlier.call_directly();  // This also makes `later` forget the work that its capture left undone.
  return !is_the_same || !later.replays_correctly();
}

std::uint64_t group_of(const ReplayedCallbacks &callbacks) {
  Hash group;
  for (const auto &callback : callbacks) group.add(callback->identity());
  return group.value();
}

}  // namespace

bool need_check_together(const ReplayedCallbacks &callbacks) {
  const auto is_unverified = [group = group_of(callbacks)](const auto &callback) {
    return callback->verified_group != group;
  };
  return callbacks.size() > 1 && std::any_of(callbacks.begin(), callbacks.end(), is_unverified);
}

bool refuse_if_interfering(const ReplayedCallbacks &callbacks) {
  for (const auto &earlier : callbacks) {
    for (const auto &later : callbacks) {
      if (earlier == later || !disturbs(*earlier, *later)) continue;
      for (const auto &callback : callbacks) {
        callback->refuse("its work depends on which callback ran before it; give each callback its own state");
      }
      return true;
    }
  }
  for (const auto &callback : callbacks) callback->verified_group = group_of(callbacks);
  return false;
}

std::function<void(bool)> guard_against_host_steps(const ReplayedCallbacks &callbacks) {
  return [callbacks, is_disturbed = std::vector<bool>(callbacks.size())](bool is_first_run) mutable {
    for (std::size_t k = 0; k < callbacks.size(); ++k) {
      if (is_disturbed[k]) {
        callbacks[k]->call_directly();
      } else if (is_first_run) {
        is_disturbed[k] = !callbacks[k]->replays_correctly();
      }
    }
  };
}

}  // namespace shellgraph
