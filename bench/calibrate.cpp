static const char help[] =
    "Measures the rates by which auto chooses, and prints them as a file for -options_file.\n"
    "Run it with a rank on each core of one node. Only the first rank uses the GPU.\n"
    "  -edge 80   Edge length of the large 3D diffusion problem, which must not fit in a cache\n";

#include <algorithm>
#include <string>

#include "problems.hpp"
#include "timing.hpp"

#define CHECK(...) PetscCallAbort(PETSC_COMM_SELF, __VA_ARGS__)

namespace {

constexpr PetscInt small_edge = 10;
constexpr double objects_of_jacobi = 3;  // The KSP, the PC and the Mat.

// Seconds, as the best of a few runs.
template <class Work>
double best_time(const Work &work, int runs = 5) {
  double best = INFINITY;
  for (int run = 0; run < runs; ++run) {
    const double start = MPI_Wtime();
    work();
    best = std::min(best, MPI_Wtime() - start);
  }
  return best;
}

// A solve on one rank takes `fixed` seconds, and `iteration` more for each iteration.
struct Line {
  double fixed, iteration;
};

// A solver on this rank alone, which runs to its limit of iterations.
class Solver {
 public:
  Solver(PetscInt edge, const std::string &options, MatType type = MATSEQAIJ) {
    CHECK(MatCreate(PETSC_COMM_SELF, &A_));
    CHECK(MatSetType(A_, type));
    CHECK(fill_diffusion(A_, edge));
    CHECK(MatCreateVecs(A_, &x_, &b_));
    CHECK(VecSet(b_, 1));
    CHECK(PetscOptionsCreate(&options_));
    CHECK(PetscOptionsInsertString(options_, ("-ksp_type cg -ksp_rtol 0 -ksp_atol 0 " + options).c_str()));
    CHECK(KSPCreate(PETSC_COMM_SELF, &ksp_));
    CHECK(PetscObjectSetOptions(reinterpret_cast<PetscObject>(ksp_), options_));
    CHECK(KSPSetOperators(ksp_, A_, A_));
    PC pc = nullptr;
    CHECK(KSPGetPC(ksp_, &pc));
    CHECK(KSPSetFromOptions(ksp_));
    CHECK(PCShellSetApply(pc, [](PC, Vec x, Vec y) { return VecCopy(x, y); }));
    CHECK(KSPSetUp(ksp_));
  }
  Solver(const Solver &) = delete;
  Solver &operator=(const Solver &) = delete;
  ~Solver() {
    CHECK(KSPDestroy(&ksp_));
    CHECK(PetscOptionsDestroy(&options_));
    CHECK(VecDestroy(&x_));
    CHECK(VecDestroy(&b_));
    CHECK(MatDestroy(&A_));
  }

  double seconds(PetscInt iterations, int runs = 5) const {
    CHECK(KSPSetTolerances(ksp_, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT, iterations));
    return best_time([&] { CHECK(KSPSolve(ksp_, b_, x_)); }, runs);
  }

  // The first residual counts as an iteration.
  Line line(PetscInt few = 10) const {
    const PetscInt many = 4 * few;
    const double short_solve = seconds(few), iteration = (seconds(many) - short_solve) / (many - few);
    return {short_solve - (few + 1) * iteration, iteration};
  }

  // What the first solve takes beyond a warm one.
  double recording_seconds() const {
    const double first = seconds(10, 1);
    return first - seconds(10);
  }

  double copy_seconds() const {
    return best_time([&] { CHECK(VecCopy(b_, x_)); });
  }

