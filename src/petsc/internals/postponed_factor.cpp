#include "petsc/internals/postponed_factor.hpp"

#include <petsc/private/matimpl.h>

namespace shellgraph {
namespace {

using Numeric = PetscErrorCode(Mat, Mat, const MatFactorInfo *);

struct Postponement {
  static constexpr const char *key = "shellgraph postponement";

  Numeric *stock_numeric = nullptr;
  _MatOps stock_operations{};
  std::shared_ptr<FactorStandIn> offered, ahead;
  MatFactorInfo settings{};
  // A program that keeps using PETSc's factor would pay for both. So each catching up makes the next pause longer.
  std::int64_t catch_ups = 0, pause = 0;
};

Numeric *&numeric_slot_of(Mat factor) {
  const bool is_lu = factor->factortype == MAT_FACTOR_LU || factor->factortype == MAT_FACTOR_ILU;
  return is_lu ? factor->ops->lufactornumeric : factor->ops->choleskyfactornumeric;
}

template <auto slot, class... Arguments>
PetscErrorCode after_catching_up(Mat factor, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    catch_up(factor);
    SG_PETSC(((*factor->ops).*slot)(factor, arguments...));
  });
}

template <auto... slots>
struct Operations {
  static void intercept(_MatOps &operations) { (intercept_one<slots>(operations.*slots), ...); }
  static void restore(_MatOps &operations, const _MatOps &stock) { ((operations.*slots = stock.*slots), ...); }

 private:
  template <auto slot, class... Arguments>
  static void intercept_one(PetscErrorCode (*&function)(Mat, Arguments...)) {
    if (function) function = after_catching_up<slot, Arguments...>;
  }
};

using ReadingOperations =
    Operations<&_MatOps::solve, &_MatOps::solveadd, &_MatOps::solvetranspose, &_MatOps::solvetransposeadd,
               &_MatOps::matsolve, &_MatOps::matsolvetranspose, &_MatOps::mattransposesolve, &_MatOps::solves,
               &_MatOps::forwardsolve, &_MatOps::backwardsolve, &_MatOps::getinertia, &_MatOps::getdiagonal,
               &_MatOps::view>;

std::shared_ptr<FactorStandIn> stop_intercepting(Mat factor, Postponement &state) {
  if (state.ahead) ReadingOperations::restore(*factor->ops, state.stock_operations);
  return std::move(state.ahead);
}

PetscErrorCode numeric(Mat factor, Mat A, const MatFactorInfo *settings) {
  return SG_BOUNDARY([&] {
    auto &state = attached<Postponement>(factor);
    stop_intercepting(factor, state);
    std::shared_ptr<FactorStandIn> stand_in = std::move(state.offered);
    const bool is_paused = state.pause-- > 0;
    if (is_paused || !stand_in || factor->factorerrortype != MAT_FACTOR_NOERROR || !stand_in->factor(A, *settings))
      return SG_PETSC(state.stock_numeric(factor, A, settings));
    state.ahead = std::move(stand_in);
    state.settings = *settings;
    state.stock_operations = *factor->ops;
    ReadingOperations::intercept(*factor->ops);
  });
}

}  // namespace

void offer_to_factor(Mat factor, const std::shared_ptr<FactorStandIn> &stand_in) {
  auto &state = attached<Postponement>(factor);
  hook(numeric_slot_of(factor), state.stock_numeric, numeric);
  state.offered = stand_in;
}

const FactorStandIn *stand_in_ahead_of(Mat factor) {
  const auto *state = find<Postponement>(factor);
  return state && numeric_slot_of(factor) == numeric ? state->ahead.get() : nullptr;
}

void catch_up(Mat factor) {
  auto *state = find<Postponement>(factor);
  if (!state || !state->ahead) return;
  // A new symbolic factorization takes our function out, and makes the old values useless.
  Mat A = numeric_slot_of(factor) == numeric ? state->ahead->factored_matrix() : nullptr;
  const auto owner_of_matrix = stop_intercepting(factor, *state);
  state->pause = state->catch_ups * state->catch_ups;
  ++state->catch_ups;
  if (A) SG_PETSC(state->stock_numeric(factor, A, &state->settings));
}

}  // namespace shellgraph
