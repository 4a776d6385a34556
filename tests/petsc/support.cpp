#include "support.hpp"

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <sstream>

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(PETSC_COMM_WORLD, &size);
  return size;
}

bool has_gpu() {
  PetscBool has = PETSC_FALSE;
  OK(ShellGraphHasGPU(&has));
  return has;
}

std::string backend() {
  char name[32] = "";
  OK(PetscOptionsGetString(nullptr, nullptr, "-shellgraph_backend", name, sizeof(name), nullptr));
  return name;
}

MatType matrix_type() {
  PetscBool uses_cuda = PETSC_FALSE;
  OK(PetscOptionsGetBool(nullptr, nullptr, "-cuda_objects", &uses_cuda, nullptr));
  return uses_cuda ? "aijcusparse" : MATAIJ;
}

bool runs_large_tests() {
  PetscBool is_wanted = PETSC_FALSE;
  OK(PetscOptionsGetBool(nullptr, nullptr, "-large", &is_wanted, nullptr));
  return is_wanted == PETSC_TRUE;
}

std::string words(const std::vector<std::string> &parts) {
  std::string text;
  for (const std::string &part : parts) text += (text.empty() ? "" : " ") + part;
  return text;
}

ScopedOptions::ScopedOptions(const std::string &options) {
  std::istringstream text(options);
  for (std::string word; text >> word;) {
    if (word.size() < 2 || word[0] != '-' || std::isalpha(word[1]) == 0) continue;
    names_.push_back(word);
    const char *value = nullptr;
    if (word.rfind("-shellgraph_ranks_per_", 0) == 0)
      OK(PetscOptionsFindPair(nullptr, nullptr, word.c_str(), &value, nullptr));
    if (value) earlier_layout_ += word + " " + value + " ";
  }
  OK(PetscOptionsInsertString(nullptr, options.c_str()));
}

ScopedOptions::~ScopedOptions() {
  for (const auto &name : names_) {
    (void)PetscOptionsClearValue(nullptr, name.c_str());
    if (name == "-mat_type") (void)PetscOptionsClearValue(nullptr, "-mat_shellgraph");
  }
  (void)PetscOptionsInsertString(nullptr, earlier_layout_.c_str());
}

Counted::Counted() { OK(ShellGraphGetCounters(&start_)); }

ShellGraphCounters Counted::since() const {
  const ShellGraphCounters now = Counted().start_;
  return {now.solves - start_.solves,   now.stock_solves - start_.stock_solves, now.records - start_.records,
          now.updates - start_.updates, now.launches - start_.launches,         now.host_steps - start_.host_steps};
}

PetscInt64 plugin_memory() {
  PetscInt64 bytes = 0;
  OK(ShellGraphGetMemoryUsage(&bytes));
  return bytes;
}

// The limit is applied at each recorded solve.
void empty_cache() {
  const ScopedOptions options(
      "-emptying_ksp_shellgraph -emptying_shellgraph_backend host -emptying_shellgraph_cache_limit 0");
  Grid grid{1};
  grid.comm = PETSC_COMM_SELF;
  const auto A = grid.matrix(MATSEQAIJ);
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_SELF, ksp.out()));
  OK(KSPSetOptionsPrefix(ksp, "emptying_"));
  OK(KSPSetOperators(ksp, A, A));
  OK(PCSetType(pc_of(ksp), PCNONE));
  OK(KSPSolve(ksp, wavy_vector(A), wavy_vector(A)));
}

std::string error_of(const std::function<PetscErrorCode()> &call) {
  std::string message;
  const auto keep = [](MPI_Comm, int, const char *, const char *, PetscErrorCode code, PetscErrorType type,
                       const char *text, void *place) {
    if (type == PETSC_ERROR_INITIAL) *static_cast<std::string *>(place) += text;
    return code;
  };
  OK(PetscPushErrorHandler(keep, &message));
  const PetscErrorCode code = call();
  OK(PetscPopErrorHandler());
  return code == PETSC_SUCCESS ? "no error" : message;
}

