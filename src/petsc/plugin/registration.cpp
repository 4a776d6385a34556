// Registers the plugin when it is linked, when it is loaded with -dll_append, and on request.
#include <petscshellgraph.h>

#include <cstdio>
#include <cstdlib>

#include "petsc/assembly/assembly.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/report.hpp"
#include "petsc/direct/solver_types.hpp"
#include "petsc/insertion/insertion.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/multigrid/classical_type.hpp"
#include "petsc/multigrid/gamg_type.hpp"
#include "petsc/multigrid/substitute.hpp"
#include "petsc/plugin/ksp_takeover.hpp"
#include "petsc/plugin/library_path.hpp"
#include "petsc/plugin/readers.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/report/journal.hpp"
#include "petsc/report/view.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/streams/devices.hpp"
#include "petsc/streams/teams.hpp"

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#include "petsc/internals/cuda/redirection.hpp"
#endif

namespace shellgraph {
namespace {

constexpr const char *load_option = "-dll_append";
constexpr const char *options_variable = "PETSC_OPTIONS";
bool was_linked = false;
bool is_registered = false;
bool is_monitoring_options = false;
// The library's path while it waits in the options for PetscInitialize() to load it.
// It is set by a constructor function, which may run before those of global variables.
std::string &path_in_options() {
  static std::string path;
  return path;
}

// Appends the library to a value that the user gives, which would otherwise replace it.
PetscErrorCode on_option(const char name[], const char value[], PetscOptionSource /*source*/, void * /*context*/) {
  return SG_BOUNDARY([&] {
    if (is_registered) return take_over_type_option(name, value);
    if (path_in_options().empty() || std::string_view(name[0] == '-' ? name + 1 : name) != load_option + 1 || !value ||
        contains(value, path_in_options()))
      return;
    SG_PETSC(PetscOptionsSetValue(nullptr, load_option, (value + ("," + path_in_options())).c_str()));
  });
}

void monitor_options() {
  if (!std::exchange(is_monitoring_options, true)) SG_PETSC(PetscOptionsMonitorSet(on_option, nullptr, nullptr));
}

// Programs that print their options, or pass them on, should not see ours.
void withdraw_from_options() {
  const std::string path = std::exchange(path_in_options(), {});
  std::string value = string_option(nullptr, load_option);
  if (path.empty()) return;
  if (value == path) return SG_PETSC(PetscOptionsClearValue(nullptr, load_option));
  if (const auto at = value.rfind("," + path); at != std::string::npos) {
    SG_PETSC(PetscOptionsSetValue(nullptr, load_option, value.erase(at).c_str()));
    string_option(nullptr, load_option);  // Marks it as used again.
  }
}

// Open MPI's handles are pointers and MPICH's are integers, so with the wrong one even PetscError() would crash.
bool has_other_mpi() {
  static const bool differs = [] {
    std::string version(1 << 16, '\0');  // Another MPI's limit may be above ours.
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
#if defined(OPEN_MPI)
    return contains(version, "MPICH");
#elif defined(MPICH)
    return contains(version, "Open MPI");
#else
    return false;
#endif
  }();
  return differs;
}

PetscErrorCode refuse_other_mpi() {
  (void)PetscErrorPrintf("shellgraph: The plugin was built for a PETSc with another MPI; rebuild it\n");
  return PETSC_ERR_SUP;
}

// Python keeps each module's libraries apart, so there the plugin brings its own PETSc along, which nobody has started.
bool is_loaded_by_other_petsc() { return PETSC_COMM_WORLD == MPI_COMM_NULL; }

PetscErrorCode refuse_other_petsc() {
  (void)std::fprintf(stderr, "shellgraph: The plugin was built for PETSc %d.%d in %s, not the program's; rebuild it\n",
                     PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_DIR);
  return PETSC_ERR_SUP;
}

// The plugin reads PETSc's private structs, so it works only with the kind of PETSc that it was built against.
void check_petsc_build() {
  PetscInt major = 0;
  PetscInt minor = 0;
  std::size_t int_size = 0;
  SG_PETSC(PetscDataTypeGetSize(PETSC_INT, &int_size));
  if (int_size != sizeof(PetscInt))
    throw Error(Error::Kind::unsupported, "The plugin was built for a PETSc with another index size; rebuild it");
  SG_PETSC(PetscGetVersionNumber(&major, &minor, nullptr, nullptr));
  if (major != PETSC_VERSION_MAJOR || minor != PETSC_VERSION_MINOR) {
    throw Error(Error::Kind::unsupported, "The plugin was built for PETSc " + std::to_string(PETSC_VERSION_MAJOR) +
                                              "." + std::to_string(PETSC_VERSION_MINOR) + ", not " +
                                              std::to_string(major) + "." + std::to_string(minor) + "; rebuild it");
  }
  // Zeroing a vector of one entry shows how large a scalar is.
  Owned<Vec> probe;
  alignas(32) unsigned char bytes[64];
  std::fill_n(bytes, sizeof(bytes), 1);
  SG_PETSC(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, 1, reinterpret_cast<PetscScalar *>(bytes), probe.out()));
  SG_PETSC(VecZeroEntries(probe));
  if (std::count(bytes, bytes + sizeof(bytes), 0) != sizeof(PetscScalar)) {
    throw Error(Error::Kind::unsupported, "The plugin was built for a PETSc with another scalar type; rebuild it");
  }
}

std::string loading_words() { return std::string(load_option) + " " + path_for_options() + " "; }

// A program that started MPI itself may initialize PETSc a second time, with an empty options database. So the option
// that loads the plugin is put into the environment. Child processes inherit that, so it is done only if the plugin was
// really used.
void ask_to_be_loaded_again() {
  if (PetscBeganMPI || !was_linked || counters().solves + counters().stock_solves == 0) return;
  const char *before = std::getenv(options_variable);
  path_in_options() = path_for_options();
  setenv(options_variable, (loading_words() + (before ? before : "")).c_str(), 1);
}

void withdraw_from_environment() {
  const char *value = std::getenv(options_variable);
  if (!value || !starts_with(value, loading_words())) return;
  const std::string rest = value + loading_words().size();
  rest.empty() ? unsetenv(options_variable) : setenv(options_variable, rest.c_str(), 1);
}

PetscErrorCode finalize() {
  return SG_BOUNDARY([] {
    is_registered = is_monitoring_options = false;
    finish_report();
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
    release_redirection();
#endif
    release_teams();
    release_devices();
    ask_to_be_loaded_again();
    ProcessState::destroy();
  });
}

// Two copies of the library would wrap each other's hooks, so only one registers: the one whose functions the program
// calls, or else the first.
bool is_second_copy() {
  PetscErrorCode (*registered)(Mat) = nullptr;
  SG_PETSC(PetscFunctionListFind(MatList, MATSHELLGRAPH, &registered));
  if (registered) return true;
  const auto initialize_other = initializer_of_linked_copy();
  if (initialize_other) SG_PETSC(initialize_other());
  return initialize_other != nullptr;
}

void register_plugin() {
  if (is_registered || is_second_copy()) return;
  check_petsc_build();
  const bool may_have_solvers = KSPList != nullptr;
  withdraw_from_options();
  withdraw_from_environment();
  Options::declare();
  start_report();
  start_view();
  start_journal();
  install_readers(all_readers());
  on_enabling_shell(offer_dense_products);
  wrap_mat_types();
  enable_replayed_assembly();
  wrap_ksp_types(may_have_solvers);
  for (const PCType type : {PCILU, PCICC, PCLU}) on_constructing(type, watch_factor);
  register_gamg_type();
  register_classical_type();
  register_substitutes();
  register_direct_solver();
  is_registered = true;
  monitor_options();
  SG_PETSC(PetscRegisterFinalize(finalize));
}

// Options may be set before PetscInitialize(), and it loads the libraries that they name.
__attribute__((constructor)) void on_load() {
  if (has_other_mpi()) return;
  (void)SG_BOUNDARY([] {
    if (PetscInitializeCalled) return register_plugin();
    if (PetscFinalizeCalled || PETSC_COMM_WORLD != MPI_COMM_NULL || initializer_of_linked_copy() ||
        path_for_options().empty())
      return;
    was_linked = true;
    path_in_options() = path_for_options();
    SG_PETSC(PetscOptionsSetValue(nullptr, load_option, path_in_options().c_str()));
    monitor_options();
  });
}

}  // namespace
}  // namespace shellgraph

SHELLGRAPH_EXTERN PetscErrorCode PetscDLLibraryRegister_shellgraph() {
  if (shellgraph::has_other_mpi()) return shellgraph::refuse_other_mpi();
  if (shellgraph::is_loaded_by_other_petsc()) return shellgraph::refuse_other_petsc();
  return SG_BOUNDARY(shellgraph::register_plugin);
}

PetscErrorCode ShellGraphInitializePackage() {
  if (shellgraph::has_other_mpi()) return shellgraph::refuse_other_mpi();
  return SG_BOUNDARY([] {
    shellgraph::require(PetscInitializeCalled, shellgraph::Error::Kind::state, "Call PetscInitialize() first");
    shellgraph::register_plugin();
    if (shellgraph::is_registered) return;
    throw shellgraph::Error(shellgraph::Error::Kind::state,
                            "Two copies of the library are loaded, and the one in use is not " +
                                shellgraph::library_path() + "; load only one");
  });
}
