// Which kernels may stay on the GPU for several passes.
#pragma once

namespace shellgraph {

enum class Residency {
  none,
  without_grids,  // A grid is the largest kind, and leaves no room for other work on the GPU.
  all
};

}  // namespace shellgraph
