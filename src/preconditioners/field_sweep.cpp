#include "preconditioners/field_sweep.hpp"

#include "kernels/vector.hpp"

namespace shellgraph {

FieldSweep::FieldSweep(Parts parts, std::vector<Field> fields, Kind kind)
    : Operator(parts.whole_size(), parts.whole_size()),
      parts_(std::move(parts)),
      fields_(std::move(fields)),
      kind_(kind) {}

void FieldSweep::solve_field(Recorder &record, std::size_t k, const Scalar *x, const Scalar *known,
                             Scalar *solution) const {
  const Scalar *b = parts_[k].read(record, x);
  if (!known) return fields_[k].solve->apply(record, b, solution);
  auto *residual = record.allocate<Scalar>(parts_[k].size());
  add_product(record, b, -1, *fields_[k].rows, known, residual);
  fields_[k].solve->apply(record, residual, solution);
}

void FieldSweep::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const std::size_t count = fields_.size();
  if (kind_ == Kind::additive || (kind_ == Kind::multiplicative && count == 2)) {
    parts_.begin(record, y);
    const Scalar *previous = nullptr;
    for (std::size_t k = 0; k < count; ++k) {
      Scalar *solution = parts_.place_for(record, k, y);
      solve_field(record, k, x, kind_ == Kind::additive ? nullptr : previous, solution);
      parts_.put(record, k, previous = solution, y);
    }
    return;
  }
  set_to_zero(record, rows(), y);
  const std::size_t visits = kind_ == Kind::symmetric_multiplicative ? 2 * count - 1 : count;
  for (std::size_t visit = 0; visit < visits; ++visit) {
    const std::size_t k = visit < count ? visit : visits - 1 - visit;
    record.in_scope(&fields_[k], [&] {
      auto *correction = record.allocate<Scalar>(parts_[k].size());
      solve_field(record, k, x, visit == 0 ? nullptr : y, correction);
      parts_[k].add(record, correction, y);
    });
  }
}

double FieldSweep::flops() const {
  double total = 0;
  for (const Field &field : fields_) total += field.solve->flops() + (field.rows ? field.rows->flops() : 0);
  return kind_ == Kind::symmetric_multiplicative ? 2 * total : total;
}

}  // namespace shellgraph
