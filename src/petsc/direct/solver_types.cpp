#include "petsc/direct/solver_types.hpp"

#include <map>
#include <tuple>

#include "petsc/base/hooks.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/direct/blocks.hpp"
#include "petsc/direct/choice.hpp"
#include "petsc/direct/direct_factor.hpp"
#include "petsc/direct/packages.hpp"
#include "petsc/internals/factor_matrix.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

using CreateFactor = PetscErrorCode(Mat, MatFactorType, Mat *);
using OrderMatrix = PetscErrorCode(Mat, MatOrderingType, IS *, IS *);

constexpr const char *replaced_packages[] = {MATSOLVERPETSC,   MATSOLVERCUSPARSE,     MATSOLVERMUMPS,
                                             MATSOLVERSUPERLU, MATSOLVERSUPERLU_DIST, MATSOLVERUMFPACK};
// Each also serves the types whose names start with its own.
constexpr const char *factored_types[] = {MATSEQAIJ,   MATMPIAIJ,   MATSEQBAIJ, MATMPIBAIJ,
                                          MATSEQSBAIJ, MATMPISBAIJ, MATNEST};
constexpr const char *factoring_preconditioners[] = {PCLU, PCCHOLESKY};

// What PETSc's registries held before.
struct StockFactoring {
  std::map<std::tuple<std::size_t, std::string, MatFactorType>, CreateFactor *> creators;  // By package and types.
  PetscErrorCode (*constructors[2])(PC) = {};
  OrderMatrix *nested_dissection = nullptr, *natural_order = nullptr;
};

struct FactoringSetUp {
  PC pc = nullptr;  // The one that is under way.
};

// The preconditioner that is making a separate factor of A, if there is one.
PC preconditioner_factoring(Mat A) {
  PC pc = process_state<FactoringSetUp>().pc;
  return pc && preconditioning_matrix_of(pc) == A && !get(PCFactorGetUseInPlace, pc) ? pc : nullptr;
}

PetscErrorCode set_up_factoring(PC pc) {
  return SG_BOUNDARY([&] {
    const Scoped under_way(process_state<FactoringSetUp>().pc, pc);
    SG_PETSC(original(pc, set_up_factoring)(pc));
  });
}

template <int type>
PetscErrorCode construct_factoring(PC pc) {
  return SG_BOUNDARY([&] {
    SG_PETSC(process_state<StockFactoring>().constructors[type](pc));
    install_hook(pc, functions_of(pc).setup, set_up_factoring);
  });
}

// -pc_factor_nonzeros_along_diagonal changes the ordering of any other matrix.
bool has_solid_diagonal(Mat A) {
  Owned<Vec> diagonal;
  PetscReal smallest = 0;
  SG_PETSC(MatCreateVecs(A, nullptr, diagonal.out()));
  SG_PETSC(MatGetDiagonal(A, diagonal));
  SG_PETSC(VecAbs(diagonal));
  SG_PETSC(VecMin(diagonal, nullptr, &smallest));
  return smallest > 1e-10;
}

// A preconditioner orders the matrix before the symbolic factorization, which takes longer than all of our work.
PetscErrorCode order_or_postpone(Mat A, MatOrderingType type, IS *rows, IS *columns) {
  return SG_BOUNDARY([&] {
    const auto &stock = process_state<StockFactoring>();
    PC pc = preconditioner_factoring(A);
    const bool postpones =
        pc && may_stand_in_for(A, object(pc)) && find<DirectFactor>(factor_of(pc)) && has_solid_diagonal(A);
    SG_PETSC((postpones ? stock.natural_order : stock.nested_dissection)(A, type, rows, columns));
    if (postpones) attached<PostponedOrdering>(*rows);
  });
}

void start_factoring(Mat factor, Mat A, IS rows, IS columns, const MatFactorInfo &settings) {
  SymbolicCall call{Owned<Mat>::share(A), Owned<IS>::share(rows), Owned<IS>::share(columns), settings};
  PC owner = preconditioner_factoring(A);
  if (std::string_view(get(MatFactorGetSolverType, factor)) == own_solver_type)
    return DirectFactor::take_over(factor, owner, std::move(call), settings_of_own_type(factor, A, owner));
  auto &direct = attached<DirectFactor>(factor);
  if (const auto chosen = direct.was_left_to_package() ? std::nullopt : choose_to_stand_in(factor, A, settings, owner))
    return DirectFactor::take_over(factor, owner, std::move(call), *chosen);
  direct.leave_to_package();
  // PETSc is now to compute the ordering that it was asked for.
  const Scoped<PC> without_postponing(process_state<FactoringSetUp>().pc, nullptr);
  factor_symbolically(factor, call);
}

