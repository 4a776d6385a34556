#include "petsc/plugin/overrides.hpp"

#include <sstream>

#include "petsc/base/events.hpp"
#include "petsc/base/options.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/solver.hpp"

namespace shellgraph {
namespace {

bool is_listed(PetscFunctionList types, const std::string &name) {
  PetscErrorCode (*constructor)(void *) = nullptr;
  SG_PETSC(PetscFunctionListFind(types, name.c_str(), &constructor));
  return constructor != nullptr;
}

// The option is a list of OLD:NEW. Gives an empty name if the object's type stays.
std::string replacement_for(PetscObject subject, PetscFunctionList types) {
  auto value = optional_string_option(subject, "-shellgraph_replace");
  if (!value) value = optional_string_option(nullptr, "-shellgraph_replace");
  if (!value) return "";
  const auto refuse = [&] {
    throw Error(Error::Kind::argument,
                "-shellgraph_replace needs pairs of KSP or PC types, as in lgmres:gmres, not '" + *value + "'");
  };
  if (value->empty()) refuse();
  std::istringstream pairs(*value);
  for (std::string pair; std::getline(pairs, pair, ',');) {
    const std::size_t colon = pair.find(':');
    const std::string old_type = pair.substr(0, colon);
    std::string new_type = colon == std::string::npos ? "" : pair.substr(colon + 1);
    const auto has_both = [&](PetscFunctionList list) {
      return is_listed(list, old_type) && is_listed(list, new_type);
    };
    if (!has_both(KSPList) && !has_both(PCList)) refuse();
    if (old_type == type_of(subject) && old_type != new_type && has_both(types)) return new_type;
  }
  return "";
}

void replace_preconditioner(PC pc) {
  if (const std::string type = replacement_for(object(pc), PCList); !type.empty())
    SG_PETSC(PCSetType(pc, type.c_str()));
  if (!has_type(pc, {PCCOMPOSITE})) return;  // Any other has a KSP around its parts.
  for (PetscInt k = 0; k < get(PCCompositeGetNumberPC, pc); ++k) {
    PC part = nullptr;
    SG_PETSC(PCCompositeGetPC(pc, k, &part));
    replace_preconditioner(part);
  }
}

void replace_method(KSP ksp) {
  const std::string type = replacement_for(object(ksp), KSPList);
  if (type.empty()) return;
  const bool has_restart = composed<PetscErrorCode(KSP, PetscInt *)>(ksp, "KSPGMRESGetRestart_C") != nullptr;
  const PetscInt restart = has_restart ? get(KSPGMRESGetRestart, ksp) : 0;
  SG_PETSC(KSPSetType(ksp, type.c_str()));
  if (has_restart) SG_PETSC(KSPGMRESSetRestart(ksp, restart));
  get(KSPGetNormType, ksp);  // This resolves the norm and the side, which KSPSetUp() has done for the old type.
}

struct Lag {
  static constexpr const char *key = "shellgraph lag";

  PetscInt period = 1;
  PetscInt solves = 0;  // Since the latest set-up.
};

struct LagListeners {
  bool are_on = false;
};

void enforce_lag(PetscObject solver, PetscInt finished_solves) {
  auto *lag = find<Lag>(solver);
  if (!lag) return;
  lag->solves = (lag->solves + finished_solves) % lag->period;
  SG_PETSC(KSPSetReusePreconditioner(reinterpret_cast<KSP>(solver), lag->solves > 0 ? PETSC_TRUE : PETSC_FALSE));
}

void start_lag(KSP ksp) {
  const auto value = optional_string_option(object(ksp), "-shellgraph_lag");
  if (!value) return;
  PetscInt period = 0;
  if (!value->empty()) SG_PETSC(PetscOptionsStringToInt(value->c_str(), &period));
  require(period > 0, Error::Kind::argument, "-shellgraph_lag must be a positive number of solves");
  require(PetscDefined(USE_LOG), Error::Kind::unsupported, "-shellgraph_lag needs a PETSc with logging");
  attached<Lag>(ksp).period = period;
  if (std::exchange(process_state<LagListeners>().are_on, true)) return;
  // SNES decides on reuse before each KSPSetUp(). Other programs may change the matrix and skip that call.
  listen_to_events({"KSPSetUp"}, [](PetscObject solver, PetscObject) { enforce_lag(solver, 0); }, {});
  listen_to_events({"KSPSolve", "KSPSolveTranspos"}, {},
                   [](PetscObject solver, PetscObject) { enforce_lag(solver, 1); });
}

}  // namespace

void apply_overrides(KSP ksp) {
  start_lag(ksp);
  if (PC pc = pc_of(ksp)) replace_preconditioner(pc);
  replace_method(ksp);
}

}  // namespace shellgraph
