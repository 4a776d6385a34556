#include "petsc/internals/postponed_setup.hpp"

#include <petsc/private/pcimpl.h>
#include <petscbt.h>

#include "petsc/base/hooks.hpp"
#include "runtime/device.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

const char *const diagonal_getter = "PCJacobiGetDiagonal_C";
const char *const interpolations_getter = "PCGetInterpolations_C";
const char *const coarse_operators_getter = "PCGetCoarseOperators_C";
const char *const coarse_points_getter = "PCHYPREGetCFMarkers_C";

struct PostponedSetUp {
  static constexpr const char *key = "shellgraph postponed set-up";

  std::function<void()> catch_up;
};

struct HandedOutFactor {
  static constexpr const char *key = "shellgraph handed-out factor";

  Mat address = nullptr;  // Not its id, which the first set-up may change.
};

PetscErrorCode hand_out_factor(PC pc, Mat *factor) {
  return SG_BOUNDARY([&] {
    catch_up(pc);
    SG_PETSC(original(pc, hand_out_factor)(pc, factor));
    attached<HandedOutFactor>(pc).address = *factor;
  });
}

// Catching up restores the table, or has PETSc write its own functions to it.
template <auto slot, class... Arguments>
PetscErrorCode after_catching_up(PC pc, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    catch_up(pc);
    SG_PETSC(original(pc, (*pc->ops).*slot)(pc, arguments...));
  });
}

PetscErrorCode view_postponed(PC pc, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    const bool shows_no_values =
        has_type(viewer, {PETSCVIEWERASCII}) && get(PetscViewerGetFormat, viewer) != PETSC_VIEWER_ASCII_INFO_DETAIL;
    if (!shows_no_values) catch_up(pc);
    SG_PETSC(original(pc, view_postponed)(pc, viewer));
  });
}

template <const char *const *name, class... Arguments>
PetscErrorCode get_after_catching_up(PC pc, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    catch_up(pc);
    SG_PETSC(original(pc, get_after_catching_up<name, Arguments...>)(pc, arguments...));
  });
}

// Calls `visit(name, hook)` for each composed function that gives a result of a set-up.
template <class Visit>
void for_each_getter_of_set_up(const Visit &visit) {
  visit(diagonal_getter, get_after_catching_up<&diagonal_getter, Vec, Vec>);
  visit(interpolations_getter, get_after_catching_up<&interpolations_getter, PetscInt *, Mat **>);
  visit(coarse_operators_getter, get_after_catching_up<&coarse_operators_getter, PetscInt *, Mat **>);
  visit(coarse_points_getter, get_after_catching_up<&coarse_points_getter, PetscInt **, PetscBT **>);
}

// Calls `visit(slot, hook)` for each function that reads the result of a set-up.
template <class Visit>
void for_each_reader_of_set_up(_PCOps &ops, const Visit &visit) {
  visit(ops.apply, after_catching_up<&_PCOps::apply, Vec, Vec>);
  visit(ops.applytranspose, after_catching_up<&_PCOps::applytranspose, Vec, Vec>);
  visit(ops.applysymmetricleft, after_catching_up<&_PCOps::applysymmetricleft, Vec, Vec>);
  visit(ops.applysymmetricright, after_catching_up<&_PCOps::applysymmetricright, Vec, Vec>);
  visit(ops.applyrichardson, after_catching_up<&_PCOps::applyrichardson, Vec, Vec, Vec, PetscReal, PetscReal, PetscReal,
                                               PetscInt, PetscBool, PetscInt *, PCRichardsonConvergedReason *>);
  visit(ops.matapply, after_catching_up<&_PCOps::matapply, Mat, Mat>);
#if PETSC_VERSION_GE(3, 24, 0)
  visit(ops.matapplytranspose, after_catching_up<&_PCOps::matapplytranspose, Mat, Mat>);
#endif
  visit(ops.view, view_postponed);
}

}  // namespace

void watch_factor(PC pc) { install_hook(pc, pc->ops->getfactoredmatrix, hand_out_factor); }

bool has_private_factor(PC pc) {
  const auto *handed_out = find<HandedOutFactor>(pc);
  return pc->ops->getfactoredmatrix == hand_out_factor && (!handed_out || handed_out->address != factor_of(pc));
}

Mat factor_of(PC pc) { return get(original(pc, pc->ops->getfactoredmatrix), pc); }

bool can_postpone_set_up(PC pc) {
  if (pc->failedreason != PC_NOERROR || (pc->ops->getfactoredmatrix && !has_private_factor(pc))) return false;
  _PCOps unknown = *pc->ops;
  const auto strike_off = [](auto &...slots) { ((slots = nullptr), ...); };
  for_each_reader_of_set_up(unknown, [&](auto &slot, auto * /*hook*/) { strike_off(slot); });
  strike_off(unknown.setup, unknown.setfromoptions, unknown.reset, unknown.destroy, unknown.getfactoredmatrix);
  const _PCOps none{};
  return std::memcmp(&unknown, &none, sizeof(none)) == 0;
}

void postpone_set_up(PC pc, std::function<void()> catch_up) {
  auto &postponed = attached<PostponedSetUp>(pc);
  for_each_reader_of_set_up(*pc->ops, [&](auto &slot, auto *hook) {
    if (slot) install_hook(pc, slot, hook);
  });
  for_each_getter_of_set_up([&](const char *name, auto *hook) { install_hook(pc, name, hook); });
  postponed.catch_up = std::move(catch_up);
}

// A new type overwrites the table, and a reset drops what the set-up has made.
bool is_set_up_postponed(PC pc) {
  return pc->ops->apply == after_catching_up<&_PCOps::apply, Vec, Vec> && pc->setupcalled &&
         attached<PostponedSetUp>(pc).catch_up;
}

void catch_up(PC pc) {
  if (!is_set_up_postponed(pc)) return;
  const RelaxedCapture relaxed;
  const std::function<void()> work = std::move(attached<PostponedSetUp>(pc).catch_up);
  forget_postponed_set_up(pc);
  work();
}

void forget_postponed_set_up(PC pc) {
  auto *postponed = find<PostponedSetUp>(pc);
  if (!postponed) return;
  postponed->catch_up = nullptr;
  for_each_reader_of_set_up(*pc->ops, [&](auto &slot, auto *hook) { restore_original(pc, slot, hook); });
  for_each_getter_of_set_up([&](const char *name, auto *hook) { restore_original(pc, name, hook); });
}

void set_up_with_matrix(PC pc, Mat matrix) {
  const Scoped in_its_place(pc->pmat, matrix);
  SG_PETSC(original(pc, pc->ops->setup)(pc));
}

}  // namespace shellgraph
