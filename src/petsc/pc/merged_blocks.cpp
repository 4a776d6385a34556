#include "petsc/pc/merged_blocks.hpp"

#include "operators/diagonal.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/pc/stacked_factors.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {
namespace {

PetscInt rows_in(PC block) { return row_layout(preconditioning_matrix_of(block))->n; }

PetscInt rows_in_all(const std::vector<PC> &blocks) {
  PetscInt64 size = 0;
  for (PC block : blocks) size += rows_in(block);
  return local_index(size);
}

class MergedDiagonal {
 public:
  OperatorPtr read(Reading &reading, const std::vector<PC> &blocks) {
    const Team &team = *reading.team();
    const Index size = local_index(rows_in_all(blocks));
    const auto &diagonal = memo_.get(reading, Hash().add(size), [&] {
      return std::make_shared<DiagonalOperator>(reading.device(), local_index(team.shares_of(size).held()));
    });
    Hash setups;
    for (PC block : blocks) setups.add(id_of(block)).add(setup_count(block));
    if (!team.any_sharer(memo_.is_new || setups_ != setups.value())) return diagonal;
    setups_.reset();
    std::vector<Scalar> entries;
    for (PC block : blocks) {
      const std::vector<Scalar> part = entries_in(block);
      entries.insert(entries.end(), part.begin(), part.end());
    }
    team.upload(team.shares_of(size), diagonal->entries(), entries.data());
    setups_ = setups.value();
    return diagonal;
  }

 private:
  static std::vector<Scalar> entries_in(PC block) {
    Owned<Vec> ones;
    Owned<Vec> entries;
    SG_PETSC(MatCreateVecs(preconditioning_matrix_of(block), entries.out(), ones.out()));
    SG_PETSC(VecSet(ones, 1));
    SG_PETSC(PCApply(block, ones, entries));
    return values_of(entries);
  }

  ReusableMemo<DiagonalOperator> memo_;
  std::optional<std::uint64_t> setups_;
};

// A sweep over a block-diagonal matrix is a sweep over each block.
class MergedSor {
 public:
  OperatorPtr read(Reading &reading, const BlockKind &kind, const std::vector<PC> &blocks, int round) {
    const Team &team = *reading.team();
    // A member's only block needs no copy. In a round it does, since the owner has its matrix stacked with all others.
    const bool is_single = round == 0 && blocks.size() == 1 && ranks_of(comm_of(blocks.front())) == 1;
    if (team.any_sharer(!is_single && !follow_blocks(blocks))) return nullptr;
    if (is_single) return read_sor(reading, blocks.front(), false);
    SG_PETSC(PCSORSetSymmetric(pc_, kind.direction));
    SG_PETSC(PCSORSetOmega(pc_, kind.omega));
    SG_PETSC(PCSORSetIterations(pc_, kind.sweeps, kind.local_sweeps));
    return team.is_shared() ? read_sor(reading, pc_, false) : read_preconditioner_or_refuse(reading, pc_, false);
  }

 private:
  // False if the copy's inodes are not those of the blocks.
  bool follow_blocks(const std::vector<PC> &blocks) {
    Hash pattern, values;
    PetscInt nodes = 0;
    for (PC block : blocks) {
      const AijRows rows = AijRows::of(preconditioning_matrix_of(block));
      pattern.add(rows.pattern_hash());
      rows.owned.hash_values(values);
      nodes += nodes_of(rows.owned.matrix());
    }
    if (pattern_ != pattern.add(nodes).value()) create(blocks, nodes < rows_in_all(blocks));
    pattern_ = pattern.value();
    if (values_ != values.value()) copy_values(blocks);
    values_ = values.value();
    return nodes_of(matrix_) == nodes;
  }

  // The rows of an inode are relaxed together, and PETSc decides for each matrix whether it has any.
  static PetscInt nodes_of(Mat A) {
    PetscInt count = 0;
    PetscInt *sizes = nullptr;
    SG_PETSC(MatInodeGetInodeSizes(A, &count, &sizes, nullptr));
    return sizes ? count : row_layout(A)->n;
  }

  void create(const std::vector<PC> &blocks, bool uses_inodes) {
    pattern_.reset();
    values_.reset();
    std::vector<PetscInt> starts{0}, columns;
    for (PC block : blocks) {
      AijBlock own = AijRows::of(preconditioning_matrix_of(block)).owned;
      const CsrPattern pattern = own.pattern();
      const auto first = static_cast<PetscInt>(starts.size() - 1), earlier = starts.back();
      for (PetscInt row = 0; row < rows_in(block); ++row)
        starts.push_back(earlier + (own.entries() > 0 ? pattern.starts[row + 1] : 0));
      for (std::size_t at = 0; at < own.entries(); ++at) columns.push_back(first + pattern.columns[at]);
    }
    const PetscInt size = rows_in_all(blocks);
    const WithoutOptions internal;
    SG_PETSC(MatCreate(PETSC_COMM_SELF, matrix_.out()));
    SG_PETSC(MatSetSizes(matrix_, size, size, size, size));
    SG_PETSC(MatSetType(matrix_, MATSEQAIJ));
    SG_PETSC(MatSetOption(matrix_, MAT_USE_INODES, uses_inodes ? PETSC_TRUE : PETSC_FALSE));
    SG_PETSC(MatSeqAIJSetPreallocationCSR(matrix_, starts.data(), columns.data(), nullptr));
    SG_PETSC(PCCreate(PETSC_COMM_SELF, pc_.out()));
    SG_PETSC(PCSetType(pc_, PCSOR));
    SG_PETSC(PCSetOperators(pc_, matrix_, matrix_));
  }

