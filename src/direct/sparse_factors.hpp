// The complete factors of a sparse matrix, as some library computes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "direct/ordering/dissection.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

enum class MatrixKind { general, symmetric, hermitian };

// Says why a matrix cannot be solved with here, although another solver may well manage.
struct Unsolvable {
  std::string cause;
};

// All of it is in the device's memory, and outlives the factors. Both triangles are stored, with ascending columns.
struct DirectSystem {
  DevicePtr device;
  MatrixKind kind;
  Index rows, entries;
  CsrPattern pattern;
  const Scalar *values;
  Scalar *right_hand_side, *solution;
};

// Work that the host launches each time.
class LaunchedWork final : public ForeignWork {
 public:
  explicit LaunchedWork(std::function<void(StreamView)> work) : work_(std::move(work)) {}

  void launch(StreamView stream) override { work_(stream); }
  void add_to(GraphTail & /*graph*/) override {}
  bool fits_in_loop() const override { return false; }
  std::uint64_t version() const override { return 0; }

 private:
  std::function<void(StreamView)> work_;
};

// As foreign work, it solves the system. Pivots are static, so the result has to be checked. Making the object is the
// symbolic factorization. Any function may throw Unsolvable.
class SparseFactors : public ForeignWork {
 public:
  // Takes up the system's present values.
  virtual void factor() = 0;
  // The same as work for a graph, which reports no failure. It throws unless a graph can hold the solve too.
  virtual std::shared_ptr<ForeignWork> replayed_factorization() = 0;
  // Work that solves for so many columns at once. It must not outlive this.
  virtual std::shared_ptr<ForeignWork> solve_of_columns(int columns, Scalar *b, Scalar *x) = 0;
  // Of a real symmetric or a Hermitian matrix, if it is known.
  virtual std::optional<Index> negative_pivots() const = 0;

  std::string library;  // Its name and version.
  std::int64_t entries = 0;
  std::size_t bytes = 0;
};

}  // namespace shellgraph
