#pragma once

namespace shellgraph {

// While one of these lives, this rank cannot know where the others are, so a reduction could meet a different one of
// theirs. Each function of together.hpp that would need another rank throws an Error instead.
class Alone {
 public:
  Alone() { ++depth_; }
  Alone(const Alone &) = delete;
  Alone &operator=(const Alone &) = delete;
  ~Alone() { --depth_; }

  static bool is_in_force() { return depth_ > 0; }

 private:
  static inline int depth_ = 0;
};

}  // namespace shellgraph
