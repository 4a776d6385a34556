#include "kernels/launch.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {

void copy(Program &program, Index size, const Scalar *from, Scalar *to) {
  if (from != to) for_each(program, size, [=] SG_HD(Index i) { to[i] = from[i]; });
}

}  // namespace shellgraph
