// Random programs must give stock PETSc's results. A failure is shrunk to a simpler program with the same difference.
//
// -differential_cases sets how many run, and -differential_first the seed of the first. Without the former, a few run
// on well-behaved matrices.
#include <cmath>
#include <map>

#include "random_run.hpp"

namespace differential {
namespace {

PetscReal tolerance_for(const Case &drawn) { return by_precision(drawn.problem.is_tame() ? 1e-6 : 1e-4, 1e-2); }

bool has_no_result(KSPConvergedReason reason) {
  return reason == KSP_DIVERGED_NANORINF || reason == KSP_DIVERGED_PC_FAILED;
}

// Which test a residual of about zero passes first is a matter of rounding. Whether a NaN is blamed on the
// preconditioner depends on which inner solver meets it first.
KSPConvergedReason kind_of(KSPConvergedReason reason) {
  if (has_no_result(reason)) return KSP_DIVERGED_NANORINF;
  return reason == KSP_CONVERGED_ATOL || reason == KSP_CONVERGED_HAPPY_BREAKDOWN ? KSP_CONVERGED_RTOL : reason;
}

bool are_close(Vec actual, Vec expected, PetscReal tolerance) {
  PetscReal sizes[2] = {};
  OK(VecNorm(actual, NORM_1, &sizes[0]));
  OK(VecNorm(expected, NORM_1, &sizes[1]));
  if (!std::isfinite(sizes[0]) || !std::isfinite(sizes[1])) return std::isfinite(sizes[0]) == std::isfinite(sizes[1]);
  const auto difference = copy_of(actual);
  OK(VecAXPY(difference, -1, expected));
  OK(VecNorm(difference, NORM_1, &sizes[0]));
  return sizes[0] <= tolerance * sizes[1];
}

bool is_spoilt(const Observation &seen) {
  PetscReal size = 0;
  if (!seen.vectors.empty()) OK(VecNorm(seen.vectors.back(), NORM_1, &size));
  return has_no_result(seen.reason) || !std::isfinite(size);
}

// Empty if they agree.
std::string difference_between(const Observation &actual, const Observation &expected, PetscReal tolerance) {
  if (!actual.error.empty()) return actual.error;
  if (kind_of(actual.reason) != kind_of(expected.reason))
    return words({KSPConvergedReasons[actual.reason], "in place of", KSPConvergedReasons[expected.reason]});
  if (has_no_result(expected.reason)) return "";
  if (actual.iterations != expected.iterations) return "the number of iterations";
  for (std::size_t k = 0; k < std::min(actual.history.size(), expected.history.size()); ++k) {
    if (actual.history[k] == 0) break;  // At an exact solution, PETSc's BiCGStab repeats its last norm.
    if (std::abs(actual.history[k] - expected.history[k]) > tolerance * (expected.history[k] + expected.history[0]))
      return "the residual norms";
  }
  if (actual.vectors.size() != expected.vectors.size()) return "the number of calls to the monitor";
  for (std::size_t k = 0; k < expected.vectors.size(); ++k) {
    if (!are_close(actual.vectors[k], expected.vectors[k], tolerance)) return "a vector";
  }
  if (is_spoilt(expected)) return "";
  return on_some_rank(actual.inner_results != expected.inner_results) ? "an inner solver's result" : "";
}

// Whether stock's own result at that step changes when the case's numbers do in their last digits.
bool depends_on_rounding(const Case &drawn, std::size_t step, const Observation &expected) {
  constexpr int trials = 12;
  for (int trial = 1; trial <= trials; ++trial) {
    const auto perturbed = run_case(drawn, false, {std::ldexp(PETSC_MACHINE_EPSILON, trial - 1), trial});
    if (perturbed.size() <= step || !difference_between(perturbed[step], expected, tolerance_for(drawn) / 30).empty())
      return true;
  }
  return false;
}

// A breakdown needs a rare rounding, which stock may not meet in any trial. A fault would survive a perturbation.
bool is_gone_when_perturbed(const Case &drawn, std::size_t step, const Observation &expected) {
  for (int trial = 1; trial <= 3; ++trial) {
    const auto perturbed = run_case(drawn, true, {PETSC_MACHINE_EPSILON, trial});
    if (perturbed.size() > step && perturbed[step].alarm.empty() &&
        difference_between(perturbed[step], expected, tolerance_for(drawn)).empty())
      return true;
  }
  return false;
}

struct Verdict {
  std::string text;
  bool is_failure = false;
  std::string details{};
};

Verdict judge(Case drawn) {
  const std::vector<Observation> expected = run_case(drawn, false);
  const bool has_error = !expected.back().error.empty();
  if (has_error) drawn.steps.resize(expected.size() - 1);
  const std::vector<Observation> actual = run_case(drawn, true);
  Verdict verdict{has_error ? "agree until stock's " + expected.back().error.substr(0, 60) : "agree"};
  bool has_failed = false;
  for (std::size_t step = 0; step < actual.size(); ++step) {
    const std::string difference = difference_between(actual[step], expected[step], tolerance_for(drawn));
    has_failed |= step > 0 && has_no_result(expected[step - 1].reason);
    const std::string &alarm = actual[step].alarm;
    if (difference.empty() && alarm.empty()) continue;
    if (difference.empty() && !drawn.problem.is_tame() && alarm.find("PCApply") != std::string::npos) {
      verdict = {"agree, with a preconditioner that is too ill-conditioned to verify"};
      continue;
    }
    if (has_failed && is_spoilt(expected[step])) return {"agree until stock's inner solvers keep an earlier failure"};
    const bool has_zero_residual =
        drawn.problem.values == "diagonal" || drawn.steps[step].use == "zero right-hand side";
    if (has_zero_residual && is_spoilt(expected[step]) && !is_spoilt(actual[step]))
      return {"agree until stock fails on a residual of zero"};
    drawn.steps.resize(step + 1);
    if (actual[step].error.empty() && depends_on_rounding(drawn, step, expected[step]))
      return {"agree until stock's own result depends on rounding"};
    if (actual[step].error.empty() && is_gone_when_perturbed(drawn, step, expected[step]))
      return {"agree until the plugin alone meets a rare rounding"};
    return {difference.empty() ? "an alarm: " + alarm.substr(0, alarm.find(')') + 1) : difference, true,
            "\n  ours: " + actual[step].text() + "\n  stock: " + expected[step].text()};
  }
  return verdict;
}

// Simplifies one choice after another, for as long as the same difference remains.
Case shrink(Choices choices, bool only_tame, const std::string &difference) {
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    choices.nontrivial.clear();
    draw_case(choices, world_size(), only_tame);
    for (const std::string &name : std::set<std::string>(choices.nontrivial)) {
      Choices simpler = choices;
      simpler.simplified.insert(name);
      if (judge(draw_case(simpler, world_size(), only_tame)).text != difference) continue;
      choices = simpler;
      has_shrunk = true;
    }
  }
  return draw_case(choices, world_size(), only_tame);
}

TEST(Differential, RandomProgramsGiveStocksResults) {
  PetscInt first = 0, cases = 8;
  PetscBool is_long_run = PETSC_FALSE, shows_cases = PETSC_FALSE;
  OK(PetscOptionsGetInt(nullptr, nullptr, "-differential_first", &first, nullptr));
  OK(PetscOptionsGetInt(nullptr, nullptr, "-differential_cases", &cases, &is_long_run));
  OK(PetscOptionsGetBool(nullptr, nullptr, "-differential_view", &shows_cases, nullptr));
  // With CUDA matrices, stock keeps old values in places. docs/guarantees.md lists them.
  if (std::string(matrix_type()) != MATAIJ && !is_long_run) GTEST_SKIP();
  PetscInt recorded_cases = 0;
  std::map<std::string, int> tally;
  for (PetscInt seed = first; seed < first + cases; ++seed) {
    Choices choices(seed);
    const Case drawn = draw_case(choices, world_size(), !is_long_run);
    if (shows_cases)
      OK(PetscFPrintf(PETSC_COMM_WORLD, PETSC_STDERR, "Case %" PetscInt_FMT ": %s\n", seed, drawn.text().c_str()));
    const Counted counted;
    const Verdict verdict = judge(drawn);
    if (counted.since().solves > 2 * counted.since().stock_solves) ++recorded_cases;
    ++tally[verdict.text];
    if (shows_cases) OK(PetscFPrintf(PETSC_COMM_WORLD, PETSC_STDERR, "%s\n", verdict.text.c_str()));
    if (!verdict.is_failure) continue;
    const Case simplest = shrink(choices, !is_long_run, verdict.text);
    const std::string details = judge(simplest).details;
    if (world_rank() == 0)
      ADD_FAILURE() << "Case " << seed << " differs in " << verdict.text << "\n" << simplest.text() << details;
  }
  for (const auto &[text, count] : tally) OK(PetscPrintf(PETSC_COMM_WORLD, "%6d %s\n", count, text.c_str()));
  EXPECT_GE(tally["agree"], cases / 2);
  // Cases are counted, since one with many inner solves in PETSc would outweigh the solves of all others.
  EXPECT_GE(3 * recorded_cases, 2 * cases);
}

}  // namespace
}  // namespace differential
