#include "petsc/internals/objects.hpp"

#include <dlfcn.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/vecimpl.h>

#include <map>
#include <set>

#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/cuda/written_mark.hpp"

namespace shellgraph {
namespace {

using Code = const void *;

struct Symbol {
  const void *library = nullptr;
  bool is_public = false;  // PETSc's implementations have the type in their names, as MatMult_SeqAIJ has.
};

// Looking a function up is slow, so the answers are kept.
const Symbol &symbol_of(Code code) {
  struct KnownSymbols {
    std::map<Code, Symbol> symbols;
  };
  const auto [known, is_new] = process_state<KnownSymbols>().symbols.try_emplace(code);
  if (Dl_info found{}; is_new && dladdr(code, &found) != 0)
    known->second = {found.dli_fbase, found.dli_saddr == code && !contains(found.dli_sname, "_")};
  return known->second;
}

const void *library_of(Code code) { return symbol_of(code).library; }

// PETSc's library may have any name, and may be split in several. The plugin's counts too, since its hooks stand in for
// some of PETSc's functions.
std::set<const void *> find_stock_libraries() {
  Owned<Mat> A;
  Owned<Vec> v;
  SG_PETSC(MatCreateSeqDense(PETSC_COMM_SELF, 0, 0, nullptr, A.out()));
  // Without an array of its own, since -mpi_linear_solver_server cannot allocate an empty one.
  SG_PETSC(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, 0, nullptr, v.out()));
  return {library_of(reinterpret_cast<Code>(A->ops->mult)), library_of(reinterpret_cast<Code>(v->ops->dot)),
          library_of(reinterpret_cast<Code>(library_of))};
}

template <class... Functions>
bool is_any_replaced(Functions *...functions) {
  static const std::set<const void *> stock = find_stock_libraries();
  return ((functions && stock.count(library_of(reinterpret_cast<Code>(functions))) == 0) || ...);
}

// PETSc's own functions that an application can put into the wrong slot: its public ones, and those of another slot.
class StockProducts {
 public:
  StockProducts() {
    const WithoutOptions internal;
    for (MatType type : {MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ, MATMPIBAIJ, MATSEQDENSE, MATMPIDENSE}) {
      Owned<Mat> fresh;
      SG_PETSC(MatCreate(PETSC_COMM_SELF, fresh.out()));
      SG_PETSC(MatSetType(fresh, type));
      plain_.insert({code_of(fresh->ops->mult), code_of(fresh->ops->multadd)});
      transposed_.insert({code_of(fresh->ops->multtranspose), code_of(fresh->ops->multtransposeadd)});
    }
  }

  bool is_misplaced_in(Mat A) const {
    const _MatOps &ops = *A->ops;
    const bool is_symmetric_type = contains(type_of(A), "sbaij") || contains(type_of(A), "diagonal");
    if (ops.mult && ops.mult == ops.multtranspose && !is_symmetric_type) return true;
    const auto is_wrong = [](auto *function, const std::set<Code> &of_other_slots) {
      return function && (of_other_slots.count(code_of(function)) > 0 || symbol_of(code_of(function)).is_public);
    };
    return is_wrong(ops.mult, transposed_) || is_wrong(ops.multadd, transposed_) ||
           is_wrong(ops.multtranspose, plain_) || is_wrong(ops.multtransposeadd, plain_);
  }

 private:
  template <class Function>
  static Code code_of(Function *function) {
    return reinterpret_cast<Code>(function);
  }

  std::set<Code> plain_, transposed_;
};

struct DeferredVectors {
  const DeferredValues *innermost = nullptr;
};

}  // namespace

PetscObjectState state_of(PetscObject subject) { return subject->state; }
void increase_state(PetscObject subject) { ++subject->state; }

void *fields_after_header(PetscObject subject, int functions) {
  return reinterpret_cast<char *>(subject + 1) + functions * sizeof(void (*)());
}

#ifdef PETSC_HAVE_DEVICE

