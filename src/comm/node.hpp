// The ranks of a group that are on the same node as this one.
#pragma once

#include <optional>
#include <vector>

#include "comm/group.hpp"

namespace shellgraph {

class Node {
 public:
  // Collective. If `most_ranks` is positive, every so many ranks are treated as a node of their own.
  Node(const Group &group, int most_ranks);

  MPI_Comm comm() const { return within_.comm; }
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(members_.size()); }
  // The first ranks of all nodes. Null on the others.
  MPI_Comm leaders() const { return leaders_.comm; }
  // The ranks on the node, by their numbers in the group.
  const std::vector<int> &members() const { return members_; }
  std::optional<int> rank_of(int rank_in_group) const;
  // Whether any node has several ranks.
  bool is_any_shared() const { return is_any_shared_; }

 private:
  OwnedComm within_, leaders_;
  int rank_ = 0;
  std::vector<int> members_;
  bool is_any_shared_ = false;
};

using NodePtr = std::shared_ptr<const Node>;

}  // namespace shellgraph
