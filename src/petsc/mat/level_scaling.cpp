#include "petsc/mat/level_scaling.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/streams/team_vectors.hpp"

namespace shellgraph {
namespace {

struct LevelScaling {
  static constexpr const char *key = "shellgraph level scaling";

  TeamPtr team;
  std::shared_ptr<DiagonalOperator> diagonal;
  Owned<Vec> in_petsc;
};

LevelScaling &scaling_of(PC pc) {
  auto &scaling = attached<LevelScaling>(pc);
  require(scaling.team != nullptr, Error::Kind::state,
          "The type shellgraphl1 serves only the smoothers of shellgraphamg");
  return scaling;
}

// Collective.
Vec diagonal_in_petsc(PC pc) {
  LevelScaling &scaling = scaling_of(pc);
  if (scaling.in_petsc) return scaling.in_petsc;
  const RelaxedCapture relaxed;
  Owned<Vec> diagonal;
  SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), nullptr, diagonal.out()));
  scaling.team->together([&] { copy_to_vec(*scaling.team, scaling.diagonal->entries(), diagonal); });
  return scaling.in_petsc = std::move(diagonal);
}

template <bool transposed>
PetscErrorCode apply_scaling(PC pc, Vec x, Vec y) {
  return SG_BOUNDARY([&] { SG_PETSC(VecPointwiseMult(y, diagonal_in_petsc(pc), x)); });
}

template <bool is_destroyed>
PetscErrorCode drop_scaling(PC pc) {
  return SG_BOUNDARY([&] { detach<LevelScaling>(pc); });
}

PetscErrorCode construct_scaling(PC pc) {
  return SG_BOUNDARY([&] {
    const PcFunctions functions = functions_of(pc);
    install_hook(pc, functions.apply, apply_scaling<false>);
    install_hook(pc, functions.applytranspose, apply_scaling<true>);
    install_hook(pc, functions.reset, drop_scaling<false>);
    install_hook(pc, functions.destroy, drop_scaling<true>);
  });
}

}  // namespace

void register_level_scaling() { SG_PETSC(PCRegister(level_scaling_type, construct_scaling)); }

void give_scaling(PC pc, const TeamPtr &team, const std::shared_ptr<DiagonalOperator> &diagonal) {
  if (!has_type(pc, {level_scaling_type})) return;
  auto &scaling = attached<LevelScaling>(pc);
  scaling.in_petsc = {};
  if (diagonal || scaling.team != team)
    scaling.diagonal = diagonal ? diagonal : std::make_shared<DiagonalOperator>(team->device(), 0);
  scaling.team = team;
}

OperatorPtr read_level_scaling(Reading &reading, PC pc, bool /*transposed*/) {
  if (!reading.any_rank(scaling_of(pc).team != reading.team())) return scaling_of(pc).diagonal;
  Vec entries = diagonal_in_petsc(pc);
  const Index size = reading.size_of(row_layout(preconditioning_matrix_of(pc)));
  const auto copy = reading.kept<Memo<DiagonalOperator>>(pc).get(
      reading, Hash().add(size), [&] { return std::make_shared<DiagonalOperator>(reading.device(), size); });
  reading.together([&] { copy_from_vec(*reading.team(), entries, copy->entries()); });
  return copy;
}

}  // namespace shellgraph
