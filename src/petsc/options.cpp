#include "petsc/options.hpp"

#include <iterator>

#include "comm/together.hpp"

namespace shellgraph {
namespace {

// After `auto`, in the order of the enumerations.
const char *const backend_names[] = {"auto", "host", "stream", "graph"};
const char *const transport_names[] = {"auto", "mpi", "peer"};

template <std::size_t count>
int choice(const char *name, const char *const (&choices)[count]) {
  PetscInt chosen = 0;
  SG_PETSC(PetscOptionsGetEList(nullptr, nullptr, name, choices, count, &chosen, nullptr));
  return static_cast<int>(chosen);
}

PetscErrorCode list_options() {
  PetscInt number = 0;
  auto real = static_cast<PetscReal>(TransportOptions().timeout_in_seconds);
  PetscBool flag = PETSC_FALSE;
  PetscFunctionBegin;
  PetscOptionsBegin(PETSC_COMM_WORLD, nullptr, "shellgraph options", "Mat");
  PetscCall(PetscOptionsEList("-shellgraph_backend", "How recorded programs run", nullptr, backend_names,
                              std::size(backend_names), "auto", &number, nullptr));
  PetscCall(PetscOptionsEList("-shellgraph_transport", "How ranks exchange", nullptr, transport_names,
                              std::size(transport_names), "auto", &number, nullptr));
  PetscCall(PetscOptionsReal("-shellgraph_timeout", "Seconds that an exchange waits for another rank", nullptr, real,
                             &real, nullptr));
  PetscCall(PetscOptionsInt("-shellgraph_ranks_per_node", "Treat every so many ranks as a node of their own", nullptr,
                            0, &number, nullptr));
  PetscCall(PetscOptionsReal("-shellgraph_memory_limit", "Bytes that the plugin may hold on a rank", nullptr, 0, &real,
                             nullptr));
  const char *const flags[][2] = {
      {"-shellgraph_strict", "Make it an error if something cannot be recorded"},
      {"-shellgraph_capture_shells", "Capture plain shell matrices too"},
      {"-shellgraph_diagnose_streams", "Find out whether a callback uses the legacy stream, by making that fail"},
      {"-shellgraph_check_bounds", "Check the array indices of kernels from source text"},
      {"-shellgraph_view", "Print counters and the causes of fallbacks at PetscFinalize()"},
      {"-mat_shellgraph", "The same as -mat_type shellgraph"},
  };
  for (const auto &entry : flags) PetscCall(PetscOptionsBool(entry[0], entry[1], nullptr, PETSC_FALSE, &flag, nullptr));
  PetscOptionsEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

Options Options::read() {
  Options options;
  if (const int backend = choice("-shellgraph_backend", backend_names))
    options.backend = static_cast<Backend>(backend - 1);
  options.transport.transport = static_cast<Transport>(choice("-shellgraph_transport", transport_names));
  auto seconds = static_cast<PetscReal>(options.transport.timeout_in_seconds);
  PetscInt ranks_per_node = 0;
  SG_PETSC(PetscOptionsGetReal(nullptr, nullptr, "-shellgraph_timeout", &seconds, nullptr));
  SG_PETSC(PetscOptionsGetInt(nullptr, nullptr, "-shellgraph_ranks_per_node", &ranks_per_node, nullptr));
  require(seconds > 0 && seconds <= 1e9, Error::Kind::argument,
          "-shellgraph_timeout must be a positive number of seconds");
  require(ranks_per_node >= 0, Error::Kind::argument, "-shellgraph_ranks_per_node must not be negative");
  options.transport.timeout_in_seconds = seconds;
  options.transport.ranks_per_node = local_index(ranks_per_node);
  PetscReal bytes = PETSC_MAX_REAL;
  SG_PETSC(PetscOptionsGetReal(nullptr, nullptr, "-shellgraph_memory_limit", &bytes, nullptr));
  require(bytes >= 0, Error::Kind::argument, "-shellgraph_memory_limit must not be negative");
  if (bytes < 1e18) options.memory_limit = static_cast<std::size_t>(bytes);
  options.strict = bool_option(nullptr, "-shellgraph_strict").value_or(false);
  options.captures_plain_shells = bool_option(nullptr, "-shellgraph_capture_shells").value_or(false);
  options.diagnoses_streams = bool_option(nullptr, "-shellgraph_diagnose_streams").value_or(false);
  return options;
}

Backend Options::resolved_backend(MPI_Comm comm) const {
  if (backend) return *backend;
  const double has_gpu = gpu_available() ? 1 : 0;
  const auto [some_have, some_lack] = largest_on_any_rank<2>(comm, {has_gpu, 1 - has_gpu});
  require(some_have == 0 || some_lack == 0, Error::Kind::unsupported,
          "Only some ranks have a GPU; check CUDA_VISIBLE_DEVICES");
  return some_have > 0 ? Backend::graph : Backend::host;
}

void Options::declare() {
  SG_PETSC(list_options());
  read();
}

const char *name_of(Backend backend) { return backend_names[static_cast<int>(backend) + 1]; }

std::optional<bool> bool_option(PetscObject owner, const char *name) {
  PetscBool value = PETSC_FALSE;
  PetscBool is_set = PETSC_FALSE;
  SG_PETSC(
      PetscOptionsGetBool(owner ? owner->options : nullptr, owner ? owner->prefix : nullptr, name, &value, &is_set));
  return is_set ? std::optional<bool>(value) : std::nullopt;
}

std::string string_option(PetscObject owner, const char *name) {
  const char *value = nullptr;
  PetscBool is_set = PETSC_FALSE;
  SG_PETSC(
      PetscOptionsFindPair(owner ? owner->options : nullptr, owner ? owner->prefix : nullptr, name, &value, &is_set));
  return is_set && value ? value : "";
}

}  // namespace shellgraph