 private:
  Mat A_ = nullptr;
  Vec x_ = nullptr, b_ = nullptr;
  KSP ksp_ = nullptr;
  PetscOptions options_ = nullptr;
};

struct Cube {
  PetscInt edge;
  double rows = std::pow(edge, 3), entries = 7 * rows;
  double entries_of_iteration = entries + 7 * rows;  // Of CG with Jacobi.
};

void print(const char *rate, double seconds) {
  CHECK(PetscPrintf(PETSC_COMM_SELF, "-shellgraph_rate_%s %.3g\n", rate, std::max(seconds, 0.0)));
}

void measure_host(const Cube &cube) {
  int ranks = 0;
  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  const Solver stock(cube.edge, "-pc_type jacobi");
  MPI_Barrier(PETSC_COMM_WORLD);
  // One long solve each, since the best of several would be the one after the other ranks have finished.
  constexpr PetscInt iterations = 50;
  double together = stock.seconds(iterations, 1) / (iterations + 1);
  MPI_Allreduce(MPI_IN_PLACE, &together, 1, MPI_DOUBLE, MPI_MAX, PETSC_COMM_WORLD);
  if (PetscGlobalRank > 0) return;
  print("core_entry", stock.line().iteration / cube.entries_of_iteration);
  if (ranks > 1) print("node_entry", together / ranks / cube.entries_of_iteration);
}

void measure_link() {
#ifdef SHELLGRAPH_HAVE_CUDA
  constexpr std::size_t values = 1 << 22, bytes = values * sizeof(PetscScalar);
  void *on_host = nullptr, *on_gpu = nullptr;
  if (cudaMallocHost(&on_host, bytes) == cudaSuccess && cudaMalloc(&on_gpu, bytes) == cudaSuccess) {
    const double seconds = best_time([&] {
      cudaMemcpy(on_gpu, on_host, bytes, cudaMemcpyDefault);
      cudaMemcpy(on_host, on_gpu, bytes, cudaMemcpyDefault);
    });
    print("link_copy", seconds / values);
  }
  cudaFree(on_gpu);
  cudaFreeHost(on_host);
#endif
}

void measure_replays(const Cube &cube, const std::string &backend) {
  const std::string recorded =
      "-ksp_shellgraph -shellgraph_resident 0 -shellgraph_cache_limit 0 -shellgraph_backend " + backend + " -pc_type ";
  const Line small = Solver(small_edge, recorded + "jacobi").line();
  // A short solve on a GPU would end before PETSc's check of its operator does.
  const Line large = Solver(cube.edge, recorded + "jacobi").line(has_gpu() ? 300 : 10);
  print("recorded_object", small.iteration / objects_of_jacobi);
  print("gpu_entry", (large.iteration - small.iteration) / cube.entries_of_iteration);
  print("solve", small.fixed);

  const double host_step = Solver(small_edge, recorded + "shell").line().iteration - small.iteration;
  const Solver with_host_step(cube.edge, recorded + "shell");
  const double copy = with_host_step.line().iteration - large.iteration - host_step - with_host_step.copy_seconds();
  print("host_step", host_step);
  print("core_copy", copy / cube.rows);
  print("core_checksum", (large.fixed - small.fixed - copy) / cube.entries);

  Solver(small_edge, recorded + "ilu").seconds(1, 1);  // Loads the kernels.
  const double recording = Solver(small_edge, recorded + "ilu").recording_seconds();
  print("recording", recording);
  print("recording_entry", (Solver(cube.edge, recorded + "ilu").recording_seconds() - recording) / cube.entries);
}

}  // namespace

int main(int argc, char **argv) {
  PetscInt edge = 80;
  PetscCall(PetscInitialize(&argc, &argv, nullptr, help));
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-edge", &edge, nullptr));
  PetscCheck(edge >= 2 * small_edge && edge <= 500, PETSC_COMM_WORLD, PETSC_ERR_ARG_OUTOFRANGE,
             "-edge must be from 20 to 500");
  const Cube cube{edge};
  measure_host(cube);
  if (PetscGlobalRank == 0) {
    measure_replays(cube, has_gpu() ? "graph" : "host");
    if (has_gpu()) measure_link();
    if (has_gpu() && PetscDefined(HAVE_CUDA)) {
      const Solver stock(small_edge, "-pc_type jacobi", MATSEQAIJCUSPARSE);
      print("stock_gpu_object", stock.line().iteration / objects_of_jacobi);
    }
  }
  return PetscFinalize();
}
