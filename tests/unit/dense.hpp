// Small matrices on one rank, both as plain arrays and as operators.
#pragma once

#include <algorithm>

#include "operators/probing.hpp"
#include "operators/sparse/sparse.hpp"
#include "unit.hpp"

using shellgraph::Index;
using shellgraph::Real;
using shellgraph::Scalar;
using Vector = std::vector<Scalar>;

struct Matrix {
  // `entry(i, j)` gives a real number. Zeros are not stored.
  template <class Entry>
  Matrix(Index rows, Index columns, const Entry &entry) : rows(rows), columns(columns), starts{0} {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) {
        if (entry(i, j) == 0) continue;
        indices.push_back(j);
        values.push_back(static_cast<Real>(entry(i, j)));
      }
      starts.push_back(static_cast<Index>(indices.size()));
    }
  }

  // Convection makes it nonsymmetric.
  static Matrix tridiagonal(Index size, double convection = 0) {
    return {size, size, [=](Index i, Index j) {
              return i == j ? 2.5 : std::abs(i - j) == 1 ? convection * (i - j) - 1 : 0.0;
            }};
  }

  shellgraph::CsrPattern pattern() const { return {starts.data(), indices.data()}; }

  Vector operator*(const Vector &x) const {
    Vector y(rows);
    for (Index i = 0; i < rows; ++i) {
      for (Index at = starts[i]; at < starts[i + 1]; ++at) y[i] += values[at] * x[indices[at]];
    }
    return y;
  }

  shellgraph::OperatorPtr on(const shellgraph::CommunicatorPtr &self) const {
    auto op =
        std::make_shared<shellgraph::SparseOperator>(self, shellgraph::SparsePattern{rows, columns, pattern(), {}, {}});
    op->upload_values(values.data(), nullptr);
    return op;
  }

  Index rows, columns;
  std::vector<Index> starts, indices;
  Vector values;
};

inline shellgraph::CommunicatorPtr own_rank() { return new_communicator({}, MPI_COMM_SELF); }

inline Vector applied(const shellgraph::CommunicatorPtr &ranks, const shellgraph::Operator &op, const Vector &x) {
  return apply_once(ranks, op, {ranks->device(), x}).download();
}

inline Vector wave(Index size) {
  Vector v(size);
  for (Index i = 0; i < size; ++i) v[i] = std::sin(static_cast<Real>(std::int64_t{i} * i + 1));
  return v;
}

inline Real largest_difference(const Vector &a, const Vector &b) {
  Real largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Real difference = shellgraph::magnitude(a[i] - b.at(i));
    largest = std::isnan(difference) ? Real(INFINITY) : std::max(largest, difference);
  }
  return largest;
}

constexpr Real rounding = 1000 * shellgraph::epsilon;
