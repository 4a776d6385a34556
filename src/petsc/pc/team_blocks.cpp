#include "petsc/pc/team_blocks.hpp"

#include <map>
#include <numeric>

#include "comm/lists.hpp"
#include "operators/algebra/stacked_pattern.hpp"
#include "operators/nest.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/internals/factor_matrix.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/mat/whole_rows.hpp"
#include "petsc/pc/merged_blocks.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "preconditioners/block_jacobi.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

bool has_inner_blocks(PC pc) { return has_type(pc, {PCBJACOBI}); }

// The solvers whose preconditioners make up this rank's share of the block's.
std::vector<KSP> parts_of_block(KSP block) {
  return has_inner_blocks(pc_of(block)) ? block_solvers_of(pc_of(block)) : std::vector{block};
}

// What the other ranks must know of one rank's share of a block.
struct BlockPlan {
  BlockPlan() = default;
  BlockPlan(Reading &reading, KSP block, int number, bool transposed)
      : first_rank(rank_in(reading.comm()) - rank_in(comm_of(block))),
        number(number),
        iterates(!BlockKind::of(std::vector{block}).is_mergeable()) {
    PC pc = pc_of(block);
    kind = has_inner_blocks(pc) ? BlockKind::of(parts_of_block(block)) : BlockKind::of(pc);
    if (!iterates) return;
    Mat A = matrix_of(pc);
    std::optional<SolvePlan> plan;
    if (is_aij(A) || is_baij(A) || is_sbaij(A)) reading.refusal_of([&] { plan = plan_of(reading, block, transposed); });
    if (!plan || has_replaced_product(A)) {
      kind = {};
      return;
    }
    solve = *plan;
    entries = entries_of(A);
  }

  std::uint64_t hash() const {
    Hash hash = Hash().add(first_rank).add(iterates).add(entries).add(kind.hash()).add(solve.method).add(solve.needs);
    return hash.add(solve.read.structure.hash()).add(solve.read.settings.hash()).add(solve.read.keeps_history).value();
  }

  int first_rank = 0, number = 0;  // These tell the block. Its ranks are consecutive.
  bool iterates = false;
  double entries = 0;
  BlockKind kind;
  SolvePlan solve{};
};

// A block's matrix as one on all ranks, of which only the block's own have rows.
class SpreadMatrix {
 public:
  // Collective. `block` is null on the other ranks.
  Mat follow(Reading &reading, PC parent, Mat block) {
    const PetscInt rows = block ? row_layout(block)->n : 0;
    if (reading.any_rank(!matrix_ || row_layout(matrix_)->n != rows)) {
      version_.reset();
      const WithoutOptions internal;
      SG_PETSC(MatCreate(comm_of(parent), matrix_.out()));
      SG_PETSC(MatSetSizes(matrix_, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE));
      SG_PETSC(MatSetType(matrix_, MATMPIAIJ));
      SG_PETSC(MatMPIAIJSetPreallocation(matrix_, 0, nullptr, 0, nullptr));
    }
    Hash version;
    if (block) {
      const AijRows own = AijRows::of(block);
      version.add(own.pattern_hash());
      for (const AijBlock *part : {&own.owned, &own.ghost}) part->hash_values(version);
    }
    if (reading.any_rank(version_ != version.value())) copy(reading, block);
    version_ = version.value();
    return matrix_;
  }

 private:
  void copy(Reading &reading, Mat block) {
    version_.reset();
    const WithoutOptions internal;
    std::vector<Index> starts{0}, columns;
    std::vector<Scalar> values;
    reading.together([&] {
      if (!block) return;
      Owned<Mat> own_rows;
      SG_PETSC(MatAIJGetLocalMat(as_aij(block), own_rows.out()));
      AijBlock own(own_rows);
      starts.resize(own.rows() + 1);
      if (own.entries() == 0) return;
      const CsrPattern pattern = own.pattern();
      std::copy_n(pattern.starts, starts.size(), starts.begin());
      columns.assign(pattern.columns, pattern.columns + own.entries());
      values.assign(own.host_values(), own.host_values() + own.entries());
    });
    const PetscInt first = block ? row_layout(matrix_)->rstart - row_layout(block)->rstart : 0;
    fill_aij(matrix_, {starts.data(), columns.data()}, values, [first](Index column) { return first + column; });
  }

  Owned<Mat> matrix_;
  std::optional<std::uint64_t> version_;
};

[[noreturn]] void refuse_blocks(Reading &reading, PC parent, const std::vector<KSP> &solvers) {
  const std::string cause = describe(parent) + ": a team records only blocks with factors, SOR or Jacobi";
  const auto is_unknown = [](KSP solver) { return !reader_for(solver) || !reader_for(pc_of(solver)); };
  if (reading.any_rank(std::any_of(solvers.begin(), solvers.end(), is_unknown))) throw NotRecordable{cause};
  reading.refuse_in_teams(cause);
}

