#include "petsc/assembly/pattern_check.hpp"

#include <cmath>
#include <optional>

#include "comm/together.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

// One sample of a row's error is far too small about once in a hundred times, and there may be a billion rows.
constexpr unsigned most_samples = 10;

void fill_randomly(Vec v, unsigned sample) {
  MPI_Comm comm = comm_of(v);
  together(comm, [&] { set_values(v, random_values(local_size(v), sample * ranks_of(comm) + rank_in(comm))); });
}

Buffer<Scalar> copy_on(const DevicePtr &device, Vec v) {
  Buffer<Scalar> copy;
  together(comm_of(v), [&] {
    copy = Buffer<Scalar>(device, local_size(v));
    copy_from_vec(*device, v, copy.data());
  });
  return copy;
}

template <class Judge>
ProductVerdict worst_of_all_ranks(MPI_Comm comm, const Judge &judge) {
  ProductVerdict own = ProductVerdict::agree;
  together(comm, [&] { own = judge(); });
  return static_cast<ProductVerdict>(largest_on_any_rank(comm, static_cast<int>(own)));
}

}  // namespace

void PatternCheck::make_vectors(Mat model) {
  if (probe_ && is_cuda(probe_) == makes_cuda_vectors(model)) return;
  Owned<Vec> probe;
  SG_PETSC(MatCreateVecs(model, probe.out(), image_.out()));
  other_probe_ = duplicate(probe);
  fill_randomly(probe, 0);
  fill_randomly(other_probe_, 1);
  probe_ = std::move(probe);
}

Buffer<Scalar> PatternCheck::product(const DevicePtr &device, Mat matrix, Vec input) const {
  SG_PETSC(MatMult(matrix, input, image_));
  return copy_on(device, image_);
}

// The product with a multiple of the probe is taken as M (c x + y) - M y, with a new y for each sample. That also shows
// the error of a difference quotient, which would scale its step to fit c x and so repeat the same error.
ProductVerdict PatternCheck::closer_look(const DevicePtr &device, Mat A, Mat result, const Buffer<Scalar> &actual,
                                         const Buffer<Scalar> &expected) const {
  MPI_Comm comm = comm_of(A);
  const Index rows = local_size(image_);
  Largest largest{};
  std::optional<ProductEvidence> evidence;
  together(comm, [&] {
    largest = compare_vectors(device, rows, actual.data(), expected.data());
    evidence.emplace(device, rows);
  });
  // Even a difference quotient is linear to half the digits, so more than this is no rounding error.
  if (std::isgreater(relative_difference(comm, largest), 100 * std::sqrt(epsilon))) return ProductVerdict::differ;

  const Owned<Vec> offset = duplicate(probe_), sum = duplicate(probe_), of_offset = duplicate(image_);
  const auto product_of_multiple = [&](Mat matrix) {
    SG_PETSC(MatMult(matrix, offset, of_offset));
    SG_PETSC(MatMult(matrix, sum, image_));
    SG_PETSC(VecAXPY(image_, -1, of_offset));
    return copy_on(device, image_);
  };
  ProductVerdict verdict = ProductVerdict::differ;
  for (unsigned sample = 1; sample <= most_samples && verdict == ProductVerdict::differ; ++sample) {
    fill_randomly(offset, 1 + sample);
    SG_PETSC(VecWAXPY(sum, ProductEvidence::factor, probe_, offset));
    const Buffer<Scalar> of_result = product_of_multiple(result), of_operator = product_of_multiple(A);
    verdict = worst_of_all_ranks(comm, [&] {
      evidence->add({actual.data(), of_result.data()}, {expected.data(), of_operator.data()});
      return evidence->verdict();
    });
  }
  return verdict;
}

void PatternCheck::require_same_product(const DevicePtr &device, Mat A, Mat result) {
  make_vectors(makes_cuda_vectors(A) ? A : result);  // A matrix on the host takes CUDA vectors, but not the reverse.
  const UncountedSolves checking;
  const Buffer<Scalar> expected = product(device, A, probe_), actual = product(device, result, probe_);
  const Buffer<Scalar> scales = product(device, result, other_probe_);
  ProductVerdict verdict = worst_of_all_ranks(comm_of(A), [&] {
    return compare_products(device, local_size(image_), actual.data(), expected.data(), scales.data());
  });
  if (verdict == ProductVerdict::differ) verdict = closer_look(device, A, result, actual, expected);
  require(verdict != ProductVerdict::differ, Error::Kind::argument,
          "The coloured result's product differs from the operator's: the operator has entries outside the pattern, or "
          "is not linear");
}

}  // namespace shellgraph
