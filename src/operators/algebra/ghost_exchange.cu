#include <cstring>

#include "comm/together.hpp"
#include "kernels/launch.hpp"
#include "operators/algebra/ghost_exchange.hpp"

namespace shellgraph {
namespace {

void copy_strided(const Device &device, Index count, std::size_t bytes, const char *from, std::size_t from_stride,
                  char *to, std::size_t to_stride) {
  run_for_each(device, count, [=] SG_HD(Index k) { std::memcpy(to + k * to_stride, from + k * from_stride, bytes); });
}

}  // namespace

GhostExchange::GhostExchange(CommunicatorPtr ranks, Index owned, const GlobalIndices &ghosts)
    : ranks_(std::move(ranks)), owned_(owned), ghosts_(static_cast<Index>(ghosts.size())) {
  if (ranks_->size() == 1) return;
  outgoing_ = Buffer<Scalar>(ranks_->device(), owned);
  halo_ = ranks_->create_halo(owned, ghosts);
  if (!halo_) return;
  const auto program = std::make_shared<Recorder>(ranks_);
  halo_->exchange(*program, outgoing_.data(), nullptr);
  exchange_ = std::make_unique<Executor>(program, Executor::Use::once);
}

const Scalar *GhostExchange::run() const {
  expect_all_ranks(ranks_->comm());
  if (exchange_) {
    exchange_->run(ranks_->device()->stream());
    exchange_->finish();
  }
  ranks_->check_no_timeout_anywhere();
  return halo_ ? halo_->ghosts() : nullptr;
}

// An entry travels in the bits of one scalar, or of several in turn.
void GhostExchange::fill_bytes(char *entries, std::size_t entry_bytes) const {
  const Device &device = *ranks_->device();
  for (std::size_t done = 0; ranks_->size() > 1 && done < entry_bytes; done += sizeof(Scalar)) {
    const std::size_t bytes = std::min(sizeof(Scalar), entry_bytes - done);
    copy_strided(device, owned_, bytes, entries + done, entry_bytes, reinterpret_cast<char *>(outgoing()),
                 sizeof(Scalar));
    copy_strided(device, ghosts_, bytes, reinterpret_cast<const char *>(run()), sizeof(Scalar),
                 entries + owned_ * entry_bytes + done, entry_bytes);
  }
}

}  // namespace shellgraph
