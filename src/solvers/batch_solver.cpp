#include "solvers/batch_solver.hpp"

#include "kernels/batch.hpp"

namespace shellgraph {

BatchSolver::BatchSolver(const CommunicatorPtr &ranks, const Solver &model, int size)
    : outcomes_(ranks->device(), size, Memory::mapped), batch_(std::make_shared<Program>(ranks->device())) {
  std::vector<const Program *> programs(size);
  for (const Program *&program : programs)
    program = &members_.emplace_back(ranks, model.structure(), model.operators(), nullptr, size).recorder();
  record_batch(*batch_, programs);
  executor_.emplace(batch_).prepare();
}

std::vector<Progress> BatchSolver::solve(const Settings &settings, std::size_t b_stride, std::size_t x_stride,
                                         int columns) {
  StreamView stream = batch_->device()->stream();
  for (int k = 0; k < size(); ++k) {
    const int column = std::min(k, columns - 1);  // A member that is left over repeats the last one, bit for bit.
    Settings own = settings;
    own.b += column * b_stride;
    own.x += column * x_stride;
    own.outcomes = outcomes_.data() + k;
    members_[k].set_arguments(own, stream);
  }
  executor_->run(stream);
  executor_->finish();
  std::vector<Progress> results(columns);
  for (int k = 0; k < columns; ++k) results[k] = outcomes_.data()[k].latest;
  return results;
}

}  // namespace shellgraph
