// The explicit inverse of a small matrix, found by applying a solver to unit vectors. Its product is one kernel, on any
// number of ranks.
#pragma once

#include <functional>
#include <vector>

#include "operators/sparse/sparse.hpp"

namespace shellgraph {

constexpr Index largest_dense_size = 2000;
// Relative to an inverse's result. Single precision has few digits to spare.
constexpr Real largest_rounding_in_inverse = sizeof(Real) == sizeof(float) ? 5e-4F : 1e-6F;

class DenseInverse {
 public:
  using Vector = std::vector<Scalar>;
  // Takes and gives a whole vector, of which every rank has a copy.
  using Solve = std::function<Vector(Vector)>;

  // One of the matrix's entries, by its global indices. Each rank has some of them.
  struct Entry {
    Index row, column;
    Scalar value;
  };

  // Collective. If the inverse is known, by columns, `solve` is needed only for a singular matrix.
  DenseInverse(MPI_Comm comm, Index size, std::vector<Entry> entries, Solve solve, const Vector &known = {});

  // The factors of a singular matrix have a pivot that is only rounding error. That puts a huge matrix of rank one into
  // the inverse, which drowns the rest.
  bool is_numerically_singular() const;
  // Collective. Leaves the directions of such terms out, which gives the pseudo-inverse.
  void remove_null_spaces();

  Vector times(const Vector &v) const;
  Scalar entry(std::size_t row, std::size_t column) const { return columns_[column][row]; }

 private:
  void find_columns();
  void find_largest_term();

  MPI_Comm comm_;
  std::vector<Entry> entries_;
  Solve solve_;
  std::vector<Vector> columns_, left_null_, right_null_;
  // The largest term A(i, k) inverse(k, i) in the diagonal of A times its inverse, where the terms sum to one. It
  // estimates the condition number, and does not change when rows or columns are scaled, as by a penalty.
  struct {
    double size;
    int place;  // In the inverse, counted by columns.
  } largest_term_{};
};

// A solver may remove the huge term of a singular matrix from its result, which leaves that term's rounding errors in
// every column. So this solves only once for each vector of the left null space, and the errors then cancel for any
// consistent right-hand side.
DenseInverse::Solve with_null_space_apart(DenseInverse::Solve solve,
                                          const std::vector<DenseInverse::Vector> &left_null);

// A matrix with room for this rank's rows of a dense one, from `first` to before `last`. Collective.
std::shared_ptr<SparseOperator> make_dense_rows(const CommunicatorPtr &ranks, Index size, Index first, Index last);
// Gives such a matrix its values.
void upload_dense_rows(Index size, Index first, Index last, const std::function<Scalar(Index row, Index column)> &entry,
                       SparseOperator &to);

}  // namespace shellgraph
