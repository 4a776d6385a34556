#include "comm/peer/mailboxes.hpp"

#include <algorithm>
#include <utility>

#include "comm/together.hpp"

namespace shellgraph {

Mailboxes::Addresses Mailboxes::open(std::size_t numbers) {
  constexpr std::size_t smallest_slab = 4U << 20U;
  std::size_t size = 256;
  while (size < mailbox_size(numbers) * sizeof(Slot)) size *= 2;

  const auto spare = spare_.find(size);
  const bool has_room =
      spare != spare_.end() || (!slabs_.empty() && used_ + size <= slabs_.back()[rank_]->handle().size);
  if (on_any_rank(group_->comm, !has_room)) add_slabs(std::max(2 * size, smallest_slab));
  Place mine{slabs_.size() - 1, used_};
  if (spare != spare_.end()) {
    mine = spare->second;
    spare_.erase(spare);
  } else {
    used_ += size;
  }
  clear(slabs_[mine.slab][rank_]->data() + mine.offset, size);

  std::vector<Place> places(ranks_);
  expect_all_ranks(group_->comm);
  SG_MPI(MPI_Allgather(&mine, sizeof(Place), MPI_BYTE, places.data(), sizeof(Place), MPI_BYTE, node_->comm()));
  std::vector<Slot *> addresses(ranks_);
  for (int rank = 0; rank < ranks_; ++rank) {
    addresses[rank] = reinterpret_cast<Slot *>(slabs_[places[rank].slab][rank]->data() + places[rank].offset);
  }
  return {new std::vector<Slot *>(std::move(addresses)), [this, size, mine](const std::vector<Slot *> *held) {
            unless_out_of_memory([&] { spare_.emplace(size, mine); });
            delete held;
          }};
}

void Mailboxes::forbid_reuse() {
  for (const auto &generation : slabs_) generation[rank_]->forbid_reuse();
}

void Mailboxes::add_slabs(std::size_t size) {
  std::vector<std::unique_ptr<SharedSlab>> slabs(ranks_);
  together(group_->comm, [&] { slabs[rank_] = std::make_unique<SharedSlab>(*group_->device, size); });
  std::vector<SharedSlab::Handle> handles(ranks_);
  constexpr int bytes = sizeof(SharedSlab::Handle);
  expect_all_ranks(group_->comm);
  SG_MPI(MPI_Allgather(&slabs[rank_]->handle(), bytes, MPI_BYTE, handles.data(), bytes, MPI_BYTE, node_->comm()));
  together(group_->comm, [&] {
    for (int rank = 0; rank < ranks_; ++rank) {
      if (rank != rank_) slabs[rank] = std::make_unique<SharedSlab>(*group_->device, handles[rank]);
    }
  });
  slabs[rank_]->withdraw_handle();
  slabs_.push_back(std::move(slabs));
  used_ = 0;
}

// Waits, so that the zeros are in place before any rank learns the address.
void Mailboxes::clear(char *memory, std::size_t size) const {
  const std::vector<char> zeros(size);
  group_->device->copy(memory, zeros.data(), size);
}

}  // namespace shellgraph
