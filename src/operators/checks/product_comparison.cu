#include <limits>

#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/launch.hpp"
#include "operators/checks/product_comparison.hpp"

namespace shellgraph {
namespace {

constexpr Real product_tolerance = larger(3000 * epsilon, Real(1e-10));
// Below this, numbers lose digits to underflow.
constexpr Real smallest_exact_product = std::numeric_limits<Real>::min() / epsilon;
// A few samples may all be smaller than a row's usual rounding error.
constexpr Real rounding_error_margin = 100;

SG_HD bool is_within_tolerance(Real difference, Real scale) {
  return difference <= product_tolerance * scale + smallest_exact_product;
}

SG_HD Real magnitude_if_finite(Scalar value) { return is_finite(value) ? magnitude(value) : 0; }

template <class Judge>
ProductVerdict worst_verdict(const DevicePtr &device, Index rows, const Judge &judge) {
  const Buffer<int> result(device, 1);
  int *worst = result.data();
  run_for_each(*device, rows, [=] SG_HD(Index i) {
    if (const int verdict = static_cast<int>(judge(i)); verdict > 0) atomic_max(*worst, verdict);
  });
  return static_cast<ProductVerdict>(read_one(*device, worst));
}

struct FirstLook {
  Index rows;
  const Scalar *actual, *expected, *of_other_vector;

  SG_HD ProductVerdict operator()(Index i) const {
    if (!is_finite(expected[i])) return ProductVerdict::unknown;
    if (!is_finite(actual[i])) return ProductVerdict::differ;
    // Among millions of rows, some are close to zero by chance, but hardly ever twice, or with both neighbours.
    const Real scale = of_other_vector ? magnitude_if_finite(of_other_vector[i])
                                       : smaller(magnitude_if_finite(expected[larger(i - 1, 0)]),
                                                 magnitude_if_finite(expected[smaller(i + 1, rows - 1)]));
    return is_within_tolerance(magnitude(actual[i] - expected[i]), larger(magnitude(expected[i]), scale))
               ? ProductVerdict::agree
               : ProductVerdict::differ;
  }
};

struct CloserLook {
  const ProductEvidence::Row *rows;

  SG_HD ProductVerdict operator()(Index i) const {
    const ProductEvidence::Row row = rows[i];
    if (!is_finite(row.expected)) return ProductVerdict::unknown;
    const bool agrees = row.difference / rounding_error_margin <= row.rounding_error ||
                        is_within_tolerance(row.difference, row.expected);
    return agrees ? ProductVerdict::agree : ProductVerdict::differ;
  }
};

SG_HD bool are_finite(ProductEvidence::Products products, Index i) {
  return is_finite(products.of_probe[i]) && is_finite(products.of_multiple[i]);
}

SG_HD Real rounding_error_of(ProductEvidence::Products products, Index i) {
  return magnitude(Real{ProductEvidence::factor} * products.of_probe[i] - products.of_multiple[i]);
}

}  // namespace

ProductVerdict compare_products(const DevicePtr &device, Index rows, const Scalar *actual, const Scalar *expected,
                                const Scalar *of_other_vector) {
  return worst_verdict(device, rows, FirstLook{rows, actual, expected, of_other_vector});
}

void ProductEvidence::add(Products actual, Products expected) {
  Row *rows = rows_.data();
  run_for_each(*device_, static_cast<Index>(rows_.size()), [=] SG_HD(Index i) {
    Row &row = rows[i];
    if (!are_finite(expected, i)) {
      row.expected = INFINITY;
    } else if (!are_finite(actual, i)) {
      row.difference = INFINITY;
    } else {
      row = {larger(row.difference, magnitude(actual.of_probe[i] - expected.of_probe[i])),
             larger(row.expected, magnitude(expected.of_probe[i])),
             larger(row.rounding_error, rounding_error_of(actual, i) + rounding_error_of(expected, i))};
    }
  });
}

ProductVerdict ProductEvidence::verdict() const {
  return worst_verdict(device_, static_cast<Index>(rows_.size()), CloserLook{rows_.data()});
}

}  // namespace shellgraph
