#include "petsc/setup/factorization.hpp"

#include "petsc/base/report.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/spare_matrix.hpp"
#include "preconditioners/triangular/levels.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

struct KeptFactorization {
  static constexpr const char *key = "shellgraph factorization";

  std::uint64_t symbolic_stamp = 0;
  std::shared_ptr<Factorization> factorization;
};

void require_current_matrix(PC pc) {
  if (lags_behind_matrix(pc)) throw NotRecordable{pc, "cuSPARSE's factors stem from values that are gone"};
}

// The host translates small factors in less time than the device's launches and waits would take. That counts most
// where a preconditioner has thousands of small blocks.
FactorPattern pattern_of_petsc(const DevicePtr &device, const PetscFactors &factors) {
  constexpr double fewest_values_for_device = 20'000;
  return factors.pattern(factors.value_count() < fewest_values_for_device ? std::make_shared<Device>(Backend::host)
                                                                          : device);
}

// They have no fill.
FactorPattern pattern_of_cusparse(const DevicePtr &device, PC pc, Symmetry symmetry) {
  require_current_matrix(pc);
  AijBlock matrix(preconditioning_matrix_of(pc));
  if (matrix.entries() == 0) throw NotRecordable{pc, "the matrix is empty"};
  return {device, pattern_without_fill(device, DeviceCopy(device, matrix).pattern(), symmetry), 1};
}

// cuSPARSE shifts nothing, and its Cholesky factorization takes square roots.
PivotRule rule_of_cusparse(Symmetry symmetry) {
  return {symmetry == Symmetry::none ? PivotRule::Shift::none : PivotRule::Shift::positive_definite, 0, 0, false};
}

PivotRule::Shift shift_of(const MatFactorInfo &settings) {
  switch (static_cast<int>(settings.shifttype)) {
    case MAT_SHIFT_NONZERO: return PivotRule::Shift::nonzero;
    case MAT_SHIFT_POSITIVE_DEFINITE: return PivotRule::Shift::positive_definite;
    case MAT_SHIFT_INBLOCKS: return PivotRule::Shift::in_place;
    default: return PivotRule::Shift::none;
  }
}

}  // namespace

PivotRule pivot_rule_of(const MatFactorInfo &settings, bool may_start_again) {
  return {shift_of(settings), settings.zeropivot, settings.shiftamount, may_start_again};
}

// PETSc's ICC of a BAIJ matrix factors a copy, which need not have the latest values.
bool is_incomplete_factor_of_matrix(PC pc) {
  return has_type(pc, {PCILU}) || (has_type(pc, {PCICC}) && !is_baij(preconditioning_matrix_of(pc)));
}

Mat readable_factor_of(PC pc) {
  Mat P = preconditioning_matrix_of(pc);
  const bool is_sequential = starts_with(type_of(P), MATSEQAIJ) || has_type(P, {MATSEQBAIJ, MATSEQSBAIJ});
  if (get(PCFactorGetUseInPlace, pc) || !is_sequential) return nullptr;
  Mat factor = factor_of(pc);
  if (has_direct_solver(factor)) return nullptr;
  const std::string_view package = get(MatFactorGetSolverType, factor);
  return package == MATSOLVERPETSC || package == MATSOLVERCUSPARSE ? factor : nullptr;
}

const Factorization &Factorization::of(const Reading &reading, PC pc) {
  Mat factor = readable_factor_of(pc);
  auto &[symbolic_stamp, kept] = attached<KeptFactorization>(pc);
  const std::uint64_t stamp = Hash().add(id_of(factor)).add(full_setup_count(pc)).add(reading.device()).value();
  if (!kept || stamp != symbolic_stamp) {
    const Phase phase(Phase::record, object(pc));
    kept.reset();
    kept = std::make_shared<Factorization>(reading.device(), pc);
    symbolic_stamp = stamp;
  }
  kept->chooses_by_cost_ = reading.options().is_automatic;
  // The application may factor into a matrix that it holds.
  const bool is_private = has_private_factor(pc);
  const std::uint64_t version =
      Hash().add(stamp).add(setup_count(pc)).add(is_private ? 0 : state_of(object(factor))).value();
  if (std::exchange(kept->version_, 0) != version && !(is_private && has_done_latest_set_up(pc, kept.get())))
    kept->follow_petsc();
  kept->version_ = version;
  kept->is_in_callers_graph_ = is_incomplete_factor_of_matrix(pc) &&
                               kept->pattern().block_size() <= IncompleteLu::largest_block_size &&
                               offer_set_up(reading, pc, kept);
  return *kept;
}

