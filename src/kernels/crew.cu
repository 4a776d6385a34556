#include "kernels/crew.hpp"

#ifdef __CUDACC__
namespace shellgraph {
namespace {

struct CrewConfiguration {
  CrewConfiguration(const CrewShape &shape, StreamView stream)
      : config{dim3(shape.blocks), dim3(shape.threads),
               shape.shared_bytes, stream,
               &attribute,         shape.kind == CrewShape::Kind::block ? 0U : 1U} {
    if (shape.kind == CrewShape::Kind::grid) {
      attribute.id = cudaLaunchAttributeCooperative;
      attribute.val.cooperative = 1;
    } else {
      attribute.id = cudaLaunchAttributeClusterDimension;
      attribute.val.clusterDim = {static_cast<unsigned>(shape.blocks), 1, 1};
    }
  }

  cudaLaunchAttribute attribute{};
  cudaLaunchConfig_t config;
};

cudaFuncAttributes attributes_of(const void *kernel) {
  cudaFuncAttributes attributes{};
  SG_CUDA(cudaFuncGetAttributes(&attributes, kernel));
  return attributes;
}

bool is_compiled_for_hopper(const void *kernel) { return attributes_of(kernel).ptxVersion >= 90; }

}  // namespace

bool can_launch(const Device &device, const void *kernel, const CrewShape &shape) {
  const cudaFuncAttributes attributes = attributes_of(kernel);
  const auto most_bytes = static_cast<int>(device.shared_bytes_of_block() - attributes.sharedSizeBytes);
  if (shape.shared_bytes > static_cast<std::size_t>(most_bytes) || shape.threads > attributes.maxThreadsPerBlock)
    return false;
  if (shape.shared_bytes > 0)
    SG_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes));
  int fitting = 0;
  if (shape.kind != CrewShape::Kind::cluster) {
    SG_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, shape.threads, shape.shared_bytes));
    return fitting * device.multiprocessors() >= shape.blocks &&
           (shape.kind == CrewShape::Kind::block || device.has_cooperative_grids());
  }
  if (!device.has_clusters() || !is_compiled_for_hopper(kernel)) return false;
  const CrewConfiguration crew(shape, nullptr);
  const bool is_known =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1) == cudaSuccess &&
      cudaOccupancyMaxActiveClusters(&fitting, kernel, &crew.config) == cudaSuccess;
  if (!is_known) cudaGetLastError();  // This GPU has no clusters of that size.
  return is_known && fitting > 0;
}

void launch_crew(const Launch &launch, const void *kernel, const CrewShape &shape, void **arguments,
                 bool awaits_previous) {
  const CrewConfiguration crew(shape, launch.stream);
  if (!launch.graph) return SG_CUDA(cudaLaunchKernelExC(&crew.config, kernel, arguments));
  launch.graph->add_kernel(kernel, crew.config, arguments, awaits_previous && is_compiled_for_hopper(kernel));
}

}  // namespace shellgraph
#endif
