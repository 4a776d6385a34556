// Whole copies of small distributed operators on the first rank, which then applies them without any exchange.
#pragma once

#include <map>

#include "comm/lists.hpp"
#include "operators/inner_solve.hpp"

namespace shellgraph {

class Gathering {
 public:
  using Places = std::vector<Scalar *>;

  // `self` holds just this rank.
  Gathering(CommunicatorPtr ranks, CommunicatorPtr self) : ranks_(std::move(ranks)), self_(std::move(self)) {}

  const CommunicatorPtr &ranks() const { return ranks_; }
  const CommunicatorPtr &self() const { return self_; }
  bool is_root() const { return ranks_->rank() == 0; }

  // Collective. The copy of an operator that can be gathered. On the other ranks it has no rows.
  template <class Kind>
  std::shared_ptr<const Kind> whole(const std::shared_ptr<const Kind> &op) {
    if (!op) return nullptr;
    if (wholes_.count(op) == 0) wholes_.emplace(op, op->gathered(*this));
    return std::static_pointer_cast<const Kind>(wholes_.at(op));
  }

  // Collective, for an operator that is being gathered. `own` has the places of this rank's values, and on the root,
  // `whole` has those of all ranks' values in the copy.
  void carry(Places own, Places whole);

  // Collective, after the last operator.
  void connect();

  // Has the program start by looking for changed values. If any rank has one, all values go to the copies, in one
  // exchange. So these are never out of date.
  void record_values(Recorder &record) const;

 private:
  struct Carried {
    Places own, whole;
    Ownership shares;  // Of `whole`.
  };

  CommunicatorPtr ranks_, self_;
  std::map<OperatorPtr, OperatorPtr> wholes_;
  std::vector<Carried> carried_;
  Buffer<Scalar *> sources_;
  Buffer<Scalar *> targets_;  // In the order in which the values arrive.
  Buffer<Scalar> packed_;     // This rank's values as last sent. At first they are zeros, like those of the copies.
  std::unique_ptr<Halo> halo_;
};

// Applies a gathered operator to a distributed vector: one exchange takes x to the root, and one brings y back.
class GatheredSolve final : public InnerSolve {
 public:
  // Collective. `rows` is this rank's share.
  GatheredSolve(std::shared_ptr<Gathering> gathering, OperatorPtr whole, Index rows);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return whole_->flops(); }

 private:
  std::shared_ptr<Gathering> gathering_;
  OperatorPtr whole_;
  std::unique_ptr<Halo> to_root_, from_root_;
};

}  // namespace shellgraph
