#include "preconditioners/multigrid.hpp"

#include "petsc/base/report.hpp"
#include "petsc/internals/gamg.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/mat/mirror.hpp"
#include "petsc/pc/coarse_solve.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/multigrid_setup.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct LatestOffer {
  std::optional<std::uint64_t> set_ups;
};

Multigrid::Kind kind_of(PCMGType type) {
  switch (type) {
    case PC_MG_ADDITIVE: return Multigrid::Kind::additive;
    case PC_MG_FULL: return Multigrid::Kind::full;
    case PC_MG_KASKADE: return Multigrid::Kind::kaskade;
    default: return Multigrid::Kind::multiplicative;
  }
}

PetscInt size_of(const MultigridStructure::Level &level) { return row_layout(level.matrix)->N; }

bool has_cycles(const MultigridStructure &mg) { return mg.kind == PC_MG_MULTIPLICATIVE || mg.kind == PC_MG_FULL; }

Multigrid::Level read_level(Reading &reading, PC pc, bool transposed, const MultigridStructure &mg, std::size_t k) {
  const MultigridStructure::Level &level = mg.levels[k];
  const InnerUse use{pc, transposed, true};
  // A single level is a direct solve, for which an explicit inverse is not accurate enough.
  const bool is_direct = mg.levels.size() == 1 && !reading.has_null_space;
  if (k == 0)
    return {(is_direct ? read_inner_solve : read_coarse_solve)(reading, level.down, use),
            nullptr,
            nullptr,
            nullptr,
            nullptr,
            0};
  const InnerSolvePtr before = read_inner_solve(reading, level.down, use);
  return {before,
          level.up == level.down || !has_cycles(mg) ? before : read_inner_solve(reading, level.up, use),
          read_matrix(reading, level.matrix, transposed),
          read_restriction(reading, level.restriction, size_of(level)),
          read_interpolation(reading, level.interpolation, size_of(level)),
          static_cast<int>(level.coarse_cycles)};
}

}  // namespace

OperatorPtr read_multigrid(Reading &reading, PC pc, bool transposed) {
  // PETSc applies a Kaskade cycle in place of its transpose.
  if (transposed && get(PCMGGetType, pc) == PC_MG_KASKADE) return read_multigrid(reading, pc, false);
  const MultigridStructure mg = multigrid_structure_of(pc, transposed);
  // PETSc's starts from whatever its result vector holds, and overwrites its input.
  if (transposed && mg.kind == PC_MG_FULL) throw NotRecordable{pc, "the transpose of a full cycle is not recorded"};
  if (mg.has_custom_steps) throw NotRecordable{pc, "a custom residual or compatible relaxation is not recorded"};
  if (own_multigrid_of(pc)) reading.note_own_multigrid(pc);
  for (std::size_t k = 1; k < mg.levels.size() && has_type(pc, {PCGAMG, PCSHELLGRAPHAMG}); ++k) {
    for (Mat own : {mg.levels[k - 1].matrix, mg.levels[k].restriction, mg.levels[k].interpolation})
      note_made_by_set_up(reading, own, setup_count(pc));
  }
  // An offer makes later set-ups collective, so no rank may make the first in a check pass that another has abandoned.
  auto &offered_after = reading.kept<LatestOffer>(pc).set_ups;
  if (reading.any_rank(offered_after != setup_count(pc))) offered_after = setup_count(pc);
  reading.together([&] { offer_multigrid_set_up(reading, pc, mg); });
  std::vector<Multigrid::Level> levels;
  Hash structure = Hash().add(mg.kind).add(mg.cycles);
  for (std::size_t k = 0; k < mg.levels.size(); ++k) {
    const Multigrid::Level &level = levels.emplace_back(read_level(reading, pc, transposed, mg, k));
    structure.add(level.before).add(level.after).add(level.matrix);
    structure.add(level.restriction).add(level.interpolation).add(level.coarse_cycles);
  }
  return reading.kept<ReusableMemo<Multigrid>>(pc, transposed).get(reading, structure, [&] {
    reading.team()->among_owners([&] {
      if (mg.kind != PC_MG_MULTIPLICATIVE || reading.ranks()->size() == 1) return;
      const CommunicatorPtr self = communicator_for(lasting_self(), reading.device()->backend(), reading.options());
      levels = Multigrid::with_small_levels_gathered(std::move(levels), reading.ranks(), self);
    });
    return std::make_shared<Multigrid>(levels, kind_of(mg.kind), static_cast<int>(mg.cycles));
  });
}

}  // namespace shellgraph
