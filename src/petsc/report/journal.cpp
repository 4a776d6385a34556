#include "petsc/report/journal.hpp"

#include <algorithm>
#include <fstream>
#include <locale>
#include <vector>

#include "comm/team/segment.hpp"
#include "petsc/base/events.hpp"
#include "petsc/base/options.hpp"
#include "petsc/base/process_state.hpp"

namespace shellgraph {
namespace {

enum class SolverEvent { set_up, solve, solve_for_columns };

struct Journal {
  std::vector<int> ranks_of_open_events;
  double start = 0;
  std::ofstream file;  // On the other ranks it is not open, and ignores what is written.
};

std::vector<PetscReal> norms_of_solution(SolverEvent event, PetscObject solution) {
  std::vector<PetscReal> norms(1);
  if (event == SolverEvent::solve) {
    SG_PETSC(VecNorm(reinterpret_cast<Vec>(solution), NORM_2, norms.data()));
  } else {
    Mat X = reinterpret_cast<Mat>(solution);
    norms.resize(static_cast<std::size_t>(column_layout(X)->N));
    SG_PETSC(MatGetColumnNorms(X, NORM_2, norms.data()));
  }
  return norms;
}

void begin_event(PetscObject solver, PetscObject /*x*/) {
  auto &journal = process_state<Journal>();
  if (journal.ranks_of_open_events.empty()) journal.start = MPI_Wtime();
  journal.ranks_of_open_events.push_back(ranks_of(comm_of(solver)));
}

template <SolverEvent event>
void end_event(PetscObject solver, PetscObject x) {
  auto &journal = process_state<Journal>();
  auto &open = journal.ranks_of_open_events;
  if (open.empty()) return;
  const int ranks = open.back();
  open.pop_back();
  if (open.empty()) journal.file << "time " << MPI_Wtime() - journal.start << '\n';
  // Under -mpi_linear_solver_server, a solve inside one on fewer ranks is outermost on the others, and takes a norm.
  const bool is_inner = std::any_of(open.begin(), open.end(), [&](int around) { return around >= ranks; });
  if (is_inner || event == SolverEvent::set_up) return;
  KSP ksp = reinterpret_cast<KSP>(solver);
  for (const PetscReal norm : norms_of_solution(event, x)) {
    journal.file << "solve " << get(KSPGetConvergedReason, ksp) << ' ' << get(KSPGetIterationNumber, ksp) << ' '
                 << static_cast<double>(norm) << ' ' << (prefix_of(ksp) ? prefix_of(ksp) : "") << '\n';
  }
  journal.file.flush();  // Some programs never call PetscFinalize().
}

}  // namespace

void start_journal() {
  const auto name = optional_string_option(nullptr, "-shellgraph_journal");
  if (!name) return;
  require(PetscDefined(USE_LOG), Error::Kind::unsupported, "-shellgraph_journal needs a PETSc with logging");
  auto &journal = process_state<Journal>();
  if (rank_in(PETSC_COMM_WORLD) == 0) {
    journal.file.open(*name, std::ios::app);
    if (!journal.file) throw Error(Error::Kind::argument, "Cannot write to -shellgraph_journal " + *name);
  }
  journal.file.imbue(std::locale::classic());
  journal.file.precision(17);
  listen_to_events({"KSPSetUp", "PCSetUp", "PCSetUpOnBlocks"}, begin_event, end_event<SolverEvent::set_up>);
  listen_to_events({"KSPSolve", "KSPSolveTranspos"}, begin_event, end_event<SolverEvent::solve>);
  listen_to_events({"KSPMatSolve", "KSPMatSolveTrans"}, begin_event, end_event<SolverEvent::solve_for_columns>);
}

}  // namespace shellgraph
