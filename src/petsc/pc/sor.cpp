#include "preconditioners/sor.hpp"

#include "petsc/base/report.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/nodes.hpp"
#include "solvers/smoother.hpp"

namespace shellgraph {
namespace {

constexpr PetscInt most_sweeps = 16;

struct SorSettings {
  explicit SorSettings(PC pc) : omega(get(PCSORGetOmega, pc)) {
    const MatSORType type = get(PCSORGetSymmetric, pc);
    Mat P = preconditioning_matrix_of(pc);
    PetscInt local_sweeps = 0;
    SG_PETSC(PCSORGetIterations(pc, &sweeps, &local_sweeps));
    const bool is_local = (type & ~SOR_LOCAL_SYMMETRIC_SWEEP) == 0;
    const bool is_sequential = (type & ~SOR_SYMMETRIC_SWEEP) == 0 && starts_with(type_of(P), MATSEQAIJ);
    const bool goes_forward = (type & (SOR_FORWARD_SWEEP | SOR_LOCAL_FORWARD_SWEEP)) != 0;
    const bool goes_backward = (type & (SOR_BACKWARD_SWEEP | SOR_LOCAL_BACKWARD_SWEEP)) != 0;
    kind = !goes_backward ? SorSweep::Kind::forward
           : goes_forward ? SorSweep::Kind::symmetric
                          : SorSweep::Kind::backward;
    is_recorded = is_aij(P) && (is_local || is_sequential) && (goes_forward || goes_backward) && local_sweeps == 1 &&
                  sweeps >= 1 && sweeps <= most_sweeps && is_sor_without_shift(pc);
  }

  PetscReal omega;
  PetscInt sweeps = 0;
  SorSweep::Kind kind;
  bool is_recorded;
};

bool is_its_own_transpose(PC pc) {
  const MatSORType type = get(PCSORGetSymmetric, pc);
  return is_known_to_be_symmetric(preconditioning_matrix_of(pc)) &&
         (type == SOR_SYMMETRIC_SWEEP || type == SOR_LOCAL_SYMMETRIC_SWEEP);
}

// With omega 1, PETSc relaxes the rows of an inode together.
std::vector<Index> block_starts_of(const AijBlock &block, Index size, PetscReal omega) {
  PetscInt count = 0;
  PetscInt *sizes = nullptr;
  if (omega == 1 && !block.is_on_gpu()) SG_PETSC(MatInodeGetInodeSizes(block.matrix(), &count, &sizes, nullptr));
  if (sizes && count > 0 && sizes[0] == 0) return {sizes, sizes + count + 1};  // Newer versions give the starts.
  std::vector<Index> starts{0};
  for (PetscInt k = 0; starts.back() < size; ++k)
    starts.push_back(starts.back() + (sizes && k < count ? static_cast<Index>(sizes[k]) : 1));
  return starts;
}

// SOR has no set-up: it uses the matrix as it is at each application.
struct Sor {
  Memo<SorSweep> sweep;
  std::optional<std::uint64_t> structure_stamp, values_hash;
  bool is_singular = false;

  void follow(Reading &reading, PC pc, const SorSettings &settings) {
    AijRows rows = AijRows::of(preconditioning_matrix_of(pc));
    const Index size = local_index(row_layout(rows.matrix)->n);
    reading.refuse_if(size > 0 && rows.owned.entries() == 0, pc, "its block of the matrix is empty");
    const Hash stamp =
        Hash().add(rows.contents_stamp()).add(settings.kind).add(settings.omega == 1).add(rows.owned.is_on_gpu());
    const auto blocks = [&] { return block_starts_of(rows.owned, size, settings.omega); };
    const Hash structure =
        stamp.value() == structure_stamp ? sweep.key : Hash().add(rows.pattern_hash()).add(settings.kind).add(blocks());
    sweep.get(reading, structure, [&] {
      values_hash.reset();
      return std::make_shared<SorSweep>(reading.ranks(), rows.owned.pattern(), blocks(), settings.kind);
    });
    structure_stamp = stamp.value();
    reading.together([&] {
      Hash values = Hash().add(settings.omega);
      rows.owned.hash_values(values);
      if (values_hash == values.value()) return;
      const Phase phase(Phase::update, object(pc));
      values_hash.reset();
      is_singular = !sweep.kept->set_values(rows.owned.host_values(), settings.omega);
      log_upload(*reading.device(), rows.owned.entries());
      values_hash = values.value();
    });
    reading.refuse_if(is_singular, pc, "a diagonal entry is zero or missing");
  }
};

}  // namespace

OperatorPtr read_sor(Reading &reading, PC pc, bool transposed) {
  const SorSettings settings(pc);
  if (transposed && !is_its_own_transpose(pc))
    throw NotRecordable{describe(pc) + ": PETSc has its transpose only for a symmetric matrix and sweep"};
  if (!settings.is_recorded)
    throw NotRecordable{
        describe(pc) + ": only up to 16 plain sweeps of an AIJ matrix, without a shift or local repeats, are recorded"};
  auto &sor = reading.kept<Sor>(pc);
  sor.follow(reading, pc, settings);
  if (settings.sweeps == 1) return sor.sweep.kept;
  // A further sweep is one step of Richardson's iteration, with the first sweep as its preconditioner.
  const auto sweeps = kept_or_made<Smoother>(
      reading, pc, 0, reading.device(), read_matrix_or_refuse(reading, preconditioning_matrix_of(pc), false),
      OperatorPtr(sor.sweep.kept), static_cast<int>(settings.sweeps), Smoother::Guess::ignored);
  reading.together([&] { sweeps->set_polynomial({Polynomial::Kind::richardson, 1, 0, 0}); });
  return sweeps;
}

Cost estimate_sor(PC pc) {
  const SorSettings settings(pc);
  Mat P = preconditioning_matrix_of(pc);
  if (!settings.is_recorded) return Cost::host_step(static_cast<double>(row_layout(P)->n));
  Cost cost = Cost::triangular_solve(entries_of(P), depth_of(P));
  cost[Cost::entries_on_cpu_in_stock] = entries_of(P) + 2.0 * static_cast<double>(row_layout(P)->n);
  return cost.repeated(static_cast<double>(settings.sweeps));
}

}  // namespace shellgraph
