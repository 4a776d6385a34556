#include "petsc/report/view.hpp"

#include <iomanip>
#include <set>
#include <sstream>

#include "petsc/base/assembly_logs.hpp"
#include "petsc/base/report.hpp"
#include "petsc/report/advice.hpp"
#include "petsc/report/assembly_clock.hpp"
#include "petsc/report/tree.hpp"

namespace shellgraph {
namespace {

struct RunClock {
  double start = MPI_Wtime();
};

// The application's locale must not change a decimal point.
std::ostringstream plain_stream() {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  return out;
}

std::vector<std::pair<const char *, PetscInt64>> named_counters() {
  const ShellGraphCounters &c = counters();
  return {{"solves", c.solves},   {"stock_solves", c.stock_solves}, {"records", c.records},
          {"updates", c.updates}, {"launches", c.launches},         {"host_steps", c.host_steps}};
}

struct NamedTime {
  const char *words, *key;
  double seconds;
};

std::vector<NamedTime> named_times(const SolverLog &log) {
  return {{"set-up", "set_up", log.set_up_seconds()},
          {"recording", "recording", log.seconds[SolverLog::recording]},
          {"recorded solves", "solves", log.seconds[SolverLog::recorded_solves]},
          {"host steps", "host_steps", log.seconds[SolverLog::host_steps]},
          {"solves in PETSc", "stock_solves", log.seconds[SolverLog::stock_solves]}};
}

std::vector<const SolverLog *> logs_with_solves() {
  std::vector<const SolverLog *> logs;
  for (const SolverLog &log : solver_logs()) {
    if (log.recorded + log.left_to_petsc > 0) logs.push_back(&log);
  }
  return logs;
}

void write_shares(std::ostream &out) {
  double in_petsc = 0;
  for (const SolverLog &log : solver_logs())
    in_petsc += log.seconds[SolverLog::host_steps] + log.seconds[SolverLog::stock_solves];
  const double run = MPI_Wtime() - process_state<RunClock>().start;
  const auto percent = [&](double seconds) { return run > 0 ? 100 * seconds / run : 0; };
  out << std::fixed << std::setprecision(2) << "of the run's " << run << " s, solvers took " << std::setprecision(0)
      << percent(seconds_in_solvers()) << '%';
  if (const auto assembling = seconds_in_assemblies()) out << " and matrix assembly " << percent(*assembling) << '%';
  out << "; what the solvers left to PETSc took " << percent(in_petsc) << "%\n";
}

void write_node(std::ostream &out, const ShownNode &node, int depth) {
  out << std::string(2 * static_cast<std::size_t>(depth), ' ') << node.name;
  if (node.count > 1) out << ", " << node.count << " times";
  const std::string own_cause = node.name + ": ";
  if (node.cause.empty()) {
    out << ": recorded\n";
  } else {
    out << ": on the host: " << node.cause.substr(starts_with(node.cause, own_cause) ? own_cause.size() : 0) << '\n';
  }
  for (const ShownNode &child : node.children) write_node(out, child, depth + 1);
}

void write_solver(std::ostream &out, const SolverLog &log, std::set<std::string> &suggested) {
  out << "solver " << log.name << ": " << log.recorded << " recorded, " << log.left_to_petsc << " left to PETSc\n";
  const char *separator = "  milliseconds: ";
  for (const NamedTime &time : named_times(log))
    out << std::exchange(separator, ", ") << time.words << ' ' << std::fixed << std::setprecision(1)
        << 1e3 * time.seconds;
  out << '\n';
  if (log.tree) write_node(out, shown_tree(*log.tree), 1);
  if (log.left_to_petsc > 0) out << "  left to PETSc: " << log.stock_cause.message() << '\n';
  if (const auto advice = advice_for(log); advice && suggested.insert(advice->option).second)
    out << "  hint: " << advice->reason << "; try " << advice->option << '\n';
}

std::string json_string(std::string_view text) {
  std::ostringstream out = plain_stream();
  for (const char c : text) {
    if (c == '"' || c == '\\') out << '\\';
    if (static_cast<unsigned char>(c) < ' ') {
      out << "\\u" << std::hex << std::setw(4) << std::setfill('0') << int{c};
    } else {
      out << c;
    }
  }
  return '"' + out.str() + '"';
}

std::string json_string_or_null(std::string_view text) { return text.empty() ? "null" : json_string(text); }

template <class Items, class Write>
void write_list(std::ostream &out, const Items &items, const Write &write) {
  const char *separator = "";
  for (const auto &item : items) {
    out << std::exchange(separator, ", ");
    write(item);
  }
}

void write_json(std::ostream &out, const ShownNode &node) {
  out << "{\"name\": " << json_string(node.name) << ", \"count\": " << node.count
      << ", \"host_step\": " << json_string_or_null(node.cause) << ", \"children\": [";
  write_list(out, node.children, [&](const ShownNode &child) { write_json(out, child); });
  out << "]}";
}

void write_json(std::ostream &out, const SolverLog &log) {
  out << "{\"prefix\": " << json_string(log.prefix) << ", \"name\": " << json_string(log.name)
      << ", \"solves\": " << log.recorded << ", \"stock_solves\": " << log.left_to_petsc
      << ", \"stock_cause\": " << json_string_or_null(log.stock_cause.message()) << ", \"seconds\": {";
  write_list(out, named_times(log),
             [&](const NamedTime &time) { out << json_string(time.key) << ": " << time.seconds; });
  out << "}, \"tree\": ";
  log.tree ? write_json(out, shown_tree(*log.tree)) : void(out << "null");
  const auto advice = advice_for(log);
  out << ", \"hint\": "
      << (advice ? "{\"option\": " + json_string(advice->option) + ", \"reason\": " + json_string(advice->reason) + "}"
                 : "null")
      << "}";
}

Owned<PetscViewer> open_viewer(const std::string &file) {
  Owned<PetscViewer> viewer;  // PETSc's standard viewers are gone by the end.
  SG_PETSC(PetscViewerASCIIOpen(PETSC_COMM_WORLD, file.c_str(), viewer.out()));
  return viewer;
}

enum class ViewPlace { nowhere, standard_output, file };

// The option is a boolean, or has the form of PETSc's viewers: [ascii]:FILE[:FORMAT[:append]].
ViewPlace place_of_view() {
  const std::string value = string_option(nullptr, "-shellgraph_view");
  const std::size_t colon = value.find(':');
  if (colon == std::string::npos && value != PETSCVIEWERASCII)
    return bool_option(nullptr, "-shellgraph_view").value_or(false) ? ViewPlace::standard_output : ViewPlace::nowhere;
  require(colon == 0 || value.substr(0, colon) == PETSCVIEWERASCII, Error::Kind::argument,
          "-shellgraph_view writes text only; name its file as :FILE");
  const bool has_file = colon != std::string::npos && colon + 1 < value.size() && value[colon + 1] != ':';
  return has_file ? ViewPlace::file : ViewPlace::standard_output;
}

Owned<PetscViewer> viewer_from_option() {
  Owned<PetscViewer> viewer;
  SG_PETSC(PetscOptionsPushCreateViewerOff(PETSC_FALSE));  // Some frameworks turn viewers off for the whole run.
  SG_PETSC(
      PetscOptionsCreateViewer(PETSC_COMM_WORLD, nullptr, nullptr, "-shellgraph_view", viewer.out(), nullptr, nullptr));
  SG_PETSC(PetscOptionsPopCreateViewerOff());
  return viewer;
}

void say_if_nothing_was_recorded() {
  const bool was_asked_for = counters().stock_solves > 0 || matrix_option(nullptr).value_or(false) ||
                             string_option(nullptr, "-dm_mat_type") == MATSHELLGRAPH;
  if (!was_asked_for || counters().solves + counters().launches > 0) return;
  std::string cause = "the program made no solve with a KSP that it applies to";
  if (const auto logs = logs_with_solves(); !logs.empty()) {
    const auto is_shorter = [](const SolverLog *a, const SolverLog *b) {
      return a->seconds[SolverLog::stock_solves] < b->seconds[SolverLog::stock_solves];
    };
    cause = (*std::max_element(logs.begin(), logs.end(), is_shorter))->stock_cause.message();
  }
  if (!has_given_notice_of(cause)) notice(PETSC_COMM_WORLD, "no solve was recorded: " + cause);
}

}  // namespace

void start_view() {
  process_state<RunClock>();
  if (place_of_view() != ViewPlace::nowhere || optional_string_option(nullptr, "-shellgraph_json"))
    start_assembly_clock();
}

void view_report(PetscViewer viewer) {
  std::ostringstream out = plain_stream();
  write_shares(out);
  out << "backend=" << name_of_reported_backend();
  for (const auto &[name, value] : named_counters()) out << ' ' << name << '=' << value;
  out << '\n';
  if (const auto [ranks, owners] = reported_ranks_and_owners(); owners < ranks)
    out << describe_teams(ranks, owners) << '\n';
  for (const std::string &cause : noted_causes()) out << cause << '\n';
  std::set<std::string> suggested;
  for (const SolverLog *log : logs_with_solves()) write_solver(out, *log, suggested);
  for (const auto &[matrix, count] : process_state<AssemblyLogs>().replayed)
    out << "matrix " << matrix << ": " << count << (count == 1 ? " replayed assembly\n" : " replayed assemblies\n");
  std::istringstream lines(out.str());
  for (std::string line; std::getline(lines, line);)
    SG_PETSC(PetscViewerASCIIPrintf(viewer, "shellgraph: %s\n", line.c_str()));
}

std::string report_as_json() {
  std::ostringstream out = plain_stream();
  out << "{\"backend\": " << json_string(name_of_reported_backend())
      << ", \"owners\": " << reported_ranks_and_owners().second << ", \"counters\": {";
  write_list(out, named_counters(),
             [&](const auto &counter) { out << json_string(counter.first) << ": " << counter.second; });
  out << "}, \"replayed_assemblies\": " << process_state<AssemblyLogs>().all_replayed();
  const auto assembling = seconds_in_assemblies();
  out << ", \"assembly_seconds\": ";
  assembling ? out << *assembling : out << "null";
  out << ", \"causes\": [";
  write_list(out, noted_causes(), [&](const std::string &cause) { out << json_string(cause); });
  out << "], \"solvers\": [";
  write_list(out, logs_with_solves(), [&](const SolverLog *log) { write_json(out, *log); });
  out << "]}";
  return out.str();
}

void finish_report() {
  const ViewPlace place = place_of_view();
  if (place == ViewPlace::nowhere) {
    say_if_nothing_was_recorded();
  } else {
    view_report(place == ViewPlace::file ? viewer_from_option() : open_viewer("stdout"));
  }
  if (const auto file = optional_string_option(nullptr, "-shellgraph_json"))
    SG_PETSC(PetscViewerASCIIPrintf(open_viewer(file->empty() ? "stdout" : *file), "%s\n", report_as_json().c_str()));
}

}  // namespace shellgraph
