// Sends some rows of a sparse matrix to other ranks. Their pattern travels once, through the host. Their values travel
// as a halo does, by the ranks' transport.
#pragma once

#include <functional>
#include <optional>

#include "kernels/sparse_rows.hpp"
#include "operators/algebra/ghost_exchange.hpp"
#include "operators/algebra/rearranged.hpp"

namespace shellgraph {

class RowTransfer {
 public:
  struct Departure {
    Index row;
    Index new_row;  // Its number on the other rank. Several rows may have the same.
  };
  struct Plan {
    std::vector<std::vector<Departure>> departures;  // For each rank.
    std::function<std::int64_t(Index)> global_column;
    // These are for the rows that arrive.
    Index new_rows;
    std::function<Index(std::int64_t)> local_column;
  };

  // All is collective.
  RowTransfer(const CommunicatorPtr &ranks, const DevicePattern &pattern, const Plan &plan);

  // Takes the values of the whole pattern. The result is valid until the next call.
  const Scalar *send_values(const Scalar *values);

  // The sources refer to the result of `send_values`.
  SecondPart arrivals(Index row_shift) const { return {arrived_, row_shift, 0, arrived_sources_.data()}; }

 private:
  std::vector<GlobalIndices> write_messages(const Plan &plan) const;
  GlobalIndices read_messages(const std::vector<GlobalIndices> &messages, const Plan &plan);

  CommunicatorPtr ranks_;
  Rearranged leaving_;
  DevicePattern arrived_;
  Buffer<Index> arrived_sources_;
  std::optional<GhostExchange> exchange_;
};

}  // namespace shellgraph