PetscErrorCode start_lu(Mat factor, Mat A, IS rows, IS columns, const MatFactorInfo *settings) {
  return SG_BOUNDARY([&] { start_factoring(factor, A, rows, columns, *settings); });
}

PetscErrorCode start_cholesky(Mat factor, Mat A, IS order, const MatFactorInfo *settings) {
  return SG_BOUNDARY([&] { start_factoring(factor, A, order, nullptr, *settings); });
}

void watch_factor(Mat factor, MatFactorType type) {
  const FactorFunctions slots = functions_of_factor(factor);
  attached<DirectFactor>(factor);
  type == MAT_FACTOR_LU ? install_hook(factor, slots.lufactorsymbolic, start_lu)
                        : install_hook(factor, slots.choleskyfactorsymbolic, start_cholesky);
}

PetscErrorCode create_own_factor(Mat A, MatFactorType type, Mat *factor) {
  return SG_BOUNDARY([&] {
    *factor = make_bare_factor(A, type, own_solver_type).release();
    watch_factor(*factor, type);
  });
}

template <std::size_t package>
PetscErrorCode create_package_factor(Mat A, MatFactorType type, Mat *factor) {
  return SG_BOUNDARY([&] {
    for (const auto &creator : process_state<StockFactoring>().creators) {
      const auto &key = creator.first;
      if (std::get<0>(key) != package || std::get<2>(key) != type || !starts_with(type_of(A), std::get<1>(key)))
        continue;
      SG_PETSC(creator.second(A, type, factor));
      if (!*factor) return;
      watch_factor(*factor, type);
      return watch_package_functions(*factor);
    }
  });
}

template <std::size_t package>
void wrap_package() {
  const char *name = replaced_packages[package];
  std::vector<const char *> matrix_types(std::begin(factored_types), std::end(factored_types));
  if (std::string_view(name) == MATSOLVERCUSPARSE) matrix_types = {MATSEQAIJCUSPARSE};
  for (const char *matrix_type : matrix_types) {
    for (const MatFactorType type : {MAT_FACTOR_LU, MAT_FACTOR_CHOLESKY}) {
      CreateFactor *create = nullptr;
      SG_PETSC(MatSolverTypeGet(name, matrix_type, type, nullptr, nullptr, &create));
      if (!create) continue;
      process_state<StockFactoring>().creators[{package, matrix_type, type}] = create;
      SG_PETSC(MatSolverTypeRegister(name, matrix_type, type, create_package_factor<package>));
    }
  }
}

template <std::size_t... packages>
void wrap_packages(std::index_sequence<packages...> /*all*/) {
  (wrap_package<packages>(), ...);
}

}  // namespace

void register_direct_solver() {
  auto &stock = process_state<StockFactoring>();
  SG_PETSC(MatInitializePackage());
  SG_PETSC(PCInitializePackage());
  wrap_packages(std::make_index_sequence<std::size(replaced_packages)>());
  for (const char *matrix_type : factored_types) {
    for (const MatFactorType type : {MAT_FACTOR_LU, MAT_FACTOR_CHOLESKY})
      SG_PETSC(MatSolverTypeRegister(own_solver_type, matrix_type, type, create_own_factor));
  }
  PetscErrorCode (*const constructors[])(PC) = {construct_factoring<0>, construct_factoring<1>};
  for (int type = 0; type < 2; ++type) {
    SG_PETSC(PetscFunctionListFind(PCList, factoring_preconditioners[type], &stock.constructors[type]));
    SG_PETSC(PCRegister(factoring_preconditioners[type], constructors[type]));
  }
  SG_PETSC(PetscFunctionListFind(MatOrderingList, MATORDERINGND, &stock.nested_dissection));
  SG_PETSC(PetscFunctionListFind(MatOrderingList, MATORDERINGNATURAL, &stock.natural_order));
  SG_PETSC(MatOrderingRegister(MATORDERINGND, order_or_postpone));
  watch_parents_of_blocks();
}

}  // namespace shellgraph
