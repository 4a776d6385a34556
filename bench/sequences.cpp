static const char help[] =
    "Times sequences of solves with stock PETSc and with auto, set-ups included, and checks that they agree.\n"
    "  -rows new-,gamg-46   Only the rows whose names contain one of these\n"
    "  -objects cuda,host   Where the matrices and vectors are\n";

#include <numeric>

#include "graphs.hpp"
#include "list_option.hpp"
#include "problems.hpp"
#include "timing.hpp"

namespace {

// What the program changes between two solves.
enum class Change { solver, matrix, pattern, other_matrix, values };

// Is given the number of the matrix, which it may use to vary the pattern.
using Fill = std::function<PetscErrorCode(Mat, int number)>;

struct Sequence {
  std::string name;
  Fill fill;
  Change change;
  int steps;
  std::string options;
  bool runs_on_host = true;
};

Fill cube(PetscInt edge) {
  return [=](Mat A, int /*number*/) { return fill_diffusion(A, edge); };
}

Fill graph(const std::string &name, PetscInt edge) {
  return [=](Mat A, int /*number*/) { return graphs.at(name)(edge).fill(A); };
}

// All have the same number of entries, so only the patterns tell them apart.
PetscErrorCode fill_box_with_a_link(Mat A, int number) {
  Graph linked = box_stencil(16, 1);
  linked.connect(number, 2000 + number);
  return linked.fill(A);
}

std::vector<Sequence> all_sequences() {
  const std::string jacobi = "-ksp_type cg -pc_type jacobi -ksp_max_it 10", ilu = "-ksp_type gmres -ksp_max_it 10",
                    gamg = "-ksp_type cg -pc_type gamg -ksp_rtol 1e-9";
  return {
      {"new-solver-jacobi", cube(22), Change::solver, 60, jacobi},
      {"new-solver-ilu", cube(22), Change::solver, 30, ilu},
      {"new-solver-gamg", cube(16), Change::solver, 6, gamg},
      {"new-matrix-jacobi", cube(22), Change::matrix, 60, jacobi},
      {"new-matrix-ilu", cube(22), Change::matrix, 30, ilu},
      {"new-pattern-jacobi", fill_box_with_a_link, Change::pattern, 40, jacobi},
      {"new-pattern-ilu", fill_box_with_a_link, Change::pattern, 12, ilu},
      {"alternating-jacobi", cube(22), Change::other_matrix, 60, jacobi},
      {"alternating-ilu", cube(22), Change::other_matrix, 30, ilu},
      {"values-ilu-hubs", graph("hubs", 16), Change::values, 12, ilu},
      {"values-ilu-band", graph("band", 12), Change::values, 12, ilu},
      {"values-ilu-blocks", graph("blocks", 16), Change::values, 12, ilu},
      {"values-dense-coarse", cube(18), Change::values, 6, gamg + " -pc_gamg_coarse_eq_limit 1900"},
      {"values-gamg-22", cube(22), Change::values, 12, gamg, false},
      {"values-gamg-46", cube(46), Change::values, 8, gamg},
      {"values-gamg-100", cube(100), Change::values, 6, gamg, false},
  };
}

struct Step {
  double seconds;
  PetscInt iterations;
  PetscReal residual;  // The true one, relative to b.
};

struct Run {
  double total() const {
    return std::accumulate(steps.begin(), steps.end(), 0.0,
                           [](double sum, const Step &step) { return sum + step.seconds; });
  }

  // The median of the later half.
  double later_step() const {
    std::vector<double> times;
    for (std::size_t k = steps.size() / 2; k < steps.size(); ++k) times.push_back(steps[k].seconds);
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  }