Factorization::Factorization(const DevicePtr &device, PC pc)
    : DeviceSetUp(device),
      pc_(pc),
      petscs_(PetscFactors::of(readable_factor_of(pc), preconditioning_matrix_of(pc))),
      symmetry_(!has_type(pc, {PCICC, PCCHOLESKY}) ? Symmetry::none
                : petscs_                          ? Symmetry::from_upper
                                                   : Symmetry::from_lower),
      pattern_(petscs_ ? pattern_of_petsc(device, *petscs_) : pattern_of_cusparse(device, pc, symmetry_)) {}

void Factorization::follow_petsc() {
  const Phase phase(Phase::update, object(pc_));
  shellgraph::catch_up(pc_);
  has_own_values_ = false;
  if (petscs_) return;
  require_current_matrix(pc_);
  if (pattern_.has_whole_diagonal()) record_factorization(rule_of_cusparse(symmetry_))();
  if (!pattern_.has_whole_diagonal() || !has_succeeded())
    throw NotRecordable{pc_, "a pivot is zero, negative or missing"};
}

const Scalar *Factorization::values(Buffer<Scalar> &room) const {
  if (has_own_values_) return own_->values(room);
  Buffer<Scalar> values = petscs_->values(pattern_);
  if (pattern_.device() == device()) {
    room = std::move(values);
  } else {
    room = Buffer<Scalar>(device(), values.size());
    room.upload(values.data());
  }
  log_upload(*device(), room.size());
  return room.data();
}

Update Factorization::record_factorization(const PivotRule &rule) {
  has_own_values_ = false;
  DeviceCopy matrix(device(), AijBlock(preconditioning_matrix_of(pc_)));
  if (const std::uint64_t structure = matrix.structure(); !own_ || structure != matrix_structure_) {
    own_.reset();
    own_ = std::make_shared<IncompleteLu>(pattern_.on(device()), matrix.pattern(), symmetry_);
    pattern_ = own_->pattern();
    matrix_structure_ = structure;
  }
  own_->prepare(rule);
  return [device = device(), own = own_, values = matrix.values()] {
    Buffer<Scalar> &copy = own->matrix_values();
    device->start_copy(copy.data(), values, copy.size() * sizeof(Scalar), device->stream());
    own->start();
  };
}

bool Factorization::is_worth_postponing() {
  if (!petscs_ || !chooses_by_cost_) return true;
  if (depth_ == 0) depth_ = Levels::of(pattern_.device(), pattern_.rows()).count;
  return is_factored_faster_on_device(static_cast<double>(pattern_.value_count()),
                                      pattern_.size() * pattern_.block_size(), depth_, pattern_.longest_lower_row());
}

Update Factorization::record(Destination destination) {
  Mat A = preconditioning_matrix_of(pc_);
  const MatFactorInfo *settings = factor_settings_of(pc_);
  const bool is_postponed = destination == Destination::stream;
  if (!settings || (is_postponed && (!is_worth_postponing() || !prepare_spare_matrix(device(), pc_, A))))
    return nullptr;
  // The other types' searches for a shift differ from AIJ's, so those are left to PETSc.
  const PivotRule petscs_rule = pivot_rule_of(*settings, is_aij(A));
  Update update = record_factorization(petscs_ ? petscs_rule : rule_of_cusparse(symmetry_));
  if (!is_postponed) own_->keep_values();
  return update;
}

void Factorization::catch_up() { set_up_on_spare_matrix(*device(), pc_, own_->matrix_values()); }

}  // namespace shellgraph
