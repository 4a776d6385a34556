// The explicit inverse of a small matrix, from its triangular factors. Each column is solved by a warp of its own.
#pragma once

#include "preconditioners/triangular_factors.hpp"

namespace shellgraph {

class InverseOfFactors {
 public:
  // Their diagonal must come between the triangles.
  InverseOfFactors(const DevicePtr &device, const TriangularFactors &factors);

  // From the array in the device's memory to which the factors' sources refer. The result is stored by columns.
  std::vector<Scalar> entries(const Scalar *values) const;

  struct Rows {
    Rows(const DevicePtr &device, const SparseRows &rows)
        : starts(device, rows.starts), columns(device, rows.columns), sources(device, rows.sources) {}

    Buffer<Index> starts, columns, sources;
  };

 private:
  DevicePtr device_;
  Index size_;
  Rows lower_, reversed_upper_, inverse_diagonal_;
  Buffer<Index> row_order_, column_order_;
};

}  // namespace shellgraph
