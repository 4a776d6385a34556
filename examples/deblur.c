/* An inverse problem for TAO: finds the image whose blur is closest to given data. The Hessian, B'B + alpha I for the
   blur B, is a shell made of PETSc calls. The program does not know about the plugin; add -mat_type shellgraph. */
#include <petsctao.h>

typedef struct {
  Mat blur;
  Vec data, blurred;
  PetscReal alpha;
} Problem;

static PetscErrorCode multiply_with_hessian(Mat hessian, Vec x, Vec y) {
  Problem *problem = NULL;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(hessian, (void *)&problem));
  PetscCall(MatMult(problem->blur, x, problem->blurred));
  PetscCall(MatMult(problem->blur, problem->blurred, y)); /* The blur is symmetric. */
  PetscCall(VecAXPY(y, problem->alpha, x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode evaluate(Tao tao, Vec image, PetscReal *objective, Vec gradient, void *context) {
  Problem *problem = context;
  PetscReal misfit = 0, size = 0;
  (void)tao;
  PetscFunctionBeginUser;
  PetscCall(MatMult(problem->blur, image, problem->blurred));
  PetscCall(VecAXPY(problem->blurred, -1, problem->data));
  PetscCall(VecNorm(problem->blurred, NORM_2, &misfit));
  PetscCall(VecNorm(image, NORM_2, &size));
  *objective = (misfit * misfit + problem->alpha * size * size) / 2;
  PetscCall(MatMult(problem->blur, problem->blurred, gradient));
  PetscCall(VecAXPY(gradient, problem->alpha, image));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode keep_hessian(Tao tao, Vec image, Mat hessian, Mat approximation, void *context) {
  (void)tao, (void)image, (void)hessian, (void)approximation, (void)context;
  return PETSC_SUCCESS;
}

/* The true image is a bright square. */
static PetscErrorCode make_blur_and_image(PetscInt edge, Mat *blur, Vec *image) {
  PetscInt first = 0, end = 0;
  PetscFunctionBeginUser;
  PetscCall(
      MatCreateFromOptions(PETSC_COMM_WORLD, "blur_", 1, PETSC_DECIDE, PETSC_DECIDE, edge * edge, edge * edge, blur));
  PetscCall(MatSetUp(*blur));
  PetscCall(MatCreateVecs(*blur, image, NULL));
  PetscCall(MatGetOwnershipRange(*blur, &first, &end));
  for (PetscInt row = first; row < end; ++row) {
    const PetscInt i = row % edge, j = row / edge;
    const PetscInt columns[] = {row, i > 0 ? row - 1 : -1, i < edge - 1 ? row + 1 : -1, row - edge,
                                j < edge - 1 ? row + edge : -1};
    const PetscScalar weights[] = {0.52, 0.12, 0.12, 0.12, 0.12};
    PetscCall(MatSetValues(*blur, 1, &row, 5, columns, weights, INSERT_VALUES));
    PetscCall(
        VecSetValue(*image, row, i > edge / 4 && i < edge / 2 && j > edge / 3 && j < 3 * edge / 4, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*blur, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(*blur, MAT_FINAL_ASSEMBLY));
  PetscCall(VecAssemblyBegin(*image));
  PetscCall(VecAssemblyEnd(*image));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  Problem problem = {.alpha = 1e-3};
  PetscInt edge = 32, rows = 0;
  PetscReal norm = 0;
  VecType vector_type = NULL;
  Mat hessian = NULL;
  Vec image = NULL;
  Tao tao = NULL;

  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-edge", &edge, NULL));
  PetscCall(make_blur_and_image(edge, &problem.blur, &image));
  PetscCall(MatCreateVecs(problem.blur, &problem.blurred, &problem.data));
  PetscCall(MatMult(problem.blur, image, problem.data));
  PetscCall(VecZeroEntries(image));

  PetscCall(VecGetLocalSize(image, &rows));
  PetscCall(MatGetVecType(problem.blur, &vector_type));
  PetscCall(MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, &problem, &hessian));
  PetscCall(MatShellSetOperation(hessian, MATOP_MULT, (void *)multiply_with_hessian));
  PetscCall(MatSetFromOptions(hessian));
  PetscCall(MatShellSetVecType(hessian, vector_type));

  PetscCall(TaoCreate(PETSC_COMM_WORLD, &tao));
  PetscCall(TaoSetType(tao, TAONTR));
  PetscCall(TaoSetSolution(tao, image));
  PetscCall(TaoSetObjectiveAndGradient(tao, NULL, evaluate, &problem));
  PetscCall(TaoSetHessian(tao, hessian, hessian, keep_hessian, NULL));
  PetscCall(TaoSetFromOptions(tao));
  PetscCall(TaoSolve(tao));
  PetscCall(VecNorm(image, NORM_2, &norm));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.6e\n", (double)norm));

  PetscCall(TaoDestroy(&tao));
  PetscCall(MatDestroy(&hessian));
  PetscCall(MatDestroy(&problem.blur));
  PetscCall(VecDestroy(&problem.data));
  PetscCall(VecDestroy(&problem.blurred));
  PetscCall(VecDestroy(&image));
  PetscCall(PetscFinalize());
  return 0;
}