  std::vector<Step> steps;
  PetscInt64 recorded_solves = 0, records = 0;
};

PetscErrorCode make_matrix(MPI_Comm comm, const Sequence &sequence, bool on_host, int number, Mat *A) {
  PetscFunctionBeginUser;
  PetscCall(MatDestroy(A));
  PetscCall(MatCreate(comm, A));
  PetscCall(MatSetType(*A, on_host ? MATAIJ : "aijcusparse"));
  PetscCall(sequence.fill(*A, number));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Makes the solver too, if there is none.
PetscErrorCode solve(MPI_Comm comm, KSP *ksp, Mat A, Vec b, Vec x) {
  PetscFunctionBeginUser;
  if (!*ksp) {
    PetscCall(KSPCreate(comm, ksp));
    PetscCall(KSPSetFromOptions(*ksp));
  }
  PetscCall(KSPSetOperators(*ksp, A, A));
  PetscCall(KSPSolve(*ksp, b, x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode time_step(MPI_Comm comm, KSP *ksp, Mat A, bool destroys_solver, Step &step) {
  Vec x = nullptr, b = nullptr, r = nullptr;
  PetscReal b_norm = 0;
  PetscFunctionBeginUser;
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecDuplicate(b, &r));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(A, x, b));
  step.seconds = time_once([&] { return solve(comm, ksp, A, b, x); });
  PetscCall(KSPGetIterationNumber(*ksp, &step.iterations));
  if (destroys_solver) step.seconds += time_once([&] { return KSPDestroy(ksp); });
  PetscCall(MatResidual(A, b, x, r));
  PetscCall(VecNorm(r, NORM_2, &step.residual));
  PetscCall(VecNorm(b, NORM_2, &b_norm));
  step.residual /= b_norm;
  for (Vec *v : {&x, &b, &r}) PetscCall(VecDestroy(v));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Each run has a communicator of its own, so that auto knows nothing of the earlier ones.
PetscErrorCode run(const Sequence &sequence, bool on_host, bool with_plugin, Run &result) {
  MPI_Comm comm = MPI_COMM_NULL;
  Mat A = nullptr, other = nullptr;
  KSP ksp = nullptr;
  PetscOptions options = nullptr;
  ShellGraphCounters before, after;
  const Change change = sequence.change;
  PetscFunctionBeginUser;
  char *from_command_line = nullptr;
  PetscCall(PetscOptionsGetAll(nullptr, &from_command_line));
  PetscCall(PetscOptionsCreate(&options));
  PetscCall(PetscOptionsInsertString(options, (sequence.options + " " + from_command_line).c_str()));
  PetscCall(PetscFree(from_command_line));
  PetscCall(PetscOptionsSetValue(options, "-ksp_shellgraph", with_plugin ? "1" : "0"));
  PetscCall(PetscOptionsPush(options));
  PetscCallMPI(MPI_Comm_dup(PETSC_COMM_WORLD, &comm));
  PetscCall(ShellGraphGetCounters(&before));
  if (change == Change::other_matrix) PetscCall(make_matrix(comm, sequence, on_host, 1, &other));
  for (int k = 0; k < sequence.steps; ++k) {
    if (k == 0 || change == Change::matrix || change == Change::pattern)
      PetscCall(make_matrix(comm, sequence, on_host, k, &A));
    if (change == Change::other_matrix) std::swap(A, other);
    if (change != Change::solver) PetscCall(MatScale(A, 1 + 0.01 * k));
    PetscCall(time_step(comm, &ksp, A, change == Change::solver, result.steps.emplace_back()));
  }
  PetscCall(ShellGraphGetCounters(&after));
  result.recorded_solves = after.solves - before.solves;
  result.records = after.records - before.records;
  PetscCall(KSPDestroy(&ksp));
  PetscCall(MatDestroy(&A));
  PetscCall(MatDestroy(&other));
  PetscCallMPI(MPI_Comm_free(&comm));
  PetscCall(PetscOptionsPop());
  PetscCall(PetscOptionsDestroy(&options));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// GAMG's set-up does not repeat exactly on a GPU, so this compares what the solves achieved.
bool agrees(const Step &ours, const Step &stock) {
  return std::abs(ours.iterations - stock.iterations) <= 1 + stock.iterations / 5 &&
         ours.residual <= 1.1 * stock.residual + 1e-7;
}

PetscErrorCode compare(const Sequence &sequence, const std::string &objects, bool &all_agree) {
  Run stock, ours;
  PetscFunctionBeginUser;
  PetscCall(run(sequence, objects == "host", false, stock));
  PetscCall(run(sequence, objects == "host", true, ours));
  const bool is_right = std::equal(ours.steps.begin(), ours.steps.end(), stock.steps.begin(), agrees);
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-20s %-7s %5d %8d %7d %9.1f %9.1f %6.2f %9.2f %9.2f %6.2f %s\n",
                        sequence.name.c_str(), objects.c_str(), sequence.steps, static_cast<int>(ours.recorded_solves),
                        static_cast<int>(ours.records), 1e3 * stock.total(), 1e3 * ours.total(),
                        stock.total() / ours.total(), 1e3 * stock.later_step(), 1e3 * ours.later_step(),
                        stock.later_step() / ours.later_step(), is_right ? "ok" : "DIFFERS"));
  all_agree &= is_right;
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Otherwise the first rows would pay for loading the libraries' kernels.
PetscErrorCode warm_up(bool on_host) {
  PetscFunctionBeginUser;
  for (const std::string solver : {"-ksp_type gmres", "-ksp_type cg -pc_type gamg"}) {
    Run ignored;
    for (const bool with_plugin : {false, true})
      PetscCall(run({"", cube(10), Change::values, 3, solver + " -shellgraph_strict"}, on_host, with_plugin, ignored));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, help));
  const bool has_cuda_objects = has_gpu() && PetscDefined(HAVE_CUDA);
  const auto rows = list_option("-rows", ""), places = list_option("-objects", has_cuda_objects ? "cuda,host" : "host");
  for (const std::string &objects : places) {
    PetscCheck(objects == "host" || (objects == "cuda" && has_cuda_objects), PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
               "-objects takes host, and cuda if PETSc has CUDA and a GPU, but not %s", objects.c_str());
  }
  if (has_gpu()) PetscCall(warm_up(!has_cuda_objects));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%52s %-26s %s\n%-20s %-7s %5s %8s %7s %9s %9s %6s %9s %9s %6s\n", "",
                        "ms for all steps", "ms for a later step", "sequence", "objects", "steps", "recorded",
                        "records", "stock", "auto", "ratio", "stock", "auto", "ratio"));
  bool all_agree = true;
  for (const Sequence &sequence : all_sequences()) {
    const auto names_it = [&](const std::string &part) { return sequence.name.find(part) != std::string::npos; };
    if (!rows.empty() && std::none_of(rows.begin(), rows.end(), names_it)) continue;
    for (const std::string &objects : places) {
      if (objects == "cuda" || sequence.runs_on_host) PetscCall(compare(sequence, objects, all_agree));
    }
  }
  PetscCall(PetscFinalize());
  return all_agree ? 0 : 1;
}
