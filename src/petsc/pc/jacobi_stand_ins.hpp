// The set-ups of Jacobi's preconditioners, on the device. Each writes to the operator that the recorded solves apply.
#pragma once

#include "operators/diagonal.hpp"
#include "operators/sparse/sparse.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "preconditioners/inverses/diagonal_inverse.hpp"

namespace shellgraph {

// The dense blocks on the diagonal of this rank's rows, for PCPBJACOBI and PCVPBJACOBI.
struct DiagonalBlocks {
  explicit DiagonalBlocks(PC pc);
  // Is cheap to compute, and changes with the blocks.
  static std::uint64_t stamp_of(PC pc);

  Index size() const { return static_cast<Index>(first_columns.size()); }
  std::vector<Index> columns() const;

  std::vector<Index> starts{0}, first_columns;  // For each row.
  Index widest = 0;
};

class JacobiStandIn final : public SetUpStandIn {
 public:
  JacobiStandIn(DevicePtr device, std::shared_ptr<DiagonalOperator> op)
      : SetUpStandIn(std::move(device)), op_(std::move(op)) {}

  const Operator *op() const { return op_.get(); }
  std::function<void()> work_for(PC pc) override;
  void fill(Mat inverse) const override;

 private:
  std::shared_ptr<DiagonalOperator> op_;
};

class BlockJacobiStandIn final : public SetUpStandIn {
 public:
  BlockJacobiStandIn(DevicePtr device, std::shared_ptr<SparseOperator> op, PC pc)
      : SetUpStandIn(std::move(device)), op_(std::move(op)), stamp_(DiagonalBlocks::stamp_of(pc)) {}

  const Operator *op() const { return op_.get(); }
  std::function<void()> work_for(PC pc) override;
  bool has_succeeded() override { return !inverses_->has_failed(); }
  void fill(Mat inverse) const override;

 private:
  std::shared_ptr<SparseOperator> op_;
  std::uint64_t stamp_;
  std::optional<DiagonalBlocks> blocks_;
  std::shared_ptr<BlockInverses> inverses_;
};

}  // namespace shellgraph
