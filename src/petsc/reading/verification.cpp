#include "petsc/reading/verification.hpp"

#include <sstream>

#include "operators/checks/bypass.hpp"
#include "operators/team_product.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/team_vectors.hpp"

namespace shellgraph {
namespace {

struct Verdict {
  std::weak_ptr<const Operator> op;
  Real difference = 0;
  std::uint64_t first_set_up = 0, later_set_ups = 0;  // The latter counts those up to the last comparison.
};

// The device factors in PETSc's place from the second set-up on, and a comparison makes PETSc factor too. So there is
// one after 1, 32, 1024 and so on of those. Stock's transposed factors on a GPU keep old values, so they cannot serve.
bool are_factors_due(const Reading &reading, PC pc, bool transposed, const ComparedSubtree &subtree,
                     const Verdict &verdict) {
  constexpr std::uint64_t growth = 32;
  const std::uint64_t first = reading.team()->is_shared() ? 2 : 1;  // A team's owner starts one set-up later.
  const bool holds_factors =
      has_type(pc, {PCILU, PCICC}) || (has_type(pc, {PCBJACOBI, PCASM}) && !subtree.has_nested_subtree());
  return holds_factors && !transposed &&
         setup_count(pc) - verdict.first_set_up >= std::max(growth * verdict.later_set_ups, first);
}

bool is_tolerable(Real difference) { return std::islessequal(difference, 10 * std::sqrt(epsilon)); }

Real difference_from_petsc(Reading &reading, PC pc, bool transposed, const Operator &op,
                           const std::vector<Bypass> &bypasses) {
  const Phase phase(Phase::record, object(pc));
  Owned<Vec> x;
  Owned<Vec> y;
  SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), y.out(), x.out()));
  const DevicePtr &device = reading.device();
  Buffer<Scalar> input, expected;
  reading.together([&] {
    input = random_vector(device, op.columns(), reading.ranks()->rank());
    expected = Buffer<Scalar>(device, op.rows());
    copy_to_vec(*reading.team(), input.data(), x);
  });
  const auto apply_in_petsc = [&] {
    with_bypasses_in_petsc(bypasses, [&] { SG_PETSC((transposed ? PCApplyTranspose : PCApply)(pc, x, y)); });
  };
  apply_in_petsc();
  const Buffer<Scalar> actual = apply_once(*reading.team(), WithBypasses(op), input);
  const auto compare = [&] {
    Largest largest{};
    reading.together([&] {
      copy_from_vec(*reading.team(), y, expected.data());
      largest = compare_vectors(device, op.rows(), actual.data(), expected.data());
    });
    return relative_difference(reading.comm(), largest);
  };
  Real difference = compare();
  // With CUDA objects, PETSc's first application of a field split can differ from all its later ones.
  if (is_cuda(y) && !is_tolerable(difference)) {
    apply_in_petsc();
    difference = compare();
  }
  // A bypass does not undo the matrix's scale as the solver would, so the result may overflow. That shows nothing.
  return std::isnan(difference) && reading.any_rank(!bypasses.empty()) ? 0 : difference;
}

}  // namespace

void verify_preconditioner(Reading &reading, PC pc, bool transposed, const OperatorPtr &op,
                           const ComparedSubtree &subtree) {
  auto &verdict = reading.kept<Verdict>(pc, transposed);
  // Values that were not finite may have been mended since.
  const bool is_new = verdict.op.lock() != op || std::isnan(verdict.difference);
  const bool may_wait = !reading.callers_capture() && !reading.async_stream();
  if (reading.any_rank(is_new || (may_wait && are_factors_due(reading, pc, transposed, subtree, verdict)))) {
    if (reading.callers_capture()) {
      return note_cause("not verified",
                        describe(pc) + ": it was first recorded inside the caller's capture; solve once before");
    }
    const std::uint64_t first_set_up = is_new ? setup_count(pc) : verdict.first_set_up;
    verdict = {op, difference_from_petsc(reading, pc, transposed, *op, subtree.bypasses()), first_set_up,
               setup_count(pc) - first_set_up};
  }
  if (is_tolerable(verdict.difference)) return;
  std::ostringstream cause;
  cause.precision(1);
  cause << describe(pc) << ": the recorded application differs from PCApply() by a relative " << std::scientific
        << verdict.difference;
  throw NotRecordable{cause.str()};
}

}  // namespace shellgraph
