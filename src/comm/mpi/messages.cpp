#include "comm/mpi/messages.hpp"

#include <algorithm>

namespace shellgraph {
namespace {

// So many ranks send their sums straight to each other, which takes the time of one message instead of a tree's.
constexpr int most_direct_ranks = 8;

}  // namespace

void Messages::receive(int rank, Scalar *values, Index count) {
  if (count == 0) return;
  SG_MPI(MPI_Irecv(values, count * reals_per_scalar, mpi_real(), rank, tag_, comm_, &requests_.emplace_back()));
}

void Messages::send(int rank, const Scalar *values, Index count) {
  if (count == 0) return;
  SG_MPI(MPI_Isend(values, count * reals_per_scalar, mpi_real(), rank, tag_, comm_, &requests_.emplace_back()));
}

bool Messages::have_ended() {
  if (!requests_.empty() && are_complete(requests_.data(), requests_.size())) requests_.clear();
  return requests_.empty();
}

void Messages::cancel() noexcept {
  for (MPI_Request &request : requests_) {
    if (mpi_is_finalized()) break;
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) continue;
    MPI_Cancel(&request);
    MPI_Request_free(&request);
  }
  requests_.clear();
}

OrderedSum::OrderedSum(MPI_Comm comm, MessageTag tag, int capacity)
    : own_(capacity), terms_(std::size_t{most_direct_ranks} * capacity), messages_(comm, tag, 2 * most_direct_ranks) {
  rank_ = rank_in(comm);
  plan(ranks_of(comm));
}

// Many ranks use recursive doubling. Those beyond a power of two hand their sums to a partner, and get the totals back.
void OrderedSum::plan(int ranks) {
  if (ranks <= most_direct_ranks) {
    Round &round = rounds_.emplace_back();
    for (int rank = 0; rank < ranks; ++rank) {
      round.terms.push_back(rank);
      if (rank != rank_) round.receivers.push_back(rank);
    }
    return;
  }
  int core = 1;
  while (2 * core <= ranks) core *= 2;
  if (rank_ >= core) return rounds_.push_back({{rank_ - core}, {rank_ - core}});
  const int extra = rank_ + core;
  if (extra < ranks) rounds_.push_back({{}, {rank_, extra}});
  for (int bit = 1; bit < core; bit *= 2) rounds_.push_back({{rank_ ^ bit}, {rank_ & ~bit, rank_ | bit}});
  if (extra < ranks) rounds_.push_back({{extra}, {rank_}});
}

void OrderedSum::start(const Scalar *sums, int count) {
  std::copy_n(sums, count_ = count, own_.begin());
  round_ = 0;
  start_round();
}

void OrderedSum::start_round() {
  Scalar *term = terms_.data();
  for (const int rank : rounds_[round_].receivers) messages_.send(rank, own_.data(), count_);
  for (const int rank : rounds_[round_].terms) {
    rank == rank_ ? (void)std::copy_n(own_.data(), count_, term) : messages_.receive(rank, term, count_);
    term += count_;
  }
}

bool OrderedSum::advance() {
  while (round_ < rounds_.size()) {
    if (!messages_.have_ended()) return false;
    std::fill_n(own_.begin(), count_, Scalar(0));
    for (std::size_t k = 0; k < rounds_[round_].terms.size() * count_; ++k) own_[k % count_] += terms_[k];
    if (++round_ < rounds_.size()) start_round();
  }
  return true;
}

}  // namespace shellgraph
