// Some entries of a distributed vector, taken as a vector of their own: a field, a block or a subdomain.
#pragma once

#include <vector>

#include "operators/operator.hpp"

namespace shellgraph {

class Selection {
 public:
  // Entries that this rank owns, by their distinct local indices.
  Selection(const DevicePtr &device, const std::vector<Index> &indices);
  // Any entries, by a matrix that picks them and its transpose.
  Selection(OperatorPtr pick, OperatorPtr add_back);

  Index size() const { return size_; }

  // Gives the selected entries of `whole`. If they lie side by side there, that takes no step.
  const Scalar *read(Recorder &record, const Scalar *whole) const;
  // Records whole += part, at the selected entries.
  void add(Recorder &record, const Scalar *part, Scalar *whole) const;

  // The next two are for a selection that is part of a partition. They let `whole` be written without zeroing it first.
  // Gives a place for the selected entries, which `write` then has to move into `whole` unless they are there already.
  Scalar *place_for(Recorder &record, Scalar *whole) const;
  void write(Recorder &record, const Scalar *part, Scalar *whole) const;

  // Whether the selections are local, and pick each of this rank's entries exactly once.
  static bool is_partition(const std::vector<std::shared_ptr<const Selection>> &selections, Index whole_size);

 private:
  bool is_side_by_side() const { return !pick_ && indices_.size() == 0; }

  Index size_;
  Index first_ = 0;
  Buffer<Index> indices_;
  OperatorPtr pick_, add_back_;
};

using SelectionPtr = std::shared_ptr<const Selection>;

// The parts into which a vector is split. They may overlap, and need not cover it.
class Parts {
 public:
  Parts(std::vector<SelectionPtr> selections, Index whole_size)
      : selections_(std::move(selections)),
        whole_size_(whole_size),
        is_partition_(Selection::is_partition(selections_, whole_size)) {}

  std::size_t count() const { return selections_.size(); }
  Index whole_size() const { return whole_size_; }
  const Selection &operator[](std::size_t k) const { return *selections_[k]; }

  // To make `whole` the sum of its parts: call `begin`, and for each part fill `place_for` and then call `put`.
  void begin(Recorder &record, Scalar *whole) const;
  Scalar *place_for(Recorder &record, std::size_t k, Scalar *whole) const;
  void put(Recorder &record, std::size_t k, const Scalar *part, Scalar *whole) const;

 private:
  std::vector<SelectionPtr> selections_;
  Index whole_size_;
  bool is_partition_;
};

}  // namespace shellgraph
