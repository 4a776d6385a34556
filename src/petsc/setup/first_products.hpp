// The sparse products of GAMG's first set-up, on the device: the squared graph, the smoothed interpolation and the
// Galerkin product. PETSc gets ordinary AIJ matrices with its own patterns, so it finds the same aggregates.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// While this lives, new products of host AIJ matrices on all its ranks are made on the device, if that is faster. It is
// collective.
class ProductsOnDevice {
 public:
  // With `only_patterns`, products whose values matter stay PETSc's.
  ProductsOnDevice(MPI_Comm comm, Reading::Context context, bool only_patterns);
  ProductsOnDevice(const ProductsOnDevice &) = delete;
  ProductsOnDevice &operator=(const ProductsOnDevice &) = delete;
  ~ProductsOnDevice();

  // Null if none lives, or if the innermost is on other ranks.
  static const ProductsOnDevice *on(MPI_Comm comm);

  const Reading::Context &context() const { return context_; }
  bool takes_only_patterns() const { return only_patterns_; }

 private:
  MPI_Comm comm_;
  Reading::Context context_;
  bool only_patterns_;
  const ProductsOnDevice *outer_;
};

// PETSc has no plan for such a product, and would have to make one for new values.
bool was_made_on_device(Mat product);

}  // namespace shellgraph
