#include "petsc/base/objects.hpp"

#include <memory>

namespace shellgraph {
namespace {

using Attachment = std::unique_ptr<void, void (*)(void *)>;

#if PETSC_VERSION_GE(3, 25, 0)
PetscErrorCode destroy_attachment(void *place) {
#else
PetscErrorCode destroy_attachment(void **place) {
#endif
  delete *reinterpret_cast<Attachment **>(place);
  return PETSC_SUCCESS;
}

}  // namespace

void *find_attachment(PetscObject owner, const char *key) {
  PetscObject container = nullptr;
  SG_PETSC(PetscObjectQuery(owner, key, &container));
  if (!container) return nullptr;
  void *attachment = nullptr;
  SG_PETSC(PetscContainerGetPointer(reinterpret_cast<PetscContainer>(container), &attachment));
  return static_cast<Attachment *>(attachment)->get();
}

void set_attachment(PetscObject owner, const char *key, void *value, void (*destroy)(void *)) {
  Owned<PetscContainer> container;
  if (value) {
    auto attachment = std::make_unique<Attachment>(value, destroy);
    SG_PETSC(PetscContainerCreate(PETSC_COMM_SELF, container.out()));
    SG_PETSC(PetscContainerSetCtxDestroy(container, destroy_attachment));
    SG_PETSC(PetscContainerSetPointer(container, attachment.release()));
  }
  SG_PETSC(PetscObjectCompose(owner, key, object(container.get())));
}

}  // namespace shellgraph
