// In a coloured assembly, an entry outside the pattern is dropped, or added to another of its colour. A product with a
// random vector shows either.
#pragma once

#include "operators/checks/product_comparison.hpp"
#include "petsc/base/objects.hpp"

namespace shellgraph {

class PatternCheck {
 public:
  // Collective. It is an error if the products differ, in any row, by more than that row's own rounding error.
  void require_same_product(const DevicePtr &device, Mat A, Mat result);

 private:
  void make_vectors(Mat model);
  Buffer<Scalar> product(const DevicePtr &device, Mat matrix, Vec input) const;
  ProductVerdict closer_look(const DevicePtr &device, Mat A, Mat result, const Buffer<Scalar> &actual,
                             const Buffer<Scalar> &expected) const;

  Owned<Vec> probe_, other_probe_, image_;
};

}  // namespace shellgraph