void show_in_outline(const Reading &reading, const std::vector<KSP> &solvers) {
  for (KSP solver : solvers) {
    const Outline::Branch outer(reading.outline, solver), inner(reading.outline, pc_of(solver));
    if (has_inner_blocks(pc_of(solver))) show_in_outline(reading, parts_of_block(solver));
  }
}

class BlockRounds {
 public:
  OperatorPtr read(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed, int step) {
    set_up(reading, parent, solvers);
    const BlockKind kind = BlockKind::of(solvers);
    const std::string own = kind.is_mergeable() ? std::to_string(kind.hash()) : "other";
    if (!reading.any_rank(reading.agree_on(kind_, own) != own || !kind.is_mergeable()))
      return read_round(reading, parent, kind, solvers, transposed, step * rounds_of_a_step);
    plan(reading, parent, solvers, transposed);
    refuse_unless_worth_it(reading, parent);
    std::vector<OperatorPtr> rounds;
    for (int k = 0; k < static_cast<int>(rounds_.size()); ++k) {
      std::vector<KSP> taken;
      for (std::size_t block = 0; block < solvers.size(); ++block) {
        if (round_of_[block] == k) taken.push_back(solvers[block]);
      }
      const int round = step * rounds_of_a_step + k + 1;
      rounds.push_back(rounds_[k].iterates ? read_iteration(reading, parent, rounds_[k], taken, transposed, round)
                                           : read_round(reading, parent, rounds_[k].kind, taken, transposed, round));
    }
    const int variant = 2 * (step + 1) + (transposed ? 1 : 0);
    return in_order_of_members(reading, parent, variant, kept_or_made<BlockJacobi>(reading, parent, variant, rounds),
                               solvers, round_of_, static_cast<int>(rounds.size()));
  }

 private:
  static constexpr int rounds_of_a_step = most_separate_blocks + 1;

  void set_up(Reading &reading, PC parent, const std::vector<KSP> &solvers) {
    const std::vector<PC> blocks = preconditioners_of(solvers);
    const auto may_be_recorded = [](PC pc) {
      return matrix_of(pc) && (type_of(pc).empty() || BlockKind::of(pc).is_mergeable() || has_inner_blocks(pc));
    };
    if (reading.any_rank(!std::all_of(blocks.begin(), blocks.end(), may_be_recorded)))
      refuse_blocks(reading, parent, solvers);
    // In multigrid, PETSc leaves this to the first application. It is what lets the owner factor.
    const auto lags = [](PC block) { return needs_set_up(block); };
    if (has_step_before_blocks(parent) && reading.any_rank(std::any_of(blocks.begin(), blocks.end(), lags)))
      SG_PETSC(PCSetUpOnBlocks(parent));
    reading.on_own_rank(solvers.empty() ? PETSC_COMM_SELF : comm_of(solvers.front()), set_ups_, [&] {
      for (KSP solver : solvers) set_up_solver(reading, solver);
    });
    std::vector<KSP> parts;
    for (KSP solver : solvers) {
      if (!has_inner_blocks(pc_of(solver))) continue;
      for (KSP part : parts_of_block(solver)) parts.push_back(part);
    }
    if (reading.agree_on(has_parts_, parts.empty() ? "" : "yes").empty()) return;
    const auto is_on_several_ranks = [](KSP part) { return ranks_of(comm_of(part)) > 1; };
    if (reading.any_rank(std::any_of(parts.begin(), parts.end(), is_on_several_ranks)))
      refuse_blocks(reading, parent, solvers);
    reading.on_own_rank(PETSC_COMM_SELF, set_ups_of_parts_, [&] {
      for (KSP part : parts) set_up_solver(reading, part);
    });
  }

  void plan(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed) {
    std::vector<BlockPlan> own;
    Hash hash;
    for (KSP solver : solvers)
      hash.add(own.emplace_back(reading, solver, static_cast<int>(own.size()), transposed).hash());
    if (reading.any_rank(planned_ != hash.value())) {
      planned_.reset();
      reading.together([&] { form_rounds(own, lists_of_all_ranks(reading.comm(), own)); });
      planned_ = hash.value();
    }
    if (rounds_.empty()) refuse_blocks(reading, parent, solvers);
  }

  // It leaves none if some block cannot be recorded.
  void form_rounds(const std::vector<BlockPlan> &own, const std::vector<BlockPlan> &all) {
    const auto key_of = [](const BlockPlan &plan) {
      return plan.iterates ? std::tuple(std::uint64_t{0}, plan.first_rank, plan.number)
                           : std::tuple(plan.kind.hash(), -1, 0);
    };
    std::map<std::tuple<std::uint64_t, int, int>, int> numbers;
    rounds_.clear();
    round_of_.clear();
    for (const BlockPlan &plan : all) {
      const auto [known, is_new] = numbers.emplace(key_of(plan), static_cast<int>(rounds_.size()));
      BlockPlan &round = is_new ? rounds_.emplace_back(plan) : rounds_[known->second];
      if (!plan.kind.is_mergeable() || plan.kind.hash() != round.kind.hash()) return rounds_.clear();
      round.entries = std::max(round.entries, plan.entries);
      round.solve.needs = std::max(round.solve.needs, plan.solve.needs);
    }
    for (const BlockPlan &plan : own) round_of_.push_back(numbers.at(key_of(plan)));
  }

