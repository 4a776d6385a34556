#include "petsc/ksp/listener.hpp"

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/ksp/settings.hpp"

namespace shellgraph {

ObserverNeeds agree_on_needs(Reading &reading, Agreement &agreement, ObserverNeeds own) {
  // The length of the text stands for the needs.
  return static_cast<ObserverNeeds>(
      reading.agree_on(agreement, std::string(static_cast<std::size_t>(own), '+')).size());
}

void measure_for(ObserverNeeds needs, Structure &structure) {
  structure.reports_true_norm = needs == ObserverNeeds::true_norms;
}

void Listener::take(const Report &report) {
  if (!ksp_) return;
  const SolveFields fields = fields_of(ksp_);
  const auto norm = static_cast<PetscReal>(report.norm);
  switch (static_cast<Report::Kind>(report.kind)) {
    case Report::unwritten: break;
    case Report::true_norm: true_norms_.residual = norm; break;
    case Report::right_hand_side_norm: true_norms_.right_hand_side = norm; break;
    case Report::normal_equations_norm: store_normal_equations_norm(ksp_, norm); break;
    case Report::matrix_norm: store_matrix_norm(ksp_, norm); break;
    case Report::start: restart_history_if_wanted(ksp_); break;
    case Report::method_norm:
      fields.iterations = report.iteration;
      fields.norm = norm;
      if (keeps_history_) add_to_history(ksp_, norm);
      call_monitors(ksp_, report.iteration, norm, true_norms_);
      break;
    case Report::outcome:
      fields.iterations = report.iteration;
      fields.reason = petsc_reason(static_cast<Reason>(report.detail));
      SG_PETSC(KSPConvergedReasonViewFromOptions(ksp_));
      break;
  }
}

}  // namespace shellgraph
