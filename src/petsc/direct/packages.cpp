#include "petsc/direct/packages.hpp"

#include <algorithm>
#include <vector>

#include "petsc/base/hooks.hpp"
#include "petsc/direct/direct_factor.hpp"

namespace shellgraph {
namespace {

constexpr const char *own_function = "the program calls one of that package's own functions";
constexpr PetscInt last_mumps_control = 60;

bool only_tunes_mumps(PetscInt control, PetscInt value) {
  constexpr PetscInt printing = 4, transposing = 9;
  // Output streams, orderings, scaling, refinement, memory, threads, and how arrays are distributed.
  constexpr PetscInt tuning[] = {1, 2, 3, 6, 7, 8, 10, 12, 13, 14, 15, 16, 18, 20, 21, 22, 23, 27, 28, 29, 48, 49, 58};
  if (control == printing) return value <= 1;
  if (control == transposing) return value == 1;
  return value == 0 || std::count(std::begin(tuning), std::end(tuning), control) > 0;
}

PetscErrorCode set_mumps_integer(Mat factor, PetscInt control, PetscInt value) {
  return SG_BOUNDARY([&] {
    attached<DirectFactor>(factor).needs_package |= !only_tunes_mumps(control, value);
    SG_PETSC(original(factor, set_mumps_integer)(factor, control, value));
  });
}

// The first two are the thresholds of pivoting and of refinement.
PetscErrorCode set_mumps_real(Mat factor, PetscInt control, PetscReal value) {
  return SG_BOUNDARY([&] {
    attached<DirectFactor>(factor).needs_package |= control > 2;
    SG_PETSC(original(factor, set_mumps_real)(factor, control, value));
  });
}

PetscErrorCode set_schur_indices(Mat factor, IS indices) {
  return SG_BOUNDARY([&] {
    attached<DirectFactor>(factor).needs_package = true;
    if (DirectFactor *direct = DirectFactor::of(factor)) direct->hand_back(own_function);
    SG_PETSC(original(factor, set_schur_indices)(factor, indices));
  });
}

// The number tells hooks with the same arguments apart.
template <int number, class... Arguments>
PetscErrorCode call_on_all_ranks(Mat factor, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    if (DirectFactor *direct = DirectFactor::of(factor)) direct->hand_back(own_function);
    SG_PETSC(original(factor, call_on_all_ranks<number, Arguments...>)(factor, arguments...));
  });
}

// Many programs call MUMPS's getters on one rank alone, and MUMPS cannot factor without the others.
bool has_package_done_its_work(Mat factor) {
  DirectFactor *direct = DirectFactor::of(factor);
  return !direct || direct->try_to_hand_back(own_function);
}

enum class MumpsArray { control, own_statistics, global_statistics };

// Without MUMPS, the facts about the matrix come from our factors, and the measures of MUMPS's own work are zero.
template <MumpsArray array, class Value>
PetscErrorCode get_from_mumps(Mat factor, PetscInt number, Value *value) {
  return SG_BOUNDARY([&] {
    constexpr bool is_integer = std::is_same_v<Value, PetscInt>;
    const DirectFactor *direct = DirectFactor::of(factor);
    const bool asks_for_status =
        is_integer && array != MumpsArray::control && number <= 2 && direct && !direct->is_block();
    if (!direct || (!asks_for_status && has_package_done_its_work(factor)) || array == MumpsArray::control)
      return SG_PETSC(original(factor, get_from_mumps<array, Value>)(factor, number, value));
    *value = 0;
    if (!is_integer || array != MumpsArray::global_statistics) return;
    const std::int64_t entries = direct->summary().entries;
    if (number == 12) *value = static_cast<Value>(std::max<std::int64_t>(direct->summary().negative_pivots, 0));
    // MUMPS gives a large count as a negative number of millions.
    if (number == 3 || number == 9 || number == 20 || number == 29)
      *value = static_cast<Value>(entries <= INT32_MAX ? entries : -entries / 1000000);
  });
}

PetscErrorCode get_null_pivots(Mat factor, PetscInt *count, PetscInt **rows) {
  return SG_BOUNDARY([&] {
    if (has_package_done_its_work(factor)) return SG_PETSC(original(factor, get_null_pivots)(factor, count, rows));
    *count = 0;
    *rows = nullptr;
  });
}

