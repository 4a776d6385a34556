// The plugin's options. They are read at each use, so a program may change them between solves.
//
// Frameworks put a solver's options into the database only for KSPSetFromOptions(), so what is found then is kept on
// the KSP, and applies whenever the database no longer has the option.
#pragma once

#include <petscksp.h>

#include <optional>

#include "comm/communicator.hpp"
#include "petsc/base/objects.hpp"
#include "tuning/rates.hpp"

namespace shellgraph {

struct Options {
  static Options read();
  // Also looks in the solver's own database, under its prefix, and at what it has kept.
  static Options of_solver(KSP ksp);
  // Checks the values, and lists the options under -help.
  static void declare();
  // For work that needs a device on each rank.
  Options without_teams() const {
    Options options = *this;
    options.ranks_per_gpu = 1;
    return options;
  }

  std::optional<Backend> backend;  // None is `auto`.
  TransportOptions transport;
  int ranks_per_gpu = 0;  // The size of a team. With 0, there is one team for each GPU.
  std::size_t memory_limit = SIZE_MAX;
  std::optional<std::size_t> cache_limit;  // Without it, the limit depends on the device.
  PetscInt compared_solves = 0;
  std::optional<bool> builds_multigrid;  // Without it, an inner solver follows the one around it.
  bool allows_resident_kernels = true;
  bool is_automatic = true;  // Work is left to PETSc where the cost model finds that faster.
  bool strict = false;
  bool defers_monitors = false;
  bool captures_plain_shells = false;
  bool diagnoses_streams = false;
};

Rates rates_from_options();

// Call from KSPSetFromOptions().
void keep_options_of_solver(KSP ksp);
// The value of -ksp_shellgraph.
std::optional<bool> solver_option(KSP ksp);
// Whether -mat_type shellgraph was among the solver's options at KSPSetFromOptions(), under its prefix or privately.
bool was_set_up_under_matrix_option(KSP ksp);
// Whether -mat_type shellgraph is set, in either of its forms. Nothing if no option says either way.
std::optional<bool> matrix_option(PetscObject owner);

const char *name_of(Backend backend);
const char *name_of(TransportKind transport);

// `owner` gives the options database and the prefix, and may be null.
std::optional<bool> bool_option(PetscObject owner, const char *name);
std::optional<std::string> optional_string_option(PetscObject owner, const char *name);
std::string string_option(PetscObject owner, const char *name);

}  // namespace shellgraph
