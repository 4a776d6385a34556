#include "petsc/reading.hpp"

#include <petsc/private/matimpl.h>

#include "operators/callback.hpp"
#include "operators/projection.hpp"
#include "petsc/devices.hpp"
#include "petsc/mirror.hpp"
#include "petsc/overrides.hpp"
#include "petsc/report.hpp"
#include "petsc/shell.hpp"
#include "petsc/vectors.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

void require_usable(Mat A) {
  require(A->assembled, Error::Kind::state,
          "The matrix is not assembled; call MatAssemblyBegin() and MatAssemblyEnd()");
  require(A->factortype == MAT_FACTOR_NONE, Error::Kind::state, "The matrix has been factored in place");
}

}  // namespace

Reading::Reading(MPI_Comm comm, const Options &options, StreamView callers_capture)
    : options(options), ranks(communicator_for(comm, options)), callers_capture(callers_capture) {}

void Reading::note_host_step(const std::string &cause) {
  if (callers_capture) throw Error(Error::Kind::state, "The caller's graph cannot hold a host step: " + cause);
  note_fallback(options, "host step", cause);
  host_steps.push_back(cause);
}

void Reading::note_replayed(const std::shared_ptr<ReplayedCallback> &callback) {
  if (std::find(replayed.begin(), replayed.end(), callback) == replayed.end()) replayed.push_back(callback);
}

bool Reading::is_first_look_at(const void *subject) {
  if (std::find(seen_.begin(), seen_.end(), subject) != seen_.end()) return false;
  seen_.push_back(subject);
  return true;
}

OperatorPtr host_step(Reading &reading, PetscObject owner, bool transposed, Vec input_model, Vec output_model,
                      const VecFunction &function) {
  const std::string_view type = type_of(input_model);
  const Index rows = local_size(output_model);
  const Index columns = local_size(input_model);
  auto &memo =
      attached<Memo<const Operator>>(owner, transposed ? "shellgraph transposed host step" : "shellgraph host step");
  return memo.get_together(reading, Hash().add_bytes(type.data(), type.size()).add(rows).add(columns).value(), [&] {
    const auto vectors =
        std::make_shared<std::pair<Owned<Vec>, Owned<Vec>>>(duplicate(input_model), duplicate(output_model));
    const auto code = [vectors, function, device = reading.device()](const Scalar *x, Scalar *y) {
      ++counters().host_steps;
      unlock(vectors->first);
      copy_to_vec(*device, x, vectors->first);
      SG_PETSC(function(vectors->first, vectors->second));
      if (device->is_gpu()) synchronize_gpu();  // It may have used any stream.
      copy_from_vec(*device, vectors->second, y);
    };
    return std::make_shared<CallbackOperator>(rows, columns, CallbackOperator::Step::host, code);
  });
}

OperatorPtr record_matrix(Reading &reading, Mat A, bool transposed) {
  require_usable(A);
  if (reading.options.captures_plain_shells && has_type(A, {MATSHELL})) enable_shell(A);
  if (is_captured_shell(A)) return record_shell(reading, A, transposed);
  if (can_mirror(A)) return mirror_matrix(reading, A, transposed);
  const char *cause = has_type(A, {MATSHELL})   ? ": it has not opted in; call MatShellGraphEnable()"
                      : has_replaced_product(A) ? ": its multiply is not PETSc's"
                                                : ": this type is not recorded";
  throw NotRecordable{describe(A) + cause};
}

OperatorPtr read_matrix(Reading &reading, Mat A, bool transposed, Vec model) {
  together(reading.comm(), [&] { require_usable(A); });  // MatSetValues() marks only its own rank.
  require(A->ops->mult, Error::Kind::state, "The matrix has no multiply; set MATOP_MULT with MatShellSetOperation()");
  // On all ranks, and before any vector of that size is made.
  for (PetscLayout layout : {A->rmap, A->cmap}) local_index(largest_local_size(layout));
  try {
    return record_matrix(reading, A, transposed);
  } catch (const NotRecordable &refusal) {
    reading.note_host_step(refusal.cause);
  }
  Owned<Vec> right;
  Owned<Vec> left;
  if (!model) SG_PETSC(MatCreateVecs(A, right.out(), left.out()));
  if (transposed) std::swap(right, left);
  return host_step(reading, object(A), transposed, model ? model : right.get(), model ? model : left.get(),
                   [=](Vec x, Vec y) { return (transposed ? MatMultTranspose : MatMult)(A, x, y); });
}

OperatorPtr record_null_space(Reading &reading, MatNullSpace space, Index size, PetscInt global_size) {
  if (space->remove) throw NotRecordable{"MatNullSpace: it has a function of its own"};
  // PETSc locks the vectors, so they cannot change.
  auto &memo = attached<Memo<const Operator>>(space, "shellgraph projection");
  return memo.get_together(reading, Hash().add(global_size).add(size).value(), [&] {
    auto projection = std::make_shared<ProjectionOperator>(reading.device(), size, space->has_cnst ? global_size : 0,
                                                           static_cast<int>(space->n));
    for (int k = 0; k < space->n; ++k) {
      require(local_size(space->vecs[k]) == size, Error::Kind::argument,
              "The null space's vectors do not fit the matrix");
      copy_from_vec(*reading.device(), space->vecs[k], projection->vector(k));
    }
    return projection;
  });
}

}  // namespace shellgraph
