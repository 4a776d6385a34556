// Tells whether two computations of one matrix-vector product differ by more than rounding.
//
// Each row is judged on its own scale, since a norm would show only the largest rows of a badly scaled matrix.
#pragma once

#include "runtime/buffer.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// The later of two verdicts outranks the earlier, so those of several ranks can be joined by their maximum.
enum class ProductVerdict : int {
  agree,
  differ,
  unknown,  // The expected product is not finite.
};

// A first look, which a row whose terms cancel may fail. The arrays are in the device's memory.
// `of_other_vector` is a product that shows each row's scale. Without it, a lone small row is judged by its neighbours.
ProductVerdict compare_products(const DevicePtr &device, Index rows, const Scalar *actual, const Scalar *expected,
                                const Scalar *of_other_vector = nullptr);

// A closer look, which allows each row the rounding error that it is seen to have. Multiplying a vector by `factor`
// changes the roundings of its product and nothing else, so the two products show that error.
class ProductEvidence {
 public:
  static constexpr Real factor = Real(0.7);

  struct Products {
    const Scalar *of_probe, *of_multiple;
  };

  ProductEvidence(const DevicePtr &device, Index rows) : device_(device), rows_(device, rows) {}

  void add(Products actual, Products expected);
  ProductVerdict verdict() const;

  // The largest magnitudes over all probes.
  struct Row {
    Real difference, expected, rounding_error;
  };

 private:
  DevicePtr device_;
  Buffer<Row> rows_;
};

}  // namespace shellgraph
