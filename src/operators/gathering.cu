#include <numeric>

#include "comm/sums.hpp"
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
  Gathering::Places own(rows()), targets(size);
  std::iota(own.begin(), own.end(), entries());
  std::iota(targets.begin(), targets.end(), whole->entries());
  gathering.carry(std::move(own), std::move(targets));
  return whole;
}

void Gathering::carry(Places own, Places whole) {
  Ownership shares(ranks_->comm(), static_cast<std::int64_t>(own.size()));
  carried_.push_back({std::move(own), std::move(whole), std::move(shares)});
}

void Gathering::connect() {
  const std::vector<Carried> operators = std::exchange(carried_, {});
  std::size_t own = 0, all = 0;
  for (const Carried &op : operators) {
    own += op.own.size();
    all += op.whole.size();
  }
  Places places;
  places.reserve(std::max(own, all));
  for (const Carried &op : operators) places.insert(places.end(), op.own.begin(), op.own.end());
  sources_ = {ranks_->device(), places};
  places.clear();
  for (int rank = 0; is_root() && rank < ranks_->size(); ++rank) {
    for (const Carried &op : operators)
      places.insert(places.end(), op.whole.begin() + op.shares.first_of(rank),
                    op.whole.begin() + op.shares.first_of(rank + 1));
  }
  targets_ = {ranks_->device(), places};
  packed_ = Buffer<Scalar>(ranks_->device(), own);
  halo_ = ranks_->create_halo(static_cast<Index>(own), indices_from(own, is_root() ? all - own : 0));
}

void Gathering::record_values(Recorder &record) const {
  const auto own = static_cast<Index>(packed_.size()), all = static_cast<Index>(targets_.size());
  const Scalar *arrived = halo_ ? halo_->ghosts() : nullptr;
  Scalar *const *sources = sources_.data(), *const *targets = targets_.data(), *packed = packed_.data();
  record.at_start(this, [&] {
    const Condition has_changed = record.new_condition();
    reduce<1>(
        record, own, [=] SG_HD(Index k, Scalar * changes) { *changes += Real(packed[k] == *sources[k] ? 0 : 1); },
        [=] SG_HD(const Scalar *changes) { has_changed.set(!is_zero(*changes)); });
    record.when(has_changed, [&] {
      for_each(record, own, [=] SG_HD(Index k) { packed[k] = *sources[k]; });
      if (halo_) halo_->exchange(record, packed, nullptr);
      for_each(record, all, [=] SG_HD(Index k) { *targets[k] = k < own ? packed[k] : arrived[k - own]; });
    });
    // This kernel also holds back the next product, which loads its values while the kernel before it still runs.
    once(record, [=] SG_HD() { has_changed.set(true); });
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
