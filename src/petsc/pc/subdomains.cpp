// Block Jacobi, additive Schwarz and PCREDUNDANT: solves on subdomains.
#include <numeric>

#include "operators/on_own_rank.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/internals/factor_matrix.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/mat/composed.hpp"
#include "petsc/pc/merged_blocks.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/pc/team_blocks.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/combinations.hpp"
#include "petsc/reading/index_sets.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/reading/verification.hpp"
#include "petsc/setup/submatrices.hpp"
#include "preconditioners/block_jacobi.hpp"

namespace shellgraph {
namespace {

PetscInt total_blocks_of(PC block_jacobi) {
  PetscInt blocks = 0;
  SG_PETSC(PCBJacobiGetTotalBlocks(block_jacobi, &blocks, nullptr));
  return blocks;
}

// The same on all ranks, although some groups may consist of one.
bool has_groups_of_ranks(PC pc) {
  return has_type(pc, {PCBJACOBI}) && total_blocks_of(pc) > 0 && total_blocks_of(pc) < ranks_of(comm_of(pc));
}

bool is_recordable(PC pc, const std::vector<KSP> &solvers) {
  return !solvers.empty() && (has_groups_of_ranks(pc) || ranks_of(comm_of(solvers.front())) == 1);
}

bool is_multiplicative(PC pc) {
  return has_type(pc, {PCASM}) && get(PCASMGetLocalType, pc) == PC_COMPOSITE_MULTIPLICATIVE;
}

struct Subdomains {
  Subdomains(PC pc, bool transposed)
      : set_ups(full_setup_count(pc)), layout(row_layout(preconditioning_matrix_of(pc))) {
    const PCASMType type = get(PCASMGetType, pc);
    reads_overlap = (type & (transposed ? PC_ASM_INTERPOLATE : PC_ASM_RESTRICT)) != 0;
    writes_overlap = (type & (transposed ? PC_ASM_RESTRICT : PC_ASM_INTERPOLATE)) != 0;
    SG_PETSC(PCASMGetLocalSubdomains(pc, &count, &whole, &inner));
    if (is_multiplicative(pc)) inner = nullptr;  // That kind adds up the overlaps within a rank.
  }

  Hash structure() const {
    Hash hash;
    for (PetscInt k = 0; k < count; ++k) hash.add(id_of(whole[k])).add(inner ? id_of(inner[k]) : 0);
    return hash.add(set_ups).add(reads_overlap).add(writes_overlap);
  }

  // For each entry of the subdomains, the global one that it is read from, or -1.
  std::vector<PetscInt> sources() const { return indices(reads_overlap, false); }
  // The same for the one that it is added to.
  std::vector<PetscInt> targets() const { return indices(writes_overlap, inner && !writes_overlap); }

  bool reads_overlap, writes_overlap;
  std::uint64_t set_ups;  // After PCReset(), the same sets may come back with other indices.
  PetscLayout layout;
  PetscInt count = 0;
  IS *whole = nullptr;
  IS *inner = nullptr;  // Without the overlap. May be null.

 private:
  std::vector<PetscInt> indices(bool crosses_ranks, bool is_without_overlap) const {
    std::vector<PetscInt> all;
    for (PetscInt k = 0; k < count; ++k) {
      std::vector<PetscInt> kept = is_without_overlap ? indices_in(inner[k]) : std::vector<PetscInt>();
      std::sort(kept.begin(), kept.end());
      for (const PetscInt index : indices_in(whole[k])) {
        const bool is_reached = crosses_ranks || (index >= layout->rstart && index < layout->rend);
        const bool is_kept = !is_without_overlap || std::binary_search(kept.begin(), kept.end(), index);
        all.push_back(is_reached && is_kept ? index : -1);
      }
    }
    return all;
  }
};

// The multiplicative kind takes a rank's subdomains in turn. In a team, each step has one from every rank with so many.
struct SweepSteps {
  SweepSteps(Reading &reading, const Subdomains &subdomains, const SchwarzSweepStructure &sweep) {
    const auto own_count = static_cast<int>(subdomains.count);
    const int count = reading.team()->is_shared() ? largest_on_any_rank(reading.comm(), own_count) : own_count;
    const std::vector<PetscInt> all = indices_in(sweep.all);
    for (int k = 0; k < count; ++k) {
      std::vector<PetscInt> places = k < own_count ? indices_in(subdomains.whole[k]) : std::vector<PetscInt>();
      for (PetscInt &place : places)
        place = static_cast<PetscInt>(std::lower_bound(all.begin(), all.end(), place) - all.begin());
      add_back.push_back(read_matrix_or_refuse(reading, picking_matrix(places, column_layout(sweep.rows[0])), true));
      if (k >= own_count) without_rows.push_back(empty_matrix_like(sweep.rows[0]));
    }
  }

  std::vector<OperatorPtr> add_back;     // To a vector on the union of each rank's subdomains.
  std::vector<Owned<Mat>> without_rows;  // For the steps in which this rank has no subdomain.

