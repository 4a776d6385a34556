// Computes the values of C = P' A P on the device, for sequential matrices whose patterns stay the same.
//
// It forms A P first. Each entry of a product is summed by one thread in a fixed order, so the bits repeat.
#pragma once

#include "operators/sparse/transposition.hpp"

namespace shellgraph {

class GalerkinProduct {
 public:
  // The columns must ascend in each row, and each matrix must have entries. C's pattern holds all of the product's.
  GalerkinProduct(const DevicePtr &device, Index fine_size, Index coarse_size, CsrPattern a, CsrPattern p,
                  CsrPattern c);

  // All three are in the device's memory, in the order of their patterns.
  Buffer<Scalar> values(const Scalar *a, const Scalar *p) const;

 private:
  DevicePtr device_;
  Transposition transposition_;
  DevicePattern a_, p_, p_transposed_, a_p_, c_;
};

}  // namespace shellgraph
