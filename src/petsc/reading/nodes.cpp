#include "petsc/reading/nodes.hpp"

#include "comm/together.hpp"
#include "operators/projection.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/host_step.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/team_vectors.hpp"

namespace shellgraph {
namespace {

bool is_factored(Mat A) { return get(MatGetFactorType, A) != MAT_FACTOR_NONE; }

OperatorPtr read_projection(Reading &reading, MatNullSpace space, PetscLayout layout) {
  if (has_own_function(space)) throw NotRecordable{"MatNullSpace: it has a function of its own"};
  PetscBool has_constant = PETSC_FALSE;
  PetscInt count = 0;
  const Vec *vectors = nullptr;
  SG_PETSC(MatNullSpaceGetVecs(space, &has_constant, &count, &vectors));
  auto &memo = reading.kept<ReusableMemo<ProjectionOperator>>(space);
  const auto &projection = memo.get(reading, Hash().add(layout->N).add(layout->n).add(has_constant).add(count), [&] {
    return std::make_shared<ProjectionOperator>(reading.device(), reading.size_of(layout), has_constant ? layout->N : 0,
                                                static_cast<int>(count));
  });
  if (count == 0) return projection;
  // PETSc locks the vectors, but their arrays may be the application's, so they are copied each time.
  reading.together([&] {
    for (int k = 0; k < count; ++k) {
      require(local_size(vectors[k]) == layout->n, Error::Kind::argument,
              "The null space's vectors do not fit the matrix");
      copy_from_vec(*reading.team(), vectors[k], projection->vector(k));
    }
  });
  return projection;
}

// The device's set-ups and sweeps find an entry by bisection. A product takes the columns in any order.
void refuse_unsorted_rows(Reading &reading, Mat P) {
  const std::optional<PetscInt> row = first_unsorted_row(P);
  if (!reading.any_rank(row.has_value())) return;
  throw NotRecordable{describe(P) + ": the columns of row " +
                      first_text(reading.comm(), row ? std::to_string(*row) : "") + " do not ascend"};
}

// Gives what `read` gives, or if that refuses, a host step.
template <class Read>
OperatorPtr or_host_step(Reading &reading, const HostStep &step, const Read &read) {
  OperatorPtr op;
  const Cause cause = reading.refusal_of([&] { op = read(); });
  return cause.empty() ? op : make_host_step(reading, cause, step);
}

}  // namespace

void require_usable(Reading &reading, Mat A) {
  reading.together([&] {  // MatSetValues() marks only its own rank as unassembled.
    require(get(MatAssembled, A), Error::Kind::state,
            "The matrix is not assembled; call MatAssemblyBegin() and MatAssemblyEnd()");
    require(!is_factored(A), Error::Kind::state, "The matrix has been factored in place");
  });
  require(functions_of(A).mult, Error::Kind::state,
          "The matrix has no multiply; set MATOP_MULT with MatShellSetOperation()");
  // This fails on all ranks, and before any vector of that size is made.
  for (PetscLayout layout : {row_layout(A), column_layout(A)}) local_index(largest_local_size(layout));
}

OperatorPtr read_matrix_or_refuse(Reading &reading, Mat A, bool transposed) {
  const Reader<Mat> *reader = reader_for(A);
  if (!reader) throw NotRecordable{A, "this type is not recorded", Cause::Code::unrecorded_type};
  reading.refuse_if(!get(MatAssembled, A) || is_factored(A), A, "it is not assembled, or is factored in place");
  if (!get(MatIsShell, A) && !has_type(A, {MATPYTHON}) && has_replaced_product(A))
    throw NotRecordable{A, "its multiply is not PETSc's"};
  const Outline::Branch branch(reading.outline, A);
  return reader->read(reading, A, transposed);
}

OperatorPtr read_matrix(Reading &reading, Mat A, bool transposed, Vec model) {
  const auto multiply = [](PetscObject matrix, bool transpose, Vec x, Vec y) {
    return (transpose ? MatMultTranspose : MatMult)(reinterpret_cast<Mat>(matrix), x, y);
  };
  return or_host_step(reading, {object(A), multiply, transposed, A, model},
                      [&] { return read_matrix_or_refuse(reading, A, transposed); });
}

OperatorPtr read_restriction(Reading &reading, Mat transfer, PetscInt fine_size) {
  return read_matrix(reading, transfer, row_layout(transfer)->N == fine_size);
}

OperatorPtr read_interpolation(Reading &reading, Mat transfer, PetscInt fine_size) {
  return read_matrix(reading, transfer, row_layout(transfer)->N != fine_size);
}

OperatorPtr read_preconditioner_or_refuse(Reading &reading, PC pc, bool transposed) {
  set_up_preconditioner(reading, pc);
  const Reader<PC> *reader = reader_for(pc);
  if (!reader) throw NotRecordable{pc, "this type is not recorded", Cause::Code::unrecorded_type};
  if (!has_type(pc, {PCNONE, PCSHELL, PCPYTHON, PCKSP, PCMAT, PCCOMPOSITE, PCHYPRE, PCML, level_scaling_type}) &&
      !own_multigrid_of(pc))
    refuse_unsorted_rows(reading, preconditioning_matrix_of(pc));
  const Outline::Branch branch(reading.outline, pc);
  GraphUpdates *updates = reading.updates;
  if (!updates) return reader->read(reading, pc, transposed);
  const Scoped reused(updates->is_inside_reused, updates->is_inside_reused || get(PCGetReusePreconditioner, pc));
  OperatorPtr op = reader->read(reading, pc, transposed);
  updates->keep_unless_renewed(pc);
  return op;
}

OperatorPtr read_preconditioner(Reading &reading, PC pc, bool transposed, Vec model) {
  const auto apply = [](PetscObject self, bool transpose, Vec x, Vec y) {
    return (transpose ? PCApplyTranspose : PCApply)(reinterpret_cast<PC>(self), x, y);
  };
  return or_host_step(reading, {object(pc), apply, transposed, preconditioning_matrix_of(pc), model},
                      [&] { return read_preconditioner_or_refuse(reading, pc, transposed); });
}

OperatorPtr read_null_space(Reading &reading, MatNullSpace space, Mat A) {
  const auto remove = [](PetscObject self, bool /*transposed*/, Vec x, Vec y) {
    const PetscErrorCode code = VecCopy(x, y);
    return code == PETSC_SUCCESS ? MatNullSpaceRemove(reinterpret_cast<MatNullSpace>(self), y) : code;
  };
  return or_host_step(reading, {object(space), remove, false, A, nullptr},
                      [&] { return read_projection(reading, space, row_layout(A)); });
}

}  // namespace shellgraph
