// A kernel's arguments in memory, from which its batched form reads them.
#pragma once

#include <cstring>
#include <vector>

#include "runtime/types.hpp"

#ifdef __CUDACC__
#define SG_KERNEL_ADDRESS(...) reinterpret_cast<const void *>(__VA_ARGS__)
#else
#define SG_KERNEL_ADDRESS(...) nullptr
#endif

namespace shellgraph {

// The arguments of all programs of a batch. A block works for the program with the number blockIdx.y.
struct BatchArguments {
  static constexpr int most_arguments = 8;

  const char *first;
  std::uint32_t bytes_a_program;
  std::uint16_t offsets[most_arguments];

#ifdef __CUDACC__
  template <class T>
  __device__ T get(int argument) const {
    return *reinterpret_cast<const T *>(first + blockIdx.y * bytes_a_program + offsets[argument]);
  }
#endif
};

struct KernelCall {
  template <class... Arguments>
  void set_arguments(const Arguments &...all) {
    static_assert(sizeof...(all) <= BatchArguments::most_arguments);
    std::uint16_t *offset = layout.offsets;
    ((*offset++ = append(&all, sizeof(all))), ...);
  }

  unsigned blocks = 0;
  int threads = 0;
  BatchArguments layout{};  // All but the address.
  std::vector<char> arguments;

 private:
  std::uint16_t append(const void *argument, std::size_t size) {
    constexpr std::size_t alignment = 16;
    const std::size_t offset = arguments.size();
    arguments.resize(offset + divide_up(size, alignment) * alignment);
    std::memcpy(arguments.data() + offset, argument, size);
    layout.bytes_a_program = static_cast<std::uint32_t>(arguments.size());
    return static_cast<std::uint16_t>(offset);
  }
};

}  // namespace shellgraph
