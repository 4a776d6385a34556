#include "petsc/mat/mat_type.hpp"

#include <petscshellgraph.h>

#include <set>
#include <sstream>

#include "petsc/base/process_state.hpp"
#include "petsc/internals/chosen_type.hpp"
#include "petsc/internals/kept_entries.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/mat/floor.hpp"
#include "petsc/mat/mirror.hpp"
#include "petsc/shell/block_multiply.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/streams/devices.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

constexpr std::string_view type_option = "mat_type";

struct Adopted {
  static constexpr const char *key = "shellgraph adopted";

  bool is_by_option = false;  // Then a later option can take it back.
};

struct Withdrawn {
  static constexpr const char *key = "shellgraph withdrawn";
};

bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// The names of the -mat_shellgraph options that stand for -mat_type shellgraph.
struct ReplacedOptions {
  std::set<std::string> names;
  // While the plugin sets an option, the database reports here the name under which it was stored.
  std::string *name_just_set = nullptr;
};
std::set<std::string> &replaced_options() { return process_state<ReplacedOptions>().names; }

// PetscOptionsSetValue() adds a pushed prefix, as while YAML is read. There is no getter for it, but it shows in the
// name that is stored.
void set_option_by_full_name(const std::string &name) {
  std::string stored = name;
  const Scoped watching(process_state<ReplacedOptions>().name_just_set, &stored);
  SG_PETSC(PetscOptionsSetValue(nullptr, name.c_str(), nullptr));
  const std::size_t prefix_length = stored.size() - name.size();
  if (prefix_length == 0) return;
  SG_PETSC(PetscOptionsClearValue(nullptr, std::string(stored).c_str()));
  SG_PETSC(PetscOptionsSetValue(nullptr, ("-" + name.substr(1 + prefix_length)).c_str(), nullptr));
}

bool is_fresh_aij(Mat A) {
  return has_type(A, {MATSEQAIJ, MATMPIAIJ, MATSEQAIJCUSPARSE, MATMPIAIJCUSPARSE}) && !has_ever_had_values(A);
}

// aijcusparse takes every vector for a CUDA one, and an optimized PETSc does not check: with host vectors its results
// are silently wrong. So it is picked only where the program's vectors are CUDA vectors.
bool has_cuda_vectors(Mat A) {
  DM dm = nullptr;
  VecType type = get(MatGetVecType, A);
  SG_PETSC(MatGetDM(A, &dm));
  if (dm) SG_PETSC(DMGetVecType(dm, &type));
  if (type && contains(type, "cuda")) return has_device_vectors();
  const std::string for_dm = string_option(nullptr, "-dm_vec_type");
  const bool is_for_dm = string_option(nullptr, "-dm_mat_type") == MATSHELLGRAPH;
  return !dm && contains(is_for_dm ? for_dm : string_option(nullptr, "-vec_type"), "cuda") && has_device_vectors();
}

template <const char *const *name, class... Arguments>
PetscErrorCode become_shell(Mat A, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    if (!is_fresh_aij(A)) return;
    const bool was_set_up = is_preallocated(A);
    SG_PETSC(MatSetType(A, MATSHELL));
    enable_shell(A);
    if (was_set_up || row_layout(A)->n >= 0 || row_layout(A)->N >= 0) SG_PETSC(MatSetUp(A));
    SG_PETSC(composed<PetscErrorCode(Mat, Arguments...)>(A, *name)(A, arguments...));
  });
}

const char *const set_operation = "MatShellSetOperation_C";
const char *const set_context = "MatShellSetContext_C";
const char *const set_vec_type = "MatShellSetVecType_C";
const char *const manage_shifts = "MatShellSetManageScalingShifts_C";

void adopt_fresh(Mat A) {
  anticipate_solves_with(A, Options::read());
  adopt(A);
}

void let_become_shell(Mat A) {
  compose(A, set_operation, become_shell<&set_operation, MatOperation, void (*)()>);
  compose(A, set_context, become_shell<&set_context, void *>);
  compose(A, set_vec_type, become_shell<&set_vec_type, VecType>);
  compose(A, manage_shifts, become_shell<&manage_shifts>);
}

void choose_aijcusparse(Mat A) {
  SG_PETSC(MatSetType(A, "aijcusparse"));
  guard_chosen_type(A);
}

PetscErrorCode construct_shellgraph(Mat A) {
  return SG_BOUNDARY([&] {
    allow_plain_mpi();
    // The old type has been destroyed, but its name is still there.
    SG_PETSC(PetscObjectChangeTypeName(object(A), nullptr));
    if (restore_kept_entries(A)) return adopt(A);
    has_cuda_vectors(A) ? choose_aijcusparse(A) : SG_PETSC(MatSetType(A, MATAIJ));
    adopt_fresh(A);
    let_become_shell(A);
  });
}

