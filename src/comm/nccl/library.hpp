// The part of NCCL's interface that the transport uses. The library is looked up at run time, so neither it nor its
// header is needed to build or load the plugin. These types and numbers are the same in all of NCCL 2.
#pragma once

#include <array>
#include <cfenv>
#include <cstddef>

#include "runtime/stream.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// NCCL raises floating-point exceptions as it starts, which would end a program that traps them. So one of
// these lives around each call.
class QuietArithmetic {
 public:
  QuietArithmetic() { std::feholdexcept(&before_); }
  QuietArithmetic(const QuietArithmetic &) = delete;
  QuietArithmetic &operator=(const QuietArithmetic &) = delete;
  ~QuietArithmetic() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

struct Nccl {
  struct OpaqueComm;
  using Comm = OpaqueComm *;
  using Status = int;
  struct Identity {
    std::array<char, 128> bytes;
  };

  static constexpr int real_type = sizeof(Real) == sizeof(float) ? 7 : 8, sum = 0;

  // Throws if there is no library, or if it is too old.
  static const Nccl &get();
  // Throws unless the status is success.
  void check(Status status, const char *call) const;

  Status (*get_identity)(Identity *identity);
  Status (*join)(Comm *comm, int ranks, Identity identity, int rank);
  Status (*abort)(Comm comm);
  Status (*start_group)();
  Status (*end_group)();
  Status (*send)(const void *values, std::size_t count, int type, int rank, Comm comm, StreamView stream);
  Status (*receive)(void *values, std::size_t count, int type, int rank, Comm comm, StreamView stream);
  Status (*reduce)(const void *from, void *to, std::size_t count, int type, int operation, Comm comm,
                   StreamView stream);
  const char *(*name_of)(Status status);
  const char *(*last_message)(Comm comm);
};

}  // namespace shellgraph
