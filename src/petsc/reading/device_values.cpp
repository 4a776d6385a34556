#include "petsc/reading/device_values.hpp"

#include "petsc/base/report.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

const Scalar *values_on_gpu(const Device &device, const AijBlock &block) {
  const Scalar *values = block.gpu_values();  // This may start a copy from the host.
  follow_petsc(device.stream());
  return values;
}

}  // namespace

DeviceValues::DeviceValues(const DevicePtr &device, const AijBlock &block)
    : copy_(device, device->is_gpu() && !block.is_on_gpu() ? block.value_count() : 0), data_(copy_.data()) {
  if (is_on_gpu(*device, block)) {
    data_ = values_on_gpu(*device, block);
  } else if (device->is_gpu()) {
    copy_values(*device, block, copy_.data());
  } else {
    data_ = block.host_values();
  }
}

void copy_values(const Device &device, const AijBlock &block, Scalar *to) {
  const bool is_upload = !is_on_gpu(device, block);
  device.copy(to, is_upload ? block.host_values() : values_on_gpu(device, block), block.value_count() * sizeof(Scalar));
  if (is_upload) log_upload(device, block.value_count());
}

void ValuesHasher::add(Hash &hash, const DevicePtr &device, const AijBlock &block) {
  if (!is_on_gpu(*device, block)) return block.hash_values(hash);
  if (!checksum_ || checksum_->device() != device) checksum_.emplace(device);
  hash.add(checksum_->of(values_on_gpu(*device, block), block.value_count()));
}

}  // namespace shellgraph
