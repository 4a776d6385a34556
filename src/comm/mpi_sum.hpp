// Adds host values over all ranks, within the communicator's time limit.
#pragma once

#include <vector>

#include "comm/communicator.hpp"

namespace shellgraph {

class MpiSum {
 public:
  MpiSum(const Communicator &ranks, Scalar *values, int count);
  MpiSum(const MpiSum &) = delete;
  MpiSum &operator=(const MpiSum &) = delete;
  ~MpiSum();

  // In place.
  void add();

 private:
  const Communicator &ranks_;
  Scalar *values_;
  int count_;
  std::vector<Scalar> by_rank_;
  std::vector<MPI_Request> requests_;
};

}  // namespace shellgraph
