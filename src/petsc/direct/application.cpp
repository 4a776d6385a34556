#include "petsc/direct/application.hpp"

#include "direct/rescue.hpp"
#include "operators/checks/bypass.hpp"

namespace shellgraph {
namespace {

Index size_of_all_copies(const DirectApplication::Parts &parts) {
  return parts.solver ? parts.copies * parts.solver->rows() : 0;
}

}  // namespace

DirectApplication::DirectApplication(Parts parts)
    : Operator(size_of_all_copies(parts), size_of_all_copies(parts)), parts_(std::move(parts)) {}

double DirectApplication::flops() const {
  return parts_.solver ? 2 * static_cast<double>(parts_.solver->factors().entries) : 0;
}

void DirectApplication::record_steps(Recorder &record, const Scalar *b, Scalar *x) const {
  if (parts_.has_bypass && WithBypasses::is_being_recorded(record)) return copy(record, rows(), b, x);
  const bool *is_accurate = parts_.solver ? parts_.solver->record(record, b, x) : nullptr;
  const Index size = rows() / parts_.copies;
  for (Index first = size; first < rows(); first += size) copy(record, size, x, x + first);
  if (parts_.shares_gpu) record.callback([] {});
  if (parts_.rescue) record_rescue(record, is_accurate, [rescue = parts_.rescue, b, x] { rescue(b, x); });
  if (parts_.failure) record_failure(record, is_accurate, parts_.failure->data());
}

}  // namespace shellgraph
