static const char help[] =
    "Times whole solves with stock PETSc and with the plugin's backends, and checks that they agree.\n"
    "  -sizes 22,46,100     Edge lengths of 3D diffusion problems with varying coefficients\n"
    "  -stokes 82           Edge lengths of 2D Stokes problems, solved by a Schur complement with an inner CG\n"
    "  -graphs box:46,...   Laplacians of graphs with about edge^3 nodes: box, blocks, baij, cloud, chain, band, hubs, "
    "powerlaw\n"
    "  -files A.mtx,B.mtx   Matrices from files\n"
    "  -cases cg:jacobi,... Methods and preconditioners\n"
    "  -backends auto,...   The plugin's backends\n"
    "  -repeats 5           Warm solves, of which the median counts\n"
    "  -host_objects        Use aij and host vectors, so that stock is PETSc on the CPU\n"
    "  -json FILE           Also append one JSON object a line\n";

#include <fstream>
#include <string>

#include "graphs.hpp"
#include "list_option.hpp"
#include "matrix_file.h"
#include "problems.hpp"
#include "timing.hpp"

namespace {

struct Run {
  Timing timing;
  double with_new_values;  // Seconds of a solve after the matrix has changed and PETSc has set up again.
  int left_to_petsc;
  PetscInt iterations;
  KSPConvergedReason reason;
  PetscInt64 bytes;    // What the plugin holds for the solve.
  PetscReal residual;  // The true one, relative to b.
};

PetscErrorCode run(KSP ksp, Vec b, const std::string &backend, Run &result) {
  PetscInt repeats = 5;
  Mat A = nullptr;
  Vec x = nullptr, r = nullptr;
  ShellGraphCounters before, after;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-repeats", &repeats, nullptr));
  PetscCall(PetscOptionsSetValue(nullptr, "-ksp_shellgraph", backend == "stock" ? "0" : "1"));
  if (backend != "stock") PetscCall(PetscOptionsSetValue(nullptr, "-shellgraph_backend", backend.c_str()));
  PetscCall(KSPGetOperators(ksp, &A, nullptr));
  PetscCall(MatCreateVecs(A, &x, &r));
  PetscCall(ShellGraphGetCounters(&before));
  const auto solve = [&] { return KSPSolve(ksp, b, x); };
  // auto may leave the first solves to PETSc. What counts as the first is the one that records.
  const bool is_auto = backend == "auto";
  double first = 0;
  for (result.left_to_petsc = 0; result.left_to_petsc < 3; ++result.left_to_petsc) {
    first = time_once(solve);
    PetscCall(ShellGraphGetCounters(&after));
    if (!is_auto || after.solves > before.solves) break;
  }
  result.timing = time_warm(first, repeats, solve);
  PetscCall(ShellGraphGetCounters(&after));
  PetscCall(ShellGraphGetMemoryUsage(&result.bytes));
  // A small problem on the CPU is rightly never recorded. With CUDA vectors that would pass stock's time off as ours.
  VecType type = nullptr;
  PetscCall(VecGetType(b, &type));
  const bool may_leave_all = is_auto && std::string(type).find("cuda") == std::string::npos;
  PetscCheck(backend == "stock" || (may_leave_all && after.solves == before.solves) ||
                 (after.solves > before.solves && after.host_steps == before.host_steps),
             PETSC_COMM_WORLD, PETSC_ERR_PLIB, "The solve was not fully recorded; add -shellgraph_strict to see why");
  PetscReal b_norm = 0;
  PetscCall(KSPGetIterationNumber(ksp, &result.iterations));
  PetscCall(KSPGetConvergedReason(ksp, &result.reason));
  PetscCall(MatResidual(A, b, x, r));
  PetscCall(VecNorm(r, NORM_2, &result.residual));
  PetscCall(VecNorm(b, NORM_2, &b_norm));
  result.residual /= b_norm;
  for (const PetscReal factor : {2.0, 0.5}) {
    PetscCall(MatScale(A, factor));
    PetscCall(KSPSetUp(ksp));
    result.with_new_values = time_once(solve);
  }
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&r));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Rounding differences grow in a long solve, above all BiCGStab's, so this compares what the solves achieved.
bool agrees(const Run &run, const Run &stock) {
  const bool both_stop_alike = run.reason == stock.reason || run.residual < 1e-6;
  return both_stop_alike && std::abs(run.iterations - stock.iterations) <= 1 + stock.iterations / 5 &&
         run.residual <= 30 * stock.residual;
}

