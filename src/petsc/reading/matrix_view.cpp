#include "petsc/reading/matrix_view.hpp"

#include "petsc/internals/matrix.hpp"

namespace shellgraph {
namespace {

struct ViewLine {
  static constexpr const char *key = "shellgraph view line";

  std::string (*describe_state)(Mat) = nullptr;
};

// PETSc copies function tables between matrices, but not what is attached to them. So its own function is kept by kind
// of matrix.
auto &stock_view_of(Mat A) {
  static PetscErrorCode (*views[2])(Mat, PetscViewer);
  return views[starts_with(type_of(A), "mpi") ? 1 : 0];
}

PetscErrorCode view(Mat A, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    if (!get(MatIsShell, A)) SG_PETSC(stock_view_of(A)(A, viewer));
    const PetscViewerFormat format = get(PetscViewerGetFormat, viewer);
    const auto *line = find<ViewLine>(A);
    const bool is_information = format == PETSC_VIEWER_ASCII_INFO || format == PETSC_VIEWER_ASCII_INFO_DETAIL;
    if (!line || !is_information || !has_type(viewer, {PETSCVIEWERASCII})) return;
    SG_PETSC(PetscViewerASCIIPrintf(viewer, "shellgraph: %s\n", line->describe_state(A).c_str()));
  });
}

}  // namespace

void show_in_view(Mat A, std::string (*describe_state)(Mat)) {
  attached<ViewLine>(A).describe_state = describe_state;
  auto &slot = functions_of(A).view;
  if (get(MatIsShell, A) && !slot) slot = view;
  if (slot == view || !has_type(A, {MATSEQAIJ, MATMPIAIJ, MATSEQAIJCUSPARSE, MATMPIAIJCUSPARSE})) return;
  if (!stock_view_of(A)) stock_view_of(A) = slot;
  if (stock_view_of(A) == slot) slot = view;
}

}  // namespace shellgraph
