// A library that PETSc loads in the plugin's place, and that depends on no other.
//
// PETSc makes the symbols of a library that it loads global, with those of all that the library depends on. For the
// plugin, that is PETSc with all its packages, which Python otherwise keeps private. Modules that are imported later
// would then bind to the wrong package: DOLFINx would get Scotch's imitation of ParMETIS, and hang in it.
#define _GNU_SOURCE  // NOLINT(clang-diagnostic-reserved-macro-identifier)
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char plugin_name[] = "libshellgraph.so";
enum { petsc_error_of_opening_a_file = 65 };

int PetscDLLibraryRegister_shellgraph_loader(void) {
  Dl_info self;
  char path[PATH_MAX];
  dladdr(plugin_name, &self);
  const char *slash = strrchr(self.dli_fname, '/');
  (void)snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname,
                 plugin_name);
  void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  int (*register_plugin)(void) = plugin ? (int (*)(void))dlsym(plugin, "PetscDLLibraryRegister_shellgraph") : NULL;
  if (register_plugin) return register_plugin();
  (void)fprintf(stderr, "shellgraph: %s\n", dlerror());
  return petsc_error_of_opening_a_file;
}
