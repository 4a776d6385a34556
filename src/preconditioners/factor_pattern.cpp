#include "preconditioners/factor_pattern.hpp"

#include <algorithm>

#include "runtime/error.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

bool is_read(Symmetry symmetry, Index row, Index column) {
  return symmetry == Symmetry::none || (symmetry == Symmetry::from_upper ? column >= row : column <= row);
}

Index ordered(const std::vector<Index> &order, Index k) { return order.empty() ? k : order[k]; }

void append_order(std::vector<Index> &order, Index size, const std::vector<Index> &other, Index other_size) {
  if (order.empty() && other.empty()) return;
  for (auto k = static_cast<Index>(order.size()); k < size; ++k) order.push_back(k);
  for (Index k = 0; k < other_size; ++k) order.push_back(size + ordered(other, k));
}

std::vector<Index> order_of_unknowns(const std::vector<Index> &order_of_blocks, Index block_size) {
  std::vector<Index> order;
  for (const Index block : order_of_blocks) {
    for (Index k = 0; k < block_size; ++k) order.push_back(block * block_size + k);
  }
  return order;
}

void require_index_range(std::size_t value_count) {
  if (value_count > max_local_size)
    throw Error(Error::Kind::unsupported, "The factors have too many entries on one rank for 32-bit indices");
}

}  // namespace

FactorPattern FactorPattern::of_matrix(Index size, CsrPattern matrix, Symmetry symmetry) {
  if (symmetry == Symmetry::none) {
    SparseRows rows;
    rows.starts.assign(matrix.starts, matrix.starts + size + 1);
    rows.columns.assign(matrix.columns, matrix.columns + matrix.entries(size));
    return {std::move(rows), 1};
  }
  require_index_range(std::size_t{2} * matrix.entries(size));
  // The rows are visited in order, so the mirrored columns come out ascending too.
  const auto for_entries = [&](const auto &add) {
    for (Index row = 0; row < size; ++row) {
      for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
        const Index column = matrix.columns[at];
        if (!is_read(symmetry, row, column)) continue;
        add(row, column, at);
        if (column != row) add(column, row, at);
      }
    }
  };
  return {SparseRows(size, for_entries), 1};
}

FactorPattern::FactorPattern(SparseRows rows, Index block_size)
    : block_size(block_size), starts(std::move(rows.starts)), columns(std::move(rows.columns)) {
  require_index_range(value_count());
  diagonal.assign(starts.size() - 1, -1);
  for (Index row = 0; row < size(); ++row) {
    const auto last = columns.begin() + starts[row + 1];
    const auto found = std::lower_bound(columns.begin() + starts[row], last, row);
    if (found != last && *found == row) diagonal[row] = static_cast<Index>(found - columns.begin());
  }
}

bool FactorPattern::has_whole_diagonal() const {
  return std::find(diagonal.begin(), diagonal.end(), -1) == diagonal.end();
}

std::uint64_t FactorPattern::hash() const {
  Hash hash = Hash().add(block_size);
  for (const std::vector<Index> *indices : {&starts, &columns, &row_order, &column_order})
    hash.add_bytes(indices->data(), indices->size() * sizeof(Index)).add(indices->size());
  return hash.value();
}

void FactorPattern::append(const FactorPattern &other) {
  require_index_range(value_count() + other.value_count());
  const Index rows = size(), entries = starts.back();
  append_order(row_order, rows, other.row_order, other.size());
  append_order(column_order, rows, other.column_order, other.size());
  for (const Index column : other.columns) columns.push_back(rows + column);
  for (Index row = 0; row < other.size(); ++row) {
    starts.push_back(entries + other.starts[row + 1]);
    diagonal.push_back(entries + other.diagonal[row]);
  }
}

TriangularFactors FactorPattern::triangles(bool transposed) const {
  // Lists the values of each row's entries from first[row] + first_shift to before last[row] + last_shift.
  const auto part = [=](const Index *first, Index first_shift, const Index *last, Index last_shift) {
    return [=](const auto &add) {
      for (Index row = 0; row < size(); ++row) {
        for (Index at = first[row] + first_shift; at < last[row] + last_shift; ++at) {
          if (block_size == 1) {
            transposed ? add(columns[at], row, at) : add(row, columns[at], at);
            continue;
          }
          Index source = at * block_size * block_size;
          for (Index j = columns[at] * block_size; j < (columns[at] + 1) * block_size; ++j) {
            for (Index i = row * block_size; i < (row + 1) * block_size; ++i, ++source)
              transposed ? add(j, i, source) : add(i, j, source);
          }
        }
      }
    };
  };
  const auto lower = part(starts.data(), 0, diagonal.data(), 0), upper = part(diagonal.data(), 1, starts.data() + 1, 0);
  TriangularFactors factors(size() * block_size, transposed ? upper : lower, transposed ? lower : upper,
                            part(diagonal.data(), 0, diagonal.data(), 1));
  factors.row_order = order_of_unknowns(transposed ? column_order : row_order, block_size);
  factors.column_order = order_of_unknowns(transposed ? row_order : column_order, block_size);
  return factors;
}

std::vector<Index> FactorPattern::sources_in(CsrPattern matrix, Symmetry symmetry) const {
  std::vector<Index> sources(columns.size(), fill), new_column(size());
  for (Index k = 0; k < size(); ++k) new_column[ordered(column_order, k)] = k;
  const auto set = [&](Index row, Index column, Index source) {
    const auto last = columns.begin() + starts[row + 1];
    const auto found = std::lower_bound(columns.begin() + starts[row], last, column);
    if (found != last && *found == column) sources[found - columns.begin()] = source;
  };
  for (Index row = 0; row < size(); ++row) {
    const Index old_row = ordered(row_order, row);
    for (Index at = matrix.starts[old_row]; at < matrix.starts[old_row + 1]; ++at) {
      const Index column = new_column[matrix.columns[at]];
      if (!is_read(symmetry, row, column)) continue;
      set(row, column, at);
      if (symmetry != Symmetry::none && column != row) set(column, row, mirrored(at));
    }
  }
  return sources;
}

}  // namespace shellgraph