std::string text_of(const std::function<PetscErrorCode(PetscViewer)> &view) {
  std::FILE *file = std::tmpfile();
  {
    Own<PetscViewer> viewer;
    OK(PetscViewerASCIIOpenWithFILE(PETSC_COMM_WORLD, file, viewer.out()));
    OK(view(viewer));
    OK(PetscViewerFlush(viewer));
  }
  long size = std::ftell(file);
  MPI_Bcast(&size, 1, MPI_LONG, 0, PETSC_COMM_WORLD);
  std::string text(static_cast<std::size_t>(size) + 1, '\0');
  std::rewind(file);
  std::fread(text.data(), 1, text.size() - 1, file);
  std::fclose(file);
  MPI_Bcast(text.data(), static_cast<int>(text.size()), MPI_CHAR, 0, PETSC_COMM_WORLD);
  return text.substr(0, text.find('\0'));
}

std::string view_of(KSP ksp) {
  return text_of([&](PetscViewer viewer) { return KSPView(ksp, viewer); });
}

Own<Mat> Grid::matrix(MatType type) const {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  const PetscInt size = edge * edge;
  const auto start = [&](PetscInt r) {
    if (r == ranks) return size;
    if (first_rank_is_empty && r <= 1) return PetscInt{0};
    return size / block_size * r * (r + 3) / (ranks * (ranks + 3)) * block_size;
  };
  const PetscInt rows = start(rank + 1) - start(rank);
  Own<Mat> A;
  OK(MatCreate(comm, A.out()));
  OK(MatSetSizes(A, rows, rows, size, size));
  OK(MatSetBlockSize(A, block_size));
  OK(type ? MatSetType(A, type) : MatSetFromOptions(A));
  OK(MatSetUp(A));
  for (PetscInt row = start(rank); row < start(rank + 1); ++row) {
    PetscScalar diagonal = shift;
    for (const PetscInt offset : {-edge, PetscInt{-1}, PetscInt{1}, edge}) {
      const PetscInt column = row + offset;
      const bool is_inside = column >= 0 && column < size && (std::abs(offset) > 1 || column / edge == row / edge);
      const PetscReal conductivity = 1.5 + std::sin(0.37 * static_cast<double>(row + column));
      PetscScalar coupling = -conductivity + (offset > 0 ? convection : -convection);
#ifdef PETSC_USE_COMPLEX
      if (!is_neumann) coupling += PetscScalar(0, offset > 0 ? 0.05 : -0.05);
#endif
      if (is_inside || !is_neumann) diagonal += conductivity;
      if (is_inside) OK(MatSetValue(A, row, column, coupling, INSERT_VALUES));
    }
    OK(MatSetValue(A, row, row, diagonal, INSERT_VALUES));
  }
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  return A;
}

void assemble(Mat A) {
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
}

KSPConvergedReason reason_of(KSP ksp) {
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  OK(KSPGetConvergedReason(ksp, &reason));
  return reason;
}

void set_variable_blocks(Mat A, PetscInt size) {
  PetscInt left = 0;
  OK(MatGetLocalSize(A, &left, nullptr));
  std::vector<PetscInt> sizes;
  for (; left > 0; left -= sizes.back()) sizes.push_back(std::min(left, size));
  OK(MatSetVariableBlockSizes(A, static_cast<PetscInt>(sizes.size()), sizes.data()));
}

PC pc_of(KSP ksp) {
  PC pc = nullptr;
  OK(KSPGetPC(ksp, &pc));
  return pc;
}

std::vector<KSP> solvers_in(PC pc) {
  PCType type = nullptr;
  PetscInt count = 1;
  KSP one = nullptr;
  KSP *solvers = &one;
  OK(PCGetType(pc, &type));
  const std::string name = type;
  std::vector<KSP> found;
  if (name == PCKSP) OK(PCKSPGetKSP(pc, &one));
  if (name == PCBJACOBI) OK(PCBJacobiGetSubKSP(pc, &count, nullptr, &solvers));
  if (name == PCASM) OK(PCASMGetSubKSP(pc, &count, nullptr, &solvers));
  if (name == PCFIELDSPLIT) OK(PCFieldSplitGetSubKSP(pc, &count, &solvers));
  if (*solvers) found.assign(solvers, solvers + count);
  if (name == PCFIELDSPLIT) OK(PetscFree(solvers));
  if (name != PCGAMG) return found;
  OK(PCMGGetLevels(pc, &count));
  for (PetscInt level = 0; level < count; ++level) OK(PCMGGetSmoother(pc, level, &found.emplace_back()));
  return found;
}

