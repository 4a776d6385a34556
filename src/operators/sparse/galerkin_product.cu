#include "operators/sparse/galerkin_product.hpp"

#include <algorithm>

#include "kernels/launch.hpp"
#include "kernels/search.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

DevicePattern pattern_of_product(const DevicePtr &device, Index rows, Index columns, CsrPattern left,
                                 CsrPattern right) {
  std::vector<Index> starts{0}, indices, last_row_with(columns, -1);
  for (Index row = 0; row < rows; ++row) {
    for (Index at = left.starts[row]; at < left.starts[row + 1]; ++at) {
      for (Index from = right.starts[left.columns[at]]; from < right.starts[left.columns[at] + 1]; ++from) {
        if (std::exchange(last_row_with[right.columns[from]], row) != row) indices.push_back(right.columns[from]);
      }
    }
    std::sort(indices.begin() + starts.back(), indices.end());
    if (indices.size() > max_local_size) throw Error(Error::Kind::memory, "A product has too many entries");
    starts.push_back(static_cast<Index>(indices.size()));
  }
  return {device, rows, {starts.data(), indices.data()}};
}

struct Factor {
  Factor(const DevicePattern &pattern, const Scalar *entries)
      : starts(pattern.view().starts), columns(pattern.view().columns), values(entries) {}

  const Index *starts, *columns;
  const Scalar *values;
};

Buffer<Scalar> multiply(const DevicePtr &device, Factor left, Factor right, const DevicePattern &pattern) {
  Buffer<Scalar> product(device, pattern.entries());
  const Index *starts = pattern.view().starts, *columns = pattern.view().columns;
  const auto rows = pattern.rows();
  Scalar *values = product.data();
  run_for_each(*device, static_cast<Index>(product.size()), [=] SG_HD(Index entry) {
    const Index row = first_not_below(starts, 0, rows, entry + 1) - 1;
    Scalar sum = 0;
    for (Index at = left.starts[row]; at < left.starts[row + 1]; ++at) {
      const Index middle = left.columns[at];
      const Index found = place_among(right.columns, right.starts[middle], right.starts[middle + 1], columns[entry]);
      if (found >= 0) sum += left.values[at] * right.values[found];
    }
    values[entry] = sum;
  });
  return product;
}

}  // namespace

GalerkinProduct::GalerkinProduct(const DevicePtr &device, Index fine_size, Index coarse_size, CsrPattern a,
                                 CsrPattern p, CsrPattern c)
    : device_(device),
      transposition_(device, fine_size, coarse_size, p),
      a_(device, fine_size, a),
      p_(device, fine_size, p),
      p_transposed_(device, coarse_size, transposition_.pattern()),
      a_p_(pattern_of_product(device, fine_size, coarse_size, a, p)),
      c_(device, coarse_size, c) {}

Buffer<Scalar> GalerkinProduct::values(const Scalar *a, const Scalar *p) const {
  const Buffer<Scalar> a_p = multiply(device_, {a_, a}, {p_, p}, a_p_), p_transposed = transposition_.values(p);
  return multiply(device_, {p_transposed_, p_transposed.data()}, {a_p_, a_p.data()}, c_);
}

}  // namespace shellgraph
