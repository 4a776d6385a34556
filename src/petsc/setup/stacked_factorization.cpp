#include "petsc/setup/stacked_factorization.hpp"

#include "operators/algebra/stacked_pattern.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/factorization.hpp"
#include "petsc/setup/spare_matrix.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

// PETSc may call PCSetUpOnBlocks() a few times before it notices new values.
constexpr int calls_of_an_offer = 4;

Buffer<Index> stacked_order(const Team &team, const Shares &rows, const Index *own) {
  if (!team.any_rank(own != nullptr)) return {};
  Buffer<Index> order(team.device(), rows.held());
  team.upload_each(rows, order.data(), [&](std::int64_t k) {
    return static_cast<Index>(rows.first()) + ordered(own, static_cast<Index>(k));
  });
  return order;
}

DevicePattern stacked_rows(const Team &team, const FactorPattern *own) {
  const Index size = own ? own->size() : 0;
  return stacked_pattern(team, size, size, own ? own->rows().view() : CsrPattern{});
}

std::optional<FactorPattern> joined_on(const DevicePtr &host, const std::vector<const FactorPattern *> &patterns) {
  if (patterns.empty()) return std::nullopt;
  return patterns.size() == 1 ? *patterns.front() : FactorPattern::joined(host, patterns);
}

// Nothing unless all of these blocks are set up, and have factors that can be read.
std::optional<std::uint64_t> symbolic_stamp_of(const std::vector<Owned<PC>> &blocks) {
  Hash stamp;
  for (PC pc : blocks) {
    Mat factor =
        has_been_set_up(pc) && has_type(pc, {PCILU, PCICC, PCLU, PCCHOLESKY}) ? readable_factor_of(pc) : nullptr;
    if (!factor) return std::nullopt;
    stamp.add(id_of(factor)).add(full_setup_count(pc));
  }
  return stamp.value();
}

// Equal for blocks that one kernel can factor together. Empty if the device can take none of them.
std::string common_rule_of(const std::vector<Owned<PC>> &blocks) {
  std::optional<std::uint64_t> common;
  for (PC pc : blocks) {
    const MatFactorInfo *settings = factor_settings_of(pc);
    if (!settings || !is_incomplete_factor_of_matrix(pc)) return "";
    const PivotRule rule = pivot_rule_of(*settings, false);
    const std::uint64_t own = Hash().add(has_type(pc, {PCICC})).add(rule.shift).add(rule.zero).add(rule.amount).value();
    if (common.value_or(own) != own) return "";
    common = own;
  }
  return common ? std::to_string(*common) : "";
}

}  // namespace

// What is left of a block's set-up for its own rank to do.
class StackedFactorization::PostponedBlock final : public DeviceSetUp {
 public:
  PostponedBlock(const DevicePtr &host, PC pc) : DeviceSetUp(host), pc_(pc) {}

  bool is_usable() const override { return is_factored; }
  Update record(Destination /*destination*/) override {
    const AijBlock matrix(preconditioning_matrix_of(pc_));
    if (values_.size() != matrix.value_count()) values_ = Buffer<Scalar>(device(), matrix.value_count());
    return [this, values = matrix.host_values()] { values_.upload(values); };
  }
  void catch_up() override { set_up_on_spare_matrix(*device(), pc_, values_); }

  bool is_factored = false;  // The owner has factored the matrix's present values.

 private:
  PC pc_;
  Buffer<Scalar> values_;
};

bool StackedFactorization::follow(const std::vector<PC> &blocks) {
  calls_left_ = 0;
  if (!std::equal(blocks.begin(), blocks.end(), blocks_.begin(), blocks_.end())) {
    symbolic_stamp_.reset();
    blocks_.clear();
    for (PC pc : blocks) blocks_.push_back(Owned<PC>::share(pc));
  }
  const std::optional<std::uint64_t> stamp = symbolic_stamp_of(blocks_);
  if (!stamp) return false;
  // The application may factor into a matrix that it holds.
  Hash version = Hash().add(*stamp);
  for (PC pc : blocks) version.add(setup_count(pc)).add(has_private_factor(pc) ? 0 : state_of(object(factor_of(pc))));
  has_new_values_ |= std::exchange(version_, version.value()) != version.value();
  if (symbolic_stamp_ == stamp) return true;
  symbolic_stamp_.reset();
  has_new_values_ = false;
  if (!translate_patterns()) return false;
  symbolic_stamp_ = stamp;
  return true;
}

