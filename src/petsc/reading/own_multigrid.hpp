// What a solve must know of a multigrid whose levels the plugin has built.
#pragma once

#include <petscksp.h>

#include <functional>
#include <string>

#include "petsc/base/objects.hpp"

namespace shellgraph {

class Reading;

// The type of PC in classical multigrid's smoothers.
constexpr const char *level_scaling_type = "shellgraphl1";

// It is attached to the PC that has the levels.
struct OwnMultigrid {
  static constexpr const char *key = "shellgraph own multigrid";

  std::string type;  // Of the PC at the set-up. Empty if the levels are not the plugin's.
  // Null unless it stands in for another preconditioner. Gives all later solves to that one, and tells the user the
  // cause.
  std::function<void(const std::string &cause)> hand_back;
  // Adds the update of the levels to the caller's graph, and says whether it could.
  std::function<bool(const Reading &)> renew_in_callers_graph;

  // These decide when to coarsen again.
  struct Wear {
    bool has_new_values = false;  // Since the interpolations were made.
    double first_iterations_a_digit = 0, further_iterations = 0;
    bool is_worn_out = false;
  } wear;
  bool follows_wear = false;
};

// Null unless the PC's present levels are the plugin's.
inline OwnMultigrid *own_multigrid_of(PC pc) {
  auto *own = pc ? find<OwnMultigrid>(pc) : nullptr;
  return own && !own->type.empty() && own->type == type_of(pc) ? own : nullptr;
}

struct WatchedMultigrid {
  bool stands_in() const { return own_multigrid_of(pc) && own_multigrid_of(pc)->hand_back; }

  Owned<PC> pc;
  KSP solver;  // The nearest one around it that iterates to a tolerance, or null for the outermost.
};

// It is attached to a package's PC for as long as recorded solves apply another in its place.
struct IsSubstituted {
  static constexpr const char *key = "shellgraph is substituted";
};

}  // namespace shellgraph
