// Something that records y = Op x.
#pragma once

#include <memory>

#include "comm/recorder.hpp"

namespace shellgraph {

class Operator {
 public:
  Operator(Index rows, Index columns) : rows_(rows), columns_(columns) {}
  Operator(const Operator &) = delete;
  Operator &operator=(const Operator &) = delete;
  virtual ~Operator() = default;

  // This rank's share.
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }

  // x and y are different. The operator must outlive the program.
  virtual void apply(Recorder &record, const Scalar *x, Scalar *y) const = 0;

  // An operator that is tied to buffers of its own says which. Using them as x or y saves a copy.
  virtual Scalar *own_input() const { return nullptr; }
  virtual Scalar *own_output() const { return nullptr; }

  // This rank's floating-point operations in one application, where they are known.
  virtual double flops() const { return 0; }

 private:
  Index rows_;
  Index columns_;
};

using OperatorPtr = std::shared_ptr<const Operator>;

}  // namespace shellgraph
