#pragma once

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

}  // namespace shellgraph