PetscErrorCode handle_options(PetscObject subject, PetscOptionItems options, void * /*context*/) {
  return SG_BOUNDARY([&] {
    auto *A = reinterpret_cast<Mat>(subject);
    if (!bool_option(subject, "-mat_shellgraph").value_or(false)) return;
    // Only the type opts a callback in to capture. The launcher gives the other option to programs that know nothing.
    const bool has_type_option =
        replaced_options().count("-" + std::string(prefix_of(A) ? prefix_of(A) : "") + "mat_shellgraph") > 0;
    if (has_type(A, {MATSHELL})) return has_type_option ? enable_shell(A) : void();
    if (!is_fresh_aij(A)) {
      if (!find<Adopted>(A)) attached<Adopted>(A).is_by_option = true;
      return;
    }
    if (!is_preallocated(A) && has_type(A, {MATSEQAIJ, MATMPIAIJ}) && has_cuda_vectors(A)) {
      choose_aijcusparse(A);
      if (functions_of(A).setfromoptions) SG_PETSC(functions_of(A).setfromoptions(A, options));
    }
    adopt_fresh(A);
    if (has_type_option) let_become_shell(A);
  });
}

// MatSetType() converts an assembled matrix whose type's name starts the new one's, as "shell" does.
PetscErrorCode convert_shell(Mat A, MatType /*type*/, MatReuse reuse, Mat *converted) {
  return SG_BOUNDARY([&] {
    if (reuse == MAT_INITIAL_MATRIX) SG_PETSC(MatDuplicate(A, MAT_COPY_VALUES, converted));
    if (reuse == MAT_REUSE_MATRIX) SG_PETSC(MatCopy(A, *converted, SAME_NONZERO_PATTERN));
    enable_shell(reuse == MAT_INPLACE_MATRIX ? A : *converted);
  });
}

const char *const wrapped_types[] = {MATSEQAIJ, MATMPIAIJ, MATSHELL};

struct MatConstructors {
  PetscErrorCode (*stock[3])(Mat) = {};
};

template <int type>
PetscErrorCode construct(Mat A) {
  return SG_BOUNDARY([&] {
    forget_shell(A);
    SG_PETSC(process_state<MatConstructors>().stock[type](A));
    SG_PETSC(PetscObjectAddOptionsHandler(object(A), handle_options, nullptr, nullptr));
    if (!has_type(A, {MATSHELL})) return;
    compose(A, "MatConvert_shell_shellgraph_C", convert_shell);
    watch_product_operations(A);
  });
}

}  // namespace

void adopt(Mat A) {
  allow_plain_mpi();
  attached<Adopted>(A).is_by_option = false;
  show_mirror_in_view(A);
}

void set_withdrawn(Mat A, bool is_withdrawn) { is_withdrawn ? (void)attached<Withdrawn>(A) : detach<Withdrawn>(A); }

bool is_adopted(Mat A) {
  if (find<Withdrawn>(A)) return false;
  const auto *adopted = find<Adopted>(A);
  if ((adopted && !adopted->is_by_option) || is_captured_shell(A)) return true;
  return matrix_option(object(A)).value_or(adopted != nullptr) || matrix_option(nullptr).value_or(false) ||
         string_option(nullptr, "-dm_mat_type") == MATSHELLGRAPH;
}

void take_over_type_option(const char *name, const char *value) {
  // The name lies in the database, which is about to change.
  const std::string option = name[0] == '-' ? name : std::string("-") + name;
  if (std::string *name_just_set = process_state<ReplacedOptions>().name_just_set) return void(*name_just_set = option);
  replaced_options().erase(option);  // If it is one of those, the application has now set or cleared it itself.
  if (!value || !*value || !ends_with(option, type_option)) return;
  const bool asks = std::string_view(value) == MATSHELLGRAPH;
  if (asks) allow_plain_mpi();
  if (ends_with(option, "dm_mat_type")) return;  // A DM gives the type only to new matrices.
  const std::string replacement = option.substr(0, option.size() - type_option.size()) + "mat_shellgraph";
  if (asks) {
    replaced_options().insert(replacement);
    SG_PETSC(PetscOptionsClearValue(nullptr, option.c_str()));
    set_option_by_full_name(replacement);
  } else if (replaced_options().erase(replacement) > 0) {
    SG_PETSC(PetscOptionsClearValue(nullptr, replacement.c_str()));
  }
}

void wrap_mat_types() {
  SG_PETSC(MatRegister(MATSHELLGRAPH, construct_shellgraph));
  keep_entries_across_type_option();
  PetscErrorCode (*const constructors[])(Mat) = {construct<0>, construct<1>, construct<2>};
  for (int type = 0; type < 3; ++type) {
    SG_PETSC(PetscFunctionListFind(MatList, wrapped_types[type], &process_state<MatConstructors>().stock[type]));
    SG_PETSC(MatRegister(wrapped_types[type], constructors[type]));
  }
  char *all = nullptr;
  SG_PETSC(PetscOptionsGetAll(nullptr, &all));
  std::istringstream words(all);
  SG_PETSC(PetscFree(all));
  for (std::string name, value; words >> value; name = value) {
    if (starts_with(name, "-")) take_over_type_option(name.c_str(), value.c_str());
    if (ends_with(value, "_shellgraph")) allow_plain_mpi();
  }
}

}  // namespace shellgraph