std::optional<PetscInt> mumps_option(Mat factor, PetscInt control) {
  const auto text = optional_string_option(object(factor), ("-mat_mumps_icntl_" + std::to_string(control)).c_str());
  if (!text || text->empty()) return std::nullopt;
  return get(PetscOptionsStringToInt, text->c_str());
}

std::string_view package_of(Mat factor) { return get(MatFactorGetSolverType, factor); }

}  // namespace

void watch_package_functions(Mat factor) {
  install_hook(factor, "MatFactorSetSchurIS_C", set_schur_indices);
  install_hook(factor, "MatMumpsSetIcntl_C", set_mumps_integer);
  install_hook(factor, "MatMumpsSetCntl_C", set_mumps_real);
  install_hook(factor, "MatMumpsGetIcntl_C", get_from_mumps<MumpsArray::control, PetscInt>);
  install_hook(factor, "MatMumpsGetCntl_C", get_from_mumps<MumpsArray::control, PetscReal>);
  install_hook(factor, "MatMumpsGetInfo_C", get_from_mumps<MumpsArray::own_statistics, PetscInt>);
  install_hook(factor, "MatMumpsGetRinfo_C", get_from_mumps<MumpsArray::own_statistics, PetscReal>);
  install_hook(factor, "MatMumpsGetInfog_C", get_from_mumps<MumpsArray::global_statistics, PetscInt>);
  install_hook(factor, "MatMumpsGetRinfog_C", get_from_mumps<MumpsArray::global_statistics, PetscReal>);
  install_hook(factor, "MatMumpsGetNullPivots_C", get_null_pivots);
  install_hook(factor, "MatMumpsGetInverse_C", call_on_all_ranks<0, Mat>);
  install_hook(factor, "MatMumpsGetInverseTranspose_C", call_on_all_ranks<1, Mat>);
  install_hook(factor, "MatSuperluDistGetDiagU_C", call_on_all_ranks<2, PetscScalar *>);
}

bool has_options_for_package(Mat factor) {
  const char *const names[] = {"-mat_mumps_cntl_3",           "-mat_mumps_cntl_4",      "-mat_mumps_cntl_5",
                               "-mat_mumps_cntl_7",           "-mat_mumps_view_info",   "-mat_superlu_conditionnumber",
                               "-mat_superlu_pivotgrowth",    "-mat_superlu_printstat", "-mat_superlu_dist_printstat",
                               "-mat_superlu_dist_statprint", "-mat_umfpack_droptol",   "-mat_umfpack_prl"};
  const std::string start = "-mat_" + std::string(package_of(factor)) + "_";
  for (const char *name : names) {
    if (starts_with(name, start) && optional_string_option(object(factor), name)) return true;
  }
  for (PetscInt control = 1; package_of(factor) == MATSOLVERMUMPS && control <= last_mumps_control; ++control) {
    if (const auto value = mumps_option(factor, control); value && !only_tunes_mumps(control, *value)) return true;
  }
  return false;
}

void accept_tuning_options(Mat factor) {
  // A framework may clear its options before the factor is handed back.
  auto *set_integer = composed<PetscErrorCode(Mat, PetscInt, PetscInt)>(factor, "MatMumpsSetIcntl_C");
  for (const PetscInt memory_control : {14, 22, 23}) {
    if (const auto value = set_integer ? mumps_option(factor, memory_control) : std::nullopt)
      SG_PETSC(set_integer(factor, memory_control, *value));
  }
  // Looking an option up keeps it out of -options_left.
  PetscInt count = 0;
  char **names = nullptr, **values = nullptr;
  SG_PETSC(PetscOptionsLeftGet(nullptr, &count, &names, &values));
  const std::vector<std::string> unused(names, names + count);
  SG_PETSC(PetscOptionsLeftRestore(nullptr, &count, &names, &values));
  const std::string start =
      (prefix_of(factor) ? prefix_of(factor) : "") + ("mat_" + std::string(package_of(factor))) + "_";
  for (const std::string &name : unused) {
    if (starts_with(name, start)) optional_string_option(nullptr, ("-" + name).c_str());
  }
}

}  // namespace shellgraph
