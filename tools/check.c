/* The program behind `shellgraph check`. */
#include <petscshellgraph.h>

int main(int argc, char **argv) {
  PetscBool is_ready = PETSC_FALSE;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(ShellGraphCheck(NULL, &is_ready));
  PetscCall(PetscFinalize());
  return is_ready ? 0 : 1;
}
