#include "petsc/mat/untouched_vector.hpp"

#include <cstdlib>
#include <memory>

#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/internals/objects.hpp"

namespace shellgraph {
namespace {

struct UntouchedArray {
  static constexpr const char *key = "shellgraph untouched array";

  std::unique_ptr<void, void (*)(void *)> memory{nullptr, std::free};
};

PetscErrorCode duplicate_untouched(Vec model, Vec *copy) {
  return SG_BOUNDARY([&] { *copy = untouched_vector(get(VecGetLayout, model)).release(); });
}

PetscErrorCode duplicate_several_untouched(Vec model, PetscInt count, Vec **copies) {
  PetscFunctionBegin;
  PetscCall(PetscMalloc1(count, copies));
  for (PetscInt k = 0; k < count; ++k) PetscCall(VecDuplicate(model, &(*copies)[k]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

// PETSc would write the zeros itself, whereas calloc() takes fresh pages as they are.
Owned<Vec> untouched_vector(PetscLayout layout) {
  UntouchedArray array;
  array.memory.reset(std::calloc(layout->n + 1, sizeof(PetscScalar)));
  if (!array.memory) throw std::bad_alloc();
  const auto *entries = static_cast<PetscScalar *>(array.memory.get());
  const PetscInt block_size = get(PetscLayoutGetBlockSize, layout);
  const WithoutOptions internal;
  Owned<Vec> v;
  SG_PETSC(ranks_of(layout->comm) == 1
               ? VecCreateSeqWithArray(layout->comm, block_size, layout->n, entries, v.out())
               : VecCreateMPIWithArray(layout->comm, block_size, layout->n, layout->N, entries, v.out()));
  attached<UntouchedArray>(v.get()) = std::move(array);
  install_hook(v.get(), functions_of(v.get()).duplicate, duplicate_untouched);
  install_hook(v.get(), functions_of(v.get()).duplicatevecs, duplicate_several_untouched);
  return v;
}

}  // namespace shellgraph
