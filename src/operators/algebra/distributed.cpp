#include "operators/algebra/distributed.hpp"

#include "operators/algebra/local_product.hpp"

namespace shellgraph {
namespace {

// For each rank, the rows that it needs because its left factor has them as ghost columns.
std::vector<std::vector<RowTransfer::Departure>> rows_asked_for(const Communicator &ranks,
                                                                const DistributedPattern &left) {
  const Ownership rows(ranks.comm(), left.owned_columns);
  std::vector<GlobalIndices> requests(ranks.size());
  for (std::size_t ghost = 0; ghost < left.ghost_columns.size(); ++ghost) {
    const int owner = rows.owner_of(left.ghost_columns[ghost]);
    requests[owner].push_back(left.ghost_columns[ghost] - rows.first_of(owner));
    requests[owner].push_back(static_cast<std::int64_t>(ghost));
  }
  std::vector<std::vector<RowTransfer::Departure>> departures;
  for (const GlobalIndices &request : exchange_lists(ranks.comm(), requests)) {
    departures.emplace_back();
    for (std::size_t k = 0; k < request.size(); k += 2)
      departures.back().push_back({static_cast<Index>(request[k]), static_cast<Index>(request[k + 1])});
  }
  return departures;
}

}  // namespace

MatrixTranspose::MatrixTranspose(const CommunicatorPtr &ranks, const DistributedPattern &matrix)
    : device_(ranks->device()),
      own_(transposed(device_, matrix.local, matrix.columns())),
      pattern_{std::exchange(own_.pattern, {}), matrix.rows(), {}} {
  if (ranks->size() == 1) return;
  const Ownership columns(ranks->comm(), matrix.owned_columns);
  const std::int64_t first_row = Ownership(ranks->comm(), matrix.rows()).first_of(ranks->rank());
  RowTransfer::Plan plan{std::vector<std::vector<RowTransfer::Departure>>(ranks->size()),
                         [&](Index row) { return first_row + row; }, matrix.owned_columns,
                         ColumnNumbering(pattern_, first_row)};
  for (Index column = matrix.owned_columns; column < matrix.columns(); ++column) {
    const std::int64_t global = matrix.global_column(column, 0);
    const int owner = columns.owner_of(global);
    plan.departures[owner].push_back({column, static_cast<Index>(global - columns.first_of(owner))});
  }
  transfer_.emplace(ranks, pattern_.local, plan);
  with_arrivals_ = joined(device_, matrix.owned_columns, pattern_.local, transfer_->arrivals(0));
  pattern_.local = std::exchange(with_arrivals_.pattern, {});
}

Buffer<Scalar> MatrixTranspose::values(const Scalar *matrix) {
  Buffer<Scalar> values(device_, (transfer_ ? with_arrivals_ : own_).sources.size());
  write_values(matrix, values.data());
  return values;
}

void MatrixTranspose::write_values(const Scalar *matrix, Scalar *to) {
  if (!transfer_) return own_.gather(*device_, matrix, nullptr, to);
  const Buffer<Scalar> own = own_.values(device_, matrix);
  with_arrivals_.gather(*device_, own.data(), transfer_->send_values(own.data()), to);
}

MatrixProduct::MatrixProduct(const CommunicatorPtr &ranks, const DistributedPattern &left,
                             const DistributedPattern &right)
    : device_(ranks->device()), left_(left.local), right_{right.local, {}}, pattern_(right) {
  if (ranks->size() > 1) {
    const std::int64_t first = Ownership(ranks->comm(), right.owned_columns).first_of(ranks->rank());
    transfer_.emplace(ranks, right.local,
                      RowTransfer::Plan{rows_asked_for(*ranks, left),
                                        [&](Index column) { return right.global_column(column, first); },
                                        left.columns() - left.owned_columns, ColumnNumbering(pattern_, first)});
    right_ = joined(device_, left.columns(), right.local, transfer_->arrivals(right.rows()));
  }
  pattern_.local = product_ = pattern_of_product(device_, left_, right_.pattern, pattern_.columns());
  const GlobalIndices all_ghosts = std::exchange(pattern_.ghost_columns, {});
  for (const Index used :
       drop_unused_columns(device_, pattern_.local, pattern_.owned_columns, static_cast<Index>(all_ghosts.size())))
    pattern_.ghost_columns.push_back(all_ghosts[used]);
}

Buffer<Scalar> MatrixProduct::values(const Scalar *left, const Scalar *right) {
  Buffer<Scalar> values(device_, product_.entries());
  write_values(left, right, values.data());
  return values;
}

void MatrixProduct::write_values(const Scalar *left, const Scalar *right, Scalar *to) {
  Buffer<Scalar> extended;
  if (transfer_) extended = right_.values(device_, right, transfer_->send_values(right));
  write_values_of_product(*device_, {left_, left}, {right_.pattern, transfer_ ? extended.data() : right}, product_, to);
}

GalerkinProduct::Arrays GalerkinProduct::make_arrays(const DevicePtr &device) const {
  const auto room_for = [&](const DistributedPattern &pattern) {
    return Buffer<Scalar>(device, pattern.local.entries());
  };
  return {room_for(transpose_.pattern()), room_for(a_p_.pattern()), room_for(whole_.pattern())};
}

void GalerkinProduct::write_values(const Scalar *a, const Scalar *p, const Arrays &arrays) {
  transpose_.write_values(p, arrays.p_transposed.data());
  write_values(a, p, arrays.p_transposed.data(), arrays.a_p.data(), arrays.result.data());
}

void GalerkinProduct::write_values(const Scalar *a, const Scalar *p, const Scalar *p_transposed, Scalar *room_for_a_p,
                                   Scalar *to) {
  a_p_.write_values(a, p, room_for_a_p);
  whole_.write_values(p_transposed, room_for_a_p, to);
}

}  // namespace shellgraph