Own<Vec> wavy_vector(Mat A, PetscReal frequency, bool on_left) {
  Own<Vec> v;
  PetscInt first = 0;
  PetscInt last = 0;
  PetscScalar *values = nullptr;
  OK(on_left ? MatCreateVecs(A, nullptr, v.out()) : MatCreateVecs(A, v.out(), nullptr));
  OK(VecGetOwnershipRange(v, &first, &last));
  OK(VecGetArrayWrite(v, &values));
  for (PetscInt i = first; i < last; ++i) values[i - first] = 0.3 + std::sin(frequency * (1.0 + i) * (1.0 + i));
  OK(VecRestoreArrayWrite(v, &values));
  return v;
}

Own<Vec> copy_of(Vec v) {
  Own<Vec> copy;
  OK(VecDuplicate(v, copy.out()));
  OK(VecCopy(v, copy));
  return copy;
}

PetscInt64 recorded_solves(Mat A) {
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
  OK(KSPSetOperators(ksp, A, A));
  OK(PCSetType(pc_of(ksp), PCNONE));
  const Counted counted;
  OK(KSPSolve(ksp, wavy_vector(A), wavy_vector(A)));
  return counted.since().solves;
}

PetscReal distance(Vec a, Vec b) {
  const PetscScalar *first = nullptr;
  const PetscScalar *second = nullptr;
  PetscInt size = 0;
  double sums[2] = {};
  OK(VecGetLocalSize(b, &size));
  OK(VecGetArrayRead(a, &first));
  OK(VecGetArrayRead(b, &second));
  for (PetscInt i = 0; i < size; ++i) {
    sums[0] += PetscSqr(PetscAbsScalar(first[i] - second[i]));
    sums[1] += PetscSqr(PetscAbsScalar(second[i]));
  }
  OK(VecRestoreArrayRead(a, &first));
  OK(VecRestoreArrayRead(b, &second));
  MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, PetscObjectComm(reinterpret_cast<PetscObject>(b)));
  return sums[0] == 0 ? 0 : std::sqrt(sums[0] / sums[1]);
}

PetscReal distance(Mat a, Mat b) {
  Own<Mat> first;
  Own<Mat> second;
  PetscReal difference = 0;
  PetscReal size = 0;
  OK(MatConvert(a, MATDENSE, MAT_INITIAL_MATRIX, first.out()));
  OK(MatConvert(b, MATDENSE, MAT_INITIAL_MATRIX, second.out()));
  OK(MatAXPY(first, -1, second, SAME_NONZERO_PATTERN));
  OK(MatNorm(first, NORM_FROBENIUS, &difference));
  OK(MatNorm(second, NORM_FROBENIUS, &size));
  return difference / size;
}

SolverPair::SolverPair(Mat A, const std::string &options, Mat P) : options_(options) {
  const ScopedOptions scoped((is_single ? "-ksp_rtol 1e-4 " : "-ksp_rtol 1e-8 ") + options);
  for (Own<KSP> *ksp : {&stock, &ours}) {
    OK(KSPCreate(PetscObjectComm(reinterpret_cast<PetscObject>(A)), ksp->out()));
    OK(KSPSetOperators(*ksp, A, P ? P : A));
    OK(KSPSetFromOptions(*ksp));
    OK(KSPSetResidualHistory(*ksp, nullptr, PETSC_DECIDE, PETSC_TRUE));
  }
}

void SolverPair::configure(const std::function<PetscErrorCode(KSP)> &change) const {
  OK(change(stock));
  OK(change(ours));
}

PC SolverPair::share_preconditioner() const {
  OK(KSPSetPC(stock, pc_of(ours)));
  return pc_of(ours);
}

// A graph partitioner would give the two solvers different subdomains. In single precision, a full eigenvalue estimate
// converges, and its last steps then amplify rounding.
std::string repeatable_options() {
  return std::string("-mat_partitioning_type current ") +
         (is_single ? "-mg_levels_esteig_ksp_max_it 5 -pc_gamg_esteig_ksp_max_it 5 " : "");
}

