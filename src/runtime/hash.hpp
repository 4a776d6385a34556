#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "runtime/types.hpp"

namespace shellgraph {

// Detects changes. A difference within one 8-byte word always changes the value.
class Hash {
 public:
  template <class T>
  Hash &add(const T &value) {
    static_assert(std::is_scalar_v<T>, "padding would be hashed");
    return add_bytes(&value, sizeof(T));  // NOLINT(bugprone-sizeof-expression): pointers are hashed as addresses.
  }

  // A shared object counts by its address, which cannot be used again while somebody holds it.
  template <class T>
  Hash &add(const std::shared_ptr<T> &pointer) {
    return add(pointer.get());
  }

  template <class T>
  Hash &add(const std::vector<T> &values) {
    for (const T &value : values) add(value);
    return add(values.size());
  }

  Hash &add_bytes(const void *data, std::size_t size) {
    const auto *bytes = static_cast<const char *>(data);
    // Four independent chains keep up with memory.
    std::uint64_t lanes[4] = {1, 2, 3, 4};
    std::uint64_t words[4];
    if (size >= sizeof(words)) {
      for (; size >= sizeof(words); size -= sizeof(words), bytes += sizeof(words)) {
        std::memcpy(words, bytes, sizeof(words));
        for (int k = 0; k < 4; ++k) lanes[k] = mix(lanes[k], words[k]);
      }
      for (const auto lane : lanes) value_ = mix(value_, lane);
    }
    for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + at, size - at < sizeof(word) ? size - at : sizeof(word));
      value_ = mix(value_, word);
    }
    return *this;
  }

  std::uint64_t value() const { return value_; }

  SG_HD static std::uint64_t mix(std::uint64_t state, std::uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    state = (state ^ (state >> 32U)) * 0xD6E8FEB86659FD93U;
    return state ^ (state >> 29U);
  }

 private:
  std::uint64_t value_ = 0x243F6A8885A308D3U;
};

}  // namespace shellgraph
