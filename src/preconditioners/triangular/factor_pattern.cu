#include "preconditioners/triangular/factor_pattern.hpp"

#include "kernels/atomics.hpp"
#include "kernels/bisection.hpp"
#include "preconditioners/triangular/row_listing.hpp"
#include "runtime/error.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

void require_index_range(std::size_t value_count) {
  if (value_count > max_local_size)
    throw Error(Error::Kind::unsupported, "The factors have too many entries on one rank for 32-bit indices");
}

DevicePattern::Array shared_array(Buffer<Index> indices) { return std::make_shared<Buffer<Index>>(std::move(indices)); }

Buffer<Index> copy_from_host(const DevicePtr &device, const Buffer<Index> &indices) {
  Buffer<Index> copy(device, indices.size());
  copy.upload(indices.data());
  return copy;
}

// For a square pattern. The sources are the places in it.
SourcedRows transpose_with_sources(const DevicePtr &device, const DevicePattern &pattern) {
  const Index size = pattern.rows(), entries = pattern.entries();
  const Index *old_columns = pattern.view().columns;
  Buffer<std::uint64_t> all_keys(device, entries);
  Buffer<Index> all_starts(device, size + 1), all_columns(device, entries), all_sources(device, entries);
  std::uint64_t *keys = all_keys.data();
  Index *starts = all_starts.data(), *columns = all_columns.data(), *sources = all_sources.data();
  // The row travels in the key's upper half, which the sort ignores.
  run_for_entries(*device, pattern, [=] SG_HD(Index row, Index at) {
    keys[at] = static_cast<std::uint64_t>(row) << 32U | static_cast<std::uint64_t>(old_columns[at]);
    sources[at] = at;
  });
  sort_by_key(device, all_keys, all_sources, bits_for(size));
  const std::uint64_t *sorted = all_keys.data();
  run_for_each(*device, larger(size + 1, entries), [=] SG_HD(Index k) {
    if (k < entries) columns[k] = static_cast<Index>(sorted[k] >> 32U);
    if (k <= size) starts[k] = first_where(0, entries, [=](Index at) { return static_cast<Index>(sorted[at]) >= k; });
  });
  return {{std::move(all_starts), std::move(all_columns)}, std::move(all_sources)};
}

// How many of a row's entries lie before the diagonal.
SG_HD Index lower_length(CsrPattern pattern, Index row) {
  return first_not_below(pattern.columns, pattern.starts[row], pattern.starts[row + 1], row) - pattern.starts[row];
}

// The entries of one pattern before the diagonal, and those of another from there on.
struct SplicedRows {
  CsrPattern left, right;

  SG_HD Index length(Index row) const { return lower_length(left, row) + right.length(row) - lower_length(right, row); }
  SG_HD Index column(Index row, Index k) const {
    const Index past_left = k - lower_length(left, row);
    return past_left < 0 ? left.columns[left.starts[row] + k]
                         : right.columns[right.starts[row] + lower_length(right, row) + past_left];
  }
};

// The rows of single values that the rows of blocks stand for.
struct RowsOfValues {
  CsrPattern blocks;
  Index width;
  const Index *transposed_from;  // Null unless `blocks` is the transpose of the pattern that has the values.

  SG_HD EntryRange range(Index row, RowPart part) const {
    const Index diagonal = lower_length(blocks, row / width) * width;
    if (part == RowPart::lower) return {0, diagonal};
    if (part == RowPart::diagonal) return {diagonal, diagonal + width};
    return {diagonal + width, blocks.length(row / width) * width};
  }
  SG_HD SourcedEntry entry(Index row, Index k) const {
    const Index at = blocks.starts[row / width] + k / width, i = row % width, j = k % width;
    return {blocks.columns[at] * width + j,
            transposed_from ? (transposed_from[at] * width + i) * width + j : (at * width + j) * width + i};
  }
};

Buffer<Index> order_of_unknowns(const DevicePtr &device, const Buffer<Index> &order_of_blocks, Index width) {
  Buffer<Index> result(device, order_of_blocks.size() * width);
  const Index *blocks = order_of_blocks.data();
  Index *unknowns = result.data();
  run_for_each(*device, static_cast<Index>(result.size()),
               [=] SG_HD(Index k) { unknowns[k] = blocks[k / width] * width + k % width; });
  return result;
}

// Also finds the diagonal. The hash is a sum, so the order of the threads does not matter.
FactorPattern::Summary summary_of(const DevicePtr &device, const DevicePattern &rows, const Index *row_order,
                                  const Index *column_order, Index *diagonal) {
  const Buffer<FactorPattern::Summary> result(device, 1);
  FactorPattern::Summary *summary = result.data();
  const CsrPattern pattern = rows.view();
  const Index size = rows.rows(), entries = rows.entries();
  // Each thread takes several entries, which keeps the atomic operations few.
  const Index threads = device->is_gpu() ? smaller(divide_up(larger(size, entries), 8), 1 << 16) : 1;
  run_for_each(*device, threads, [=] SG_HD(Index thread) {
    Word64 hash = 0;
    Index longest = 0;
    for (Index at = thread; at < entries; at += threads) hash += Hash::mix(Hash::mix(1, at), pattern.columns[at]);
    for (Index row = thread; row < size; row += threads) {
      const std::uint64_t of_length = Hash::mix(Hash::mix(2, row), pattern.length(row));
      hash += Hash::mix(Hash::mix(of_length, ordered(row_order, row)), ordered(column_order, row));
      const Index place = diagonal[row] = pattern.place_of(row, row);
      if (place < 0) atomic_max(summary->lacks_diagonal, 1);
      longest = larger(longest, place - pattern.starts[row]);
    }
    atomic_add(summary->hash, hash);
    atomic_max(summary->longest_lower_row, longest);
  });
  return read_one(*device, summary);
}

}  // namespace

