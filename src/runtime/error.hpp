#pragma once

#include <new>
#include <stdexcept>
#include <string>

namespace shellgraph {

class Error : public std::runtime_error {
 public:
  enum class Kind { argument, state, unsupported, memory, gpu, mpi };

  Error(Kind kind, const std::string &message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// For a destructor that files something for reuse. If memory is too short for that, the thing is only lost.
template <class Code>
void unless_out_of_memory(const Code &code) noexcept {
  try {
    code();
  } catch (const std::bad_alloc &) {
  }
}

}  // namespace shellgraph
