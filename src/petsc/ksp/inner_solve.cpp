#include "petsc/ksp/inner_solve.hpp"

#include "operators/callback.hpp"
#include "operators/chain.hpp"
#include "petsc/internals/krylov_methods.hpp"
#include "petsc/ksp/listener.hpp"
#include "petsc/ksp/settings.hpp"
#include "petsc/reading/bypass.hpp"
#include "petsc/reading/host_step.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/team_vectors.hpp"
#include "runtime/scoped.hpp"
#include "solvers/smoother.hpp"

namespace shellgraph {
namespace {

// A program has a fixed number of conditions, and each level of nested Krylov solves uses up to four of them.
constexpr int deepest_nesting = 6;
constexpr int most_smoothing_steps = 64;
// A loop with at most this many iterations may be unrolled. Its limit is then part of the program, so changing it needs
// a new recording.
constexpr int few_iterations = 8;

int variant_of(InnerUse use) { return (use.parent ? 2 : 0) + (use.transposed ? 1 : 0); }

void note_solver(Reading &reading, KSP ksp, InnerUse use, std::shared_ptr<KrylovState> state, int iterations,
                 double flops) {
  reading.note_inner_solver(
      {Owned<KSP>::share(ksp), Owned<PC>::share(use.parent), std::move(state), iterations, flops});
}

bool is_smoother(const KspSettings &read) {
  const Method *method = read.structure.method;
  return (method == &methods::chebyshev || method == &methods::richardson) && read.structure.norm == Norm::none &&
         read.settings.most_iterations <= most_smoothing_steps;
}

InnerSolvePtr read_smoother(Reading &reading, KSP ksp, InnerUse use, const KspSettings &read, const OperatorPtr &matrix,
                            const OperatorPtr &preconditioner) {
  const int steps = read.settings.most_iterations;
  const auto guess = read.settings.guess_is_zero ? Smoother::Guess::ignored : Smoother::Guess::used;
  const auto smoother =
      kept_or_made<Smoother>(reading, ksp, use.transposed, reading.device(), matrix, preconditioner, steps, guess);
  reading.together([&] { smoother->set_polynomial(read.settings.polynomial); });
  note_solver(reading, ksp, use, nullptr, steps, 0);
  return smoother;
}

// Has the solve report what its observers need. `keeper` holds the solve's state, and is usually the KSP itself.
void listen_to(Reading &reading, PetscObject keeper, KSP ksp, ObserverNeeds needs, KspSettings &read) {
  std::vector<Listener> &listeners = *reading.listeners;
  const auto is_its_own = [&](const Listener &listener) { return listener.keeper() == keeper; };
  const auto number = std::find_if(listeners.begin(), listeners.end(), is_its_own) - listeners.begin();
  reading.refuse_if(number > UINT16_MAX, keeper, "more than 65535 inner solvers with monitors are not recorded");
  if (listeners.begin() + number == listeners.end()) listeners.emplace_back(ksp, read.keeps_history, keeper);
  read.settings.solver_number = static_cast<std::uint16_t>(number);
  Structure &structure = read.structure;
  structure.shows = needs == ObserverNeeds::outcome ? Shows::outcome : Shows::norms_and_outcome;
  measure_for(needs, structure);
  if (structure.method == &methods::preonly && needs != ObserverNeeds::outcome) structure.norm = Norm::unpreconditioned;
}

InnerSolvePtr read_krylov_solve(Reading &reading, PetscObject keeper, KSP ksp, InnerUse use, KspSettings read,
                                const SolveOperators &operators) {
  Structure &structure = read.structure;
  if (read.settings.most_iterations <= few_iterations) {
    structure.few_iterations = read.settings.most_iterations;
    structure.restart = std::min(structure.restart, structure.few_iterations);
  }
  // All uses of one state in a program share a Krylov basis, so they must have the same structure.
  auto &memo = reading.kept<ReusableMemo<KrylovState>>(keeper, use.transposed);
  const auto state = memo.get(reading, Hash(), [&] { return std::make_shared<KrylovState>(reading.device()); });
  if (memo.is_new && !memo.was_made) {  // Its last owner may have left results that it never asked for.
    reading.device()->wait();
    state->take_results();
  }
  const KrylovSolve::Definition definition{
      structure, operators, !read.settings.guess_is_zero,
      use.parent ? KrylovSolve::OnFailure::fill_with_infinity : KrylovSolve::OnFailure::go_on};
  Hash key = Hash().add(state).add(structure.hash()).add(operators.hash());
  key.add(definition.uses_guess).add(definition.on_failure);
  const auto solve = reading.kept<ReusableMemo<KrylovSolve>>(keeper, variant_of(use)).get(reading, key, [&] {
    return std::make_shared<KrylovSolve>(state, definition);
  });
  reading.together([&] { state->set_settings(read.settings); });
  reading.note_inexact();
  const int fixed_iterations = structure.method == &methods::preonly ? 1
                               : is_smoother(read)                   ? read.settings.most_iterations
                                                                     : 0;
  note_solver(reading, ksp, use, state, fixed_iterations, solve->flops_an_iteration());
  return solve;
}

void expect_plain_lsqr(Reading &reading, KSP ksp, InnerUse use) {
  Mat A = matrix_of(pc_of(ksp));
  refuse_setting_if(use.transposed, ksp, "a transposed solve");
  refuse_setting_if(data_of<LsqrData>(ksp).standard_errors != nullptr, ksp, "an inner solver's standard error");
  reading.refuse_if(row_layout(A)->n != column_layout(A)->n, ksp,
                    "an inner solver's matrix must be square to be recorded");
}

InnerSolvePtr read_method(Reading &reading, KSP ksp, InnerUse use, ObserverNeeds needs) {
  // The KSP's own flag tells only of its last solve.
  const Scoped direction(fields_of(ksp).is_transposed, use.transposed ? PETSC_TRUE : PETSC_FALSE);
  KspSettings read = read_settings(ksp);
  if (read.structure.method == &methods::lsqr) expect_plain_lsqr(reading, ksp, use);
  if (needs != ObserverNeeds::nothing) listen_to(reading, object(ksp), ksp, needs, read);
  refuse_setting_if(read.structure.checks_on_host, ksp, "an inner solver's own convergence test");
  const bool is_preonly = read.structure.method == &methods::preonly;
  const bool is_krylov = (!is_preonly && !is_smoother(read)) || needs != ObserverNeeds::nothing;
  const Scoped depth(reading.krylov_depth, reading.krylov_depth + (is_krylov ? 1 : 0));
  const bool has_tolerance = !is_preonly && read.structure.norm != Norm::none;
  const Scoped iterating(reading.iterating_solver, has_tolerance ? ksp : reading.iterating_solver);
  const Scoped singular(reading.has_null_space, reading.has_null_space || has_null_space(ksp));
  refuse_setting_if(reading.krylov_depth > deepest_nesting, ksp, "a solve inside more than six others");

  if (read.read_operators) {
    const SolveOperators operators = read.read_operators(reading, ksp, read.settings);
    return read_krylov_solve(reading, object(ksp), ksp, use, read, operators);
  }
  PC pc = pc_of(ksp);
  const OperatorPtr preconditioner =
      with_null_space_removed(reading, ksp, use.transposed, read_preconditioner_or_refuse(reading, pc, use.transposed));
  if (is_preonly && !is_krylov) {
    note_solver(reading, ksp, use, nullptr, 1, 0);
    return kept_or_made<SingleApplication>(reading, ksp, use.transposed, preconditioner);
  }
  const bool uses_matrix = !is_preonly || read.structure.norm != Norm::none;
  const OperatorPtr matrix =
      uses_matrix ? read_matrix_or_refuse(reading, matrix_of(pc), use.transposed) : preconditioner;
  return is_krylov ? read_krylov_solve(reading, object(ksp), ksp, use, read, {matrix, preconditioner})
                   : read_smoother(reading, ksp, use, read, matrix, preconditioner);
}

// PETSc's guess would be whatever the last solve has left in a work vector.
void refuse_unknown_guess(KSP ksp, InnerUse use) {
  if (!use.supplies_guess && get(KSPGetInitialGuessNonzero, ksp))
    throw NotRecordable{ksp, "a nonzero guess is recorded only in a smoother"};
}

// A bypass replaces only the method, so KSPSolve() must have nothing else to do.
bool can_be_bypassed(Reading &reading, KSP ksp) {
  const bool does_more = has_steps_around_method(ksp) || needs_of_observers(ksp) == ObserverNeeds::more ||
                         has_null_space(ksp) || needs_set_up(ksp) || get(PCGetFailedReason, pc_of(ksp)) != PC_NOERROR;
  return reading.agree_on(reading.kept<Agreement>(ksp, 2), does_more ? "no" : "").empty();
}

std::intptr_t address_of(const Method *method) { return reinterpret_cast<std::intptr_t>(method); }

Owned<Vec> vector_for(KSP ksp) {
  Vec *vectors = nullptr;
  SG_PETSC(KSPCreateVecs(ksp, 1, &vectors, 0, nullptr));
  Owned<Vec> v = Owned<Vec>::share(vectors[0]);
  SG_PETSC(VecDestroyVecs(1, &vectors));
  return v;
}

}  // namespace

bool has_null_space(KSP ksp) {
  Mat A = matrix_of(pc_of(ksp));
  return get(MatGetNullSpace, A) || get(MatGetTransposeNullSpace, A);
}

OperatorPtr with_null_space_removed(Reading &reading, KSP ksp, bool transposed, const OperatorPtr &preconditioner) {
  Mat A = matrix_of(pc_of(ksp));
  MatNullSpace space = get(transposed ? MatGetTransposeNullSpace : MatGetNullSpace, A);
  if (!space || side_of(ksp) != PC_LEFT) return preconditioner;
  return kept_or_made<ChainOperator>(reading, ksp, transposed, preconditioner, read_null_space(reading, space, A));
}

ObserverNeeds expect_bare_method(Reading &reading, KSP ksp) {
  reading.refuse_if(has_steps_around_method(ksp), ksp,
                    "an inner solver with a guess, scaling or callback around it is not recorded");
  const ObserverNeeds own = needs_of_observers(ksp);
  reading.refuse_if(own == ObserverNeeds::more || (own != ObserverNeeds::nothing && !reading.listeners), ksp,
                    "an inner solver with this monitor or view is not recorded");
  return agree_on_needs(reading, reading.kept<Agreement>(ksp, 1), own);
}

InnerSolvePtr read_inner_solve_or_refuse(Reading &reading, KSP ksp, InnerUse use) {
  refuse_unknown_guess(ksp, use);
  set_up_solver(reading, ksp);
  const Outline::Branch branch(reading.outline, ksp);
  const int earlier_inexact_nodes = reading.inexact_nodes();
  InnerSolvePtr solve = read_method(reading, ksp, use, expect_bare_method(reading, ksp));
  // Multigrid could not gather a smoother with a bypass, and would itself be inexact through the same matrix.
  if (!dynamic_cast<const Smoother *>(solve.get()))
    solve = with_bypass(reading, ksp, variant_of(use), earlier_inexact_nodes, solve);
  // KSPSolve() makes the right-hand side of a singular system consistent.
  Mat A = matrix_of(pc_of(ksp));
  MatNullSpace space = get(use.transposed ? MatGetNullSpace : MatGetTransposeNullSpace, A);
  if (!space) return solve;
  return kept_or_made<ProjectedSolve>(reading, ksp, variant_of(use), read_null_space(reading, space, A), solve);
}

std::optional<SolvePlan> plan_of(const Reading &reading, KSP ksp, bool transposed) {
  const ObserverNeeds needs = needs_of_observers(ksp);
  if (has_steps_around_method(ksp) || has_null_space(ksp) || get(KSPGetInitialGuessNonzero, ksp) ||
      needs == ObserverNeeds::more || (needs != ObserverNeeds::nothing && !reading.listeners) ||
      reading.krylov_depth >= deepest_nesting)
    return std::nullopt;
  const Scoped direction(fields_of(ksp).is_transposed, transposed ? PETSC_TRUE : PETSC_FALSE);
  SolvePlan plan{read_settings(ksp), 0, needs};
  if (plan.read.read_operators || plan.read.structure.checks_on_host) return std::nullopt;
  plan.method = address_of(std::exchange(plan.read.structure.method, nullptr)) - address_of(&methods::preonly);
  return plan;
}

InnerSolvePtr read_planned_solve(Reading &reading, PetscObject keeper, KSP own, InnerUse use, SolvePlan plan,
                                 const SolveOperators &operators) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): all ranks have loaded the same library.
  plan.read.structure.method = reinterpret_cast<const Method *>(address_of(&methods::preonly) + plan.method);
  if (plan.needs != ObserverNeeds::nothing) listen_to(reading, keeper, own, plan.needs, plan.read);
  return read_krylov_solve(reading, keeper, own, use, plan.read, operators);
}

