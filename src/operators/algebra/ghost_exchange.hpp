// Fetches the ghosts of distributed arrays during a set-up, by the ranks' transport.
#pragma once

#include "comm/lists.hpp"
#include "comm/recorder.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {

// All is collective, and must be called inside together().
class GhostExchange {
 public:
  GhostExchange(CommunicatorPtr ranks, Index owned, const GlobalIndices &ghosts);

  // The place for this rank's entries. There is none if it is the only rank.
  Scalar *outgoing() const { return outgoing_.data(); }
  // Gives the ghosts of those entries. They are valid until the next call.
  const Scalar *run() const;

  // For an array of any type, in which the ghosts follow the owned entries.
  template <class T>
  void fill_ghosts(const Buffer<T> &entries) const {
    fill_bytes(reinterpret_cast<char *>(entries.data()), sizeof(T));
  }

 private:
  void fill_bytes(char *entries, std::size_t entry_bytes) const;

  CommunicatorPtr ranks_;
  Index owned_, ghosts_;
  Buffer<Scalar> outgoing_;
  std::unique_ptr<Halo> halo_;
  std::unique_ptr<Executor> exchange_;
};

}  // namespace shellgraph
