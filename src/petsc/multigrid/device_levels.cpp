#include "petsc/multigrid/device_levels.hpp"

#include "kernels/comparison.hpp"
#include "petsc/base/hooks.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/gamg.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/mat/whole_rows.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/setup/multigrid_setup.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

KSP smoother_at(PC pc, std::size_t level) {
  KSP smoother = nullptr;
  SG_PETSC(PCMGGetSmoother(pc, static_cast<PetscInt>(level), &smoother));
  return smoother;
}

// GAMG's default: LU on the one rank that has the rows. A zero pivot is shifted, for singular problems.
void choose_coarse_solver(KSP coarse) {
  PC blocks = get(KSPGetPC, coarse);
  KSP *solvers = nullptr;
  SG_PETSC(KSPSetType(coarse, KSPPREONLY));
  SG_PETSC(KSPSetNormType(coarse, KSP_NORM_NONE));
  SG_PETSC(PCSetType(blocks, PCBJACOBI));
  SG_PETSC(PCSetUp(blocks));
  SG_PETSC(PCBJacobiGetSubKSP(blocks, nullptr, nullptr, &solvers));
  SG_PETSC(KSPSetType(solvers[0], KSPPREONLY));
  SG_PETSC(PCSetType(get(KSPGetPC, solvers[0]), PCLU));
  SG_PETSC(PCFactorSetShiftType(get(KSPGetPC, solvers[0]), MAT_SHIFT_INBLOCKS));
}

void pass_on_definiteness(Mat finest, Mat coarse) {
  if (is_known_to_be_positive_definite(finest)) SG_PETSC(MatSetOption(coarse, MAT_SPD, PETSC_TRUE));
}

// All is collective, and throws AgreedShortage or NotRecordable if it cannot be done.
class DeviceLevels : public std::enable_shared_from_this<DeviceLevels> {
 public:
  void build(Reading &reading, PC pc, const MultigridKind &kind) {
    with_finest_matrix(reading, pc, [&](LevelMatrix finest) {
      const Phase phase(Phase::record, object(pc));
      const Index entries = finest.pattern.local.entries();
      stems_from_finite_values_ =
          std::isfinite(compare_vectors(reading.device(), entries, finest.values, finest.values).expected);
      std::unique_ptr<Coarsener> coarsener = kind.coarsener(*reading.team());
      reading.team()->among_owners(
          [&] { hierarchy_.emplace(reading.ranks(), finest, std::move(coarsener), kind.limits); });
      tell_members(*reading.team());
    });
    if (steps_->empty() && kind.needs_coarse_level) throw NotRecordable{"the matrix cannot be coarsened"};
    install(reading.team(), pc, kind);
  }

  // For new values. False if the levels do not fit the matrix or the PC any more.
  bool update(Reading &reading, PC pc, const MultigridKind &kind) {
    Mat finest = preconditioning_matrix_of(pc);
    const MultigridStructure mg = multigrid_structure_of(pc);
    bool is_fitting = fits(reading, mg);
    reading.together(
        [&] { is_fitting = is_fitting && structure_of(reading.team(), AijRows::of(finest)) == structure_; });
    if (reading.any_rank(!is_fitting)) return false;
    std::uint64_t values = 0;
    reading.together([&] { values = version_of_values(reading.team(), AijRows::of(finest)); });
    if (reading.any_rank(is_in_callers_graph_ || values != values_)) take_new_values(reading, pc, kind, mg);
    for (KSP smoother : {mg.levels.back().down, mg.levels.back().up})
      SG_PETSC(KSPSetOperators(smoother, finest, finest));
    finish_set_up(reading.team(), pc, kind);
    return true;
  }

