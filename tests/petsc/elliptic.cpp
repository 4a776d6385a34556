#include "elliptic.hpp"

#include <array>
#include <cmath>

namespace {

Own<Mat> square_matrix(PetscInt rows) {
  Own<Mat> A;
  OK(MatCreate(PETSC_COMM_WORLD, A.out()));
  OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, rows, rows));
  OK(MatSetType(A, matrix_type()));
  OK(MatSetUp(A));
  return A;
}

}  // namespace

Own<Mat> Diffusion::matrix() const {
  Own<Mat> A = square_matrix(edge * edge);
  fill(A);
  if (is_neumann && mass == 0) {
    Own<MatNullSpace> constants;
    OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, constants.out()));
    OK(MatSetNullSpace(A, constants));
  }
  return A;
}

void Diffusion::fill(Mat A) const {
  constexpr std::int64_t prime = 7919;
  const auto row_of = [&](PetscInt x, PetscInt y) {
    return static_cast<PetscInt>((x + y * edge) * (is_shuffled ? prime : 1) % (edge * edge));
  };
  const auto coefficient = [&](PetscInt x, PetscInt y) { return (4 * x / edge + 4 * y / edge) % 2 == 0 ? 1 : jump; };
  PetscInt first = 0, end = 0;
  OK(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt cell = 0; cell < edge * edge; ++cell) {
    const PetscInt x = cell % edge, y = cell / edge, row = row_of(x, y);
    if (row < first || row >= end) continue;
    PetscReal diagonal = mass;
    for (const auto &[dx, dy] : {std::pair(-1, 0), std::pair(1, 0), std::pair(0, -1), std::pair(0, 1)}) {
      const bool is_inside = x + dx >= 0 && x + dx < edge && y + dy >= 0 && y + dy < edge;
      const PetscReal own = coefficient(x, y), other = is_inside ? coefficient(x + dx, y + dy) : own;
      const PetscReal outflow = peclet * static_cast<PetscReal>(dx * (2 * y - edge) - dy * (2 * x - edge)) / edge;
      const PetscReal weight =
          (dy != 0 ? anisotropy : 1) * 2 * own * other / (own + other) + std::max<PetscReal>(-outflow, 0);
      if (is_inside) OK(MatSetValue(A, row, row_of(x + dx, y + dy), -weight, INSERT_VALUES));
      if (is_inside || !is_neumann) diagonal += weight;
    }
    OK(MatSetValue(A, row, row, diagonal, INSERT_VALUES));
  }
  assemble(A);
}

Own<Mat> quadratic_elements(PetscInt edge) {
  // For a right triangle: the corner with the right angle, the other two, and the midpoints of the legs and the
  // hypotenuse.
  constexpr int stiffness[6][6] = {{6, 1, 1, -4, -4, 0},   {1, 3, 0, -4, 0, 0},    {1, 0, 3, 0, -4, 0},
                                   {-4, -4, 0, 16, 0, -8}, {-4, 0, -4, 0, 16, -8}, {0, 0, 0, -8, -8, 16}};
  constexpr int offsets[6][2] = {{0, 0}, {2, 0}, {0, 2}, {1, 0}, {0, 1}, {1, 1}};
  const PetscInt width = 2 * edge + 1;
  Own<Mat> A = square_matrix(width * width);
  for (PetscInt triangle = world_rank(); triangle < 2 * edge * edge; triangle += world_size()) {
    const PetscInt is_upper = triangle % 2, sign = 1 - 2 * is_upper;
    const PetscInt x = 2 * (triangle / 2 % edge + is_upper), y = 2 * (triangle / 2 / edge + is_upper);
    std::array<PetscInt, 6> nodes{};
    for (int k = 0; k < 6; ++k) nodes[k] = x + sign * offsets[k][0] + (y + sign * offsets[k][1]) * width;
    for (int k = 0; k < 36; ++k) {
      const int i = k / 6, j = k % 6;
      OK(MatSetValue(A, nodes[i], nodes[j], static_cast<PetscReal>(stiffness[i][j]) / 6, ADD_VALUES));
    }
  }
  assemble(A);
  std::vector<PetscInt> boundary;
  for (PetscInt k = 0; k < width && world_rank() == 0; ++k)
    boundary.insert(boundary.end(), {k, k * width, k * width + width - 1, (width - 1) * width + k});
  OK(MatZeroRowsColumns(A, static_cast<PetscInt>(boundary.size()), boundary.data(), 1, nullptr, nullptr));
  return A;
}

bool has_hypre() {
  return PetscDefined(HAVE_HYPRE) && (PetscDefined(HAVE_HYPRE_DEVICE) || std::string(matrix_type()) == MATAIJ);
}

PetscReal relative_residual(Mat A, Vec b, Vec x) {
  const Own<Vec> product = copy_of(b);
  OK(MatMult(A, x, product));
  return distance(product, b);
}

Own<KSP> multigrid_solver(Mat A, const std::string &options) {
  const ScopedOptions scoped(options);
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
  OK(KSPSetOperators(ksp, A, A));
  OK(KSPSetFromOptions(ksp));
  return ksp;
}

Solved solve_once(KSP ksp, Vec b, const std::string &options) {
  const ScopedOptions scoped(options);
  Solved solved{0, copy_of(b), {}};
  const Counted counted;
  OK(KSPSolve(ksp, b, solved.x));
  OK(KSPGetIterationNumber(ksp, &solved.iterations));
  EXPECT_GT(reason_of(ksp), 0) << options;
  solved.counts = counted.since();
  return solved;
}

bool shows(KSP ksp, const std::string &text) {
  int is_shown = view_of(ksp).find(text) != std::string::npos ? 1 : 0;
  MPI_Bcast(&is_shown, 1, MPI_INT, 0, PETSC_COMM_WORLD);
  return is_shown != 0;
}

PetscInt levels_of(KSP ksp) {
  PetscInt levels = 0;
  OK(PCMGGetLevels(pc_of(ksp), &levels));
  return levels;
}

Mat level_matrix(KSP ksp, PetscInt level) {
  KSP smoother = nullptr;
  Mat A = nullptr;
  OK(PCMGGetSmoother(pc_of(ksp), level, &smoother));
  OK(KSPGetOperators(smoother, nullptr, &A));
  return A;
}

bool is_only_on_device(Mat A) {
  MatType type = nullptr;
  OK(MatGetType(A, &type));
  return std::string(type) == "shellgraphlevel";
}

Own<Vec> image_of_wave(Mat A) {
  const auto x = wavy_vector(A);
  Own<Vec> b = copy_of(x);
  OK(MatMult(A, x, b));
  return b;
}

PetscReal operator_complexity(KSP ksp) {
  PetscReal of_grids = 0, of_operators = 0;
  OK(PCMGGetGridComplexity(pc_of(ksp), &of_grids, &of_operators));
  return of_operators;
}
