// A set-up on the device: the one way in which the plugin does numeric work in PETSc's place.
//
// A reader offers a set-up to a preconditioner or a matrix product. When PETSc next comes to do that work for new
// values, the set-up records its update, which then runs on the stream. Inside the caller's capture, the same update
// also goes into the graph. A preconditioner catches up only once something reads it. A matrix has too many entry
// points to guard, so a product catches up at once.
#pragma once

#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

enum class Destination { stream, callers_graph };

// It serves one PETSc object, and is kept on it, so it must not hold a reference to it.
class DeviceSetUp {
 public:
  explicit DeviceSetUp(DevicePtr device) : device_(std::move(device)) {}
  virtual ~DeviceSetUp() = default;

  const DevicePtr &device() const { return device_; }
  // If this holds on all ranks, they all record and run the update. That of a product may be collective.
  virtual bool is_usable() const { return true; }
  // For the object's present settings and arrays. The update owns all that it writes to, so it may outlive this. Null
  // if PETSc must do the work.
  virtual Update record(Destination destination) = 0;
  // Whether, in the caller's graph, it takes a level of the plugin's multigrid from the device and not from PETSc.
  virtual bool reads_level_on_device() const { return false; }
  // Waits for the update's verdict, if it has one.
  virtual bool has_succeeded() { return true; }
  // Gives PETSc's object the result, although the matrix and the settings may have moved on.
  virtual void catch_up() = 0;

 private:
  DevicePtr device_;
};

using DeviceSetUpPtr = std::shared_ptr<DeviceSetUp>;

// An offer holds for the next set-up only, so the plugin does no work that no solve asks for. All ranks of a product
// must make it. A preconditioner's ranks each decide alone, since PETSc may set it up on only some of them. These say
// whether the update has gone into the caller's graph.
bool offer_set_up(const Reading &reading, PC pc, const DeviceSetUpPtr &set_up);
bool offer_set_up(const Reading &reading, Mat product, const DeviceSetUpPtr &set_up, bool is_for_graph);
// The same outside a reading, and so never for the caller's graph.
void offer_set_up(PC pc, const DeviceSetUpPtr &set_up);

// Has the device do the preconditioner's present set-up again, and says whether it could.
bool set_up_on_device(PC pc, const DeviceSetUpPtr &set_up);
// Whether it has done the preconditioner's latest set-up, even if PETSc has caught up since.
bool has_done_latest_set_up(PC pc, const DeviceSetUp *set_up);

}  // namespace shellgraph