  // The smoothers' ranges stay, since only the host can find them.
  bool renew_in_callers_graph(const Reading &reading, PC pc) {
    Mat finest = preconditioning_matrix_of(pc);
    const MultigridStructure mg = multigrid_structure_of(pc);
    if (reading.team()->roster().ranks() > 1 || !reading.updates->has_present_values(finest) || !fits(reading, mg) ||
        structure_of(reading.team(), AijRows::of(finest)) != structure_ || !has_own_matrices(mg))
      return false;
    Buffer<Scalar> unused;  // One rank has no blocks to join.
    const Update update =
        hierarchy_->record_update({finest_->pattern(), finest_->values(AijRows::of(finest), unused), nullptr});
    update();
    reading.updates->add([levels = shared_from_this(), update] { update(); }, {finest});
    is_in_callers_graph_ = true;
    for (std::size_t k = 0; k < mg.levels.size(); ++k) {
      if (k < steps_->size()) renew_level_in_graph(reading, matrix_on(mg.levels[k]), finest);
      for (KSP smoother : {mg.levels[k].down, mg.levels[k].up}) {
        if (has_type(pc_of(smoother), {level_scaling_type})) reading.updates->note_renewed(pc_of(smoother));
      }
    }
    return true;
  }

 private:
  bool fits(const Reading &reading, const MultigridStructure &mg) const {
    return stems_from_finite_values_ && hierarchy_->ranks() == reading.ranks() &&
           mg.levels.size() == steps_->size() + 1 && matrix_on(mg.levels.back()) != nullptr;
  }

  // The application may have given a coarse level's solver another matrix.
  bool has_own_matrices(const MultigridStructure &mg) const {
    for (std::size_t k = 0; k < steps_->size(); ++k) {
      const DistributedMatrix &own = (*steps_)[steps_->size() - 1 - k].coarse;
      if (origin_of_level(*hierarchy_->ranks()->device(), matrix_on(mg.levels[k])) != &own) return false;
    }
    return true;
  }

  void take_new_values(Reading &reading, PC pc, const MultigridKind &kind, const MultigridStructure &mg) {
    with_finest_matrix(reading, pc, [&](LevelMatrix matrix) {
      const Phase phase(Phase::update, object(pc));
      reading.team()->among_owners([&] {
        hierarchy_->record_update(matrix)();
        if (kind.estimates_again) hierarchy_->estimate_again(matrix);
      });
      tell_members(*reading.team());
    });
    for (std::size_t k = 0; k + 1 < mg.levels.size(); ++k) {
      Mat matrix = matrix_on(mg.levels[k]);
      renew_level_matrix(matrix);
      pass_on_definiteness(preconditioning_matrix_of(pc), matrix);
      for (KSP smoother : {mg.levels[k].down, mg.levels[k].up}) SG_PETSC(KSPSetOperators(smoother, matrix, matrix));
    }
  }

  // The finest level's operator is the mirror that the solve will use.
  template <class Use>
  void with_finest_matrix(Reading &reading, PC pc, const Use &use) {
    Mat P = preconditioning_matrix_of(pc);
    std::string refusal;
    reading.together([&] {
      refusal = reading.refusal_of([&] {
        const OperatorPtr op = read_matrix_or_refuse(reading, P, false);
        const AijRows rows = AijRows::of(P);
        if (!finest_) {
          const auto is_sorted = [&](const AijBlock &block) {
            return has_ascending_columns(reading.device(), DeviceCopy(reading.team(), block).pattern());
          };
          const bool has_sorted_block = is_sorted(rows.owned), has_sorted_ghosts = is_sorted(rows.ghost);
          if (reading.any_rank(!has_sorted_block || !has_sorted_ghosts))
            throw NotRecordable{"the columns of a row do not ascend"};
          finest_.emplace(reading.team(), rows);
        }
        structure_ = structure_of(reading.team(), rows);
        Buffer<Scalar> room;
        values_.reset();
        use(LevelMatrix{finest_->pattern(), finest_->values(rows, room), op.get()});
        values_ = version_of_values(reading.team(), rows);
      });
    });
    if (!refusal.empty()) throw NotRecordable{refusal};
  }

