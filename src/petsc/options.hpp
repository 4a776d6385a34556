// The plugin's global options. They are read at each use, so a program may change them between solves.
#pragma once

#include <optional>

#include "comm/communicator.hpp"
#include "petsc/objects.hpp"

namespace shellgraph {

struct Options {
  static Options read();
  // Checks the values, and lists the options under -help.
  static void declare();

  std::optional<Backend> backend;  // None is `auto`.
  TransportOptions transport;
  std::size_t memory_limit = SIZE_MAX;
  bool strict = false;
  bool captures_plain_shells = false;
  bool diagnoses_streams = false;

  // Collective. Where stock PETSc is not a choice, `auto` means graphs with a GPU and the host without.
  // Throws if only some ranks have one.
  Backend resolved_backend(MPI_Comm comm) const;
};

const char *name_of(Backend backend);

// `owner` gives the options database and the prefix, and may be null.
std::optional<bool> bool_option(PetscObject owner, const char *name);
std::string string_option(PetscObject owner, const char *name);

}  // namespace shellgraph
