#include <numeric>

#include "comm/lists.hpp"
#include "kernels/vector.hpp"
#include "operators/diagonal.hpp"
#include "operators/gathering.hpp"

namespace shellgraph {
namespace {

GlobalIndices indices_from(std::int64_t first, std::int64_t count) {
  GlobalIndices indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace

OperatorPtr Operator::gathered(Gathering & /*gathering*/) const {
  throw Error(Error::Kind::state, "This operator cannot be gathered");
}

OperatorPtr SingleApplication::gathered(Gathering &gathering) const {
  return std::make_shared<SingleApplication>(gathering.whole(op_));
}

OperatorPtr DiagonalOperator::gathered(Gathering &gathering) const {
  MPI_Comm comm = gathering.ranks()->comm();
  const std::int64_t total = Ownership(comm, rows()).total();
  const Index size = gathering.is_root() ? static_cast<Index>(total) : 0;
  if (!on_any_rank(comm, entries() != nullptr)) return std::make_shared<DiagonalOperator>(size);
  const auto whole = std::make_shared<DiagonalOperator>(gathering.self()->device(), size);
  std::vector<const Scalar *> own(rows());
  std::vector<Scalar *> targets(size);
  std::iota(own.begin(), own.end(), entries());
  std::iota(targets.begin(), targets.end(), whole->entries());
  gathering.carry(own, targets);
  return whole;
}

void Gathering::carry(const std::vector<const Scalar *> &own, const std::vector<Scalar *> &whole) {
  const auto count = static_cast<std::int64_t>(own.size());
  const Ownership values(ranks_->comm(), count);
  const GlobalIndices destinations = indices_from(carried_ + values.first_of(ranks_->rank()), count);
  sources_.insert(sources_.end(), own.begin(), own.end());
  destinations_.insert(destinations_.end(), destinations.begin(), destinations.end());
  targets_.insert(targets_.end(), whole.begin(), whole.end());
  carried_ += values.total();
}

void Gathering::connect() {
  const auto own = static_cast<Index>(sources_.size());
  std::vector<Scalar *> in_order_of_arrival;
  for (const GlobalIndices &list : lists_at_root(ranks_->comm(), std::move(destinations_))) {
    for (const std::int64_t destination : list) in_order_of_arrival.push_back(targets_[destination]);
  }
  stored_sources_ = {ranks_->device(), std::exchange(sources_, {})};
  stored_targets_ = {ranks_->device(), in_order_of_arrival};
  targets_ = {};
  packed_ = Buffer<Scalar>(ranks_->device(), own);
  halo_ = ranks_->create_halo(own, indices_from(own, is_root() ? carried_ - own : 0));
}

void Gathering::record_values(Program &program) const {
  const auto own = static_cast<Index>(packed_.size()), all = static_cast<Index>(stored_targets_.size());
  const Scalar *const *sources = stored_sources_.data(), *arrived = halo_ ? halo_->ghosts() : nullptr;
  Scalar *const *targets = stored_targets_.data(), *packed = packed_.data();
  const auto pack = [=] SG_HD(Index k) { packed[k] = *sources[k]; };
  const auto unpack = [=] SG_HD(Index k) { *targets[k] = k < own ? packed[k] : arrived[k - own]; };
  const auto nothing = [] SG_HD() {};
  program.at_start(this, [&] {
    for_each(program, own, pack);
    if (halo_) halo_->exchange(program, packed, nullptr);
    for_each(program, all, unpack);
    once(program, nothing);  // A product loads its values before the kernel just before it has ended.
  });
}

GatheredSolve::GatheredSolve(std::shared_ptr<Gathering> gathering, OperatorPtr whole, Index rows)
    : InnerSolve(rows), gathering_(std::move(gathering)), whole_(std::move(whole)) {
  const Communicator &ranks = *gathering_->ranks();
  const std::int64_t first = Ownership(ranks.comm(), rows).first_of(ranks.rank());
  const bool is_root = gathering_->is_root();
  to_root_ = ranks.create_halo(rows, indices_from(rows, is_root ? whole_->rows() - rows : 0));
  from_root_ = ranks.create_halo(whole_->rows(), indices_from(first, is_root ? 0 : rows));
}

void GatheredSolve::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const Index own = rows(), all = whole_->rows();
  auto *whole_x = record.allocate<Scalar>(all), *whole_y = record.allocate<Scalar>(all);
  const Scalar *arrived = to_root_ ? to_root_->ghosts() : nullptr;
  gathering_->record_values(record);
  if (to_root_) to_root_->exchange(record, x, nullptr);
  for_each(record, all, [=] SG_HD(Index i) { whole_x[i] = i < own ? x[i] : arrived[i - own]; });
  if (all > 0) record.on_own_rank(gathering_->self(), false, [&] { whole_->apply(record, whole_x, whole_y); });
  if (from_root_) from_root_->exchange(record, whole_y, nullptr);
  if (own > 0) copy(record, own, gathering_->is_root() ? whole_y : from_root_->ghosts(), y);
  ++record.gathered_solves;
}

}  // namespace shellgraph