 private:
  static Owned<Mat> empty_matrix_like(Mat model) {
    const WithoutOptions internal;
    const PetscInt columns = column_layout(model)->n;
    Owned<Mat> empty;
    SG_PETSC(MatCreate(PETSC_COMM_SELF, empty.out()));
    SG_PETSC(MatSetSizes(empty, 0, columns, 0, columns));
    SG_PETSC(MatSetType(empty, is_aij(model) ? MATSEQAIJ : get(MatGetType, model)));
    SG_PETSC(MatSetUp(empty));
    assemble(empty);
    return empty;
  }
};

void refuse_many_separate_blocks(Reading &reading, PC pc, std::size_t count) {
  const bool may_choose = reading.options().is_automatic && !reading.callers_capture();
  reading.refuse_if(may_choose && count > most_separate_blocks, pc,
                    "auto chose it, since more than 32 blocks would be solved one after the other");
}

OperatorPtr read_sweep(Reading &reading, PC pc, bool transposed, const std::vector<KSP> &solvers) {
  refuse_many_separate_blocks(reading, pc, solvers.size());
  const SchwarzSweepStructure sweep = schwarz_sweep_structure_of(pc);
  if (transposed) throw NotRecordable{pc, "PETSc has no transpose of the multiplicative kind"};
  reading.refuse_if(!sweep.rows, pc, "its kind has changed since its set-up");
  const Subdomains subdomains(pc, false);
  const auto steps = reading.kept<Memo<SweepSteps>>(pc).get(
      reading, subdomains.structure(), [&] { return std::make_shared<SweepSteps>(reading, subdomains, sweep); });
  const bool is_in_team = reading.team()->is_shared();
  std::vector<OperatorPtr> blocks, rows{nullptr};
  for (std::size_t k = 0; k < steps->add_back.size(); ++k) {
    const std::vector<KSP> taken = k < solvers.size() ? std::vector{solvers[k]} : std::vector<KSP>();
    blocks.push_back(is_in_team ? read_blocks_of_teams(reading, pc, taken, false, static_cast<int>(k) + 1)
                                : read_inner_solve_or_refuse(reading, solvers[k], {pc, false}));
    if (k == 0) continue;
    Mat own = k < solvers.size() ? sweep.rows[k] : steps->without_rows[k - solvers.size()].get();
    rows.push_back(is_in_team ? read_matrices_of_members(reading, object(pc), own, false)
                              : read_matrix_or_refuse(reading, own, false));
  }
  OperatorPtr in_turn = kept_or_made<BlockGaussSeidel>(reading, pc, 0, blocks, rows, steps->add_back);
  if (!is_in_team) return in_turn;
  std::vector<int> turns(solvers.size());
  std::iota(turns.begin(), turns.end(), 0);
  return in_order_of_members(reading, pc, 0, in_turn, solvers, turns, static_cast<int>(blocks.size()));
}

OperatorPtr read_several_blocks(Reading &reading, PC pc, bool transposed, const std::vector<KSP> &solvers) {
  if (is_multiplicative(pc)) return read_sweep(reading, pc, transposed, solvers);
  if (OperatorPtr merged = read_merged_blocks(reading, pc, solvers, transposed)) return merged;
  refuse_many_separate_blocks(reading, pc, solvers.size());
  std::vector<OperatorPtr> blocks;
  blocks.reserve(solvers.size());
  for (KSP solver : solvers) blocks.push_back(read_inner_solve_or_refuse(reading, solver, {pc, transposed}));
  return kept_or_made<BlockJacobi>(reading, pc, transposed, blocks);
}

// If a host step failed on one rank of a group, the group's other ranks could be left waiting in the next one.
OperatorPtr read_block_of_group(Reading &reading, PC pc, bool transposed, KSP solver) {
  const std::size_t earlier_host_steps = reading.host_steps().size();
  OperatorPtr block = read_inner_solve_or_refuse(reading, solver, {pc, transposed});
  if (reading.host_steps().size() > earlier_host_steps) throw NotRecordable{reading.host_steps().back()};
  return block;
}

OperatorPtr read_own_blocks(Reading &reading, PC pc, bool transposed, const std::vector<KSP> &solvers) {
  if (solvers.size() > 1) return read_several_blocks(reading, pc, transposed, solvers);
  if (has_groups_of_ranks(pc)) return read_block_of_group(reading, pc, transposed, solvers.front());

  return read_inner_solve(reading, solvers.front(), {pc, transposed});
}

// For the caller's graph. On several ranks, only block Jacobi's blocks lie within a rank's own diagonal block.
void renew_subdomains(const Reading &reading, PC pc, const std::vector<KSP> &solvers) {
  Mat P = preconditioning_matrix_of(pc);
  const bool is_local = has_type(pc, {PCBJACOBI}) ? !has_groups_of_ranks(pc) : ranks_of(comm_of(pc)) == 1;
  if (!is_local || !is_aij(P) || is_multiplicative(pc)) return;
  std::vector<Submatrix> parts;
  PetscInt first = 0;
  for (std::size_t k = 0; k < solvers.size(); ++k) {
    Mat block = preconditioning_matrix_of(pc_of(solvers[k]));
    if (matrix_of(pc_of(solvers[k])) != block) return;
    std::vector<PetscInt> rows(row_layout(block)->n);
    std::iota(rows.begin(), rows.end(), std::exchange(first, first + row_layout(block)->n));
    if (has_type(pc, {PCASM})) rows = indices_in(Subdomains(pc, false).whole[k]);
    parts.push_back({block, rows, rows});
  }
  renew_submatrices(reading, pc, AijRows::of(P).owned.matrix(), parts);
}

// For Schwarz and PCREDUNDANT, the vector holds this rank's subdomains one after the other.
OperatorPtr read_blocks(Reading &reading, PC pc, bool transposed) {
  const std::vector<KSP> solvers = block_solvers_of(pc);
  reading.refuse_if(!is_recordable(pc, solvers), pc,
                    "a rank without a block, or a copy on several ranks, is not recorded");
  if (renews(reading, pc)) renew_subdomains(reading, pc, solvers);
  const bool has_groups = has_groups_of_ranks(pc);
  if (has_groups && transposed) throw NotRecordable{pc, "PETSc has no transpose of blocks on several ranks"};
  if (has_groups && ranks_of(comm_of(solvers.front())) == ranks_of(reading.comm()))
    return read_inner_solve_or_refuse(reading, solvers.front(), {pc});
  // Block Jacobi's single block shares the matrix's storage, so PCApply() hands this setting down.
  if (has_type(pc, {PCBJACOBI}) && !has_groups && solvers.size() == 1)
    SG_PETSC(KSPSetReusePreconditioner(solvers.front(), get(PCGetReusePreconditioner, pc)));
  if (reading.team()->is_shared()) {
    const char *own_sweep = is_multiplicative(pc) && solvers.size() > 1 ? "sweeps" : "";
    const bool has_sweep = !reading.agree_on(reading.kept<Agreement>(pc), own_sweep).empty();
    return has_sweep ? read_sweep(reading, pc, transposed, solvers)
                     : read_blocks_of_teams(reading, pc, solvers, transposed);
  }
  OperatorPtr blocks;
  auto &findings = reading.kept<OwnRankFindings>(pc, transposed);
  const CommunicatorPtr self = reading.on_own_rank(comm_of(solvers.front()), findings,
                                                   [&] { blocks = read_own_blocks(reading, pc, transposed, solvers); });
  // A group's exchanges go through the host.
  return kept_or_made<OnOwnRank>(reading, pc, transposed, blocks, self,
                                 has_groups || !findings.host_step.shared.empty());
}

}  // namespace

// Merged blocks bypass the verification that their own readers have.
OperatorPtr read_block_jacobi(Reading &reading, PC pc, bool transposed) {
  const bool is_merged = total_blocks_of(pc) > ranks_of(comm_of(pc)) || reading.team()->is_shared();
  return (is_merged ? verified<read_blocks> : read_blocks)(reading, pc, transposed);
}

OperatorPtr read_schwarz(Reading &reading, PC pc, bool transposed) {
  const OperatorPtr blocks = read_blocks(reading, pc, transposed);
  const Subdomains subdomains(pc, transposed);
  const Hash structure = reading.kept<StampedHash>(pc, transposed).of(subdomains.structure(), [&] {
    return Hash().add(subdomains.sources()).add(subdomains.targets()).add(subdomains.layout->n);
  });
  const auto transfers = reading.kept<ReusableMemo<Transfers>>(pc, transposed).get(reading, structure, [&] {
    return std::make_shared<Transfers>(reading, subdomains.sources(), subdomains.layout, subdomains.targets(),
                                       subdomains.layout);
  });
  reading.refuse_if(transfers->pick->rows() != blocks->rows(), pc, "an index set has changed since its set-up");
  return kept_chain(reading, object(pc), transposed, {transfers->pick, blocks, transfers->add_back});
}

// Each rank's subdomain is the whole problem.
OperatorPtr read_redundant(Reading &reading, PC pc, bool transposed) {
  OperatorPtr solve = read_blocks(reading, pc, transposed);
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  if (layout->size == 1) return solve;
  const Hash structure = Hash().add(layout->rstart).add(layout->n).add(layout->N);
  const auto transfers = reading.kept<ReusableMemo<Transfers>>(pc).get(reading, structure, [&] {
    std::vector<PetscInt> all(layout->N), own(layout->N, -1);
    std::iota(all.begin(), all.end(), 0);
    std::iota(own.begin() + layout->rstart, own.begin() + layout->rend, layout->rstart);
    return std::make_shared<Transfers>(reading, all, layout, own, layout);
  });
  return kept_chain(reading, object(pc), transposed, {transfers->pick, solve, transfers->add_back});
}

}  // namespace shellgraph
