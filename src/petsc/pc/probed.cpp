// Diagonal, block-diagonal and dense preconditioners. Unless the device does their set-up, their values are found by
// applying them, so that every variant comes out right.
#include <numeric>

#include "operators/algebra/stacked_pattern.hpp"
#include "operators/diagonal.hpp"
#include "operators/sparse/sparse.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/pc/dense_inverses.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/jacobi_setups.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/team_vectors.hpp"
#include "preconditioners/dense_inverse.hpp"

namespace shellgraph {
namespace {

template <class Kept>
struct Probed {
  ReusableMemo<Kept> memo;
  std::uint64_t setups = 0;  // At the time of the values.

  // Calls `find` if the operator is missing or out of date.
  template <class Find>
  OperatorPtr read(Reading &reading, PC pc, const Find &find) {
    if (reading.any_rank(setup_count(pc) != setups || !memo.kept || memo.ranks != reading.ranks())) {
      setups = 0;
      find(memo);
      setups = setup_count(pc);
    }
    return memo.kept;
  }
};

Index size_of(const Reading &reading, PC pc) { return reading.size_of(row_layout(preconditioning_matrix_of(pc))); }

// The members of a team invert their own diagonals side by side, which takes no longer than handing a matrix over. Only
// a level that exists on the owner's device alone is better done there.
bool is_set_up_on_device(const Reading &reading, PC pc) {
  return !reading.team()->is_shared() || level_on(*reading.device(), preconditioning_matrix_of(pc));
}

class Probe {
 public:
  Probe(PC pc, bool transposed) : pc_(pc), transposed_(transposed) {
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), y_.out(), x_.out()));
  }

  // Collective. Takes and gives this rank's entries.
  std::vector<Scalar> operator()(const std::vector<Scalar> &x) const {
    set_values(x_, x);
    SG_PETSC((transposed_ ? PCApplyTranspose : PCApply)(pc_, x_, y_));
    return values_of(y_);
  }

 private:
  PC pc_;
  bool transposed_;
  Owned<Vec> x_, y_;
};

// One application gives one column of every block.
std::vector<Scalar> find_values(const DiagonalBlocks &blocks, const Probe &probe, MPI_Comm comm) {
  double columns = blocks.widest;
  keep_largest(comm, &columns, 1);
  std::vector<Scalar> values(blocks.starts.back());
  for (Index column = 0; column < static_cast<Index>(columns); ++column) {
    std::vector<Scalar> v(blocks.size());
    for (Index row = 0; row < blocks.size(); ++row) v[row] = Real(row == blocks.first_columns[row] + column ? 1 : 0);
    v = probe(v);
    for (Index row = 0; row < blocks.size(); ++row) {
      if (blocks.starts[row] + column < blocks.starts[row + 1]) values[blocks.starts[row] + column] = v[row];
    }
  }
  return values;
}

// A probed operator whose later set-ups the device does.
template <class Kept, class SetUp>
struct Renewed {
  Probed<Kept> probed;
  std::shared_ptr<SetUp> set_up;

  // Calls `find` unless the device has written the values already. It must make a new set-up.
  template <class Find>
  OperatorPtr read(Reading &reading, PC pc, const Find &find) {
    OperatorPtr op = probed.read(reading, pc, [&](auto &memo) {
      const bool is_current =
          has_done_latest_set_up(pc, set_up.get()) && set_up->op() == memo.kept.get() && memo.ranks == reading.ranks();
      if (reading.any_rank(!is_current)) find(memo, set_up);
    });
    if (is_set_up_on_device(reading, pc)) offer_set_up(reading, pc, set_up);
    return op;
  }
};

