#include "petsc/reading/postponed_setup.hpp"

#include "comm/together.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/stand_in.hpp"

namespace shellgraph {
namespace {

constexpr const char *get_diagonal_name = "PCJacobiGetDiagonal_C";

struct PostponedSetUp {
  static constexpr const char *key = "shellgraph postponed set-up";

  std::shared_ptr<SetUpStandIn> ahead;
  PcFunctions<Saved> stock{};
  PetscErrorCode (*get_diagonal)(PC, Vec, Vec) = nullptr;
  std::uint64_t values_stamp = 0;
  Owned<Mat> result;  // Made when it is first applied.
};

// A matrix's own state misses some changes, such as MatAXPY() on several ranks.
std::uint64_t stamp_of_diagonal_block(const DevicePtr &device, Mat P) {
  if (!is_aij(P)) return 0;
  const AijBlock block = AijRows::of(P).owned;
  return block.is_on_gpu() ? state_of(object(block.matrix())) : DeviceCopy(device, block).version();
}

Mat result_of_stand_in(PC pc) {
  auto &state = attached<PostponedSetUp>(pc);
  if (state.result) return state.result;
  const RelaxedCapture relaxed;
  PetscLayout layout = row_layout(preconditioning_matrix_of(pc));
  Owned<Mat> result;
  SG_PETSC(MatCreate(comm_of(pc), result.out()));
  SG_PETSC(MatSetSizes(result, layout->n, layout->n, layout->N, layout->N));
  SG_PETSC(MatSetType(result, MATAIJ));
  SG_PETSC(PetscLayoutSetUp(column_layout(result)));
  state.ahead->fill(result);
  return state.result = std::move(result);
}

// Says whether it could.
bool catch_up_on_set_up(PC pc) {
  const auto &state = attached<PostponedSetUp>(pc);
  const DevicePtr &device = state.ahead->device();
  const auto is_unchanged = [&] {
    return stamp_of_diagonal_block(device, preconditioning_matrix_of(pc)) == state.values_stamp;
  };
  if (state.result || on_any_rank(comm_of(pc), lags_behind_matrix(pc) || !try_in_place_of_petsc(*device, is_unchanged)))
    return false;
  forget_postponed_set_up(pc);
  SG_PETSC(state.stock.setup(pc));
  return true;
}

template <bool transposed>
PetscErrorCode apply_postponed(PC pc, Vec x, Vec y) {
  return SG_BOUNDARY([&] {
    if (!catch_up_on_set_up(pc))
      return SG_PETSC((transposed ? MatMultTranspose : MatMult)(result_of_stand_in(pc), x, y));
    SG_PETSC((transposed ? functions_of(pc).applytranspose : functions_of(pc).apply)(pc, x, y));
  });
}

PetscErrorCode view_postponed(PC pc, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    // Only this format shows any values.
    if (get(PetscViewerGetFormat, viewer) == PETSC_VIEWER_ASCII_INFO_DETAIL) catch_up_on_set_up(pc);
    SG_PETSC(attached<PostponedSetUp>(pc).stock.view(pc, viewer));
  });
}

// PETSc has a diagonal only once it has applied the preconditioner itself.
PetscErrorCode get_postponed_diagonal(PC pc, Vec diagonal, Vec root) {
  return SG_BOUNDARY([&] {
    if (diagonal) {
      const Owned<Vec> ones = duplicate(diagonal);
      SG_PETSC(VecSet(ones, 1));
      SG_PETSC(apply_postponed<false>(pc, ones, diagonal));
    }
    if (!root) return;
    if (stand_in_ahead_of(pc)) catch_up_on_set_up(pc);
    SG_PETSC(attached<PostponedSetUp>(pc).get_diagonal(pc, nullptr, root));
  });
}

}  // namespace

bool postpone_set_up(PC pc, const std::shared_ptr<SetUpStandIn> &stand_in, StockSetUp *stock) {
  const auto set_up = [&] {
    const Phase phase(Phase::update, object(pc));
    const std::function<void()> work = stand_in->work_for(pc);
    if (!work) return false;
    work();
    attached<PostponedSetUp>(pc).values_stamp =
        stamp_of_diagonal_block(stand_in->device(), preconditioning_matrix_of(pc));
    return stand_in->has_succeeded();
  };
  forget_postponed_set_up(pc);
  if (on_any_rank(comm_of(pc), !try_in_place_of_petsc(*stand_in->device(), set_up))) return false;
  auto &state = attached<PostponedSetUp>(pc);
  const PcFunctions<InPlace> functions = functions_of(pc);
  state.stock = {stock, functions.apply, functions.applytranspose, functions.view};
  hook_composed(pc, get_diagonal_name, state.get_diagonal, get_postponed_diagonal);
  state.ahead = stand_in;
  functions.apply = apply_postponed<false>;
  if (functions.applytranspose) functions.applytranspose = apply_postponed<true>;
  if (functions.view) functions.view = view_postponed;
  return true;
}

const SetUpStandIn *stand_in_ahead_of(PC pc) {
  const auto *state = find<PostponedSetUp>(pc);
  return state && functions_of(pc).apply == apply_postponed<false> ? state->ahead.get() : nullptr;
}

void forget_postponed_set_up(PC pc) {
  auto *state = find<PostponedSetUp>(pc);
  if (!state) return;
  if (stand_in_ahead_of(pc)) {
    const PcFunctions<InPlace> functions = functions_of(pc);
    functions.apply = state->stock.apply;
    functions.applytranspose = state->stock.applytranspose;
    functions.view = state->stock.view;
    if (state->get_diagonal) compose(pc, get_diagonal_name, state->get_diagonal);
  }
  state->ahead.reset();
  state->result = {};
}

}  // namespace shellgraph
