#include "petsc/pc/dense_inverses.hpp"

#include "petsc/base/vectors.hpp"
#include "petsc/reading/combinations.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"

namespace shellgraph {
namespace {

bool loses_a_null_space(PC pc) {
  Mat A = preconditioning_matrix_of(pc);
  Owned<Vec> x;
  Owned<Vec> image;
  SG_PETSC(MatCreateVecs(A, x.out(), image.out()));
  const Owned<Vec> restored = duplicate(x);
  const auto restore = [&] {
    SG_PETSC(MatMult(A, x, image));
    SG_PETSC(PCApply(pc, image, restored));
  };
  set_values(x, random_values(local_size(x), 0));
  restore();
  // A random vector may have next to nothing in the null space. What it has lost lies there almost entirely.
  SG_PETSC(VecAXPY(x, -1, restored));
  restore();
  return std::isgreater(relative_difference(comm_of(pc), values_of(restored), values_of(x)), 10 * std::sqrt(epsilon));
}

struct Singularity {
  std::uint64_t setups = 0;
  bool is_singular = false;
};

}  // namespace

// PETSc applies the factors one by one, so its result has no part in the null space, even if that result is all
// rounding error. One dense product would leave such a part, which a Krylov method could never reduce. Multiplying by
// the matrix and by the pseudo-inverse again removes it, and changes nothing else.
OperatorPtr read_pseudo_inverse(Reading &reading, PC pc, bool transposed) {
  OperatorPtr inverse = read_svd(reading, pc, transposed);
  if (reading.any_rank(lags_behind_matrix(pc))) return inverse;
  auto &known = reading.kept<Singularity>(pc);
  if (reading.any_rank(known.setups != setup_count(pc))) known = {setup_count(pc), loses_a_null_space(pc)};
  if (!known.is_singular) return inverse;
  return kept_chain(reading, object(pc), transposed,
                    {inverse, read_matrix_or_refuse(reading, preconditioning_matrix_of(pc), transposed), inverse});
}

bool is_small_and_dense(PC pc) {
  constexpr double most_rows = 1000;  // Finding the inverse takes one solve for each.
  return has_type(preconditioning_matrix_of(pc), {MATSEQDENSE, MATSEQDENSECUDA}) && rows_of(pc) <= most_rows;
}

}  // namespace shellgraph