  void copy_values(const std::vector<PC> &blocks) {
    values_.reset();
    PetscScalar *all = get(MatSeqAIJGetArray, matrix_.get());
    Scalar *next = ours(all);
    for (PC block : blocks) {
      const AijBlock own = AijRows::of(preconditioning_matrix_of(block)).owned;
      next = std::copy_n(own.host_values(), own.entries(), next);
    }
    SG_PETSC(MatSeqAIJRestoreArray(matrix_, &all));
    const WithoutOptions internal;
    assemble(matrix_);  // This drops the inverted diagonal that PETSc keeps.
  }

  Owned<Mat> matrix_;
  Owned<PC> pc_;
  std::optional<std::uint64_t> pattern_, values_;
};

bool only_applies_preconditioner(KSP ksp) {
  return has_type(ksp, {KSPPREONLY, KSPNONE}) && matrix_of(pc_of(ksp)) && !has_steps_around_method(ksp) &&
         !is_observed(ksp) && !has_null_space(ksp) && !get(KSPGetInitialGuessNonzero, ksp);
}

}  // namespace

BlockKind BlockKind::of(PC pc) {
  if (has_type(pc, {PCNONE, PCJACOBI})) return {Family::diagonal};
  Mat P = preconditioning_matrix_of(pc);
  const bool is_sequential = ranks_of(comm_of(pc)) == 1;
  if (has_type(pc, {PCILU, PCICC, PCLU, PCCHOLESKY}) && is_sequential && (is_aij(P) || is_baij(P) || is_sbaij(P)))
    return {Family::factors};
  if (!has_type(pc, {PCSOR}) || !is_aij(P) || !is_sor_without_shift(pc)) return {};
  BlockKind kind{Family::sor, get(PCSORGetSymmetric, pc), get(PCSORGetOmega, pc)};
  SG_PETSC(PCSORGetIterations(pc, &kind.sweeps, &kind.local_sweeps));
  // On several ranks, the first sweep is one over each rank's diagonal block.
  const bool is_local = kind.sweeps == 1 && (kind.direction & ~SOR_LOCAL_SYMMETRIC_SWEEP) == 0;
  return is_sequential || is_local ? kind : BlockKind{};
}

BlockKind BlockKind::of(const std::vector<KSP> &solvers) {
  if (solvers.empty() || !std::all_of(solvers.begin(), solvers.end(), only_applies_preconditioner)) return {};
  const BlockKind first = of(pc_of(solvers.front()));
  const auto is_alike = [&](KSP solver) { return of(pc_of(solver)).hash() == first.hash(); };
  return std::all_of(solvers.begin(), solvers.end(), is_alike) ? first : BlockKind{};
}

std::uint64_t BlockKind::hash() const {
  return Hash().add(family).add(direction).add(omega).add(sweeps).add(local_sweeps).value();
}

OperatorPtr merge_preconditioners(Reading &reading, PC parent, const BlockKind &kind, const std::vector<KSP> &solvers,
                                  bool transposed, int round) {
  using Family = BlockKind::Family;
  const std::vector<PC> blocks = preconditioners_of(solvers);
  if (kind.family == Family::diagonal) return reading.kept<MergedDiagonal>(parent, round).read(reading, blocks);
  if (kind.family == Family::factors && reading.team()->is_shared())
    return read_stacked_factors(reading, parent, solvers, transposed, round);
  if (kind.family == Family::factors) return read_factors_together(reading, blocks, transposed);
  return transposed ? nullptr : reading.kept<MergedSor>(parent, round).read(reading, kind, blocks, round);
}

void note_merged_blocks(Reading &reading, PC parent, const std::vector<KSP> &solvers) {
  if (solvers.size() > 1) {
    note_cause("shared kernels", describe(parent) + ": " + std::to_string(solvers.size()) + " blocks with " +
                                     describe(pc_of(solvers.front())));
  }
  for (KSP solver : solvers)
    reading.note_inner_solver({Owned<KSP>::share(solver), Owned<PC>::share(parent), nullptr, 1, 0});
}

OperatorPtr read_merged_blocks(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed) {
  const BlockKind kind = BlockKind::of(solvers);
  if (solvers.size() < 2 || !kind.is_mergeable()) return nullptr;
  for (KSP solver : solvers) set_up_solver(reading, solver);
  OperatorPtr merged;
  // After a refusal, the blocks may still be recorded one by one.
  reading.refusal_of([&] { merged = merge_preconditioners(reading, parent, kind, solvers, transposed); });
  if (!merged) return nullptr;
  for (KSP solver : solvers) {
    if (reading.updates) reading.updates->keep_unless_renewed(pc_of(solver));
  }
  note_merged_blocks(reading, parent, solvers);
  return merged;
}

}  // namespace shellgraph
