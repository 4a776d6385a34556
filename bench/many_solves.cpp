static const char help[] =
    "Times many right-hand sides as one KSPMatSolve(), and solves on several streams, against the same solves in "
    "turn.\n"
    "  -sizes 22,46   Edge lengths of 3D diffusion problems with varying coefficients\n";

#include "list_option.hpp"
#include "parallel_for.hpp"
#include "problems.hpp"
#include "timing.hpp"

namespace {

constexpr PetscInt right_hand_sides = 64, streams = 8;

PetscErrorCode make_solver(Mat A, KSPType method, PCType preconditioner, KSP *ksp) {
  PC pc = nullptr;
  PetscFunctionBeginUser;
  PetscCall(KSPCreate(PETSC_COMM_WORLD, ksp));
  PetscCall(KSPSetOperators(*ksp, A, A));
  PetscCall(KSPSetType(*ksp, method));
  PetscCall(KSPGetPC(*ksp, &pc));
  PetscCall(PCSetType(pc, preconditioner));
  PetscCall(KSPSetTolerances(*ksp, 1e-9, PETSC_CURRENT, PETSC_CURRENT, 1000));
  PetscCall(KSPSetErrorIfNotConverged(*ksp, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// The columns of a right-hand side and of a solution, as vectors.
struct Columns {
  std::vector<Vec> b, x;

  PetscErrorCode create(Mat B, PetscInt count) {
    PetscFunctionBeginUser;
    for (PetscInt k = 0; k < count; ++k) {
      PetscCall(MatCreateVecs(B, nullptr, &b.emplace_back()));
      PetscCall(MatGetColumnVector(B, b.back(), k));
      PetscCall(VecDuplicate(b.back(), &x.emplace_back()));
    }
    PetscFunctionReturn(PETSC_SUCCESS);
  }

  PetscErrorCode solve_in_turn(const std::vector<KSP> &solvers) const {
    PetscFunctionBeginUser;
    for (std::size_t k = 0; k < b.size(); ++k) PetscCall(KSPSolve(solvers[k % solvers.size()], b[k], x[k]));
    PetscFunctionReturn(PETSC_SUCCESS);
  }

  // Checks the solutions against those in X, and destroys the vectors.
  PetscErrorCode finish(Mat X) {
    PetscFunctionBeginUser;
    for (std::size_t k = 0; k < b.size(); ++k) {
      PetscReal difference = 0, size = 0;
      PetscCall(MatGetColumnVector(X, b[k], static_cast<PetscInt>(k)));
      PetscCall(VecNorm(b[k], NORM_2, &size));
      PetscCall(VecAXPY(b[k], -1, x[k]));
      PetscCall(VecNorm(b[k], NORM_2, &difference));
      PetscCheck(difference < 1e-6 * size, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The solutions differ");
      PetscCall(VecDestroy(&b[k]));
      PetscCall(VecDestroy(&x[k]));
    }
    PetscFunctionReturn(PETSC_SUCCESS);
  }
};

PetscErrorCode compare(const std::string &name, const std::function<PetscErrorCode()> &in_turn,
                       const std::function<PetscErrorCode()> &together) {
  const Timing single = time_warm(time_once(in_turn), 3, in_turn), ours = time_warm(time_once(together), 5, together);
  return PetscPrintf(PETSC_COMM_WORLD, "%-34s %10.2f %9.2f %9.2f %6.2f\n", name.c_str(), 1e3 * single.median,
                     1e3 * ours.first, 1e3 * ours.median, single.median / ours.median);
}

PetscErrorCode compare_on_streams(const std::string &name, const std::vector<KSP> &solvers, const Columns &columns) {
  std::vector<cudaStream_t> queues(streams);
  const auto on_streams = [&]() -> PetscErrorCode {
    PetscFunctionBeginUser;
    for (int k = 0; k < streams; ++k)
      PetscCall(KSPShellGraphSolveAsync(solvers[k], columns.b[k], columns.x[k], queues[k]));
    for (KSP ksp : solvers) PetscCall(KSPShellGraphWait(ksp));
    PetscFunctionReturn(PETSC_SUCCESS);
  };
  PetscFunctionBeginUser;
  for (cudaStream_t &queue : queues) cudaStreamCreate(&queue);
  PetscCall(compare(
      name + ", 8 streams", [&] { return columns.solve_in_turn(solvers); }, on_streams));
  for (cudaStream_t queue : queues) cudaStreamDestroy(queue);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode compare_both(const std::string &size, Mat A, Mat B, Mat X, KSPType method, PCType preconditioner) {
  const std::string name = size + "^3 " + method + ":" + preconditioner;
  std::vector<KSP> solvers(streams);
  Columns all, few;
  PetscFunctionBeginUser;
  for (KSP &ksp : solvers) PetscCall(make_solver(A, method, preconditioner, &ksp));
  PetscCall(all.create(B, right_hand_sides));
  PetscCall(few.create(B, streams));
  PetscCall(compare(
      name + ", 64 columns", [&] { return all.solve_in_turn({solvers[0]}); },
      [&] { return KSPMatSolve(solvers[0], B, X); }));
  PetscCall(compare_on_streams(name, solvers, few));
  PetscCall(all.finish(X));
  PetscCall(few.finish(X));
  for (KSP &ksp : solvers) PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscOptionsSetValue(nullptr, "-shellgraph_strict", nullptr));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, help));
  if (!has_gpu()) return finish_without_gpu();
  PetscCall(
      PetscPrintf(PETSC_COMM_WORLD, "%-34s %10s %9s %9s %6s\n", "", "in turn ms", "first ms", "warm ms", "ratio"));
  for (const std::string &size : list_option("-sizes", "22,46")) {
    Mat A = nullptr, B = nullptr, X = nullptr;
    PetscInt edge = 0;
    PetscCall(read_edge(size, edge));
    PetscCall(MatCreate(PETSC_COMM_WORLD, &A));
    PetscCall(MatSetType(A, MATAIJCUSPARSE));
    PetscCall(fill_diffusion(A, edge));
    PetscCall(MatShellGraphEnable(A));
    PetscCall(MatCreateDenseFromVecType(PETSC_COMM_WORLD, VECCUDA, PETSC_DECIDE, PETSC_DECIDE, edge * edge * edge,
                                        right_hand_sides, PETSC_DECIDE, nullptr, &B));
    PetscCall(MatSetRandom(B, nullptr));
    PetscCall(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, &X));
    PetscCall(compare_both(size, A, B, X, KSPCG, PCJACOBI));
    PetscCall(compare_both(size, A, B, X, KSPCG, PCGAMG));
    PetscCall(compare_both(size, A, B, X, KSPGMRES, PCILU));
    for (Mat *matrix : {&A, &B, &X}) PetscCall(MatDestroy(matrix));
  }
  PetscCall(PetscFinalize());
  return 0;
}
