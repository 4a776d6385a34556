// Columns of one colour share no row, so one product with their sum gives all of their entries.
#include <petsc/private/matimpl.h>
#include <petscsf.h>

#include <numeric>

#include "petsc/assembly.hpp"
#include "petsc/devices.hpp"
#include "petsc/prober.hpp"
#include "petsc/report.hpp"

namespace shellgraph {
namespace {

struct Coloring {
  static constexpr const char *key = "shellgraph coloring";

  std::vector<Index> column_colours;
  std::vector<std::int64_t> colour_starts;
  std::vector<Index> entry_rows;  // By colour, which is the order of the result's COO entries.

  DevicePtr device;
  Buffer<Index> colours_on_device, rows_on_device;
  Buffer<std::int64_t> starts_on_device;
  Buffer<Scalar> values;
};

std::vector<Index> colour_columns(Mat pattern, PetscInt &count) {
  Owned<MatColoring> method;
  ISColoring result = nullptr;
  SG_PETSC(MatColoringCreate(pattern, method.out()));
  SG_PETSC(MatColoringSetDistance(method, 2));
  SG_PETSC(MatColoringSetType(method, MATCOLORINGSL));
  SG_PETSC(MatColoringSetFromOptions(method));
  SG_PETSC(MatColoringApply(method, &result));
  const ISColoringValue *values = nullptr;
  PetscInt size = 0;
  SG_PETSC(ISColoringGetColors(result, &size, &count, &values));
  std::vector<Index> colours(values, values + size);
  SG_PETSC(ISColoringDestroy(&result));
  return colours;
}

std::vector<Index> colours_of(const std::vector<PetscInt> &columns, PetscLayout layout,
                              const std::vector<Index> &owned) {
  Owned<PetscSF> owners;
  std::vector<Index> colours(columns.size());
  SG_PETSC(PetscSFCreate(layout->comm, owners.out()));
  SG_PETSC(PetscSFSetGraphLayout(owners, layout, static_cast<PetscInt>(columns.size()), nullptr, PETSC_COPY_VALUES,
                                 columns.data()));
  SG_PETSC(PetscSFBcastBegin(owners, MPI_INT32_T, owned.data(), colours.data(), MPI_REPLACE));
  SG_PETSC(PetscSFBcastEnd(owners, MPI_INT32_T, owned.data(), colours.data(), MPI_REPLACE));
  return colours;
}

void preallocate_by_colour(Mat result, Mat pattern) {
  std::vector<PetscInt> rows;
  std::vector<PetscInt> columns;
  for (PetscInt row = pattern->rmap->rstart; row < pattern->rmap->rend; ++row) {
    PetscInt length = 0;
    const PetscInt *entries = nullptr;
    SG_PETSC(MatGetRow(pattern, row, &length, &entries, nullptr));
    rows.insert(rows.end(), length, row);
    columns.insert(columns.end(), entries, entries + length);
    SG_PETSC(MatRestoreRow(pattern, row, &length, &entries, nullptr));
  }
  auto &coloring = attached<Coloring>(result);
  PetscInt count = 0;
  coloring.column_colours = colour_columns(pattern, count);
  const std::vector<Index> colours = colours_of(columns, pattern->cmap, coloring.column_colours);
  coloring.colour_starts.assign(count + 1, 0);
  for (const Index colour : colours) ++coloring.colour_starts[colour + 1];
  std::partial_sum(coloring.colour_starts.begin(), coloring.colour_starts.end(), coloring.colour_starts.begin());

  std::vector<std::int64_t> next = coloring.colour_starts;
  std::vector<PetscInt> sorted_rows(rows.size());
  std::vector<PetscInt> sorted_columns(rows.size());
  coloring.entry_rows.resize(rows.size());
  bool is_valid = true;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const std::int64_t at = next[colours[k]]++;
    is_valid &= at == coloring.colour_starts[colours[k]] || sorted_rows[at - 1] != rows[k];
    sorted_rows[at] = rows[k];
    sorted_columns[at] = columns[k];
    coloring.entry_rows[at] = static_cast<Index>(rows[k] - pattern->rmap->rstart);
  }
  require(!on_any_rank(comm_of(pattern), !is_valid), Error::Kind::state,
          "Two columns of one colour share a row; choose a -mat_coloring_type and distance that suit the pattern");
  SG_PETSC(
      MatSetPreallocationCOO(result, static_cast<PetscCount>(rows.size()), sorted_rows.data(), sorted_columns.data()));
}

}  // namespace

Owned<Mat> compute_colored_operator(Mat A, Mat pattern) {
  SG_PETSC(MatSetUp(A));
  together(comm_of(A), [&] {
    require(pattern->assembled, Error::Kind::state, "The pattern matrix is not assembled");
    require(A->rmap->n == A->cmap->n, Error::Kind::unsupported, "MatColoring needs a square operator");
    require(pattern->rmap->n == A->rmap->n && pattern->cmap->n == A->cmap->n, Error::Kind::argument,
            "The pattern's local sizes differ from the operator's");
  });
  Owned<Mat> plain = Owned<Mat>::share(pattern);
  if (!contains(type_of(pattern), "seqaij") && !contains(type_of(pattern), "mpiaij")) {
    SG_PETSC(MatConvert(pattern, MATAIJ, MAT_INITIAL_MATRIX, plain.out()));
  }
  Owned<Mat> result;
  SG_PETSC(MatCreate(comm_of(A), result.out()));
  SG_PETSC(MatSetSizes(result, A->rmap->n, A->cmap->n, A->rmap->N, A->cmap->N));
  SG_PETSC(MatSetBlockSizesFromMats(result, pattern, pattern));
  SG_PETSC(MatSetType(result, contains(A->defaultvectype, "cuda") ? "aijcusparse" : MATAIJ));
  preallocate_by_colour(result, plain);
  update_colored_operator(A, result);
  return result;
}

bool update_colored_operator(Mat A, Mat result) {
  auto *coloring = find<Coloring>(result);
  if (!coloring) return false;
  Prober prober(A, false);
  require(!prober.callers_capture(), Error::Kind::state,
          "A sparse result cannot be filled inside the caller's capture");
  together(prober.comm(), [&] {
    if (coloring->device == prober.device()) return;
    coloring->colours_on_device = Buffer<Index>(prober.device(), coloring->column_colours);
    coloring->rows_on_device = Buffer<Index>(prober.device(), coloring->entry_rows);
    coloring->starts_on_device = Buffer<std::int64_t>(prober.device(), coloring->colour_starts);
    coloring->values = Buffer<Scalar>(prober.device(), coloring->entry_rows.size());
    coloring->device = prober.device();
  });
  Probes probes;
  probes.count = static_cast<std::int64_t>(coloring->colour_starts.size()) - 1;
  probes.colours = coloring->colours_on_device.data();
  probes.colour_starts = coloring->starts_on_device.data();
  probes.result_rows = coloring->rows_on_device.data();
  probes.results = coloring->values.data();
  prober.run(probes);
  if (prober.device()->is_gpu() && contains(type_of(result), "cusparse")) {
    SG_PETSC(MatSetValuesCOO(result, theirs(coloring->values.data()), INSERT_VALUES));
  } else {
    SG_PETSC(MatSetValuesCOO(result, theirs(coloring->values.download().data()), INSERT_VALUES));
  }
  return true;
}

}  // namespace shellgraph
