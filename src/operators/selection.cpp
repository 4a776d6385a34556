#include "operators/selection.hpp"

#include <algorithm>

#include "kernels/vector.hpp"

namespace shellgraph {

Selection::Selection(const DevicePtr &device, const std::vector<Index> &indices)
    : size_(static_cast<Index>(indices.size())), first_(indices.empty() ? 0 : indices.front()) {
  const auto has_gap = [](Index before, Index after) { return after != before + 1; };
  if (std::adjacent_find(indices.begin(), indices.end(), has_gap) != indices.end())
    indices_ = Buffer<Index>(device, indices);
}

Selection::Selection(OperatorPtr pick, OperatorPtr add_back)
    : size_(pick->rows()), pick_(std::move(pick)), add_back_(std::move(add_back)) {}

const Scalar *Selection::read(Recorder &record, const Scalar *whole) const {
  if (is_side_by_side()) return whole + first_;
  auto *part = record.allocate<Scalar>(size_);
  pick_ ? pick_->apply(record, whole, part) : gather(record, size_, indices_.data(), whole, part);
  return part;
}

void Selection::add(Recorder &record, const Scalar *part, Scalar *whole) const {
  if (add_back_) return add_product(record, whole, 1, *add_back_, part, whole);
  if (is_side_by_side()) return add_scaled(record, size_, whole + first_, 1, part, whole + first_);
  scatter_add(record, size_, indices_.data(), part, whole);
}

Scalar *Selection::place_for(Recorder &record, Scalar *whole) const {
  return is_side_by_side() ? whole + first_ : record.allocate<Scalar>(size_);
}

void Selection::write(Recorder &record, const Scalar *part, Scalar *whole) const {
  is_side_by_side() ? copy(record, size_, part, whole + first_) : scatter(record, size_, indices_.data(), part, whole);
}

bool Selection::is_partition(const std::vector<SelectionPtr> &selections, Index whole_size) {
  std::vector<bool> is_picked(whole_size);
  std::int64_t picked = 0;
  for (const SelectionPtr &selection : selections) {
    if (selection->pick_) return false;
    const std::vector<Index> indices = selection->indices_.download();
    for (Index k = 0; k < selection->size_; ++k) is_picked[indices.empty() ? selection->first_ + k : indices[k]] = true;
    picked += selection->size_;
  }
  return picked == whole_size && std::find(is_picked.begin(), is_picked.end(), false) == is_picked.end();
}

void Parts::begin(Recorder &record, Scalar *whole) const {
  if (!is_partition_) set_to_zero(record, whole_size_, whole);
}

Scalar *Parts::place_for(Recorder &record, std::size_t k, Scalar *whole) const {
  return is_partition_ ? selections_[k]->place_for(record, whole) : record.allocate<Scalar>(selections_[k]->size());
}

void Parts::put(Recorder &record, std::size_t k, const Scalar *part, Scalar *whole) const {
  is_partition_ ? selections_[k]->write(record, part, whole) : selections_[k]->add(record, part, whole);
}

}  // namespace shellgraph