  void refuse_unless_worth_it(Reading &reading, PC parent) const {
    if (rounds_.size() > most_separate_blocks)
      reading.refuse_in_teams(describe(parent) + ": a team solves no more than 32 blocks one after the other");
    std::map<int, double> entries_of_ranks;
    double blocks = 0, most_entries = 0;
    for (const BlockPlan &round : rounds_) {
      blocks += round.iterates ? 1 : 0;
      most_entries = std::max(most_entries, entries_of_ranks[round.first_rank] += round.entries);
    }
    if (reading.options().is_automatic && blocks > 0 && are_blocks_iterated_faster_on_host(blocks, most_entries))
      throw NotRecordable{parent, "auto chose it, since the ranks' cores iterate on such small blocks faster"};
  }

  static OperatorPtr read_preconditioners(Reading &reading, PC parent, const BlockKind &kind,
                                          const std::vector<KSP> &solvers, bool transposed, int round) {
    OperatorPtr merged = merge_preconditioners(reading, parent, kind, solvers, transposed, round);
    if (!merged) reading.refuse_in_teams(describe(parent) + ": a team cannot merge the preconditioners of its blocks");
    return merged;
  }

  static OperatorPtr read_round(Reading &reading, PC parent, const BlockKind &kind, const std::vector<KSP> &solvers,
                                bool transposed, int round) {
    OperatorPtr merged = read_preconditioners(reading, parent, kind, solvers, transposed, round);
    note_merged_blocks(reading, parent, solvers);
    show_in_outline(reading, solvers);
    return merged;
  }

  static OperatorPtr read_iteration(Reading &reading, PC parent, const BlockPlan &plan, const std::vector<KSP> &taken,
                                    bool transposed, int round) {
    KSP own = taken.empty() ? nullptr : taken.front();
    const std::vector<KSP> parts = own ? parts_of_block(own) : taken;
    const OperatorPtr preconditioner = read_preconditioners(reading, parent, plan.kind, parts, transposed, round);
    if (own && has_inner_blocks(pc_of(own))) note_merged_blocks(reading, pc_of(own), parts);
    Mat A = reading.kept<SpreadMatrix>(parent, round).follow(reading, parent, own ? matrix_of(pc_of(own)) : nullptr);
    const std::size_t shown = reading.outline ? reading.outline->size() : 0;
    const OperatorPtr matrix = read_matrix_or_refuse(reading, A, transposed);
    if (reading.outline) reading.outline->truncate(shown);
    show_in_outline(reading, taken);
    return read_planned_solve(reading, object(A), own, {parent, transposed}, plan.solve, {matrix, preconditioner});
  }

  Agreement kind_, has_parts_;
  OwnRankFindings set_ups_, set_ups_of_parts_;
  std::optional<std::uint64_t> planned_;
  std::vector<BlockPlan> rounds_;  // The same on all ranks.
  std::vector<int> round_of_;      // For each of this rank's blocks.
};

}  // namespace

OperatorPtr read_blocks_of_teams(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed,
                                 int step) {
  return reading.kept<BlockRounds>(parent, 2 * step + (transposed ? 1 : 0))
      .read(reading, parent, solvers, transposed, step);
}

OperatorPtr in_order_of_members(Reading &reading, PC parent, int variant, const OperatorPtr &in_turn,
                                const std::vector<KSP> &solvers, const std::vector<int> &turn_of, int turns) {
  std::vector<Index> starts{0};
  for (KSP solver : solvers)
    starts.push_back(local_index(PetscInt64{starts.back()} + row_layout(preconditioning_matrix_of(pc_of(solver)))->n));
  return reading.kept<Memo<NestOperator>>(parent, variant)
      .get(reading, Hash().add(in_turn).add(starts).add(turn_of), [&] {
        std::vector<Index> order;
        for (int turn = 0; turn < turns; ++turn) {
          std::vector<Index> own;
          for (std::size_t k = 0; k < solvers.size(); ++k) {
            for (Index row = starts[k]; turn_of[k] == turn && row < starts[k + 1]; ++row) own.push_back(row);
          }
          const std::vector<Index> stacked = stacked_indices(*reading.team(), starts.back(), std::move(own));
          order.insert(order.end(), stacked.begin(), stacked.end());
        }
        const Parts sorted({std::make_shared<Selection>(reading.device(), order)}, in_turn->rows());
        return std::make_shared<NestOperator>(sorted, sorted, std::vector{in_turn});
      });
}

}  // namespace shellgraph
