#include "petsc/direct/reader.hpp"

#include <numeric>

#include "petsc/base/report.hpp"
#include "petsc/direct/application.hpp"
#include "petsc/direct/direct_factor.hpp"
#include "petsc/direct/gathering.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/combinations.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/index_sets.hpp"
#include "petsc/reading/pc_setup.hpp"

namespace shellgraph {
namespace {

DirectFactor *direct_factor_in(PC pc) {
  return pc && has_type(pc, {PCLU, PCCHOLESKY}) ? DirectFactor::of(factor_of(pc)) : nullptr;
}

// All ranks let the package do a solve, while the owners' programs pause. The first rank has the whole vectors.
DirectApplication::Rescue rescue_by_package(const TeamPtr &team, PC pc, bool transposed) {
  DirectApplication::Rescue rescue = [=](const Scalar *b, Scalar *x) {
    if (DirectFactor *direct = direct_factor_in(pc)) direct->hand_back("a solution was not accurate");
    PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
    std::vector<Scalar> whole(is_first_rank(layout->comm) ? layout->N : 0), own(layout->n);
    if (!whole.empty()) team->device()->copy(whole.data(), b, whole.size() * sizeof(Scalar));
    scatter_vector(layout, whole.data(), own.data());
    solve_on_host(pc, transposed, own.data());
    gather_vector(layout, own.data(), whole.data());
    if (!whole.empty()) team->device()->copy(x, whole.data(), whole.size() * sizeof(Scalar));
  };
  return team->service(Team::Reach::all_ranks, std::move(rescue));
}

// Null if the caller's graph cannot factor. The solver then keeps its values there.
std::shared_ptr<DirectSolver> renewed_solver(const Reading &reading, PC pc, const DirectFactor &direct,
                                             bool transposed) {
  Mat P = preconditioning_matrix_of(pc);
  std::shared_ptr<DirectSolver> solver = direct.solver_to_renew();
  if (!renews(reading, pc) || transposed || !solver || solver->device() != reading.device() || !is_in_gpu_memory(P))
    return nullptr;
  try {
    const AijBlock block(P);
    const Update update = solver->renewal_from(DeviceCopy(reading.device(), block).values());
    reading.updates->add([solver, update] { update(); }, {P});
  } catch (const Unsolvable &refusal) {
    note_cause("not renewed", describe(pc) + ": " + refusal.cause);
    return nullptr;
  }
  reading.updates->note_renewed(pc);
  return solver;
}

// The vectors of several owners go to the first, and back.
OperatorPtr on_first_owner(Reading &reading, PC pc, bool transposed, const OperatorPtr &solve) {
  if (reading.team()->roster().owner_count() == 1) return solve;
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  const Hash structure = Hash().add(layout->rstart).add(layout->n).add(layout->N);
  const auto transfers = reading.kept<ReusableMemo<Transfers>>(pc).get(reading, structure, [&] {
    std::vector<PetscInt> all(is_first_rank(layout->comm) ? layout->N : 0);
    std::iota(all.begin(), all.end(), 0);
    return std::make_shared<Transfers>(reading, all, layout, all, layout);
  });
  return kept_chain(reading, object(pc), transposed, {transfers->pick, solve, transfers->add_back});
}

}  // namespace

bool has_direct_solver(Mat factor) { return DirectFactor::of(factor) != nullptr; }
bool has_direct_solver(PC pc) { return direct_factor_in(pc) != nullptr; }

OperatorPtr read_direct_solver(Reading &reading, PC pc, bool transposed) {
  Mat factor = factor_of(pc);
  if (!has_direct_solver(factor) || row_layout(factor)->N == 0) return nullptr;
  if (DirectFactor::of(factor)->is_block()) {
    if (OperatorPtr joint = read_direct_blocks(reading, pc, {pc}, transposed)) return joint;
  }
  const bool is_attended = !reading.callers_capture() && !reading.async_stream();
  DirectFactor *direct = DirectFactor::of(factor);
  // A later capture will factor from the values on the GPU, and PETSc cannot put them there during one.
  if (Mat P = preconditioning_matrix_of(pc); is_attended && direct && direct->solver_to_renew() && is_in_gpu_memory(P))
    DeviceCopy(reading.device(), AijBlock(P)).values();
  std::shared_ptr<DirectSolver> solver = direct ? renewed_solver(reading, pc, *direct, transposed) : nullptr;
  if (direct && !solver) {
    // Nothing could rescue a solve that the host does not attend. But no package could follow a graph's values either.
    if (!is_attended && direct->has_package()) {
      if (reading.any_rank(true)) direct->hand_back("a solve is not waited for");
    } else if (reading.any_rank(!direct->ready_solver(transposed))) {
      direct->solver_for(transposed);
    }
  }
  if (get(MatFactorGetError, factor) != MAT_FACTOR_NOERROR) throw NotRecordable{pc, "its set-up failed"};
  if (!direct || !has_direct_solver(factor)) return nullptr;

  if (!solver) solver = direct->ready_solver(transposed)->solver();
  reading.refuse_if(solver && solver->device() != reading.device(), pc, "its factors belong to another backend");
  direct->is_in_callers_graph |= reading.callers_capture() != nullptr;
  const Hash structure = Hash().add(solver).add(is_attended).add(id_of(factor));
  const OperatorPtr solve = reading.kept<Memo<DirectApplication>>(pc, transposed).get(reading, structure, [&] {
    DirectApplication::Parts parts{solver, is_attended ? rescue_by_package(reading.team(), pc, transposed) : nullptr};
    parts.shares_gpu = reading.any_rank(reading.ranks()->size() > 1 && reading.device()->sharers() > 1);
    if (solver && !is_attended) {
      if (!direct->unattended_failure)
        direct->unattended_failure = std::make_shared<Buffer<bool>>(reading.device(), 1, Memory::mapped);
      parts.failure = direct->unattended_failure;
    }
    return std::make_shared<DirectApplication>(std::move(parts));
  });
  return on_first_owner(reading, pc, transposed, solve);
}

void collect_direct_solves(PC pc) {
  const DirectFactor *direct = direct_factor_in(pc);
  if (!direct || !direct->unattended_failure || get(MatFactorGetError, factor_of(pc)) != MAT_FACTOR_NOERROR) return;
  const bool has_failed = std::exchange(*direct->unattended_failure->data(), false);
  SG_PETSC(PCSetFailedReason(pc, has_failed ? PC_FACTOR_NUMERIC_ZEROPIVOT : PC_NOERROR));
}

}  // namespace shellgraph