void probe_blocks(Reading &reading, PC pc, bool transposed, ReusableMemo<SparseOperator> &memo) {
  const DiagonalBlocks blocks(pc);
  const std::vector<Scalar> values = find_values(blocks, Probe(pc, transposed), reading.comm());
  memo.get(reading, Hash().add(blocks.starts), [&] {
    const std::vector<Index> columns = blocks.columns();
    const CsrPattern own{blocks.starts.data(), columns.data()};
    const DevicePattern pattern = stacked_pattern(*reading.team(), blocks.size(), blocks.size(), own);
    std::shared_ptr<SparseOperator> op;
    reading.team()->among_owners([&] {
      op = std::make_shared<SparseOperator>(reading.ranks(), DistributedPattern{pattern, pattern.rows(), {}});
    });
    return op;
  });
  reading.together(
      [&] { memo.kept->set_values(reading.team()->stacked(values.data(), values.size()).data(), nullptr); });
}

// An application makes PETSc find the diagonal, or catch up.
Owned<Vec> petscs_diagonal(Reading &reading, PC pc) {
  if (!reading.any_rank(!diagonal_of_jacobi(pc) || is_set_up_postponed(pc)))
    return Owned<Vec>::share(diagonal_of_jacobi(pc));
  Owned<Vec> ones;
  Owned<Vec> diagonal;
  SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), diagonal.out(), ones.out()));
  SG_PETSC(VecSet(ones, 1));
  SG_PETSC(PCApply(pc, ones, diagonal));
  return diagonal;
}

}  // namespace

OperatorPtr read_identity(Reading &reading, PC pc, bool /*transposed*/) {
  return kept_or_made<DiagonalOperator>(reading, pc, 0, size_of(reading, pc));
}

OperatorPtr read_jacobi(Reading &reading, PC pc, bool /*transposed*/) {
  const Index size = size_of(reading, pc);
  return reading.kept<Renewed<DiagonalOperator, JacobiSetUp>>(pc).read(reading, pc, [&](auto &memo, auto &set_up) {
    // A diagonal that exists already may stem from values that are gone.
    Owned<Vec> diagonal;
    if (reading.any_rank(diagonal_of_jacobi(pc) || is_set_up_postponed(pc) || !is_set_up_on_device(reading, pc)))
      diagonal = petscs_diagonal(reading, pc);
    memo.get(reading, Hash().add(size), [&] { return std::make_shared<DiagonalOperator>(reading.device(), size); });
    reading.together([&] { set_up = std::make_shared<JacobiSetUp>(reading.device(), pc, memo.kept); });
    if (!diagonal && reading.any_rank(!set_up_on_device(pc, set_up))) diagonal = petscs_diagonal(reading, pc);
    if (diagonal) copy_from_vec(*reading.team(), diagonal, memo.kept->entries());
  });
}

OperatorPtr read_point_block_jacobi(Reading &reading, PC pc, bool transposed) {
  if (reading.updates && is_aij(preconditioning_matrix_of(pc)) && !renews_block_inverses(pc))
    reading.updates->note_renewed(pc);
  if (transposed) {
    return reading.kept<Probed<SparseOperator>>(pc).read(reading, pc,
                                                         [&](auto &memo) { probe_blocks(reading, pc, true, memo); });
  }
  auto &renewed = reading.kept<Renewed<SparseOperator, BlockJacobiSetUp>>(pc);
  return renewed.read(reading, pc, [&](auto &memo, auto &set_up) {
    probe_blocks(reading, pc, false, memo);
    reading.together([&] { set_up = std::make_shared<BlockJacobiSetUp>(reading.device(), pc, memo.kept); });
  });
}

OperatorPtr read_svd(Reading &reading, PC pc, bool transposed) {
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  reading.refuse_if(layout->N > largest_dense_size || layout->n != column_layout(preconditioning_matrix_of(pc))->n, pc,
                    "only a square matrix with up to 2000 rows is recorded");
  return reading.kept<Probed<SparseOperator>>(pc, transposed).read(reading, pc, [&](auto &memo) {
    const Probe probe(pc, transposed);
    find_dense_rows(reading, layout, memo, std::cref(probe));
  });
}

}  // namespace shellgraph