PetscErrorCode print(const std::string &problem, const std::string &method, const std::string &backend, PetscInt size,
                     double setup, const Run &result, const Run &stock) {
  const double each = 1e6 * result.timing.median / std::max<PetscInt>(result.iterations, 1);
  const double ratio = stock.timing.median / result.timing.median;
  PetscMPIInt rank = 0, ranks = 0;
  PetscFunctionBeginUser;
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-12s %-18s %-7s %5d %9.1f %9.2f %9.2f %9.3f %5.0f%% %8.1f %6.2f %9.1e %s\n",
                        problem.c_str(), method.c_str(), backend.c_str(), static_cast<int>(result.iterations),
                        1e3 * setup, 1e3 * result.timing.first, 1e3 * result.with_new_values,
                        1e3 * result.timing.median, 100 * result.timing.spread, each, ratio, result.residual,
                        agrees(result, stock) ? "ok" : "DIFFERS"));
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
  for (const auto &path : rank == 0 ? list_option("-json", "") : std::vector<std::string>()) {
    std::ofstream(path, std::ios::app) << R"({"problem": ")" << problem << R"(", "case": ")" << method
                                       << R"(", "backend": ")" << backend << R"(", "ranks": )" << ranks
                                       << R"(, "unknowns": )" << size << R"(, "iterations": )" << result.iterations
                                       << R"(, "first_s": )" << result.timing.first << R"(, "new_values_s": )"
                                       << result.with_new_values << R"(, "warm_s": )" << result.timing.median
                                       << R"(, "bytes": )" << result.bytes << R"(, "spread": )" << result.timing.spread
                                       << R"(, "left_to_petsc": )" << result.left_to_petsc << "}\n";
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode compare(Mat A, const std::string &problem, const std::string &method, bool &all_agree) {
  KSP ksp = nullptr;
  PC pc = nullptr;
  Vec x = nullptr, b = nullptr;
  PetscInt size = 0;
  const auto colon = method.find(':');
  PetscFunctionBeginUser;
  PetscCheck(colon != std::string::npos, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
             "A case is method:preconditioner, not %s", method.c_str());
  PetscCall(MatGetSize(A, &size, nullptr));
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(A, x, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetType(ksp, method.substr(0, colon).c_str()));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, method.substr(colon + 1).c_str()));
  PetscCall(KSPSetTolerances(ksp, 1e-9, PETSC_CURRENT, PETSC_CURRENT, 300));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(PetscOptionsSetValue(nullptr, "-ksp_shellgraph", "0"));
  const double setup = time_once([&] { return KSPSetUp(ksp); });
  Run stock{};
  PetscCall(run(ksp, b, "stock", stock));
  PetscCall(print(problem, method, "stock", size, setup, stock, stock));
  for (const auto &backend : list_option("-backends", has_gpu() ? "auto,stream" : "host")) {
    Run result{};
    PetscCall(run(ksp, b, backend, result));
    PetscCall(print(problem, method, backend, size, setup, result, stock));
    all_agree &= agrees(result, stock);
  }
  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode compare_all(const std::string &problem, const std::function<PetscErrorCode(Mat)> &fill,
                           const std::vector<std::string> &cases, bool &all_agree) {
  Mat A = nullptr;
  PetscBool on_host = PETSC_FALSE;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsGetBool(nullptr, nullptr, "-host_objects", &on_host, nullptr));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &A));
  PetscCall(MatSetType(A, has_gpu() && PetscDefined(HAVE_CUDA) && !on_host ? "aijcusparse" : MATAIJ));
  PetscCall(fill(A));
  for (const auto &method : cases) PetscCall(compare(A, problem, method, all_agree));
  PetscCall(MatDestroy(&A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, help));
  if (!has_gpu()) PetscCall(PetscPrintf(PETSC_COMM_WORLD, "No GPU was found: these are CPU times.\n"));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-12s %-18s %-7s %5s %9s %9s %9s %9s %6s %8s %6s %9s\n", "problem", "case",
                        "backend", "its", "setup ms", "first ms", "new A ms", "warm ms", "spread", "us/it", "ratio",
                        "residual"));
  bool all_agree = true;
  const auto files = list_option("-files", ""), stokes = list_option("-stokes", ""),
             shapes = list_option("-graphs", ""), cases = list_option("-cases", "cg:jacobi");
  for (const auto &edge : list_option("-sizes", !files.empty() || !stokes.empty() || !shapes.empty() ? ""
                                                : has_gpu()                                          ? "22,46,100,256"
                                                                                                     : "22,46")) {
    PetscInt length = 0;
    PetscCall(read_edge(edge, length));
    PetscCall(compare_all(
        edge + "^3", [&](Mat A) { return fill_diffusion(A, length); }, cases, all_agree));
  }
  for (const auto &shape : shapes) {
    PetscInt length = 0;
    const auto colon = shape.find(':');
    const auto graph = graphs.find(shape.substr(0, colon));
    PetscCheck(colon != std::string::npos && graph != graphs.end(), PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
               "A graph is name:edge, not %s; -help lists the names", shape.c_str());
    PetscCall(read_edge(shape.substr(colon + 1), length));
    const auto fill = [&](Mat A) {
      if (graph->first == "baij") PetscCallAbort(PETSC_COMM_WORLD, MatSetType(A, MATBAIJ));
      return graph->second(length).fill(A);
    };
    PetscCall(compare_all(shape, fill, cases, all_agree));
  }
  for (const auto &edge : stokes) {
    PetscInt length = 0;
    PetscCall(read_edge(edge, length));
    PetscCall(PetscOptionsInsertString(nullptr, stokes_solver));
    PetscCall(compare_all(
        "stokes" + edge, [&](Mat A) { return fill_stokes(A, length); }, {"fgmres:fieldsplit"}, all_agree));
  }
  for (const auto &path : files) {
    PetscCall(compare_all(
        path.substr(path.rfind('/') + 1), [&](Mat A) { return LoadMatrixFile(A, path.c_str()); }, cases, all_agree));
  }
  PetscCall(PetscFinalize());
  return all_agree ? 0 : 1;
}
