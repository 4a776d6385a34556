// Anything that maps one vector to another: a matrix, a preconditioner, or a whole solve.
#pragma once

#include <memory>
#include <optional>

#include "comm/recorder.hpp"
#include "operators/row_form.hpp"

namespace shellgraph {

class Gathering;

class Operator {
 public:
  Operator(Index rows, Index columns) : rows_(rows), columns_(columns) {}
  Operator(const Operator &) = delete;
  Operator &operator=(const Operator &) = delete;
  virtual ~Operator() = default;

  // This rank's share.
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }

  // Records y = Op x, where x and y are different vectors. The operator must outlive the program.
  void apply(Recorder &record, const Scalar *x, Scalar *y) const;

  virtual RowForm row_form() const { return NotFused{}; }

  // An operator that is tied to buffers of its own says which. Using them as x or y saves a copy.
  virtual Scalar *own_input() const { return nullptr; }
  virtual Scalar *own_output() const { return nullptr; }

  // This rank's floating-point operations in one application, where they are known.
  virtual double flops() const { return 0; }

  // How many values on this rank a whole copy on one rank would need. It is infinite if there can be no such copy.
  virtual double values_to_gather() const { return INFINITY; }
  // Collective. Gathering::whole() calls it.
  virtual std::shared_ptr<const Operator> gathered(Gathering &gathering) const;

 private:
  // Work vectors come from `record.allocate`. All applications of the operator in one program share them.
  virtual void record_steps(Recorder &record, const Scalar *x, Scalar *y) const = 0;

  Index rows_;
  Index columns_;
};

using OperatorPtr = std::shared_ptr<const Operator>;

// Null operators count as none.
inline double flops_of_all(const std::vector<OperatorPtr> &operators) {
  double total = 0;
  for (const OperatorPtr &op : operators) total += op ? op->flops() : 0;
  return total;
}

// A diagonal operator needs no kernel of its own, because others can apply it on the way.
inline std::optional<Scaling> as_scaling(const Operator &op) {
  const RowForm form = op.row_form();
  const auto *scaling = std::get_if<Scaling>(&form);
  return scaling ? std::optional(*scaling) : std::nullopt;
}

// Null unless the operator is an assembled sparse matrix.
inline const RowFormat<SparseProduct> *as_sparse(const Operator &op) {
  const RowForm form = op.row_form();
  const auto *const *format = std::get_if<const RowFormat<SparseProduct> *>(&form);
  return format ? *format : nullptr;
}

inline bool is_fused(const Operator &op) { return !std::holds_alternative<NotFused>(op.row_form()); }

// Records y = base + weight · Op x, in one kernel if the operator is fused. A null base stands for zeros, and the base
// may be y.
void add_product(Recorder &record, const Scalar *base, Real weight, const Operator &op, const Scalar *x, Scalar *y);

}  // namespace shellgraph
