// How a solve in the caller's graph follows its matrices' values from launch to launch.
//
// Whatever depends on a matrix's values is either renewed by an update that runs before the solve, or kept. If a kept
// matrix changes all the same, the solve has used old values, and waiting for it gives an error.
#pragma once

#include <petscpc.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "petsc/reading/aij.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Queues the kernels that bring an operator's values up to date, on the device's stream. One that goes into the
// caller's graph neither allocates nor waits.
using Update = std::function<void()>;

// Whether it is an AIJ matrix whose values a graph's kernels can read and write.
bool is_in_gpu_memory(Mat A);
// Where an update writes a matrix that PETSc has derived from another. Like the changes of the other one in the graph,
// this goes unnoticed by PETSc.
inline Scalar *values_for_graph(const AijBlock &block) { return const_cast<Scalar *>(block.gpu_values()); }
// The blocks of a nest and of the nests in it. Any other matrix is its own only leaf.
std::vector<Mat> leaves_of(Mat A);

class GraphUpdates {
 public:
  explicit GraphUpdates(DevicePtr device) : device_(std::move(device)) {}

  // Updates run in the order in which they were added. `matrices` are those whose arrays it uses.
  void add(Update update, std::initializer_list<Mat> matrices);
  // `cause` says what keeps A's values, and why.
  void keep(Mat A, const std::string &cause);

  // An update renews this level of the plugin's multigrid on the device, where PETSc does not see it change. So what
  // keeps the level's values keeps those of the finest matrix.
  void note_level(Mat level, Mat finest) { finest_of_[id_of(level)] = finest; }
  bool renews_level(Mat A) const { return finest_of_.count(id_of(A)) > 0; }
  // Whether the matrix's own array on the GPU has the present values at each launch.
  bool has_present_values(Mat A) const { return is_in_gpu_memory(A) && !renews_level(A); }

  // A preconditioner counts as kept unless its reader has seen to it.
  void note_renewed(PC pc) { renewed_.insert(id_of(pc)); }
  void keep_unless_renewed(PC pc);
  // Inside a preconditioner that is reused, the application expects old values.
  bool is_inside_reused = false;

  void add_to_graph(StreamView capture) const;

  bool keeps_any() const { return !kept_.empty(); }
  // For when a later solve call has given the same operators the matrices' present values.
  void accept_present_values();
  // The cause of a kept matrix that has changed, or nothing. It waits for the device.
  std::string find_stale() const;

 private:
  struct Kept {
    Owned<Mat> matrix;
    std::string cause;
    std::uint64_t accepted = 0;
  };

  std::uint64_t look_at(const Kept &kept) const;

  DevicePtr device_;
  std::vector<Update> updates_;
  std::vector<Owned<Mat>> used_;
  std::vector<Kept> kept_;
  std::set<PetscObjectId> renewed_, kept_ids_;
  std::map<PetscObjectId, Mat> finest_of_;
};

// For the reader of a matrix that has no update.
void keep_in_callers_graph(const Reading &reading, Mat A);

}  // namespace shellgraph
