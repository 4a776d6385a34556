/* Includes the plugin's header and calls into the library. */
#include <petscshellgraph.h>

int main(int argc, char **argv) {
  ShellGraphCounters counters = {.solves = -1};

  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(ShellGraphGetCounters(&counters));
  PetscCheck(counters.solves == 0, PETSC_COMM_WORLD, PETSC_ERR_PLIB, "The counters do not start at zero");
  PetscCall(PetscFinalize());
  return 0;
}
