// Brings a matrix and its vectors to the communicator's first rank, which alone solves. All of this is collective.
#pragma once

#include <sched.h>

#include <functional>
#include <string>
#include <vector>

#include "kernels/pattern.hpp"
#include "petsc/base/objects.hpp"
#include "petsc/reading/aij.hpp"

namespace shellgraph {

bool is_first_rank(MPI_Comm comm);

// Runs the code on the ranks that solve. If that throws, all ranks get the cause, and otherwise nothing. Ranks that
// sleep meanwhile leave their cores to the others, but wake a little late.
enum class Waiting { busy, asleep };
std::string on_solving_ranks(MPI_Comm comm, bool solves, Waiting waiting, const std::function<void()> &code);
inline std::string on_first_rank(MPI_Comm comm, Waiting waiting, const std::function<void()> &code) {
  return on_solving_ranks(comm, is_first_rank(comm), waiting, code);
}

// Gives the first rank all cores on which it or another rank of its node may run.
cpu_set_t cores_near_first_rank(MPI_Comm comm);

// A matrix's rows, with global columns.
class GatheredRows {
 public:
  // The matrix is AIJ, and has fewer than 2³¹ entries.
  explicit GatheredRows(Mat A);

  const AijBlock &own() const { return own_; }
  std::uint64_t own_pattern_hash() const;
  // The results serve the first rank, as long as this lives.
  CsrPattern gather_pattern();
  const Scalar *gather_values(std::vector<Scalar> &room);

 private:
  Mat matrix_;
  Owned<Mat> own_rows_;
  AijBlock own_;
  std::vector<int> entry_counts_;
  std::vector<Index> starts_, columns_;
};

// `whole` matters on the first rank only.
void gather_vector(PetscLayout layout, const Scalar *own, Scalar *whole);
void scatter_vector(PetscLayout layout, const Scalar *whole, Scalar *own);

}  // namespace shellgraph