Outcome SolverPair::solve(KSP ksp, Vec b, bool recorded) const {
  const ScopedOptions scoped(repeatable_options() + options_ + (recorded ? " -ksp_shellgraph" : " -ksp_shellgraph 0"));
  Outcome outcome{};
  OK(VecDuplicate(b, outcome.x.out()));
  OK(VecSet(outcome.x, 0.25));  // The guess, if there is to be one.
  std::feclearexcept(FE_ALL_EXCEPT);
  OK((transposed ? KSPSolveTranspose : KSPSolve)(ksp, b, outcome.x));
  outcome.would_trap = std::fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW) != 0 ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &outcome.would_trap, 1, MPI_INT, MPI_MAX, PetscObjectComm(outcome.x.object()));
  const PetscReal *history = nullptr;
  PetscInt length = 0;
  OK(KSPGetConvergedReason(ksp, &outcome.reason));
  OK(KSPGetIterationNumber(ksp, &outcome.iterations));
  OK(KSPGetResidualHistory(ksp, &history, &length));
  outcome.history.assign(history, history + length);
  return outcome;
}

// With CUDA vectors on several ranks of a busy GPU, stock now and then gives a result that it does not repeat.
Outcome SolverPair::solve_with_stock(Vec b) const {
  Outcome outcome = solve(stock, b, false);
  PetscBool is_unsteady = PETSC_FALSE;
  OK(PetscObjectTypeCompare(reinterpret_cast<PetscObject>(b), VECMPICUDA, &is_unsteady));
  if (!is_unsteady) return outcome;
  const auto is_same = [](PetscReal a, PetscReal b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  int alike = 1;
  for (int repeats = 0; alike < 3 && repeats < 12; ++repeats) {
    const std::vector<PetscReal> before = std::exchange(outcome, solve(stock, b, false)).history;
    const bool agrees =
        std::equal(before.begin(), before.end(), outcome.history.begin(), outcome.history.end(), is_same);
    alike = agrees ? alike + 1 : 1;
  }
  EXPECT_EQ(alike, 3) << "Stock PETSc does not repeat its own result, so it is no oracle here";
  return outcome;
}

ShellGraphCounters SolverPair::expect_agreement(Vec b) {
  SCOPED_TRACE(options_);
  const Outcome expected = solve_with_stock(b);
  const Counted counted;
  last = solve(ours, b, true);
  EXPECT_STREQ(KSPConvergedReasons[last.reason], KSPConvergedReasons[expected.reason]);
  const bool has_solution = expected.reason != KSP_DIVERGED_NANORINF && expected.reason != KSP_DIVERGED_PC_FAILED;
  if (!has_solution) return counted.since();  // Stock's count may then be the solve before's.
  EXPECT_LE(last.would_trap, expected.would_trap) << "A floating-point exception that stock does not raise";
  EXPECT_LE(std::abs(last.iterations - expected.iterations), 1);
  if (last.iterations == expected.iterations) {
    EXPECT_EQ(last.history.size(), expected.history.size());
  }
  for (std::size_t k = 0; k < std::min({last.history.size(), expected.history.size(), compared_norms}); ++k) {
    const PetscReal allowed = tolerance * (expected.history[k] + by_precision(1e-7, 5e-3) * expected.history[0]);
    if (!std::isfinite(allowed) || std::abs(last.history[k] - expected.history[k]) <= allowed) continue;
    ADD_FAILURE() << "Norm " << k << " is " << last.history[k] << ", not " << expected.history[k];
    break;
  }
  EXPECT_LE(distance(last.x, expected.x), tolerance);
  return counted.since();
}

ShellGraphCounters SolverPair::expect_recorded(Vec b) {
  const ShellGraphCounters counts = expect_agreement(b);
  const bool is_whole = counts.solves == 1 && counts.stock_solves == 0 && counts.host_steps == 0;
  int ranks = 0;
  MPI_Comm_size(PetscObjectComm(ours.object()), &ranks);
  const std::string view = is_whole && ranks == 1 ? "" : view_of(ours);
  EXPECT_TRUE(is_whole) << options_ << "\n" << view.substr(std::min(view.find("shellgraph:"), view.size()), 250);
  // These transports cut the graph.
  if (view.find("transport mpi_steps") == std::string::npos && view.find("transport nccl") == std::string::npos) {
    EXPECT_EQ(counts.launches, 1) << options_;
  }
  return counts;
}
