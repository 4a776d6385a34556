// Owning PETSc's objects, and attaching ours to them.
#pragma once

#include <petscmat.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "comm/mpi.hpp"
#include "petsc/base/errors.hpp"
#include "runtime/types.hpp"

#if defined(SHELLGRAPH_HAVE_CUDA) && defined(PETSC_HAVE_CUDA)
#define SHELLGRAPH_CAPTURES_CALLBACKS 1
#endif

namespace shellgraph {

static_assert(sizeof(Scalar) == sizeof(PetscScalar));
inline Scalar *ours(PetscScalar *values) { return reinterpret_cast<Scalar *>(values); }
inline const Scalar *ours(const PetscScalar *values) { return reinterpret_cast<const Scalar *>(values); }
// A single PetscScalar may be less aligned than a complex Scalar must be.
inline Scalar scalar_of(PetscScalar value) {
  Scalar copy;
  std::memcpy(static_cast<void *>(&copy), &value, sizeof(copy));
  return copy;
}
inline PetscScalar *theirs(Scalar *values) { return reinterpret_cast<PetscScalar *>(values); }

template <class Handle>
PetscObject object(Handle handle) {
  return reinterpret_cast<PetscObject>(handle);
}

// Gives what a PETSc getter with one result stores.
template <class Result, class Handle, class Argument>
Result get(PetscErrorCode (*getter)(Handle, Result *), Argument subject) {
  Result result{};
  SG_PETSC(getter(subject, &result));
  return result;
}

template <class Handle>
MPI_Comm comm_of(Handle handle) {
  return get(PetscObjectGetComm, object(handle));
}

// Unlike an address, an id is never used again.
template <class Handle>
PetscObjectId id_of(Handle handle) {
  return object(handle) ? get(PetscObjectGetId, object(handle)) : 0;
}

// The name of the object's type, which is empty until a type is set. A name that is not empty is null-terminated.
template <class Handle>
std::string_view type_of(Handle handle) {
  const char *name = get(PetscObjectGetType, object(handle));
  return name ? name : "";
}

template <class Handle>
const char *prefix_of(Handle handle) {
  return get(PetscObjectGetOptionsPrefix, object(handle));
}

inline PetscLayout row_layout(Mat A) {
  PetscLayout layout = nullptr;
  SG_PETSC(MatGetLayouts(A, &layout, nullptr));
  return layout;
}

inline PetscLayout column_layout(Mat A) {
  PetscLayout layout = nullptr;
  SG_PETSC(MatGetLayouts(A, nullptr, &layout));
  return layout;
}

inline bool is_known_to_be_symmetric(Mat A) {
  PetscBool is_known = PETSC_FALSE;
  PetscBool is_symmetric = PETSC_FALSE;
  SG_PETSC(MatIsSymmetricKnown(A, &is_known, &is_symmetric));
  return is_known && is_symmetric;
}

inline bool is_known_to_be_positive_definite(Mat A) {
  PetscBool is_known = PETSC_FALSE;
  PetscBool is_definite = PETSC_FALSE;
  SG_PETSC(MatIsSPDKnown(A, &is_known, &is_definite));
  return is_known && is_definite;
}

inline void assemble(Mat A) {
  SG_PETSC(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  SG_PETSC(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
}

template <class Handle>
bool has_type(Handle handle, std::initializer_list<std::string_view> types) {
  return std::find(types.begin(), types.end(), type_of(handle)) != types.end();
}

inline bool starts_with(std::string_view text, std::string_view start) { return text.substr(0, start.size()) == start; }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool makes_cuda_vectors(Mat A) { return contains(get(MatGetVecType, A), "cuda"); }

template <class Handle>
std::string describe(Handle handle) {
  return Subject::of(object(handle)).name();
}

template <class Handle>
void require_object(Handle handle, PetscClassId kind, const char *name) {
  if (!handle || get(PetscObjectGetClassId, object(handle)) != kind) {
    throw Error(Error::Kind::argument,
                std::string("The argument ") + name + " is null or not an object of the right class");
  }
}

// One reference to a PETSc object.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Owned &&other) noexcept : handle_(other.release()) {}
  Owned &operator=(Owned &&other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ && !PetscFinalizeCalled) (void)PetscObjectDereference(object(handle_));
  }

  static Owned share(Handle handle) {
    Owned owned;
    SG_PETSC(PetscObjectReference(object(handle)));
    owned.handle_ = handle;
    return owned;
  }

  operator Handle() const { return handle_; }
  Handle get() const { return handle_; }
  Handle operator->() const { return handle_; }
  // For a call that creates the object.
  Handle *out() {
    *this = Owned();
    return &handle_;
  }
  Handle release() { return std::exchange(handle_, nullptr); }

 private:
  Handle handle_ = nullptr;
};

void *find_attachment(PetscObject owner, const char *key);
// Null removes the attachment.
void set_attachment(PetscObject owner, const char *key, void *value, void (*destroy)(void *));

// An attachment is state of ours that is destroyed with a PETSc object, so it must not hold a reference to that object.
template <class T, class Handle>
T *find(Handle owner, const char *key = T::key) {
  return static_cast<T *>(find_attachment(object(owner), key));
}

template <class T, class Handle>
T &attached(Handle owner, const char *key = T::key) {
  if (T *found = find<T>(owner, key)) return *found;
  auto *created = new T();
  set_attachment(object(owner), key, created, [](void *value) { delete static_cast<T *>(value); });
  return *created;
}

template <class T, class Handle>
void detach(Handle owner, const char *key = T::key) {
  set_attachment(object(owner), key, nullptr, nullptr);
}

template <class Function, class Handle>
Function *composed(Handle owner, const char *name) {
  Function *function = nullptr;
  SG_PETSC(PetscObjectQueryFunction(object(owner), name, &function));
  return function;
}

template <class Function, class Handle>
void compose(Handle owner, const char *name, Function *function) {
  SG_PETSC(PetscObjectComposeFunction(object(owner), name, function));
}

inline Index local_index(PetscInt64 size) {
  if (size > max_local_size) throw Error(Error::Kind::unsupported, "A local size is past the kernels' 32-bit indices");
  return static_cast<Index>(size);
}

}  // namespace shellgraph