InnerSolvePtr make_host_solve(Reading &reading, KSP ksp, InnerUse use, const Cause &cause) {
  reading.note_host_step(cause, object(ksp));
  const Index size = reading.size_of(row_layout(matrix_of(pc_of(ksp))));
  return reading.kept<Memo<HostSolve>>(ksp, variant_of(use))
      .get(reading, Hash().add(row_layout(matrix_of(pc_of(ksp)))->n).add(id_of(use.parent)), [&] {
        Owned<Vec> b = vector_for(ksp);
        Owned<Vec> x = duplicate(b);
        const auto vectors = std::make_shared<HostVectors>(reading.team(), std::move(b), std::move(x));
        HostSolve::Code solve = [=, team = reading.team()](const Scalar *from, auto guess, Scalar *to) {
          team->tell(&guess);
          vectors->pass(from, to, [&](Vec right_hand_side, Vec solution) {
            guess ? copy_to_vec(*team, *guess, solution) : SG_PETSC(VecZeroEntries(solution));
            SG_PETSC((use.transposed ? KSPSolveTranspose : KSPSolve)(ksp, right_hand_side, solution));
            if (use.parent) SG_PETSC(KSPCheckSolve(ksp, use.parent, solution));
          });
        };
        return std::make_shared<HostSolve>(size, reading.team()->service(Team::Reach::all_ranks, std::move(solve)));
      });
}

InnerSolvePtr read_inner_solve(Reading &reading, KSP ksp, InnerUse use) {
  refuse_unknown_guess(ksp, use);
  const int earlier_inexact_nodes = reading.inexact_nodes();
  InnerSolvePtr solve;
  const Cause cause = reading.refusal_of([&] { solve = read_inner_solve_or_refuse(reading, ksp, use); });
  if (cause.empty()) return solve;
  solve = make_host_solve(reading, ksp, use, cause);
  return can_be_bypassed(reading, ksp) ? with_bypass(reading, ksp, variant_of(use), earlier_inexact_nodes, solve)
                                       : solve;
}

}  // namespace shellgraph
