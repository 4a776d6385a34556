#include "comm/sums.hpp"
#include "kernels/vector.hpp"
#include "operators/projection.hpp"

namespace shellgraph {

ProjectionOperator::ProjectionOperator(const DevicePtr &device, Index size, std::int64_t global_size, int vectors)
    : Operator(size, size),
      global_size_(global_size),
      count_(vectors),
      count_on_device_(device, std::vector<int>{vectors}),
      vectors_(device, static_cast<std::size_t>(vectors) * size) {}

void ProjectionOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  if (global_size_ > 0) {
    const auto entries = static_cast<Real>(global_size_);
    auto *mean = record.allocate<Scalar>();
    reduce<1>(
        record, rows(), [=] SG_HD(Index i, Scalar * sum) { sum[0] += x[i]; },
        [=] SG_HD(const Scalar *sum) { *mean = sum[0] / entries; });
    for_each(record, rows(), [=] SG_HD(Index i) { y[i] = x[i] - *mean; });
    x = y;
  }
  if (count_ == 0) return copy(record, rows(), x, y);
  const VectorSet set{rows(), vectors_.data(), static_cast<std::size_t>(rows()), count_on_device_.data(), count_};
  auto *components = record.allocate<Scalar>(count_);
  inner_products(record, set, x, components);
  for_each(record, rows(), [=] SG_HD(Index i) { y[i] = x[i] - combine(set, components, i); });
}

}  // namespace shellgraph
