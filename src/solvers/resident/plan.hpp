// How a resident loop is spread over its crew. Each block owns consecutive rows for the whole loop.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "kernels/crew.hpp"
#include "solvers/passes.hpp"

namespace shellgraph {

constexpr int most_resident_threads = sizeof(Scalar) > 8 ? 512 : 768;

// The first slice and row of a block.
struct Cut {
  Index slice, row;
};

struct ResidentPlan {
  CrewShape shape;
  SparseProduct product;  // Without x. The slices are in the order of their rows.
  const Cut *cuts;        // One more than there are blocks.
  Index most_rows;        // Of a block.
  std::size_t room_for_frame;
  Index most_slices, widest_slice;
  bool keeps_matrix;  // In shared memory, after the frame's vectors.
  CrewBoard *board;
  MailboxExchange halo;  // Without parts if there is none.
  MailboxSum sum;
};

// Finds places in a block's shared memory for what a frame lists, in that order and as far as there is room.
class Placement {
 public:
  SG_HD Placement(std::size_t room, Index most_rows) : room_(room), most_rows_(most_rows) {}

  SG_HD std::size_t used() const { return used_; }
  SG_HD bool has_room_for_essentials() const { return has_room_for_essentials_; }

  // Scalars, of which each block keeps its own copy.
  template <class T>
  SG_HD void scalars(T *& /*array*/, int count) {
    has_room_for_essentials_ &= claim(count * sizeof(T));
  }
  // A vector of which each pass touches only the row that it is at. It may be null.
  template <class T>
  SG_HD void rows(T *&vector, Flow /*flow*/) {
    if (vector) claim(most_rows_ * sizeof(T));
  }
  // A basis that the loop builds. Left in global memory, it would make the loop slower than separate kernels.
  SG_HD void basis(VectorSet &set) { has_room_for_essentials_ &= claim(sizeof(Scalar) * most_rows_ * set.capacity); }

 protected:
  SG_HD bool claim(std::size_t bytes) {
    constexpr std::size_t alignment = 16;
    const std::size_t end = used_ + divide_up(bytes, alignment) * alignment;
    if (end <= room_) used_ = end;
    return end <= room_;
  }

  std::size_t room_, used_ = 0;
  Index most_rows_;
  bool has_room_for_essentials_ = true;
};

#ifdef __CUDACC__
// The kernel that reads the matrix from global memory, and the one that keeps it.
using ResidentKernels = std::array<const void *, 2>;

// Nothing if the loop would not be faster as a resident kernel, or not safe. `fixed_bytes` is the shared memory that
// the kernel takes before its frame, and `list_frame` lists the frame.
std::optional<ResidentPlan> plan_resident_loop(const Solve &solve, const ResidentKernels &kernels,
                                               std::size_t fixed_bytes,
                                               const std::function<void(Placement &)> &list_frame);
#endif

}  // namespace shellgraph
