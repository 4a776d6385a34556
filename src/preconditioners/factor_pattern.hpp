// The pattern of a factorization A(row_order, column_order) = (1 + L) D (1 + U), in one set of compressed rows.
//
// An entry is a square block, stored by columns. Those on the diagonal hold the inverse of D.
#pragma once

#include "preconditioners/triangular_factors.hpp"

namespace shellgraph {

// Which of a matrix's entries a factorization reads.
enum class Symmetry {
  none,
  from_upper,  // The lower triangle is the transpose of the upper one.
  from_lower,  // The upper triangle is the conjugate transpose of the lower one.
};

struct FactorPattern {
  // The pattern without fill. The columns must ascend in each row.
  static FactorPattern of_matrix(Index size, CsrPattern matrix, Symmetry symmetry);
  // Takes the rows, whose columns must ascend, and finds their diagonal.
  FactorPattern(SparseRows rows, Index block_size);

  Index size() const { return static_cast<Index>(diagonal.size()); }
  std::size_t value_count() const { return columns.size() * block_size * block_size; }
  CsrPattern pattern() const { return {starts.data(), columns.data()}; }
  bool has_whole_diagonal() const;
  std::uint64_t hash() const;

  // Makes it the pattern of a block diagonal matrix. The other's values follow ours, and its blocks must be like ours.
  void append(const FactorPattern &other);
  // These two need the whole diagonal.
  TriangularFactors triangles(bool transposed) const;
  // For each entry, the matrix's entry that it starts from: `fill`, a place, or `mirrored(place)`.
  std::vector<Index> sources_in(CsrPattern matrix, Symmetry symmetry) const;
  static constexpr Index fill = -1;
  SG_HD static Index mirrored(Index place) { return -2 - place; }  // It is its own inverse.

  Index block_size;
  std::vector<Index> starts, columns;
  std::vector<Index> diagonal;                 // Below zero where it is missing.
  std::vector<Index> row_order, column_order;  // Empty if natural.
};

}  // namespace shellgraph
