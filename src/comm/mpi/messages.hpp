// Exchanges by MPI, in host memory. None of them blocks: each is started, and then advanced until it has ended.
#pragma once

#include <vector>

#include "comm/mpi.hpp"

namespace shellgraph {

// Some messages that are under way together. Those that are left at the end are cancelled.
class Messages {
 public:
  Messages(MPI_Comm comm, MessageTag tag, std::size_t most) : comm_(comm), tag_(tag) { requests_.reserve(most); }
  Messages(const Messages &) = delete;
  Messages &operator=(const Messages &) = delete;
  ~Messages() { cancel(); }

  // An empty message is left out.
  void receive(int rank, Scalar *values, Index count);
  void send(int rank, const Scalar *values, Index count);
  bool have_ended();
  void cancel() noexcept;

 private:
  MPI_Comm comm_;
  MessageTag tag_;
  std::vector<MPI_Request> requests_;
};

// Adds sums over ranks in a fixed order, so that all get the same bits. MPI_Allreduce does not promise that.
class OrderedSum {
 public:
  OrderedSum(MPI_Comm comm, MessageTag tag, int capacity);

  void start(const Scalar *sums, int count);
  // Says whether the totals are there.
  bool advance();
  const Scalar *totals() const { return own_.data(); }
  void cancel() { messages_.cancel(); }

 private:
  // This rank sends its sums to some ranks, and replaces them by those of `terms`, added in order.
  struct Round {
    std::vector<int> receivers, terms;
  };

  void plan(int ranks);
  void start_round();

  int rank_ = 0;
  std::vector<Round> rounds_;
  std::size_t round_ = 0;
  int count_ = 0;
  std::vector<Scalar> own_, terms_;
  Messages messages_;
};

}  // namespace shellgraph
