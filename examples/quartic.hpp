// A problem for TAO with a matrix-free Hessian, on one rank: minimize (x, L x) / 2 + sum(x^4) / 4 - sum(x) / 100,
// where L is the five-point Laplacian on a square grid.
#pragma once

#include <petsctao.h>

#include <initializer_list>

#include "parallel_for.hpp"

struct Quartic {
  static constexpr PetscReal load = 0.01;

  PetscInt edge = 64;
  Mat hessian = nullptr;
  Tao tao = nullptr;
  Vec x = nullptr, point = nullptr, work = nullptr;  // The Hessian is that at `point`.
  ShellGraphStream stream = nullptr;
};

// y = (L + weight · diag(point^2)) x - offset
inline PetscErrorCode apply(const Quartic &problem, Vec point, PetscReal weight, PetscReal offset, Vec x, Vec y) {
  const PetscInt n = problem.edge;
  const PetscScalar *at = nullptr;
  PetscFunctionBeginUser;
  PetscCall(VecGetArrayReadAndMemType(point, &at, nullptr));
  PetscCall(map_vectors(problem.stream, x, y, [=] HOST_AND_DEVICE(PetscInt k, const PetscScalar *in, PetscScalar *out) {
    const PetscInt i = k % n, j = k / n;
    out[k] = (4 + weight * at[k] * at[k]) * in[k] - (i > 0 ? in[k - 1] : 0) - (i + 1 < n ? in[k + 1] : 0) -
             (j > 0 ? in[k - n] : 0) - (j + 1 < n ? in[k + n] : 0) - offset;
  }));
  PetscCall(VecRestoreArrayReadAndMemType(point, &at));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode evaluate(Tao /*tao*/, Vec x, PetscReal *value, Vec gradient, void *context) {
  const auto &problem = *static_cast<Quartic *>(context);
  PetscFunctionBeginUser;
  PetscCall(apply(problem, x, 0.5, 2 * Quartic::load, x, problem.work));
  PetscCall(VecDot(x, problem.work, value));
  *value /= 2;
  PetscCall(apply(problem, x, 1, Quartic::load, x, gradient));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode multiply_by_hessian(Mat hessian, Vec x, Vec y) {
  Quartic *problem = nullptr;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(hessian, &problem));
  PetscCall(apply(*problem, problem->point, 3, 0, x, y));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode move_hessian(Tao /*tao*/, Vec x, Mat hessian, Mat /*preconditioning*/, void *context) {
  PetscFunctionBeginUser;
  PetscCall(VecCopy(x, static_cast<Quartic *>(context)->point));
  PetscCall(MatAssemblyBegin(hessian, MAT_FINAL_ASSEMBLY));  // This forgets the shift that nls may have added.
  PetscCall(MatAssemblyEnd(hessian, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// The caller has made the Hessian, as a shell with the problem as its context, and has chosen the stream.
inline PetscErrorCode set_up_quartic(Quartic &problem, TaoType type) {
  PetscFunctionBeginUser;
  PetscCall(set_multiply(problem.hessian, multiply_by_hessian));
  PetscCall(MatCreateVecs(problem.hessian, &problem.x, &problem.point));
  PetscCall(VecDuplicate(problem.x, &problem.work));
  PetscCall(TaoCreate(PETSC_COMM_SELF, &problem.tao));
  PetscCall(TaoSetType(problem.tao, type));
  PetscCall(TaoSetSolution(problem.tao, problem.x));
  PetscCall(TaoSetObjectiveAndGradient(problem.tao, nullptr, evaluate, &problem));
  PetscCall(TaoSetHessian(problem.tao, problem.hessian, problem.hessian, move_hessian, &problem));
  PetscCall(TaoSetFromOptions(problem.tao));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode minimize_quartic(const Quartic &problem) {
  TaoConvergedReason reason = TAO_CONTINUE_ITERATING;
  PetscFunctionBeginUser;
  PetscCall(VecSet(problem.x, 1));
  PetscCall(TaoSolve(problem.tao));
  PetscCall(TaoGetConvergedReason(problem.tao, &reason));
  PetscCheck(reason > 0, PETSC_COMM_SELF, PETSC_ERR_NOT_CONVERGED, "TAO gave %s", TaoConvergedReasons[reason]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode destroy_quartic(Quartic &problem) {
  PetscFunctionBeginUser;
  PetscCall(TaoDestroy(&problem.tao));
  for (Vec *v : {&problem.x, &problem.point, &problem.work}) PetscCall(VecDestroy(v));
  PetscCall(MatDestroy(&problem.hessian));
  PetscFunctionReturn(PETSC_SUCCESS);
}
