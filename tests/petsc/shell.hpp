#pragma once

#include "support.hpp"

// A shell whose multiply is a C++ function, and the same as a plain shell.
class TestShell {
 public:
  using Multiply = std::function<PetscErrorCode(ShellGraphStream, Vec x, Vec y)>;

  TestShell(PetscInt rows, PetscInt columns, Multiply multiply, Multiply transpose = nullptr)
      : multiply_(std::move(multiply)), transpose_(std::move(transpose)) {
    OK(MatCreateShellGraph(PETSC_COMM_WORLD, rows, columns, PETSC_DETERMINE, PETSC_DETERMINE, this, ours.out()));
    OK(MatCreateShell(PETSC_COMM_WORLD, rows, columns, PETSC_DETERMINE, PETSC_DETERMINE, this, plain.out()));
    VecType type = nullptr;
    OK(MatGetVecType(ours, &type));
    OK(MatShellSetVecType(plain, type));
    for (Mat A : {Mat(ours), Mat(plain)}) {
      OK(set_multiply(A, call<&TestShell::multiply_>));
      if (transpose_) OK(set_multiply(A, call<&TestShell::transpose_>, MATOP_MULT_TRANSPOSE));
    }
  }

  ShellGraphStream stream() const {
    ShellGraphStream own = nullptr;
    OK(MatShellGraphGetStream(ours, &own));
    return own;
  }

  void change_both(const std::function<PetscErrorCode(Mat)> &change) const {
    OK(change(ours));
    OK(change(plain));
  }

  // Expects stock's entries, and gives the plugin's counts.
  ShellGraphCounters expect_same_entries(MatType type = dense_type()) const {
    Own<Mat> actual;
    Own<Mat> expected;
    const Counted counted;
    OK(MatShellGraphComputeOperator(ours, type, actual.out()));
    const auto counts = counted.since();
    OK(MatComputeOperator(plain, MATDENSE, expected.out()));
    EXPECT_LT(distance(actual, expected), 10 * rounding);
    return counts;
  }

  static MatType dense_type() { return on_gpu() ? "densecuda" : MATDENSE; }

  Own<Mat> ours, plain;

 private:
  template <Multiply TestShell::*function>
  static PetscErrorCode call(Mat A, Vec x, Vec y) {
    TestShell *self = nullptr;
    OK(MatShellGetContext(A, &self));
    return (self->*function)(self->stream(), x, y);
  }

  Multiply multiply_, transpose_;
};

struct DiagonalShell : TestShell {
  DiagonalShell()
      : TestShell(20, 20, [this](ShellGraphStream, Vec x, Vec y) { return VecPointwiseMult(y, x, weights); }) {
    weights = wavy_vector(ours);
    OK(VecShift(weights, 4));
  }

  Own<Vec> weights;
};

// Each rank's block is tridiagonal.
PetscErrorCode tridiagonal(ShellGraphStream stream, Vec x, Vec y, PetscReal below, PetscReal diagonal, PetscReal above);
