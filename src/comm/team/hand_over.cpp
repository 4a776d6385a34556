#include "comm/team/hand_over.hpp"

#include <algorithm>
#include <utility>

#include "comm/together.hpp"

namespace shellgraph {
namespace {

// Starting a copy to the GPU takes as long as moving some 100 KB, so a rank's piece of a round should be well above
// that.
constexpr std::size_t bytes_a_rank = 1U << 20U, fewest_bytes_a_rank = bytes_a_rank / 4;

}  // namespace

// Each round takes the same fraction of every share.
class HandOver::Rounds {
 public:
  struct Piece {
    std::int64_t first, count;  // Within the share.
    std::size_t in_half, in_array, bytes;
  };

  Rounds(const Shares &shares, std::size_t element_bytes, std::size_t half_bytes)
      : shares_(shares), element_bytes_(element_bytes) {
    constexpr std::size_t enough_to_overlap = 4;
    const std::size_t bytes = shares.total() * element_bytes;
    const std::size_t needed = divide_up(bytes, half_bytes - members() * element_bytes);  // Pieces are rounded up.
    count = static_cast<std::int64_t>(
        std::max(needed, std::min(enough_to_overlap, bytes / (members() * fewest_bytes_a_rank))));
  }

  Piece own_piece(std::int64_t round) const {
    Piece piece{};
    for (int member = 0; member <= shares_.member; ++member) piece = piece_after(piece, member, round);
    return piece;
  }
  // Calls `copy` for the pieces, joining those that touch in the array.
  template <class Code>
  void for_each_run(std::int64_t round, const Code &copy) const {
    Piece piece{}, run{};
    for (int member = 0; member < members(); ++member) {
      piece = piece_after(piece, member, round);
      if (piece.in_array == run.in_array + run.bytes) {
        run.bytes += piece.bytes;
      } else {
        copy(std::exchange(run, piece));
      }
    }
    copy(run);
  }

  std::int64_t count;

 private:
  int members() const { return static_cast<int>(shares_.starts.size()) - 1; }
  Piece piece_after(const Piece &before, int member, std::int64_t round) const {
    const std::int64_t start = shares_.starts[member], size = shares_.starts[member + 1] - start;
    const std::int64_t first = size * round / count, length = size * (round + 1) / count - first;
    return {first, length, before.in_half + before.bytes, (start + first) * element_bytes_, length * element_bytes_};
  }

  const Shares &shares_;
  std::size_t element_bytes_;
};

HandOver::HandOver(MPI_Comm all, MPI_Comm team, DevicePtr device)
    : all_(all),
      team_(team),
      device_(std::move(device)),
      is_owner_(rank_in(team) == 0),
      half_bytes_(ranks_of(team) * bytes_a_rank),
      segment_(all, team, *device_, 2 * half_bytes_) {}

HandOver::~HandOver() {
  on_owner([&] {
    for (const Event &event : is_copied_) event.wait();
  });
}

// The other ranks wait for the owner in each round, so it keeps a failure until the end.
template <class Work>
void HandOver::on_owner(const Work &work) {
  if (!is_owner_ || failure_) return;
  try {
    work();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

// After this, nobody uses the segment any more.
void HandOver::begin() {
  failure_ = nullptr;
  on_owner([&] {
    for (const Event &event : is_copied_) event.wait();
  });
  expect_all_ranks(all_);
}

void HandOver::end() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void HandOver::upload(const Shares &shares, std::size_t element_bytes, void *to, const Copy &write) {
  const Rounds rounds(shares, element_bytes, half_bytes_);
  begin();
  for (std::int64_t round = 0; round < rounds.count; ++round) {
    const Rounds::Piece own = rounds.own_piece(round);
    if (own.count > 0) write(half_for(round) + own.in_half, own.first, own.count);
    on_owner([&] { is_copied_[(round + 1) % 2].wait(); });
    SG_MPI(MPI_Barrier(team_));
    on_owner([&] {
      rounds.for_each_run(round, [&](const Rounds::Piece &run) {
        device_->start_copy(static_cast<char *>(to) + run.in_array, half_for(round) + run.in_half, run.bytes,
                            device_->stream());
      });
      if (device_->is_gpu()) is_copied_[round % 2].record(device_->stream());
    });
  }
  end();
}

void HandOver::download(const Shares &shares, std::size_t element_bytes, const void *from, const Copy &read) {
  const Rounds rounds(shares, element_bytes, half_bytes_);
  const auto start_round = [&](std::int64_t round) {
    if (round == rounds.count) return;
    on_owner([&] {
      rounds.for_each_run(round, [&](const Rounds::Piece &run) {
        device_->start_copy(half_for(round) + run.in_half, static_cast<const char *>(from) + run.in_array, run.bytes,
                            device_->stream());
      });
      if (device_->is_gpu()) is_copied_[round % 2].record(device_->stream());
    });
  };
  begin();
  start_round(0);
  for (std::int64_t round = 0; round < rounds.count; ++round) {
    on_owner([&] { is_copied_[round % 2].wait(); });
    SG_MPI(MPI_Barrier(team_));
    start_round(round + 1);
    const Rounds::Piece own = rounds.own_piece(round);
    if (own.count > 0) read(half_for(round) + own.in_half, own.first, own.count);
  }
  end();
}

}  // namespace shellgraph
