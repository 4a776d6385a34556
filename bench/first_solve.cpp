static const char help[] =
    "Times the first solve of CG with algebraic multigrid by phase.\n"
    "  -kinds gamg,aggregation,classical   Stock GAMG, -pc_gamg_type shellgraph and -pc_type shellgraphamg\n"
    "  -sizes 22,46,100   Edge lengths of 3D diffusion problems with varying coefficients\n"
    "  -memory            Watch the GPU's memory, which disturbs the times. Give one size, as pools keep their "
    "memory\n";

#include <atomic>
#include <thread>

#include "list_option.hpp"
#include "problems.hpp"
#include "timing.hpp"

namespace {

// The most of the GPU's memory that is in use while this lives, beyond what was at first.
class MemoryWatch {
 public:
  explicit MemoryWatch(bool is_wanted) : at_first_(is_wanted ? free_bytes() : 0), least_(at_first_) {
    if (!is_wanted) return;
    thread_ = std::thread([this] {
      while (!is_over_) least_ = std::min(least_.load(), free_bytes());
    });
  }
  MemoryWatch(const MemoryWatch &) = delete;
  MemoryWatch &operator=(const MemoryWatch &) = delete;
  ~MemoryWatch() {
    is_over_ = true;
    if (thread_.joinable()) thread_.join();
  }

  double megabytes() const { return 1e-6 * static_cast<double>(at_first_ - least_); }

 private:
  static std::size_t free_bytes() {
    std::size_t available = 0;
#ifdef SHELLGRAPH_HAVE_CUDA
    std::size_t total = 0;
    cudaMemGetInfo(&available, &total);
#endif
    return available;
  }

  std::size_t at_first_;
  std::atomic<std::size_t> least_;
  std::atomic<bool> is_over_{false};
  std::thread thread_;
};

struct Phases {
  double set_up, first, warm, megabytes;
  PetscInt iterations, levels;
  PetscReal complexity, residual;
};

PetscErrorCode time_phases(Mat A, const std::string &kind, Phases &phases) {
  KSP ksp = nullptr;
  PC pc = nullptr;
  Vec x = nullptr, b = nullptr, r = nullptr;
  PetscBool watches = PETSC_FALSE;
  PetscReal grid_complexity = 0, b_norm = 0;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsGetBool(nullptr, nullptr, "-memory", &watches, nullptr));
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecDuplicate(b, &r));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(A, x, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetType(ksp, KSPCG));
  PetscCall(KSPSetTolerances(ksp, 1e-9, PETSC_CURRENT, PETSC_CURRENT, 300));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, kind == "classical" ? PCSHELLGRAPHAMG : PCGAMG));
  if (kind == "aggregation") PetscCall(PCGAMGSetType(pc, PCGAMGSHELLGRAPH));
  PetscCall(KSPSetFromOptions(ksp));
  const auto solve = [&] { return KSPSolve(ksp, b, x); };
  const MemoryWatch memory(watches);
  phases.set_up = time_once([&] { return KSPSetUp(ksp); });
  phases.first = time_once(solve);
  phases.megabytes = memory.megabytes();
  phases.warm = time_warm(phases.first, 3, solve).median;
  PetscCall(KSPGetIterationNumber(ksp, &phases.iterations));
  PetscCall(PCMGGetLevels(pc, &phases.levels));
  PetscCall(PCMGGetGridComplexity(pc, &grid_complexity, &phases.complexity));
  PetscCall(MatResidual(A, b, x, r));
  PetscCall(VecNorm(r, NORM_2, &phases.residual));
  PetscCall(VecNorm(b, NORM_2, &b_norm));
  phases.residual /= b_norm;
  PetscCall(KSPDestroy(&ksp));
  for (Vec *v : {&x, &b, &r}) PetscCall(VecDestroy(v));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode compare(PetscInt edge, bool prints, bool &all_agree) {
  PetscFunctionBeginUser;
  for (const std::string &kind : list_option("-kinds", "gamg,aggregation,classical")) {
    PetscCheck(kind == "gamg" || kind == "aggregation" || kind == "classical", PETSC_COMM_WORLD, PETSC_ERR_ARG_WRONG,
               "Unknown kind %s in -kinds", kind.c_str());
    Mat A = nullptr;
    Phases phases{};
    PetscCall(MatCreate(PETSC_COMM_WORLD, &A));
    PetscCall(MatSetType(A, has_gpu() && PetscDefined(HAVE_CUDA) ? "aijcusparse" : MATAIJ));
    PetscCall(fill_diffusion(A, edge));
    PetscCall(time_phases(A, kind, phases));
    PetscCall(MatDestroy(&A));
    const bool is_right = phases.residual < 1e-7;
    all_agree &= is_right;
    if (!prints) continue;
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%3d^3 %-11s %4d %6d %10.2f %9.1f %9.1f %9.2f %9.1f %8.0f %s\n",
                          static_cast<int>(edge), kind.c_str(), static_cast<int>(phases.iterations),
                          static_cast<int>(phases.levels), phases.complexity, 1e3 * phases.set_up,
                          1e3 * (phases.first - phases.warm), 1e3 * phases.warm, 1e3 * (phases.set_up + phases.first),
                          phases.megabytes, is_right ? "ok" : "WRONG"));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, help));
  if (!has_gpu()) PetscCall(PetscOptionsSetValue(nullptr, "-shellgraph_backend", "host"));
  bool all_agree = true;
  PetscCall(compare(14, false, all_agree));  // This starts CUDA, and loads the libraries' kernels.
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-5s %-11s %4s %6s %10s %9s %9s %9s %9s %8s\n", "size", "kind", "its",
                        "levels", "complexity", "set-up ms", "record ms", "solve ms", "total ms", "peak MB"));
  for (const std::string &size : list_option("-sizes", has_gpu() ? "22,46,100" : "22,46")) {
    PetscInt edge = 0;
    PetscCall(read_edge(size, edge));
    PetscCall(compare(edge, true, all_agree));
  }
  PetscCall(PetscFinalize());
  return all_agree ? 0 : 1;
}
