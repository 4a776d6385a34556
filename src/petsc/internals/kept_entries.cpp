#include "petsc/internals/kept_entries.hpp"

#include <petsc/private/matimpl.h>
#include <petscshellgraph.h>

#include <iterator>
#include <utility>

#include "petsc/base/hooks.hpp"
#include "petsc/base/options.hpp"
#include "petsc/base/process_state.hpp"

namespace shellgraph {
namespace {

// PETSc knows a shell, and the types that it builds on one, by its destructor, so theirs cannot be replaced.
constexpr MatType kept_types[] = {
    MATSEQAIJ,       MATMPIAIJ,       MATSEQAIJCUSPARSE, MATMPIAIJCUSPARSE,   MATSEQBAIJ,        MATMPIBAIJ,
    MATSEQSBAIJ,     MATMPISBAIJ,     MATSEQSELL,        MATMPISELL,          MATSEQDENSE,       MATMPIDENSE,
    MATSEQDENSECUDA, MATMPIDENSECUDA, MATDIAGONAL,       MATCONSTANTDIAGONAL, MATNEST,           MATIS,
    MATSEQAIJPERM,   MATMPIAIJPERM,   MATSEQAIJSELL,     MATMPIAIJSELL,       MATSCHURCOMPLEMENT};

struct StockConstructors {
  PetscErrorCode (*of_type[std::size(kept_types)])(Mat) = {};
};

// What MatSetType() destroys or resets.
struct KeptEntries {
  static constexpr const char *key = "shellgraph kept entries";

  Owned<Mat> holder;  // A matrix of the same type, which owns the arrays meanwhile. Null if there is nothing to keep.
  _p_Mat before;      // Only its flags and functions are read.
  Owned<MatNullSpace> null_space, near_null_space;
  std::string vector_type;
};

bool has_type_option(Mat A) { return string_option(object(A), "-mat_type") == MATSHELLGRAPH; }

void swap_entries(Mat A, Mat B) {
  std::swap(A->data, B->data);
  std::swap(A->spptr, B->spptr);
  std::swap(A->stash, B->stash);
  std::swap(A->bstash, B->bstash);
}

void set_entries_aside(Mat A, MatType type) {
  auto &kept = attached<KeptEntries>(A);
  kept = {
      {}, *A, Owned<MatNullSpace>::share(A->nullsp), Owned<MatNullSpace>::share(A->nearnullsp), get(MatGetVecType, A)};
  if (!A->preallocated && has_type(A, {MATSEQAIJ, MATMPIAIJ})) return;  // It is as good as a new matrix.
  Owned<Mat> holder;
  SG_PETSC(MatCreate(comm_of(A), holder.out()));
  SG_PETSC(MatSetType(holder, type));
  swap_entries(A, kept.holder = std::move(holder));
}

// MatHeaderMerge() hides the matrix's type and attachments from its destructor, so each type has a hook of its own.
template <std::size_t type>
PetscErrorCode destroy_old_type(Mat A) {
  return SG_BOUNDARY([&] {
    const auto destroy = original(A, destroy_old_type<type>);
    const bool only_changes_type = object(A)->refct > 0 && has_type(A, {kept_types[type]});
    if (only_changes_type && has_type_option(A)) set_entries_aside(A, kept_types[type]);
    SG_PETSC(destroy(A));
  });
}

template <std::size_t type>
PetscErrorCode construct_kept_type(Mat A) {
  return SG_BOUNDARY([&] {
    SG_PETSC(process_state<StockConstructors>().of_type[type](A));
    install_hook(A, A->ops->destroy, destroy_old_type<type>);
  });
}

template <std::size_t... types>
void wrap_kept_types(std::index_sequence<types...> /*all*/) {
  PetscErrorCode (*const wrappers[])(Mat) = {construct_kept_type<types>...};
  for (const std::size_t type : {types...}) {
    auto &stock = process_state<StockConstructors>().of_type[type];
    SG_PETSC(PetscFunctionListFind(MatList, kept_types[type], &stock));
    if (stock) SG_PETSC(MatRegister(kept_types[type], wrappers[type]));
  }
}

}  // namespace

void keep_entries_across_type_option() {
  SG_PETSC(KSPInitializePackage());  // It registers the Schur complement.
  wrap_kept_types(std::make_index_sequence<std::size(kept_types)>());
}

bool restore_kept_entries(Mat A) {
  auto *kept = find<KeptEntries>(A);
  // Each MatSetType() moves this state on. So they are stale if the matrix was given some other type in between.
  const bool is_current = kept && A->nonzerostate == kept->before.nonzerostate + 1;
  require(is_current || A->nonzerostate <= 1 || !has_type_option(A), Error::Kind::unsupported,
          "PETSc has emptied this matrix for -mat_type shellgraph from a private or pushed options database; for this "
          "type of matrix, put -mat_shellgraph there instead");
  if (!is_current || !kept->holder) {
    require(A->insertmode == NOT_SET_VALUES, Error::Kind::state,
            "Changing the type has dropped values that were not yet assembled; set the type before the values");
    return false;
  }
  const _p_Mat &before = kept->before;
  SG_PETSC(MatSetType(A, object(kept->holder.get())->type_name));
  SG_PETSC(MatSetVecType(A, kept->vector_type.c_str()));
  swap_entries(A, kept->holder);
  *A->ops = *before.ops;
  A->nullsp = kept->null_space.release();
  A->nearnullsp = kept->near_null_space.release();
  A->preallocated = before.preallocated;
  A->assembled = before.assembled;
  A->was_assembled = before.was_assembled;
  A->nonzerostate = before.nonzerostate;
#ifdef PETSC_HAVE_DEVICE
  A->offloadmask = before.offloadmask;
  A->boundtocpu = before.boundtocpu;
#endif
  detach<KeptEntries>(A);
  return true;
}

}  // namespace shellgraph
