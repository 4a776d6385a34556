#include "kernels/launch.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {

void copy(Program &program, Index size, const Scalar *from, Scalar *to) {
  if (from != to) for_each(program, size, [=] SG_HD(Index i) { to[i] = from[i]; });
}

void set_to_zero(Program &program, Index size, Scalar *v) {
  for_each(program, size, [=] SG_HD(Index i) { v[i] = 0; });
}

void add_scaled(Program &program, Index size, const Scalar *base, Scalar weight, const Scalar *v, Scalar *result) {
  for_each(program, size, [=] SG_HD(Index i) { result[i] = (base ? base[i] : Scalar(0)) + weight * v[i]; });
}

void gather(Program &program, Index count, const Index *indices, const Scalar *whole, Scalar *part) {
  for_each(program, count, [=] SG_HD(Index k) { part[k] = whole[indices[k]]; });
}

void scatter(Program &program, Index count, const Index *indices, const Scalar *part, Scalar *whole) {
  for_each(program, count, [=] SG_HD(Index k) { whole[indices[k]] = part[k]; });
}

void scatter_add(Program &program, Index count, const Index *indices, const Scalar *part, Scalar *whole) {
  for_each(program, count, [=] SG_HD(Index k) { whole[indices[k]] += part[k]; });
}

}  // namespace shellgraph
