#include "petsc/shell/cuda/types_text.hpp"

#include "petsc/base/objects.hpp"

namespace shellgraph {
namespace {

constexpr const char *real_scalar = R"(
typedef PetscReal PetscScalar;
__device__ inline PetscScalar load_(const PetscScalar *p) { return __ldg(p); }
__device__ inline PetscReal PetscRealPart(PetscScalar a) { return a; }
__device__ inline PetscReal PetscImaginaryPart(PetscScalar) { return 0; }
__device__ inline PetscScalar PetscConj(PetscScalar a) { return a; }
__device__ inline PetscReal PetscAbsScalar(PetscScalar a) { return fabs(a); }
)";

// Any number converts to it, so that `inside ? x[i] : 0` compiles. Division scales, so that it does not overflow early.
constexpr const char *complex_scalar = R"(
struct alignas(2 * sizeof(PetscReal)) PetscScalar {
  PetscReal re_, im_;
  PetscScalar() = default;
  __device__ constexpr PetscScalar(PetscReal re, PetscReal im = 0) : re_(re), im_(im) {}
};
__device__ inline PetscScalar load_(const PetscScalar *p) {
  const auto parts = __ldg(reinterpret_cast<const RealPair_ *>(p));
  return {parts.x, parts.y};
}
#define PETSC_i PetscScalar(0, 1)
__device__ inline PetscScalar PetscCMPLX(PetscReal re, PetscReal im) { return {re, im}; }
__device__ inline PetscReal PetscRealPart(PetscScalar a) { return a.re_; }
__device__ inline PetscReal PetscImaginaryPart(PetscScalar a) { return a.im_; }
__device__ inline PetscScalar PetscConj(PetscScalar a) { return {a.re_, -a.im_}; }
__device__ inline PetscReal PetscAbsScalar(PetscScalar a) { return hypot(a.re_, a.im_); }
__device__ inline bool operator==(PetscScalar a, PetscScalar b) { return a.re_ == b.re_ && a.im_ == b.im_; }
__device__ inline bool operator!=(PetscScalar a, PetscScalar b) { return !(a == b); }
__device__ inline PetscScalar operator+(PetscScalar a) { return a; }
__device__ inline PetscScalar operator-(PetscScalar a) { return {-a.re_, -a.im_}; }
__device__ inline PetscScalar operator+(PetscScalar a, PetscScalar b) { return {a.re_ + b.re_, a.im_ + b.im_}; }
__device__ inline PetscScalar operator-(PetscScalar a, PetscScalar b) { return {a.re_ - b.re_, a.im_ - b.im_}; }
__device__ inline PetscScalar operator*(PetscReal a, PetscScalar b) { return {a * b.re_, a * b.im_}; }
__device__ inline PetscScalar operator*(PetscScalar a, PetscReal b) { return b * a; }
__device__ inline PetscScalar operator*(PetscScalar a, PetscScalar b) {
  return {a.re_ * b.re_ - a.im_ * b.im_, a.re_ * b.im_ + a.im_ * b.re_};
}
__device__ inline PetscScalar operator/(PetscScalar a, PetscReal b) { return {a.re_ / b, a.im_ / b}; }
__device__ inline PetscScalar operator/(PetscScalar a, PetscScalar b) {
  const PetscReal size = fmax(fabs(b.re_), fabs(b.im_));
  const PetscScalar unit = b / size;
  return a / size * PetscConj(unit) / (unit.re_ * unit.re_ + unit.im_ * unit.im_);
}
template <class B_> __device__ PetscScalar &operator+=(PetscScalar &a, B_ b) { return a = a + b; }
template <class B_> __device__ PetscScalar &operator-=(PetscScalar &a, B_ b) { return a = a - b; }
template <class B_> __device__ PetscScalar &operator*=(PetscScalar &a, B_ b) { return a = a * b; }
template <class B_> __device__ PetscScalar &operator/=(PetscScalar &a, B_ b) { return a = a / b; }
)";

}  // namespace

std::string petsc_types_text() {
  const std::string real = sizeof(Real) == 4 ? "float" : "double";
  const std::string integer = sizeof(PetscInt) == 4 ? "int" : "long long";
  return "typedef " + integer + " PetscInt;\ntypedef " + real + " PetscReal;\ntypedef " + real + "2 RealPair_;" +
         (is_complex ? complex_scalar : real_scalar);
}

}  // namespace shellgraph