DevicePattern pattern_without_fill(const DevicePtr &device, const DevicePattern &matrix, Symmetry symmetry) {
  if (symmetry == Symmetry::none) return matrix;
  require_index_range(std::size_t{2} * matrix.entries());
  const DevicePattern transpose = transpose_with_sources(device, matrix).pattern;
  return listed_pattern(device, matrix.rows(),
                        symmetry == Symmetry::from_upper ? SplicedRows{transpose.view(), matrix.view()}
                                                         : SplicedRows{matrix.view(), transpose.view()});
}

FactorPattern::FactorPattern(DevicePtr device, DevicePattern rows, Index block_size, Buffer<Index> row_order,
                             Buffer<Index> column_order)
    : device_(std::move(device)),
      rows_(std::move(rows)),
      block_size_(block_size),
      row_order_(shared_array(std::move(row_order))),
      column_order_(shared_array(std::move(column_order))),
      diagonal_(shared_array({device_, static_cast<std::size_t>(size())})),
      summary_(summary_of(device_, rows_, row_order_->data(), column_order_->data(), diagonal_->data())) {
  require_index_range(value_count());
  summary_.hash = Hash::mix(summary_.hash, block_size);
}

FactorPattern FactorPattern::joined(const DevicePtr &device, const std::vector<const FactorPattern *> &parts) {
  std::size_t size = 0, entries = 0;
  bool has_orders = false;
  for (const FactorPattern *part : parts) {
    size += part->size();
    entries += part->rows_.entries();
    has_orders = has_orders || part->row_order_->size() > 0 || part->column_order_->size() > 0;
  }
  require_index_range(entries);
  Buffer<Index> all_starts(device, size + 1), all_columns(device, entries);
  Buffer<Index> all_row_orders(device, has_orders ? size : 0), all_column_orders(device, has_orders ? size : 0);
  Index *starts = all_starts.data(), *columns = all_columns.data();
  Index *row_order = all_row_orders.data(), *column_order = all_column_orders.data();
  Index first_row = 0, first_entry = 0;
  for (const FactorPattern *given : parts) {
    const FactorPattern part = given->on(device);
    const CsrPattern own = part.rows_.view();
    const Index *own_row_order = part.row_order_->data(), *own_column_order = part.column_order_->data();
    const Index own_size = part.size(), own_entries = part.rows_.entries();
    run_for_each(*device, larger(own_size, own_entries), [=] SG_HD(Index k) {
      if (k < own_entries) columns[first_entry + k] = first_row + own.columns[k];
      if (k >= own_size) return;
      starts[first_row + k + 1] = first_entry + own.starts[k + 1];
      if (!has_orders) return;
      row_order[first_row + k] = first_row + ordered(own_row_order, k);
      column_order[first_row + k] = first_row + ordered(own_column_order, k);
    });
    first_row += own_size;
    first_entry += own_entries;
  }
  return {device, DevicePattern(std::move(all_starts), std::move(all_columns)), parts.front()->block_size_,
          std::move(all_row_orders), std::move(all_column_orders)};
}

FactorPattern FactorPattern::on(const DevicePtr &device) const {
  FactorPattern copy = *this;
  if (device == device_) return copy;
  copy.device_ = device;
  copy.rows_ = {copy_from_host(device, *rows_.starts()), copy_from_host(device, *rows_.columns())};
  for (DevicePattern::Array *array : {&copy.row_order_, &copy.column_order_, &copy.diagonal_})
    *array = shared_array(copy_from_host(device, **array));
  return copy;
}

TriangularFactors FactorPattern::triangles(bool transposed) const {
  const SourcedRows blocks = transposed ? transpose_with_sources(device_, rows_) : SourcedRows{rows_, {}};
  TriangularFactors factors = listed_factors(device_, size() * block_size_,
                                             RowsOfValues{blocks.pattern.view(), block_size_, blocks.sources.data()});
  factors.row_order = order_of_unknowns(device_, transposed ? *column_order_ : *row_order_, block_size_);
  factors.column_order = order_of_unknowns(device_, transposed ? *row_order_ : *column_order_, block_size_);
  return factors;
}

Buffer<Index> FactorPattern::sources_in(const DevicePattern &matrix, Symmetry symmetry) const {
  Buffer<Index> result(device_, rows_.entries());
  Index *sources = result.data();
  const Index *columns = rows_.view().columns, *row_order = row_order_->data(), *column_order = column_order_->data();
  const CsrPattern original = matrix.view();
  run_for_entries(*device_, rows_, [=] SG_HD(Index row, Index at) {
    const Index column = columns[at];
    const bool is_mirrored = symmetry == (column < row ? Symmetry::from_upper : Symmetry::from_lower) && column != row;
    const Index place = original.place_of(ordered(row_order, is_mirrored ? column : row),
                                          ordered(column_order, is_mirrored ? row : column));
    sources[at] = place < 0 ? fill : is_mirrored ? mirrored(place) : place;
  });
  return result;
}

}  // namespace shellgraph