  void tell_members(const Team &team) {
    steps_ = team.is_owner() ? &hierarchy_->coarsenings() : &without_rows_;
    std::size_t counts[] = {steps_->size(), hierarchy_->smoothings().size()};
    team.tell(counts, 2);
    if (team.is_owner()) smoothings_ = hierarchy_->smoothings();
    smoothings_.resize(counts[1]);
    std::vector<Spectrum> spectra;
    for (const Smoothing &smoothing : smoothings_) spectra.push_back(smoothing.spectrum);
    team.tell(spectra.data(), spectra.size());
    for (std::size_t k = 0; k < spectra.size(); ++k) smoothings_[k].spectrum = spectra[k];
    while (steps_->size() < counts[0]) {
      Hierarchy::Coarsening &step = without_rows_.emplace_back();
      step.interpolation.pattern.local = step.coarse.pattern.local = DevicePattern(team.device(), 0, {});
      step.interpolation_operator = step.restriction_operator =
          make_sparse_operator(team.owners(), step.coarse.pattern);
      if (steps_->size() < smoothings_.size()) step.coarse_operator = step.interpolation_operator;
    }
  }

  // PCMG counts its levels from the coarsest. If that one is factored, it is made at once, on the host.
  void install(const TeamPtr &team, PC pc, const MultigridKind &kind) {
    const auto &steps = *steps_;
    const bool factors_coarsest = smoothings_.size() == steps.size();
    Mat finest = preconditioning_matrix_of(pc);
    SG_PETSC(PCMGSetLevels(pc, static_cast<PetscInt>(steps.size() + 1), nullptr));
    SG_PETSC(KSPSetOperators(smoother_at(pc, steps.size()), finest, finest));
    Index block_size = local_index(get(MatGetBlockSize, finest)), coarse_block_size = hierarchy_->coarse_block_size();
    team->tell(&coarse_block_size);
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const Hierarchy::Coarsening &step = steps[k];
      const std::size_t level = steps.size() - k;
      const bool is_factored = level == 1 && factors_coarsest;
      const bool is_for_cuda = !is_factored && makes_cuda_vectors(finest) && AijRows::of(finest).owned.is_on_gpu();
      const Owned<Mat> interpolation =
          make_level_matrix(comm_of(pc), {team,
                                          k == 0 ? row_layout(finest)->n : step.interpolation.pattern.rows(),
                                          {shared_from_this(), &step.interpolation},
                                          step.interpolation_operator.whole,
                                          step.restriction_operator.whole,
                                          std::exchange(block_size, coarse_block_size),
                                          coarse_block_size,
                                          is_for_cuda});
      const Owned<Mat> coarse = make_level_matrix(comm_of(pc), {team,
                                                                step.coarse.pattern.rows(),
                                                                {shared_from_this(), &step.coarse},
                                                                step.coarse_operator.whole,
                                                                nullptr,
                                                                block_size,
                                                                block_size,
                                                                is_for_cuda});
      if (is_factored) turn_into_aij(coarse);
      pass_on_definiteness(finest, coarse);
      SG_PETSC(PCMGSetInterpolation(pc, static_cast<PetscInt>(level), interpolation));
      SG_PETSC(KSPSetOperators(smoother_at(pc, level - 1), coarse, coarse));
    }
    for (std::size_t k = 0; k < smoothings_.size(); ++k) kind.choose_smoother(smoother_at(pc, steps.size() - k));
    if (factors_coarsest && kind.limits.gathers_coarsest_level) choose_coarse_solver(smoother_at(pc, 0));
    kind.choose_cycle();
    finish_set_up(team, pc, kind);
  }

  void finish_set_up(const TeamPtr &team, PC pc, const MultigridKind &kind) const {
    const MultigridStructure mg = multigrid_structure_of(pc);
    for (std::size_t k = 0; k < smoothings_.size(); ++k) {
      const MultigridStructure::Level &level = mg.levels[steps_->size() - k];
      for (KSP smoother : {level.down, level.up}) kind.prepare_smoother(smoother, team, smoothings_[k], k == 0);
    }
    set_up_multigrid(pc);
  }

  std::uint64_t structure_ = 0;
  std::optional<std::uint64_t> values_;    // A time stepper often assembles the same ones again.
  bool is_in_callers_graph_ = false;       // Then the levels may have any values.
  bool stems_from_finite_values_ = false;  // Otherwise the interpolations would spoil all later solves.
  std::optional<JoinedBlocks> finest_;
  std::optional<Hierarchy> hierarchy_;
  std::deque<Hierarchy::Coarsening> without_rows_;  // What the other members of a team have of their owner's.
  const std::deque<Hierarchy::Coarsening> *steps_ = nullptr;
  std::vector<Smoothing> smoothings_;
};

