#include "petsc/multigrid/stock_aggregation.hpp"

#include "petsc/internals/gamg.hpp"
#include "petsc/multigrid/owning_solver.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/first_products.hpp"
#include "petsc/solve/ksp_solve.hpp"

namespace shellgraph {
namespace {

// Collective. Compares u'Gv with v'Gu, for the pattern G and two random vectors of integers, which needs no exchange.
bool has_symmetric_pattern(Mat A) {
  const auto u = [](PetscInt k) { return Hash().add(k).value(); };
  const auto v = [](std::uint64_t of_u) { return Hash().add(of_u).value(); };
  const PetscInt first = row_layout(A)->rstart;
  std::uint64_t difference = 0;
  together(comm_of(A), [&] {
    AijRows rows = AijRows::of(A);
    const auto add_block = [&](AijBlock &block, const auto &global_column) {
      if (block.entries() == 0) return;
      const CsrPattern pattern = block.pattern();
      for (Index row = 0; row < block.rows(); ++row) {
        std::uint64_t g_u = 0, g_v = 0;
        for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
          const std::uint64_t of_u = u(global_column(pattern.columns[at]));
          g_u += of_u;
          g_v += v(of_u);
        }
        difference += u(first + row) * g_v - v(u(first + row)) * g_u;
      }
    };
    add_block(rows.owned, [&](Index column) { return first + column; });
    add_block(rows.ghost, [&](Index column) { return rows.ghost_columns[column]; });
  });
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &difference, 1, MPI_UINT64_T, MPI_SUM, comm_of(A)));
  return difference == 0;
}

// GAMG's default coarsener reads only the pattern of the squared graph, and the device computes no more than that.
// Another coarsener, such as heavy-edge matching, may read the weights too.
bool has_usual_coarsener(PC pc, const GamgSettings &settings) {
  return !settings.unsupported_option && string_option(object(pc), "-pc_gamg_mat_coarsen_type").empty() &&
         string_option(object(pc), "-mat_coarsen_type").empty();
}

// GAMG adds the transpose to each level's graph. That changes only the weights if the finest pattern is symmetric, and
// without a threshold, the usual coarseners do not read them. The graph of a matrix with blocks is too small to matter.
bool needs_no_symmetrizing(PC pc, const GamgSettings &settings) {
  Mat P = preconditioning_matrix_of(pc);
  return get(MatGetBlockSize, P) == 1 &&
         *std::max_element(settings.thresholds.begin(), settings.thresholds.end()) < 0 && !settings.layout_option &&
         has_symmetric_pattern(P);
}

}  // namespace

void coarsen_in_petsc(PC pc) {
  KSP solver = owning_solver_of(pc);
  if (!solver || gamg_type_of(pc) != PCGAMGAGG ||
      !has_type(preconditioning_matrix_of(pc), {MATSEQAIJ, MATMPIAIJ, MATSEQAIJCUSPARSE, MATMPIAIJCUSPARSE}))
    return set_up_in_petsc(pc);
  const Options options = Options::of_solver(solver);
  if (!may_set_up_on_device(solver, options)) return set_up_in_petsc(pc);
  const GamgSettings settings = gamg_settings_of(pc);
  if (!has_usual_coarsener(pc, settings)) return set_up_in_petsc(pc);
  // This threshold drops the entries that cancel exactly, and which ones do depends on the order of the sums.
  const bool drops_zeros = std::count(settings.thresholds.begin(), settings.thresholds.end(), 0) > 0;
  const ProductsOnDevice products(comm_of(pc), {options}, drops_zeros);
  const bool has_stopped = needs_no_symmetrizing(pc, settings) && stop_symmetrizing_graph(pc);
  const auto resume = [&](PC gamg) { (void)PCGAMGSetGraphSymmetrize(gamg, PETSC_TRUE); };
  const std::unique_ptr<_p_PC, decltype(resume)> resumed_at_end(has_stopped ? pc : nullptr, resume);
  set_up_in_petsc(pc);
}

}  // namespace shellgraph
