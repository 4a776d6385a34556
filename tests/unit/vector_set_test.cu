#include "kernels/checksum.hpp"
#include "unit.hpp"

namespace {

using namespace shellgraph;

// Small integers, so that every order of summing gives the same value.
TEST(Kernels, InnerProductsWithEveryNumberOfVectors) {
  constexpr int capacity = 70;
  for (const Index size : {0, 5, 3001, 40'000}) {
    const auto record = std::make_shared<Recorder>(new_communicator());
    const DevicePtr &device = record->device();
    std::vector<Scalar> entries(static_cast<std::size_t>(capacity) * size);
    for (std::size_t at = 0; at < entries.size(); ++at) entries[at] = Real((at / 3 + at / size) % 4);
    const Buffer<Scalar> vectors(device, entries);
    const Buffer<Scalar> products(device, capacity);
    Buffer<int> count(device, 1);
    inner_products(*record, {size, vectors.data(), static_cast<std::size_t>(size), count.data(), capacity},
                   vectors.data(), products.data());
    Executor executor(record);
    for (const int used : {70, 1, 8, 9, 17, 32, 33}) {
      count.upload(&used);
      replay(executor, *device);
      const std::vector<Scalar> found = products.download();
      for (int k = 0; k < used; ++k) {
        Scalar expected = 0;
        for (Index i = 0; i < size; ++i) expected += entries[static_cast<std::size_t>(k) * size + i] * entries[i];
        EXPECT_EQ(real_part(found[k]), real_part(expected) * Real(record->ranks().size())) << size << " " << used;
      }
    }
  }
}

TEST(Kernels, AChecksumSeesOneChangedOrTwoSwappedEntries) {
  const DevicePtr device = new_communicator({}, MPI_COMM_SELF)->device();
  const Checksum checksum(device);
  const auto of = [&](const std::vector<Scalar> &values) {
    return checksum.of(Buffer<Scalar>(device, values).data(), values.size());
  };
  for (const std::size_t size : {2, 1500, 700'001}) {
    std::vector<Scalar> values(size, Scalar(1));
    const std::uint64_t plain = of(values);
    EXPECT_EQ(of(values), plain);
    values.back() = 1 + epsilon;
    const std::uint64_t changed = of(values);
    EXPECT_NE(changed, plain);
    std::swap(values.front(), values.back());
    EXPECT_NE(of(values), changed);
  }
}

}  // namespace