bool StackedFactorization::translate_patterns() {
  parts_.clear();
  joined_.reset();
  is_complete_ = false;
  Index depth = 0;
  for (PC pc : blocks_) {
    Mat P = preconditioning_matrix_of(pc);
    if (row_layout(P)->n == 0) continue;
    const std::optional<PetscFactors> factors = PetscFactors::of(readable_factor_of(pc), P);
    if (!factors) return false;
    parts_.push_back({pc, *factors, factors->pattern(host_), std::make_shared<PostponedBlock>(host_, pc)});
    if (parts_.back().pattern.block_size() != parts_.front().pattern.block_size()) return false;
    if (!has_type(pc, {PCLU, PCCHOLESKY})) continue;
    is_complete_ = true;
    depth = std::max(depth, factors->depth());
  }
  std::vector<const FactorPattern *> patterns;
  for (const Part &part : parts_) patterns.push_back(&part.pattern);
  joined_ = joined_on(host_, patterns);
  is_applied_faster_on_host_ = joined_ && are_factors_applied_faster_on_host(
                                              static_cast<double>(joined_->value_count()), joined_->size(), depth);
  return true;
}

FactorPattern StackedFactorization::pattern(const Team &team, Index block_size) const {
  const FactorPattern *own = own_pattern();
  DevicePattern pattern = stacked_rows(team, own);
  const Shares rows = team.shares_of(own ? own->size() : 0);
  Buffer<Index> row_order = stacked_order(team, rows, own ? own->row_order() : nullptr);
  Buffer<Index> column_order = stacked_order(team, rows, own ? own->column_order() : nullptr);
  return {team.device(), std::move(pattern), block_size, std::move(row_order), std::move(column_order)};
}

const Scalar *StackedFactorization::values(const Team &team, Buffer<Scalar> &room) {
  const auto is_from_device = [](const Part &part) {
    return has_private_factor(part.pc) && has_done_latest_set_up(part.pc, part.set_up.get());
  };
  if (!team.any_rank(!has_device_values_ || team_.lock().get() != &team ||
                     !std::all_of(parts_.begin(), parts_.end(), is_from_device)))
    return elimination_ ? elimination_->values(room) : nullptr;
  staged_.resize(joined_ ? joined_->value_count() : 0);
  Scalar *next = staged_.data();
  for (const Part &part : parts_) {
    catch_up(part.pc);
    part.factors.write_values(part.pattern, std::exchange(next, next + part.pattern.value_count()));
  }
  room = team.stacked(staged_.data(), staged_.size());
  log_upload(*team.device(), room.size());
  return room.data();
}

// The slowest member sets the pace of the CPUs.
bool StackedFactorization::is_factored_faster_on_owner(const Team &team) const {
  const std::size_t entries = joined_ ? joined_->value_count() : 0;
  const auto all_entries = static_cast<double>(team.shares_of(entries).total());
  Index depth = 0;
  for (const Part &part : parts_) depth = std::max(depth, part.factors.depth());
  return team.any_rank(joined_ && is_team_factored_faster_on_device(static_cast<double>(entries), all_entries,
                                                                    joined_->size() * joined_->block_size(), depth,
                                                                    joined_->longest_lower_row()));
}

// While an offer stands, each PCSetUpOnBlocks() takes a reduction. So a solver whose values stay the same gets none.
void StackedFactorization::offer(Reading &reading, PC parent, const std::vector<KSP> &solvers, Index block_size) {
  const std::string rule = block_size <= IncompleteLu::largest_block_size ? common_rule_of(blocks_) : "";
  const bool is_like_others = reading.agree_on(agreed_rule_, rule) == rule && !rule.empty();
  if (reading.any_rank(has_new_values_ && (decided_for_ != symbolic_stamp_ || team_.lock() != reading.team()))) {
    decided_for_.reset();
    elimination_key_.reset();
    elimination_.reset();
    has_device_values_ = false;
    team_ = reading.team();
    block_size_ = block_size;
    is_worth_it_ = !reading.any_rank(!is_like_others) &&
                   (!reading.options().is_automatic || is_factored_faster_on_owner(*reading.team()));
    decided_for_ = symbolic_stamp_;
  }
  const bool is_offered =
      is_like_others && is_worth_it_ && decided_for_ == symbolic_stamp_ && team_.lock() == reading.team();
  solvers_.clear();
  for (std::size_t k = 0; is_offered && k < solvers.size(); ++k) solvers_.push_back(Owned<KSP>::share(solvers[k]));
  calls_left_ = is_offered ? calls_of_an_offer : 0;
  if (reading.any_rank(is_offered && has_new_values_ && !has_step_before_blocks(parent))) {
    set_step_before_blocks(reading, parent, [self = weak_from_this()] {
      const auto factorization = self.lock();
      return factorization && factorization->set_up_as_offered();
    });
  }
  has_new_values_ = false;
}

