// The arithmetic types, which follow the PETSc build, and their operations on the CPU and the GPU.
#pragma once

#include <petscconf.h>

#include <cmath>
#include <cstddef>
#include <cstdint>

#if defined(PETSC_USE_COMPLEX) && defined(SHELLGRAPH_HAVE_CUDA)
#include <cuda/std/complex>
#elif defined(PETSC_USE_COMPLEX)
#include <complex>
#endif

#ifdef __CUDACC__
#define SG_HD __host__ __device__
#else
#define SG_HD
#endif

namespace shellgraph {

// Local indices are 32 bits wide in every build, because index traffic is a large part of a sparse product.
using Index = std::int32_t;
// Leaves room for a grid's stride past the last index.
constexpr Index max_local_size = INT32_MAX - (1 << 24);

#if defined(PETSC_USE_REAL_SINGLE)
using Real = float;
constexpr Real epsilon = 0x1p-23F;
#elif defined(PETSC_USE_REAL_DOUBLE)
using Real = double;
constexpr Real epsilon = 0x1p-52;
#else
#error "shellgraph needs a PETSc in single or double precision"
#endif

#ifdef PETSC_USE_COMPLEX
#ifdef SHELLGRAPH_HAVE_CUDA
using Scalar = cuda::std::complex<Real>;
#else
using Scalar = std::complex<Real>;
#endif
constexpr bool is_complex = true;
SG_HD inline Real real_part(Scalar a) { return a.real(); }
SG_HD inline Real imaginary_part(Scalar a) { return a.imag(); }
SG_HD inline Scalar conjugate(Scalar a) { return {a.real(), -a.imag()}; }
SG_HD inline Real magnitude(Scalar a) { return std::hypot(a.real(), a.imag()); }
SG_HD inline Real square(Scalar a) { return a.real() * a.real() + a.imag() * a.imag(); }
#else
using Scalar = Real;
constexpr bool is_complex = false;
SG_HD inline Real real_part(Scalar a) { return a; }
SG_HD inline Real imaginary_part(Scalar /*a*/) { return 0; }
SG_HD inline Scalar conjugate(Scalar a) { return a; }
SG_HD inline Real magnitude(Scalar a) { return std::fabs(a); }
SG_HD inline Real square(Scalar a) { return a * a; }
#endif

constexpr int reals_per_scalar = is_complex ? 2 : 1;

SG_HD inline bool is_finite(Scalar a) { return std::isfinite(real_part(a)) && std::isfinite(imaginary_part(a)); }
SG_HD inline bool is_zero(Scalar a) { return a == Scalar(0); }
// The norm that belongs to a sum of squares.
SG_HD inline Real root(Scalar squares) { return std::sqrt(magnitude(squares)); }

// For a divisor that is zero only when the quotient no longer matters, as after an exact solve. Some programs trap
// floating-point exceptions, and would die of the division.
template <class T>
SG_HD T quotient_or_zero(T dividend, Real divisor) {
  return divisor == 0 ? T(0) : dividend / divisor;
}

template <class T>
SG_HD constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
SG_HD constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SG_HD constexpr T divide_up(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace shellgraph
