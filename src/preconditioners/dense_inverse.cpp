#include "preconditioners/dense_inverse.hpp"

#include <numeric>

#include "comm/together.hpp"

namespace shellgraph {
namespace {

using Vector = DenseInverse::Vector;

Scalar component_of(const Vector &v, const Vector &direction) {
  Scalar component = 0;
  for (std::size_t i = 0; i < v.size(); ++i) component += conjugate(direction[i]) * v[i];
  return component;
}

void add_multiple(Vector &to, Scalar factor, const Vector &v) {
  for (std::size_t i = 0; i < v.size(); ++i) to[i] += factor * v[i];
}

void remove_components(const std::vector<Vector> &orthonormal, Vector &v) {
  for (const Vector &direction : orthonormal) add_multiple(v, -component_of(v, direction), direction);
}

void extend(std::vector<Vector> &orthonormal, Vector v) {
  remove_components(orthonormal, v);
  const Real squares = std::accumulate(v.begin(), v.end(), Real(0), [](Real sum, Scalar a) { return sum + square(a); });
  for (Scalar &entry : v) entry = quotient_or_zero(entry, std::sqrt(squares));
  orthonormal.push_back(std::move(v));
}

}  // namespace

DenseInverse::DenseInverse(MPI_Comm comm, Index size, std::vector<Entry> entries, Solve solve, const Vector &known)
    : comm_(comm), entries_(std::move(entries)), solve_(std::move(solve)), columns_(size) {
  if (known.empty()) find_columns();
  for (std::size_t j = 0; j < columns_.size() && !known.empty(); ++j)
    columns_[j].assign(&known[j * size], &known[j * size] + size);
  find_largest_term();
}

void DenseInverse::find_columns() {
  const auto size = static_cast<Index>(columns_.size());
  for (Index j = 0; j < size; ++j) {
    Vector unit(size);
    unit[j] = 1;
    remove_components(left_null_, unit);
    remove_components(right_null_, columns_[j] = solve_(std::move(unit)));
  }
}

void DenseInverse::find_largest_term() {
  const auto size = static_cast<Index>(columns_.size());
  largest_term_ = {};
  for (const Entry &entry : entries_) {
    const Scalar of_inverse = columns_[entry.row][entry.column];
    if (!is_finite(of_inverse) || !is_finite(entry.value)) continue;
    const double term = double{magnitude(entry.value)} * magnitude(of_inverse);
    if (term > largest_term_.size) largest_term_ = {term, entry.row * size + entry.column};
  }
  expect_all_ranks(comm_);
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &largest_term_, 1, MPI_DOUBLE_INT, MPI_MAXLOC, comm_));
}

bool DenseInverse::is_numerically_singular() const {
  return largest_term_.size * epsilon > largest_rounding_in_inverse;
}

void DenseInverse::remove_null_spaces() {
  constexpr std::size_t largest_nullity = 12;
  const std::size_t size = columns_.size();
  while (size > 0 && is_numerically_singular() && left_null_.size() < largest_nullity) {
    Vector row(size);
    for (std::size_t j = 0; j < size; ++j) row[j] = conjugate(columns_[j][largest_term_.place % size]);
    extend(left_null_, std::move(row));
    extend(right_null_, columns_[largest_term_.place / size]);
    find_columns();
    find_largest_term();
  }
}

Vector DenseInverse::times(const Vector &v) const {
  Vector product(v.size());
  for (std::size_t j = 0; j < v.size(); ++j) add_multiple(product, v[j], columns_[j]);
  return product;
}

DenseInverse::Solve with_null_space_apart(DenseInverse::Solve solve, const std::vector<Vector> &left_null) {
  std::vector<Vector> directions, solutions;
  for (const Vector &v : left_null) {
    extend(directions, v);
    solutions.push_back(solve(directions.back()));
  }
  return [solve = std::move(solve), directions, solutions](const Vector &b) {
    Vector consistent = b;
    remove_components(directions, consistent);
    Vector x = solve(std::move(consistent));
    for (std::size_t k = 0; k < directions.size(); ++k) add_multiple(x, component_of(b, directions[k]), solutions[k]);
    return x;
  };
}

void upload_dense_rows(Index size, Index first, Index last, const std::function<Scalar(Index, Index)> &entry,
                       SparseOperator &to) {
  Vector owned;
  Vector ghost;
  for (Index i = first; i < last; ++i) {
    for (Index j = 0; j < size; ++j) (j >= first && j < last ? owned : ghost).push_back(entry(i, j));
  }
  to.upload_values(owned.data(), ghost.data());
}

std::shared_ptr<SparseOperator> make_dense_rows(const CommunicatorPtr &ranks, Index size, Index first, Index last) {
  const Index rows = last - first;
  const Index ghosts = rows > 0 ? size - rows : 0;
  std::vector<Index> starts[2];
  std::vector<Index> columns[2];
  for (int block = 0; block < 2; ++block) {
    const Index width = block == 0 ? rows : ghosts;
    for (Index row = 0; row <= rows; ++row) starts[block].push_back(row * width);
    for (Index at = 0; at < rows * width; ++at) columns[block].push_back(at % width);
  }
  SparsePattern pattern{rows, rows, {starts[0].data(), columns[0].data()}, {starts[1].data(), columns[1].data()}, {}};
  for (Index k = 0; k < ghosts; ++k) pattern.ghost_columns.push_back(k < first ? k : k + rows);
  return std::make_shared<SparseOperator>(ranks, pattern);
}

}  // namespace shellgraph
