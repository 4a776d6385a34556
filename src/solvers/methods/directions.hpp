// The earlier search directions of FCG and GCR, and their images under the matrix.
#pragma once

#include "solvers/solve.hpp"

namespace shellgraph {

struct Directions {
  // Has room for as many as the solve's restart length.
  explicit Directions(const Solve &solve)
      : count(solve.record.allocate<int>()),
        are_in_use(solve.record.new_condition()),
        vectors(new_set(solve, count)),
        images(new_set(solve, count)),
        weights(solve.record.allocate<Scalar>(vectors.capacity)) {}

  // The next direction is made orthogonal to the first `earlier` ones. For one thread.
  SG_HD void use(int earlier) const {
    *count = earlier;
    are_in_use.set(earlier > 0);
  }

  // Records the inner products of v with the images that are in use.
  void find_weights(Recorder &record, const Scalar *v) const {
    record.when(are_in_use, [&] { inner_products(record, images, v, weights); });
  }

  int *count;
  Condition are_in_use;
  VectorSet vectors, images;
  Scalar *weights;

 private:
  static VectorSet new_set(const Solve &solve, const int *count) {
    const auto stride = divide_up<std::size_t>(solve.n, warp_size) * warp_size;
    const int capacity = solve.structure.restart;
    return {solve.n, solve.record.allocate<Scalar>(stride * capacity), stride, count, capacity};
  }
};

}  // namespace shellgraph