namespace {

PetscOffloadMask &offload_mask_of(PetscObject subject) {
  return subject->classid == VEC_CLASSID ? reinterpret_cast<Vec>(subject)->offloadmask
                                         : reinterpret_cast<Mat>(subject)->offloadmask;
}

}  // namespace

bool is_current_on_gpu(PetscObject subject) { return PetscOffloadDevice(offload_mask_of(subject)); }

FieldChanges written_mark(PetscObject subject, Place place) {
  static_assert(sizeof(PetscObjectState) == sizeof(std::int64_t) && sizeof(PetscOffloadMask) == sizeof(int));
  // CUDA's hosts are little-endian, so a PetscBool of any size has its value in its first byte.
  PetscBool *has_transpose = subject->classid == MAT_CLASSID ? &reinterpret_cast<Mat>(subject)->transupdated : nullptr;
  return {reinterpret_cast<std::int64_t *>(&subject->state), reinterpret_cast<int *>(&offload_mask_of(subject)),
          place == Place::gpu ? PETSC_OFFLOAD_GPU : PETSC_OFFLOAD_CPU, reinterpret_cast<char *>(has_transpose)};
}

void mark_as_written(PetscObject subject, Place place) { written_mark(subject, place)(); }

void mark_as_copied(PetscObject subject, PetscObjectState state) {
  subject->state = state;
  offload_mask_of(subject) = PETSC_OFFLOAD_BOTH;
}

#else

bool is_current_on_gpu(PetscObject /*subject*/) { return false; }
void mark_as_written(PetscObject subject, Place /*place*/) { increase_state(subject); }
void mark_as_copied(PetscObject subject, PetscObjectState state) { subject->state = state; }

#endif

bool has_own_function(MatNullSpace space) { return space->remove != nullptr; }

bool is_in_petscs_library(const void *function) { return !is_any_replaced(function); }

bool has_replaced_product(Mat A) {
  const _MatOps &ops = *A->ops;
  return is_any_replaced(ops.mult, ops.multtranspose, ops.multadd, ops.multtransposeadd, ops.residual) ||
         process_state<StockProducts>().is_misplaced_in(A);
}

VecFunctions functions_of(Vec v) { return {v->ops->duplicate, v->ops->duplicatevecs}; }

bool has_replaced_inner_product(Vec v) {
  const _VecOps &ops = *v->ops;
  return is_any_replaced(ops.dot, ops.tdot, ops.mdot, ops.norm);
}

bool DeferredValues::can_defer(Vec v) {
  if (!has_type(v, {VECSEQ, VECMPI}) || v->ops->getarray || v->ops->getarrayread || v->ops->getarraywrite) return false;
  Vec local_form = get(VecGhostGetLocalForm, v);
  const bool is_ghosted = local_form && local_form != v;
  SG_PETSC(VecGhostRestoreLocalForm(v, &local_form));
  return !is_ghosted;
}

DeferredValues::DeferredValues(Vec v, std::function<void(Scalar *array)> fill)
    : v_(v), fill_(std::move(fill)), outer_(process_state<DeferredVectors>().innermost) {
  increase_state(object(v));
  install_hook(v, v->ops->getarray, fill_and_get);
  process_state<DeferredVectors>().innermost = this;
}

DeferredValues::~DeferredValues() {
  restore_original(v_, v_->ops->getarray, fill_and_get);
  process_state<DeferredVectors>().innermost = outer_;
}

// A duplicate of the vector inherits this function, and has nothing to be filled with.
PetscErrorCode DeferredValues::fill_and_get(Vec v, PetscScalar **array) {
  return SG_BOUNDARY([&] {
    restore_original(v, v->ops->getarray, fill_and_get);
    *array = *static_cast<PetscScalar **>(v->data);
    for (const DeferredValues *deferred = process_state<DeferredVectors>().innermost; deferred;
         deferred = deferred->outer_) {
      if (deferred->v_ == v) return deferred->fill_(ours(*array));
    }
  });
}

}  // namespace shellgraph
