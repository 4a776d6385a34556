// Lets the device do a preconditioner's set-up in PETSc's place, where the result is a sparse matrix to multiply with.
//
// PETSc's own set-up is then postponed until something applies or views the preconditioner. If the matrix has moved on
// by then, as it may while the preconditioner is reused, the device's result is applied instead.
#pragma once

#include <petscksp.h>

#include <functional>

#include "petsc/base/objects.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

class SetUpStandIn {
 public:
  explicit SetUpStandIn(DevicePtr device) : device_(std::move(device)) {}
  virtual ~SetUpStandIn() = default;

  const DevicePtr &device() const { return device_; }
  // Gives the work for the present settings and arrays, which neither allocates nor waits. Null if it cannot be done.
  virtual std::function<void()> work_for(PC pc) = 0;
  virtual bool has_succeeded() { return true; }
  // Collective. Fills a new AIJ matrix with the result.
  virtual void fill(Mat inverse) const = 0;

 private:
  DevicePtr device_;
};

using StockSetUp = PetscErrorCode(PC);

// Collective. Has the stand-in do the set-up now, and says whether it could. `stock` is PETSc's own.
bool postpone_set_up(PC pc, const std::shared_ptr<SetUpStandIn> &stand_in, StockSetUp *stock);
// Null unless PETSc's own set-up is out of date.
const SetUpStandIn *stand_in_ahead_of(PC pc);
// For when PETSc is about to set up anew.
void forget_postponed_set_up(PC pc);

}  // namespace shellgraph
