// What the tests share: owners, problems, and the comparison with stock PETSc.
#pragma once

#include <gtest/gtest.h>
#include <petscshellgraph.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "parallel_for.hpp"

#if defined(SHELLGRAPH_HAVE_CUDA) && defined(PETSC_HAVE_CUDA)
#include <petscdevice_cuda.h>
#define HAS_ROUTING
#endif

#define OK(...) throw_on_error((__VA_ARGS__), #__VA_ARGS__)

inline void throw_on_error(PetscErrorCode code, const char *call) {
  if (code != PETSC_SUCCESS) throw std::runtime_error(std::string(call) + " failed");
}

template <class Handle>
class Own {
 public:
  Own() = default;
  Own(Own &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Own &operator=(Own &&other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Own() { (void)PetscObjectDereference(object()); }
  operator Handle() const { return handle_; }
  PetscObject object() const { return reinterpret_cast<PetscObject>(handle_); }
  Handle *out() { return &(*this = Own()).handle_; }

 private:
  Handle handle_ = nullptr;
};

constexpr bool is_single = sizeof(PetscReal) == sizeof(float);
constexpr PetscReal by_precision(double in_double, double in_single) {
  return static_cast<PetscReal>(is_single ? in_single : in_double);
}
// For results that differ only in the order of a few operations.
constexpr PetscReal rounding = 45 * PETSC_MACHINE_EPSILON;

int world_rank();
int world_size();
bool has_gpu();
std::string backend();
inline bool on_gpu() { return backend() != "host"; }
// With -cuda_objects, the tests' matrices are aijcusparse.
MatType matrix_type();

// With -large. Such tests would take minutes in the builds without optimization.
bool runs_large_tests();

// Joins them with spaces.
std::string words(const std::vector<std::string> &parts);

// Sets options until the end of the scope.
class ScopedOptions {
 public:
  explicit ScopedOptions(const std::string &options);
  ScopedOptions(const ScopedOptions &) = delete;
  ScopedOptions &operator=(const ScopedOptions &) = delete;
  ~ScopedOptions();

 private:
  std::vector<std::string> names_;
  std::string earlier_layout_;  // Teams and nodes from the command line must hold for the later tests too.
};

// How the counters have grown since this was made.
class Counted {
 public:
  Counted();
  ShellGraphCounters since() const;

 private:
  ShellGraphCounters start_{};
};

PetscInt64 plugin_memory();
// Discards the recordings that destroyed objects have left behind.
void empty_cache();

// The message of the error that the call must give.
std::string error_of(const std::function<PetscErrorCode()> &call);
std::string text_of(const std::function<PetscErrorCode(PetscViewer)> &view);
std::string view_of(KSP ksp);
#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

// A five-point operator on an edge x edge grid, with uneven shares of the rows.
struct Grid {
  PetscInt edge = 12;
  PetscReal convection = 0;  // Makes it nonsymmetric.
  PetscReal shift = 0.5;     // Below zero it becomes indefinite.
  bool is_neumann = false;   // Singular, if the shift is zero.
  bool first_rank_is_empty = false;
  PetscInt block_size = 1;
  MPI_Comm comm = MPI_COMM_WORLD;

  Own<Mat> matrix(MatType type = matrix_type()) const;
};

void assemble(Mat A);
// For PCVPBJACOBI. The last block of a rank may be smaller.
void set_variable_blocks(Mat A, PetscInt size);
PC pc_of(KSP ksp);
// The solvers directly inside a preconditioner.
std::vector<KSP> solvers_in(PC pc);
KSPConvergedReason reason_of(KSP ksp);
Own<Vec> wavy_vector(Mat A, PetscReal frequency = 1, bool on_left = false);
Own<Vec> copy_of(Vec v);
// 1 if a new solver's solve with this matrix is recorded, and otherwise 0.
PetscInt64 recorded_solves(Mat A);
// Relative to the second.
PetscReal distance(Vec a, Vec b);
PetscReal distance(Mat a, Mat b);

struct Outcome {
  KSPConvergedReason reason;
  PetscInt iterations;
  std::vector<PetscReal> history;
  Own<Vec> x;
  int would_trap;  // In a program that traps floating-point exceptions.
};

// Those under which a pair solves. They end with a space.
std::string repeatable_options();

// The same KSP twice: one stock and one recorded.
class SolverPair {
 public:
  SolverPair(Mat A, const std::string &options, Mat P = nullptr);

  void configure(const std::function<PetscErrorCode(KSP)> &change) const;
  // Has stock use ours, since GAMG's set-up does not repeat exactly on a GPU.
  PC share_preconditioner() const;
  // Solves with both, expects them to agree, and gives the plugin's counts.
  ShellGraphCounters expect_agreement(Vec b);
  // Also expects that the solve was recorded whole.
  ShellGraphCounters expect_recorded(Vec b);

  Own<KSP> stock, ours;
  bool transposed = false;
  PetscReal tolerance = by_precision(1e-6, 2e-3);
  std::size_t compared_norms = SIZE_MAX;
  Outcome last{};

 private:
  Outcome solve(KSP ksp, Vec b, bool recorded) const;
  Outcome solve_with_stock(Vec b) const;
  std::string options_;
};
