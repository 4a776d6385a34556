// Block Jacobi, additive Schwarz and PCREDUNDANT: independent solves on subdomains, each of which lives on one rank.
#include <numeric>

#include "petsc/internals/solver.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/combinations.hpp"
#include "petsc/reading/index_sets.hpp"
#include "petsc/reading/nodes.hpp"
#include "preconditioners/block_jacobi.hpp"

namespace shellgraph {
namespace {

// The blocks are solved one after the other, so with many of them one host step is faster.
constexpr std::size_t most_blocks = 32;

std::vector<KSP> solvers_of(PC pc) {
  if (has_type(pc, {PCREDUNDANT})) return {get(PCRedundantGetKSP, pc)};
  PetscInt count = 0;
  KSP *solvers = nullptr;
  SG_PETSC((has_type(pc, {PCASM}) ? PCASMGetSubKSP : PCBJacobiGetSubKSP)(pc, &count, nullptr, &solvers));
  return {solvers, solvers + count};
}

bool is_recordable(const std::vector<KSP> &solvers) {
  return !solvers.empty() && solvers.size() <= most_blocks && ranks_of(comm_of(solvers.front())) == 1;
}

struct Subdomains {
  Subdomains(PC pc, bool transposed) : layout(row_layout(preconditioning_matrix_of(pc))) {
    const PCASMType type = get(PCASMGetType, pc);
    reads_overlap = (type & (transposed ? PC_ASM_INTERPOLATE : PC_ASM_RESTRICT)) != 0;
    writes_overlap = (type & (transposed ? PC_ASM_RESTRICT : PC_ASM_INTERPOLATE)) != 0;
    SG_PETSC(PCASMGetLocalSubdomains(pc, &count, &whole, &inner));
  }

  Hash structure() const {
    Hash hash;
    for (PetscInt k = 0; k < count; ++k) hash.add(id_of(whole[k])).add(inner ? id_of(inner[k]) : 0);
    return hash.add(reads_overlap).add(writes_overlap);
  }

  // For each entry of the subdomains, the global one that it is read from, or -1.
  std::vector<PetscInt> sources() const { return indices(reads_overlap, false); }
  // The same for the one that it is added to.
  std::vector<PetscInt> targets() const { return indices(writes_overlap, inner && !writes_overlap); }

  bool reads_overlap, writes_overlap;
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

}  // namespace

// Additive Schwarz and PCREDUNDANT use this too. For them, the vector holds this rank's subdomains one after the other.
OperatorPtr read_block_jacobi(Reading &reading, PC pc, bool transposed) {
  const std::vector<KSP> solvers = solvers_of(pc);
  reading.refuse_if(!is_recordable(solvers), pc, "a block on several ranks, or more than 32 on one, is not recorded");
  std::vector<OperatorPtr> blocks;
  auto &findings = reading.kept<OwnRankFindings>(pc, transposed);
  const CommunicatorPtr self = reading.on_own_rank(comm_of(solvers.front()), findings, [&] {
    // Block Jacobi's single block shares the matrix's storage, so PCApply() hands this setting down.
    if (solvers.size() == 1 && has_type(pc, {PCBJACOBI}))
      SG_PETSC(KSPSetReusePreconditioner(solvers.front(), get(PCGetReusePreconditioner, pc)));
    const auto read = solvers.size() == 1 ? read_inner_solve : read_inner_solve_or_refuse;
    for (KSP solver : solvers) blocks.push_back(read(reading, solver, {pc, transposed}));
  });
  PetscInt64 size = 0;
  for (const OperatorPtr &block : blocks) size += block->rows();
  return kept_or_made<BlockJacobi>(reading, pc, transposed, local_index(size), blocks, self,
                                   !findings.host_step.shared.empty());
}

Cost estimate_block_jacobi(PC pc) {
  const std::vector<KSP> solvers = solvers_of(pc);
  if (!is_recordable(solvers)) return Cost::host_step(rows_of(pc));
  Cost cost;
  for (KSP solver : solvers) cost += estimate_inner_solve(solver);
  cost[Cost::exchanges] = cost[Cost::host_steps];
  return cost;
}

OperatorPtr read_schwarz(Reading &reading, PC pc, bool transposed) {
  reading.refuse_if(get(PCASMGetLocalType, pc) != PC_COMPOSITE_ADDITIVE, pc, "the multiplicative kind is not recorded");
  const OperatorPtr blocks = read_block_jacobi(reading, pc, transposed);
  const Subdomains subdomains(pc, transposed);
  const auto transfers = reading.kept<Memo<Transfers>>(pc, transposed).get(reading, subdomains.structure(), [&] {
    return std::make_shared<Transfers>(reading, subdomains.sources(), subdomains.layout, subdomains.targets(),
                                       subdomains.layout);
  });
  return kept_chain(reading, object(pc), transposed, {transfers->pick, blocks, transfers->add_back});
}

// Each rank's subdomain is the whole problem.
OperatorPtr read_redundant(Reading &reading, PC pc, bool transposed) {
  OperatorPtr solve = read_block_jacobi(reading, pc, transposed);
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  if (layout->size == 1) return solve;
  const auto transfers =
      reading.kept<Memo<Transfers>>(pc).get(reading, Hash().add(layout->rstart).add(layout->n).add(layout->N), [&] {
        std::vector<PetscInt> all(layout->N), own(layout->N, -1);
        std::iota(all.begin(), all.end(), 0);
        std::iota(own.begin() + layout->rstart, own.begin() + layout->rend, layout->rstart);
        return std::make_shared<Transfers>(reading, all, layout, own, layout);
      });
  return kept_chain(reading, object(pc), transposed, {transfers->pick, solve, transfers->add_back});
}

Cost estimate_schwarz(PC pc) {
  const Cost transfer = Cost::sparse_product(rows_of(pc));
  return estimate_block_jacobi(pc) + transfer + transfer;
}

}  // namespace shellgraph
