#include "comm/mpi_sum.hpp"

#include <algorithm>

namespace shellgraph {

// A few ranks send straight to each other, which takes one message's time instead of a tree's.
MpiSum::MpiSum(const Communicator &ranks, Scalar *values, int count) : ranks_(ranks), values_(values), count_(count) {
  constexpr int most_direct_ranks = 8;
  constexpr int tag = 2;
  if (ranks.size() > most_direct_ranks) return;
  by_rank_.resize(static_cast<std::size_t>(ranks.size()) * count);
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (rank == ranks.rank()) continue;
    const int reals = count * reals_per_scalar;
    SG_MPI(
        MPI_Recv_init(&by_rank_[rank * count], reals, mpi_real(), rank, tag, ranks.comm(), &requests_.emplace_back()));
    SG_MPI(MPI_Send_init(&by_rank_[ranks.rank() * count], reals, mpi_real(), rank, tag, ranks.comm(),
                         &requests_.emplace_back()));
  }
}

MpiSum::~MpiSum() { free_requests(requests_); }

void MpiSum::add() {
  if (requests_.empty()) {
    // A collective cannot be cancelled, so after a timeout its buffer is left to MPI.
    auto *buffer = new std::vector<Scalar>(values_, values_ + count_);
    MPI_Request request = MPI_REQUEST_NULL;
    SG_MPI(MPI_Iallreduce(MPI_IN_PLACE, buffer->data(), count_ * reals_per_scalar, mpi_real(), MPI_SUM, ranks_.comm(),
                          &request));
    if (!ranks_.complete(&request, 1)) ranks_.check_no_timeout();
    std::copy(buffer->begin(), buffer->end(), values_);
    delete buffer;
    return;
  }
  std::copy_n(values_, count_, &by_rank_[ranks_.rank() * count_]);
  ranks_.exchange(requests_);
  std::fill_n(values_, count_, Scalar(0));
  for (std::size_t k = 0; k < by_rank_.size(); ++k) values_[k % count_] += by_rank_[k];
}

}  // namespace shellgraph
