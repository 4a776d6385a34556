// ILU, ICC, LU and Cholesky.
#include "petsc/base/report.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/factorization.hpp"
#include "preconditioners/triangular/factor_solve.hpp"
#include "preconditioners/triangular/levels.hpp"
#include "preconditioners/triangular/triangular.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

// The solve with the factors of a block diagonal matrix, which are given block by block.
class JointSolve {
 public:
  using Parts = std::vector<const Factorization *>;

  std::shared_ptr<FactorSolve> read(Reading &reading, PC owner, const Parts &parts, bool transposed) {
    Hash structure, version;
    for (const Factorization *part : parts) {
      structure.add(part->structure());
      version.add(part->version());
    }
    const bool is_incomplete = has_type(owner, {PCILU, PCICC});
    memo_.get(reading, structure.add(transposed).add(is_incomplete), [&] {
      const Phase phase(Phase::record, object(owner));
      return std::make_shared<FactorSolve>(pattern_of(reading.device(), parts), transposed, is_incomplete);
    });
    const bool is_renewed = std::any_of(parts.begin(), parts.end(), std::mem_fn(&Factorization::is_in_callers_graph));
    if (!memo_.is_new && version_ == version.value() && !is_renewed) return memo_.kept;
    const Phase phase(Phase::update, object(owner));
    version_.reset();
    Update update = record_update(reading.device(), parts);
    update();
    version_ = version.value();
    if (is_renewed) reading.updates->add(std::move(update), {});
    return memo_.kept;
  }

 private:
  static FactorPattern pattern_of(const DevicePtr &device, const Parts &parts) {
    if (parts.size() == 1) return parts.front()->pattern().on(device);
    std::vector<const FactorPattern *> patterns;
    DevicePtr joiner = parts.front()->pattern().device();  // Parts that are all on the host are joined there.
    for (const Factorization *part : parts) {
      patterns.push_back(&part->pattern());
      if (part->pattern().device() == device) joiner = device;
    }
    return FactorPattern::joined(joiner, patterns).on(device);
  }

  Update record_update(const DevicePtr &device, const Parts &parts) const {
    struct Source {
      Buffer<Scalar> room;
      const Scalar *values = nullptr;
      std::size_t count = 0;
    };
    const auto sources = std::make_shared<std::vector<Source>>(parts.size());
    std::size_t total = 0;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      Source &source = (*sources)[k];
      source.values = parts[k]->values(source.room);
      total += source.count = parts[k]->pattern().value_count();
    }
    if (parts.size() == 1) return [solve = memo_.kept, sources] { solve->set_values(sources->front().values); };
    return [device, solve = memo_.kept, sources, joined = std::make_shared<Buffer<Scalar>>(device, total)] {
      Scalar *next = joined->data();
      for (const Source &source : *sources) {
        device->start_copy(next, source.values, source.count * sizeof(Scalar), device->stream());
        next += source.count;
      }
      solve->set_values(joined->data());
    };
  }

  ReusableMemo<FactorSolve> memo_;
  std::optional<std::uint64_t> version_;
};

// False if the factors cannot be read, or a host step would be faster.
bool are_worth_recording(PC pc) {
  struct Known {
    std::uint64_t full_setups = 0;
    bool is_worth = false;
  };
  if (get(PCGetFailedReason, pc) != PC_NOERROR) return false;
  auto &known = attached<Known>(pc, "shellgraph cost of factors");
  if (std::exchange(known.full_setups, full_setup_count(pc)) == full_setup_count(pc)) return known.is_worth;
  known.is_worth = false;
  Mat P = preconditioning_matrix_of(pc);
  const auto factors = PetscFactors::of(readable_factor_of(pc), P);
  return known.is_worth =
             factors && (AijBlock(P).is_on_gpu() ||
                         !are_factors_applied_faster_on_host(factors->value_count(), rows_of(pc), factors->depth()));
}

std::string why_factor_is_unreadable(PC pc) {
  const char *package = get(PCFactorGetUseInPlace, pc) ? nullptr : get(PCFactorGetMatSolverType, pc);
  if (package && std::string_view(package) != MATSOLVERPETSC)
    return std::string("the factors of the package ") + package + " are not recorded";
  return "only PETSc's own factors of a sequential AIJ, BAIJ or SBAIJ matrix, not in place, are recorded";
}

}  // namespace

OperatorPtr read_factors_together(Reading &reading, const std::vector<PC> &blocks, bool transposed) {
  if (OperatorPtr direct =
          blocks.size() > 1 ? read_direct_blocks(reading, blocks.front(), blocks, transposed) : nullptr)
    return direct;
  JointSolve::Parts parts;
  for (PC pc : blocks) {
    if (!readable_factor_of(pc)) throw NotRecordable{pc, why_factor_is_unreadable(pc)};
    if (rows_of(pc) == 0) continue;
    parts.push_back(&Factorization::of(reading, pc));
    if (parts.back()->pattern().block_size() != parts.front()->pattern().block_size())
      throw NotRecordable{pc, "its block size differs from that of the other blocks"};
  }
  PC owner = blocks.front();
  if (parts.empty()) return read_identity(reading, owner, transposed);
  const int variant = (blocks.size() > 1 ? 2 : 0) + (transposed ? 1 : 0);
  return reading.kept<JointSolve>(owner, variant).read(reading, owner, parts, transposed);
}

OperatorPtr read_factors(Reading &reading, PC pc, bool transposed) {
  return read_factors_together(reading, {pc}, transposed);
}

OperatorPtr read_complete_factors(Reading &reading, PC pc, bool transposed) {
  if (OperatorPtr direct = read_direct_solver(reading, pc, transposed)) return direct;
  const bool may_choose = reading.options().is_automatic && !reading.callers_capture();
  if (may_choose && rows_of(pc) > 0 && readable_factor_of(pc) && !are_worth_recording(pc))
    throw NotRecordable{pc, "auto chose it, since these factors are applied faster on the CPU"};
  return read_factors(reading, pc, transposed);
}

}  // namespace shellgraph