struct LatestLevels {
  static constexpr const char *key = "shellgraph levels";

  std::weak_ptr<DeviceLevels> levels;  // The level matrices own them.
};

std::string obstacle_to_levels(PC pc, const Options &options) {
  if (!is_aij(preconditioning_matrix_of(pc))) return "the matrix is not AIJ";
  return options.backend ? "" : gpu_survey(comm_of(pc), options, Certainty::full).problem;
}

void build_or_update(PC pc, const MultigridKind &kind, const Options &options) {
  const RelaxedCapture relaxed;
  Reading reading(comm_of(pc), {options, nullptr, nesting_of_set_up()});
  OwnMultigrid::Wear &wear = attached<OwnMultigrid>(pc).wear;
  std::weak_ptr<DeviceLevels> &latest = attached<LatestLevels>(pc).levels;
  std::shared_ptr<DeviceLevels> levels = latest.lock();
  const bool may_update = levels && has_been_set_up(pc) && keeps_pattern(pc) && kind.keeps_interpolation;
  wear.has_new_values = may_update && !wear.is_worn_out && levels->update(reading, pc, kind);
  if (wear.has_new_values) return;
  SG_PETSC(
      PetscInfo(pc, "shellgraph: coarsening%s\n", wear.is_worn_out ? " again, since the iterations have grown" : ""));
  wear = {};
  latest = levels = std::make_shared<DeviceLevels>();
  reset_multigrid(pc);
  levels->build(reading, pc, kind);
}

// PCHMG takes the levels with these getters, and reads their arrays directly.
template <const char *const *name>
PetscErrorCode hand_out_levels(PC pc, PetscInt *levels, Mat **matrices) {
  return SG_BOUNDARY([&] {
    SG_PETSC(original(pc, hand_out_levels<name>)(pc, levels, matrices));
    for (PetscInt k = 0; k + 1 < *levels; ++k) turn_into_aij((*matrices)[k]);
  });
}

const char *const get_interpolations = "PCGetInterpolations_C";
const char *const get_coarse_operators = "PCGetCoarseOperators_C";

}  // namespace

std::string set_up_levels(PC pc, const MultigridKind &kind, const Options &options) {
  const Options fitting = makes_cuda_vectors(preconditioning_matrix_of(pc)) ? options.without_teams() : options;
  if (std::string obstacle = obstacle_to_levels(pc, fitting); !obstacle.empty()) return obstacle;
  try {
    build_or_update(pc, kind, fitting);
    attached<OwnMultigrid>(pc).type = type_of(pc);
    attached<OwnMultigrid>(pc).renew_in_callers_graph = [pc](const Reading &reading) {
      const std::shared_ptr<DeviceLevels> levels = attached<LatestLevels>(pc).levels.lock();
      return levels && levels->renew_in_callers_graph(reading, pc);
    };
    return "";
  } catch (const AgreedShortage &shortage) {
    return shortage.what();
  } catch (const NotRecordable &refusal) {
    return refusal.cause;
  }
}

bool forget_levels(PC pc) {
  auto *own = find<OwnMultigrid>(pc);
  if (!own) return false;
  attached<LatestLevels>(pc).levels.reset();
  return !std::exchange(own->type, {}).empty();
}

void report_hand_back(PC pc, const std::string &cause) {
  const std::string text = describe(pc) + " takes over from the plugin's multigrid: " + cause;
  note_cause("multigrid", text);
  notice(comm_of(pc), text);
}

void hand_out_levels_as_aij(PC pc) {
  install_hook(pc, get_interpolations, hand_out_levels<&get_interpolations>);
  install_hook(pc, get_coarse_operators, hand_out_levels<&get_coarse_operators>);
}

}  // namespace shellgraph
