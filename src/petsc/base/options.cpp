#include "petsc/base/options.hpp"

#include <petscshellgraph.h>

#include <cstring>
#include <iterator>
#include <map>

namespace shellgraph {
namespace {

// The first name is `auto`. The others follow in the order of their enumeration.
const char *const backend_names[] = {"auto", "host", "stream", "graph"};
const char *const record_names[] = {"auto", "always"};
const char *const transport_names[] = {"auto", "mpi", "peer", "nccl", "mpi_steps"};

const char *const solver_wide_options[] = {
    "-shellgraph_backend",       "-shellgraph_transport", "-shellgraph_timeout",        "-shellgraph_ranks_per_node",
    "-shellgraph_memory_limit",  "-shellgraph_strict",    "-shellgraph_capture_shells", "-shellgraph_diagnose_streams",
    "-shellgraph_cache_limit",   "-shellgraph_compare",   "-shellgraph_resident",       "-shellgraph_record",
    "-shellgraph_ranks_per_gpu", "-shellgraph_multigrid", "-shellgraph_defer_monitors"};

// What a KSP found at KSPSetFromOptions().
struct KeptOptions {
  static constexpr const char *key = "shellgraph options";

  std::optional<bool> records;
  bool has_matrix_option = false;
  std::map<std::string, std::string, std::less<>> values;
};

// A null database stands for the global one.
PetscOptions database_of(PetscObject owner) { return owner ? get(PetscObjectGetOptions, owner) : nullptr; }

bool has_own_options(PetscObject owner) { return owner && (database_of(owner) || prefix_of(owner)); }

// Takes a unit such as GB or GiB off the end of a size, and gives its bytes.
double take_unit(std::string &size) {
  static constexpr std::pair<const char *, double> units[] = {{"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                                                              {"TB", 1e12},    {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                                              {"GiB", 0x1p30}, {"TiB", 0x1p40}};
  for (const auto &[unit, bytes] : units) {
    if (size.size() <= std::strlen(unit)) continue;
    const std::size_t digits = size.size() - std::strlen(unit);
    PetscBool matches = PETSC_FALSE;
    const char *name = unit;  // A lambda cannot capture a structured binding.
    SG_PETSC(PetscStrcasecmp(size.c_str() + digits, name, &matches));
    if (!matches) continue;
    size.resize(digits);
    return bytes;
  }
  return 1;
}

// Looks options up for a solver, or for none, and converts their values as PETSc does.
class Lookup {
 public:
  explicit Lookup(KSP ksp) : owner_(object(ksp)), kept_(ksp ? find<KeptOptions>(ksp) : nullptr) {}

  template <std::size_t count>
  int choice(const char *name, const char *const (&choices)[count], int otherwise = 0) const {
    const auto value = text(name);
    if (!value || value->empty()) return otherwise;
    PetscInt chosen = 0;
    PetscBool is_known = PETSC_FALSE;
    SG_PETSC(PetscEListFind(count, choices, value->c_str(), &chosen, &is_known));
    if (is_known) return static_cast<int>(chosen);
    std::string message = "Unknown option " + *value + " for " + name + ". Available options:";
    for (const char *known : choices) message += std::string(" ") + known;
    throw Error(Error::Kind::argument, message);
  }

  template <class Number>
  Number number(const char *name, PetscErrorCode (*convert)(const char *, Number *), Number otherwise) const {
    if (const auto value = text(name); value && !value->empty()) SG_PETSC(convert(value->c_str(), &otherwise));
    return otherwise;
  }

  std::optional<std::size_t> bytes(const char *name) const {
    auto value = text(name);
    if (!value || value->empty()) return std::nullopt;
    const double unit = take_unit(*value);
    PetscReal units = 0;
    SG_PETSC(PetscOptionsStringToReal(value->c_str(), &units));
    if (!(units >= 0)) throw Error(Error::Kind::argument, std::string(name) + " must not be negative");
    return static_cast<std::size_t>(std::min(unit * units, 1e18));
  }

  PetscInt count(const char *name, PetscInt if_no_value) const {
    const auto value = text(name);
    if (value && !value->empty()) SG_PETSC(PetscOptionsStringToInt(value->c_str(), &if_no_value));
    return value ? if_no_value : 0;
  }

  bool flag(const char *name, PetscBool is_on = PETSC_FALSE) const {
    if (const auto value = text(name)) SG_PETSC(PetscOptionsStringToBool(value->c_str(), &is_on));
    return is_on;
  }

  bool has(const char *name) const { return text(name).has_value(); }

 private:
  std::optional<std::string> text(const char *name) const {
    std::optional<std::string> value = optional_string_option(owner_, name);
    if (kept_) {
      if (const auto kept = kept_->values.find(name); kept != kept_->values.end()) {
        if (!value) return kept->second;
        // If a global option is still set at a solve, the program has not just lent it for KSPSetFromOptions(). So the
        // kept copy is dropped, and clearing the option later turns it off.
        if (!has_own_options(owner_)) kept_->values.erase(kept);
      }
    }
    return value || !has_own_options(owner_) ? value : optional_string_option(nullptr, name);
  }

  PetscObject owner_;
  KeptOptions *kept_;
};

PetscErrorCode list_options() {
  PetscInt number = 0;
  auto real = static_cast<PetscReal>(TransportOptions().timeout_in_seconds);
  PetscBool flag = PETSC_FALSE;
  PetscFunctionBegin;
  PetscOptionsBegin(PETSC_COMM_WORLD, nullptr, "shellgraph options", "Mat");
  PetscCall(PetscOptionsEList("-shellgraph_backend", "How recorded programs run", nullptr, backend_names,
                              std::size(backend_names), "auto", &number, nullptr));
  PetscCall(PetscOptionsEList("-shellgraph_record", "Which solves are recorded; always, if a backend is named", nullptr,
                              record_names, std::size(record_names), "auto", &number, nullptr));
  PetscCall(PetscOptionsEList("-shellgraph_transport", "How ranks exchange", nullptr, transport_names,
                              std::size(transport_names), "auto", &number, nullptr));
  PetscCall(PetscOptionsReal("-shellgraph_timeout", "Seconds that an exchange waits for another rank", nullptr, real,
                             &real, nullptr));
  PetscCall(PetscOptionsInt("-shellgraph_ranks_per_node", "Treat every so many ranks as a node of their own", nullptr,
                            0, &number, nullptr));
  PetscCall(PetscOptionsInt("-shellgraph_ranks_per_gpu", "Ranks for which one owner solves; 1 turns teams off", nullptr,
                            0, &number, nullptr));
  PetscCall(PetscOptionsInt("-shellgraph_compare", "Repeat so many recorded solves in PETSc, and print the gain",
                            nullptr, 0, &number, nullptr));
  char text[PETSC_MAX_PATH_LEN] = "";
  const char *const texts[][2] = {
      {"-shellgraph_memory_limit", "Memory that the plugin may hold on a rank, as in 2GB"},
      {"-shellgraph_cache_limit", "Memory for unused recordings on a rank, as in 500MB"},
      {"-shellgraph_view", "Print what was recorded, and where the time went, at PetscFinalize(); or to :FILE"},
      {"-shellgraph_replace", "Types of KSP or PC to use in place of the program's, as in lgmres:gmres,gasm:asm"},
      {"-shellgraph_lag", "Set the preconditioner up only for every so many solves"},
      {"-shellgraph_json", "Write the view to this file as JSON"},
      {"-shellgraph_journal", "Append each solve's time and result to this file, for shellgraph compare"},
  };
  for (const auto &entry : texts)
    PetscCall(PetscOptionsString(entry[0], entry[1], nullptr, "", text, sizeof(text), nullptr));
  PetscCall(PetscOptionsBool("-shellgraph_resident", "Let a kernel stay on the GPU for many passes", nullptr,
                             PETSC_TRUE, &flag, nullptr));
  PetscCall(PetscOptionsBool("-shellgraph_assembly", "Replay repeated assemblies of matrices", nullptr, PETSC_TRUE,
                             &flag, nullptr));
  const char *const flags[][2] = {
      {"-shellgraph_strict", "Make it an error if something cannot be recorded"},
      {"-shellgraph_defer_monitors", "Call the application's monitors after the solve, from the residual history"},
      {"-shellgraph_capture_shells", "Capture plain shell matrices too"},
      {"-shellgraph_diagnose_streams", "Find out whether a callback uses the legacy stream, by making that fail"},
      {"-shellgraph_check_bounds", "Check the array indices of kernels from source text"},
      {"-shellgraph_multigrid", "Build every algebraic multigrid on the GPU, in place of BoomerAMG, GAMG and ML"},
      {"-shellgraph_direct", "Stand in for every direct solver, or for none; without it, for those of large matrices"},
      {"-mat_shellgraph", "Like -mat_type shellgraph, but no shell opts in"},
  };
  for (const auto &entry : flags) PetscCall(PetscOptionsBool(entry[0], entry[1], nullptr, PETSC_FALSE, &flag, nullptr));
  for (const NamedRate &named : named_rates) {
    const auto usual = static_cast<PetscReal>(Rates().*named.rate);
    PetscCall(PetscOptionsReal(named.option, named.meaning, nullptr, usual, &real, nullptr));
  }
  PetscOptionsEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

Options Options::read() { return of_solver(nullptr); }

Options Options::of_solver(KSP ksp) {
  const Lookup lookup(ksp);
  Options options;
  if (const int backend = lookup.choice("-shellgraph_backend", backend_names))
    options.backend = static_cast<Backend>(backend - 1);
  options.transport.transport = static_cast<TransportKind>(lookup.choice("-shellgraph_transport", transport_names));
  const auto seconds =
      lookup.number<PetscReal>("-shellgraph_timeout", PetscOptionsStringToReal, default_timeout_in_seconds);
  const auto ranks_per_node = lookup.number<PetscInt>("-shellgraph_ranks_per_node", PetscOptionsStringToInt, 0);
  require(seconds > 0 && seconds <= 1e9, Error::Kind::argument,
          "-shellgraph_timeout must be a positive number of seconds");
  require(ranks_per_node >= 0, Error::Kind::argument, "-shellgraph_ranks_per_node must not be negative");
  options.transport.timeout_in_seconds = seconds;
  options.transport.ranks_per_node = local_index(ranks_per_node);
  options.ranks_per_gpu = local_index(lookup.number<PetscInt>("-shellgraph_ranks_per_gpu", PetscOptionsStringToInt, 0));
  require(options.ranks_per_gpu >= 0, Error::Kind::argument, "-shellgraph_ranks_per_gpu must not be negative");
  options.memory_limit = lookup.bytes("-shellgraph_memory_limit").value_or(SIZE_MAX);
  options.cache_limit = lookup.bytes("-shellgraph_cache_limit");
  options.compared_solves = lookup.count("-shellgraph_compare", 3);
  require(options.compared_solves >= 0, Error::Kind::argument, "-shellgraph_compare must not be negative");
  options.allows_resident_kernels = lookup.flag("-shellgraph_resident", PETSC_TRUE);
  if (lookup.has("-shellgraph_multigrid")) options.builds_multigrid = lookup.flag("-shellgraph_multigrid");
  options.strict = lookup.flag("-shellgraph_strict");
  const int when = lookup.choice("-shellgraph_record", record_names, options.backend ? 1 : 0);
  options.is_automatic = when == 0 && !options.strict;
  options.defers_monitors = lookup.flag("-shellgraph_defer_monitors");
  options.captures_plain_shells = lookup.flag("-shellgraph_capture_shells");
  options.diagnoses_streams = lookup.flag("-shellgraph_diagnose_streams");
  return options;
}

Rates rates_from_options() {
  Rates rates;
  for (const NamedRate &named : named_rates) {
    PetscReal seconds = 0;
    PetscBool is_set = PETSC_FALSE;
    SG_PETSC(PetscOptionsGetReal(nullptr, nullptr, named.option, &seconds, &is_set));
    if (!(seconds >= 0 && seconds <= 1e9))
      throw Error(Error::Kind::argument, std::string(named.option) + " must be a number of seconds, and not negative");
    if (is_set) rates.*named.rate = seconds;
  }
  return rates;
}

void keep_options_of_solver(KSP ksp) {
  auto &kept = attached<KeptOptions>(ksp);
  if (const auto records = bool_option(object(ksp), "-ksp_shellgraph")) kept.records = records;
  if (has_own_options(object(ksp))) kept.has_matrix_option |= matrix_option(object(ksp)).value_or(false);
  for (const char *name : solver_wide_options) {
    if (auto value = optional_string_option(object(ksp), name)) kept.values[name] = std::move(*value);
  }
}

std::optional<bool> solver_option(KSP ksp) {
  if (const auto records = bool_option(object(ksp), "-ksp_shellgraph")) return records;
  const auto *kept = find<KeptOptions>(ksp);
  return kept ? kept->records : std::nullopt;
}

bool was_set_up_under_matrix_option(KSP ksp) {
  const auto *kept = find<KeptOptions>(ksp);
  return kept && kept->has_matrix_option;
}

std::optional<bool> matrix_option(PetscObject owner) {
  if (const auto asks = bool_option(owner, "-mat_shellgraph")) return asks;
  const auto type = optional_string_option(owner, "-mat_type");
  return type ? std::optional(*type == MATSHELLGRAPH) : std::nullopt;
}

void Options::declare() {
  SG_PETSC(list_options());
  read();
  rates_from_options();
}

const char *name_of(Backend backend) { return backend_names[static_cast<int>(backend) + 1]; }

const char *name_of(TransportKind transport) { return transport_names[static_cast<int>(transport)]; }

std::optional<bool> bool_option(PetscObject owner, const char *name) {
  PetscBool value = PETSC_FALSE;
  PetscBool is_set = PETSC_FALSE;
  SG_PETSC(PetscOptionsGetBool(database_of(owner), owner ? prefix_of(owner) : nullptr, name, &value, &is_set));
  return is_set ? std::optional<bool>(value) : std::nullopt;
}

std::optional<std::string> optional_string_option(PetscObject owner, const char *name) {
  const char *value = nullptr;
  PetscBool is_set = PETSC_FALSE;
  SG_PETSC(PetscOptionsFindPair(database_of(owner), owner ? prefix_of(owner) : nullptr, name, &value, &is_set));
  return is_set ? std::optional<std::string>(value ? value : "") : std::nullopt;
}

std::string string_option(PetscObject owner, const char *name) {
  return optional_string_option(owner, name).value_or("");
}

}  // namespace shellgraph