// False if PETSc will not set all of this rank's blocks up now, or must do so itself.
bool StackedFactorization::prepare_blocks() {
  if (symbolic_stamp_of(blocks_) != symbolic_stamp_ || common_rule_of(blocks_) != agreed_rule_.shared) return false;
  const auto is_due = [](KSP solver, PC pc) { return pc_of(solver) == pc && needs_set_up(solver); };
  bool is_ready = std::equal(solvers_.begin(), solvers_.end(), blocks_.begin(), blocks_.end(), is_due);
  if (!is_ready) return false;
  for (const Part &part : parts_) {
    is_ready &= needs_set_up(part.pc) && has_pattern_of_its_set_up(part.pc) && can_postpone_set_up(part.pc) &&
                prepare_spare_matrix(host_, part.pc, preconditioning_matrix_of(part.pc));
  }
  return is_ready;
}

std::uint64_t StackedFactorization::matrix_structure() const {
  Hash structure;
  for (const Part &part : parts_)
    structure.add(DeviceCopy(host_, AijBlock(preconditioning_matrix_of(part.pc))).structure());
  return structure.value();
}

void StackedFactorization::make_elimination() {
  const TeamPtr team = team_.lock();
  elimination_key_.reset();
  elimination_.reset();
  const FactorPattern factors = pattern(*team, block_size_);
  std::vector<FactorPattern> matrices;
  std::vector<const FactorPattern *> patterns;
  for (const Part &part : parts_) {
    AijBlock matrix(preconditioning_matrix_of(part.pc));
    matrices.emplace_back(host_, DevicePattern(host_, matrix.rows(), matrix.pattern()), block_size_);
  }
  patterns.reserve(matrices.size());
  for (const FactorPattern &matrix : matrices) patterns.push_back(&matrix);
  const std::optional<FactorPattern> own = joined_on(host_, patterns);
  const DevicePattern matrix = stacked_rows(*team, own ? &*own : nullptr);
  const Symmetry symmetry = has_type(blocks_.front().get(), {PCICC}) ? Symmetry::from_upper : Symmetry::none;
  if (factors.size() > 0) elimination_ = std::make_unique<IncompleteLu>(factors, matrix, symmetry);
  elimination_key_ = matrix_structure();
}

bool StackedFactorization::factor_on_owner() {
  const TeamPtr team = team_.lock();
  const Device &device = *team->device();
  if (team->any_rank(elimination_key_ != matrix_structure())) make_elimination();
  Scalar *to = elimination_ ? elimination_->matrix_values().data() : nullptr;
  if (team->any_rank(blocks_.size() > 1)) {
    staged_.clear();
    for (const Part &part : parts_) {
      const AijBlock matrix(preconditioning_matrix_of(part.pc));
      staged_.insert(staged_.end(), matrix.host_values(), matrix.host_values() + matrix.value_count());
    }
    const Shares shares = team->shares_of(staged_.size());
    team->upload(shares, to, staged_.data());
    log_upload(device, shares.held());
  } else {
    // Block Jacobi's single block is a part of the matrix itself, so the mirror takes the same copy.
    const Scalar *values = DeviceCopy(team, AijBlock(preconditioning_matrix_of(blocks_.front()))).values();
    if (to) device.start_copy(to, values, elimination_->matrix_values().size() * sizeof(Scalar), device.stream());
  }
  // Each block has a shift of its own, so the search for one is left to PETSc.
  const PivotRule rule = pivot_rule_of(*factor_settings_of(blocks_.front()), false);
  return !team->any_rank(elimination_ && !elimination_->factor(rule));
}

// Collective. False on all ranks if no solve has asked for it.
bool StackedFactorization::set_up_as_offered() {
  const bool is_offered = calls_left_-- > 0;
  const TeamPtr team = team_.lock();
  if (!team) return false;
  enum Outlook { ready, left_to_petsc, unasked };
  try {
    int outlook = unasked;
    team->together([&] {
      const Outlook own = !is_offered ? unasked : prepare_blocks() ? ready : left_to_petsc;
      outlook = largest_on_any_rank(team->all(), own);
      if (outlook != ready) return;
      const Phase phase(Phase::update, object(blocks_.front().get()));
      const RelaxedCapture relaxed;
      calls_left_ = 0;
      has_device_values_ = false;
      has_device_values_ = factor_on_owner();
    });
    if (outlook != ready || !has_device_values_) return outlook != unasked;
  } catch (const AgreedShortage &) {
    elimination_key_.reset();
    elimination_.reset();
    return has_device_values_ = is_worth_it_ = false;
  }
  auto part = parts_.begin();
  for (KSP solver : solvers_) {
    if (part == parts_.end() || part->pc != pc_of(solver)) continue;
    const Scoped factored(part->set_up->is_factored, true);
    offer_set_up(part->pc, part->set_up);
    SG_PETSC(KSPSetUp(solver));
    ++part;
  }
  return true;
}

}  // namespace shellgraph
