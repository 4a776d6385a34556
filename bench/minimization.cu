// Times TAO's Newton methods with a plain shell as the Hessian, against the same shell captured.
#include "quartic.hpp"
#include "timing.hpp"

PetscErrorCode compare(TaoType type, PetscInt edge) {
  const PetscInt size = edge * edge;
  Timing timings[2] = {};
  PetscInt iterations[2] = {};
  PetscFunctionBeginUser;
  for (const bool is_captured : {false, true}) {
    Quartic problem{edge};
    problem.stream = cudaStreamLegacy;
    PetscCall(MatCreateShell(PETSC_COMM_SELF, size, size, size, size, &problem, &problem.hessian));
    PetscCall(MatShellSetVecType(problem.hessian, VECCUDA));
    if (is_captured) {
      PetscCall(MatShellGraphEnable(problem.hessian));
      PetscCall(MatShellGraphGetStream(problem.hessian, &problem.stream));
    }
    PetscCall(set_up_quartic(problem, type));
    const auto minimize = [&] { return minimize_quartic(problem); };
    timings[is_captured] = time_warm(time_once(minimize), 5, minimize);
    PetscCall(TaoGetLinearSolveIterations(problem.tao, &iterations[is_captured]));
    PetscCall(destroy_quartic(problem));
  }
  const auto &[stock, ours] = timings;
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "%-6s %8d %9d %7d %9.2f %9.2f %6.1f %5.0f%%\n", type, static_cast<int>(size),
                        static_cast<int>(iterations[0]), static_cast<int>(iterations[1]), 1e3 * stock.median,
                        1e3 * ours.median, stock.median / ours.median, 100 * ours.spread));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscOptionsSetValue(nullptr, "-shellgraph_strict", nullptr));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Times whole minimizations by TAO.\n"));
  if (!has_gpu()) return finish_without_gpu();
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "%-6s %8s %9s %7s %9s %9s %6s %6s\n", "TAO", "unknowns", "stock its", "its",
                        "stock ms", "ms", "ratio", "spread"));
  for (const PetscInt edge : {128, 512}) {
    for (TaoType type : {TAONLS, TAONTR}) PetscCall(compare(type, edge));
  }
  PetscCall(PetscFinalize());
  return 0;
}
