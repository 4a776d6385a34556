// Times a direct solver: the first solution, new values with a solution, a further solution, and with
// -columns N one of so many that are solved together.
//   mpiexec -n 16 bench_direct -pc_factor_mat_solver_type mumps [-mat_shellgraph] [-problems 500x500x1,stokes300,FILE]
// XxYxZ is diffusion on a grid, and a fourth number gives each node so many coupled unknowns.
#include <petscksp.h>

#include <algorithm>
#include <cstdio>

#include "list_option.hpp"
#include "matrix_file.h"
#include "problems.hpp"

namespace {

PetscErrorCode fill_star(Mat A, const std::array<int, 3> &edges, int fields) {
  const PetscInt size = edges[0] * edges[1] * edges[2] * fields;
  PetscInt first = 0, end = 0;
  PetscFunctionBeginUser;
  PetscCall(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, size, size));
  PetscCall(MatSetBlockSize(A, fields));
  PetscCall(MatSeqAIJSetPreallocation(A, 7 * fields, nullptr));
  PetscCall(MatMPIAIJSetPreallocation(A, 7 * fields, nullptr, 6 * fields, nullptr));
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt row = first; row < end; ++row) {
    const PetscInt node = row / fields;
    const auto couple = [&](PetscInt other, double weight) {
      for (PetscInt column = other * fields; column < (other + 1) * fields; ++column)
        PetscCall(MatSetValue(A, row, column, column % fields == row % fields ? weight : 0.1 * weight, INSERT_VALUES));
      return PETSC_SUCCESS;
    };
    PetscCall(couple(node, edges[2] > 1 ? 6 : 4));
    for (PetscInt axis = 0, stride = 1; axis < 3; stride *= edges[axis++]) {
      if (node / stride % edges[axis] > 0) PetscCall(couple(node - stride, -1));
      if (node / stride % edges[axis] < edges[axis] - 1) PetscCall(couple(node + stride, -1));
    }
  }
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode make_problem(const std::string &name, Mat *A) {
  std::array<int, 3> edges{};
  int fields = 1;
  const bool is_star = std::sscanf(name.c_str(), "%dx%dx%dx%d", &edges[0], &edges[1], &edges[2], &fields) >= 3;
  const bool is_stokes = std::sscanf(name.c_str(), "stokes%d", &edges[0]) == 1;
  PetscFunctionBeginUser;
  PetscCall(MatCreate(PETSC_COMM_WORLD, A));
  PetscCall(MatSetFromOptions(*A));
  PetscCall(is_star     ? fill_star(*A, edges, fields)
            : is_stokes ? fill_stokes(*A, edges[0])
                        : LoadMatrixFile(*A, name.c_str()));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode time_columns(KSP ksp, Vec model, PetscInt columns, double *milliseconds_a_column) {
  Mat B = nullptr, X = nullptr;
  PetscInt rows = 0;
  PetscFunctionBeginUser;
  PetscCall(VecGetLocalSize(model, &rows));
  PetscCall(MatCreateDense(PETSC_COMM_WORLD, rows, PETSC_DECIDE, PETSC_DETERMINE, columns, nullptr, &B));
  PetscCall(MatSetRandom(B, nullptr));
  PetscCall(MatDuplicate(B, MAT_COPY_VALUES, &X));
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  const double start = MPI_Wtime();
  PetscCall(KSPMatSolve(ksp, B, X));
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  *milliseconds_a_column = 1e3 * (MPI_Wtime() - start) / static_cast<double>(columns);
  for (Mat *dense : {&B, &X}) PetscCall(MatDestroy(dense));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode time_problem(const std::string &name, PetscInt repeats, PetscInt columns) {
  Mat A = nullptr;
  Vec solution = nullptr, b = nullptr, x = nullptr;
  KSP ksp = nullptr;
  PC pc = nullptr;
  PetscReal error = 0;
  PetscFunctionBeginUser;
  PetscCall(make_problem(name, &A));
  PetscCall(MatCreateVecs(A, &solution, &b));
  PetscCall(VecDuplicate(solution, &x));
  PetscCall(VecSetRandom(solution, nullptr));
  PetscCall(MatMult(A, solution, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetType(ksp, KSPPREONLY));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCLU));
  PetscCall(KSPSetFromOptions(ksp));

  const auto milliseconds = [&](PetscInt solves, PetscScalar scale) {
    double total = 0;
    for (PetscInt k = 0; k < solves; ++k) {
      PetscCallAbort(PETSC_COMM_WORLD, MatScale(A, scale));
      PetscCallAbort(PETSC_COMM_WORLD, VecScale(b, scale));
      MPI_Barrier(PETSC_COMM_WORLD);
      const double start = MPI_Wtime();
      PetscCallAbort(PETSC_COMM_WORLD, KSPSolve(ksp, b, x));
      MPI_Barrier(PETSC_COMM_WORLD);
      total += MPI_Wtime() - start;
    }
    return 1e3 * total / static_cast<double>(solves);
  };
  const double first = milliseconds(1, 1), with_new_values = milliseconds(repeats, 1.25),
               again = milliseconds(repeats, 1);
  PetscCall(VecAXPY(x, -1, solution));
  PetscCall(VecNorm(x, NORM_INFINITY, &error));
  double one_of_many = 0;
  if (columns > 0) PetscCall(time_columns(ksp, b, columns, &one_of_many));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-24s %10.1f %10.1f %10.2f %10.2f %10.1e\n", name.c_str(), first,
                        with_new_values, again, one_of_many, error));
  PetscCall(KSPDestroy(&ksp));
  for (Vec *v : {&solution, &b, &x}) PetscCall(VecDestroy(v));
  PetscCall(MatDestroy(&A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

int main(int argc, char **argv) {
  PetscInt repeats = 3, columns = 0;
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-repeats", &repeats, nullptr));
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-columns", &columns, nullptr));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-24s %10s %10s %10s %10s %10s\n", "ms", "first", "new values", "solve",
                        "a column", "error"));
  // The first problem includes the start of CUDA and cuDSS.
  for (const std::string &name :
       list_option("-problems", "300x300x1,500x500x1,250x250x1x4,50x50x50,1000x1000x1,stokes300"))
    PetscCall(time_problem(name, std::max<PetscInt>(repeats, 1), columns));
  PetscCall(PetscFinalize());
  return 0;
}
