// The set-ups of Jacobi's preconditioners, on the device. Each writes to the operator that the recorded solves apply.
#pragma once

#include "operators/diagonal.hpp"
#include "operators/sparse/sparse.hpp"
#include "petsc/setup/device_setup.hpp"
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

// False where PETSc keeps the first inverses for good, so that there is nothing to renew.
bool renews_block_inverses(PC pc);

class JacobiSetUp final : public DeviceSetUp {
 public:
  JacobiSetUp(DevicePtr device, PC pc, std::shared_ptr<DiagonalOperator> op)
      : DeviceSetUp(std::move(device)), pc_(pc), op_(std::move(op)) {}

  const Operator *op() const { return op_.get(); }
  Update record(Destination destination) override;
  bool reads_level_on_device() const override;
  void catch_up() override;

 private:
  PC pc_;
  std::shared_ptr<DiagonalOperator> op_;
};

class BlockJacobiSetUp final : public DeviceSetUp {
 public:
  BlockJacobiSetUp(DevicePtr device, PC pc, std::shared_ptr<SparseOperator> op)
      : DeviceSetUp(std::move(device)), pc_(pc), op_(std::move(op)), stamp_(DiagonalBlocks::stamp_of(pc)) {}

  const Operator *op() const { return op_.get(); }
  Update record(Destination destination) override;
  bool has_succeeded() override { return !inverses_->has_failed(); }
  void catch_up() override;

 private:
  PC pc_;
  std::shared_ptr<SparseOperator> op_;
  std::uint64_t stamp_;
  std::shared_ptr<BlockInverses> inverses_;
  std::shared_ptr<Buffer<Scalar>> inverted_values_;
};

}  // namespace shellgraph
