// Columns of one colour share no row, so one product with their sum gives all of their entries.
#include <petscsf.h>

#include <algorithm>
#include <numeric>

#include "petsc/assembly/aij_writer.hpp"
#include "petsc/assembly/assembly.hpp"
#include "petsc/assembly/pattern_check.hpp"
#include "petsc/assembly/prober.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct ColoringOnDevice {
  DevicePtr device;
  Buffer<Index> column_colours;
  Buffer<std::int64_t> colour_starts;
  Buffer<Index> entry_rows, entry_places;
  Buffer<Scalar> values;
};

struct Coloring {
  static constexpr const char *key = "shellgraph coloring";

  std::vector<Index> column_colours;
  std::vector<std::int64_t> colour_starts;
  // The entries by colour: their rows, and where write_aij_values() expects them.
  std::vector<Index> entry_rows, entry_places;
  std::uint64_t pattern_stamp = 0;
  std::shared_ptr<ColoringOnDevice> on_device;  // A caller's graph may hold it too.
  PatternCheck check;
};

// This rank's rows, with global and ascending columns.
struct Rows {
  explicit Rows(Mat pattern) {
    for (PetscInt row = row_layout(pattern)->rstart; row < row_layout(pattern)->rend; ++row) {
      PetscInt length = 0;
      const PetscInt *entries = nullptr;
      SG_PETSC(MatGetRow(pattern, row, &length, &entries, nullptr));
      columns.insert(columns.end(), entries, entries + length);
      starts.push_back(local_index(static_cast<PetscInt64>(columns.size())));
      SG_PETSC(MatRestoreRow(pattern, row, &length, &entries, nullptr));
    }
  }

  std::vector<PetscInt> starts{0}, columns;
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

Coloring colour_entries(Mat pattern, const Rows &rows) {
  Coloring coloring;
  PetscInt count = 0;
  coloring.column_colours = colour_columns(pattern, count);
  const std::vector<Index> colours = colours_of(rows.columns, column_layout(pattern), coloring.column_colours);
  coloring.colour_starts.assign(count + 1, 0);
  for (const Index colour : colours) ++coloring.colour_starts[colour + 1];
  std::partial_sum(coloring.colour_starts.begin(), coloring.colour_starts.end(), coloring.colour_starts.begin());

  const auto is_owned = [&](PetscInt column) {
    return column_layout(pattern)->rstart <= column && column < column_layout(pattern)->rend;
  };
  Index next_owned = 0;
  auto next_ghost = static_cast<Index>(std::count_if(rows.columns.begin(), rows.columns.end(), is_owned));
  std::vector<std::int64_t> next = coloring.colour_starts;
  coloring.entry_rows.resize(colours.size());
  coloring.entry_places.resize(colours.size());
  bool is_valid = true;
  for (Index row = 0; row < row_layout(pattern)->n; ++row) {
    for (PetscInt k = rows.starts[row]; k < rows.starts[row + 1]; ++k) {
      const std::int64_t at = next[colours[k]]++;
      is_valid &= at == coloring.colour_starts[colours[k]] || coloring.entry_rows[at - 1] != row;
      coloring.entry_rows[at] = row;
      coloring.entry_places[at] = is_owned(rows.columns[k]) ? next_owned++ : next_ghost++;
    }
  }
  require(!on_any_rank(comm_of(pattern), !is_valid), Error::Kind::state,
          "Two columns of one colour share a row; choose a -mat_coloring_type and distance that suit the pattern");
  return coloring;
}

void fill(Prober &prober, Coloring &coloring, Mat result) {
  const DevicePtr &device = prober.device();
  together(prober.comm(), [&] {
    require(AijRows::of(result).pattern_stamp() == coloring.pattern_stamp, Error::Kind::state,
            "The result's pattern has changed since it was coloured; compute a new result");
    if (coloring.on_device && coloring.on_device->device == device) return;
    coloring.on_device = std::make_shared<ColoringOnDevice>(ColoringOnDevice{device,
                                                                             {device, coloring.column_colours},
                                                                             {device, coloring.colour_starts},
                                                                             {device, coloring.entry_rows},
                                                                             {device, coloring.entry_places},
                                                                             {device, coloring.entry_rows.size()}});
  });
  const ColoringOnDevice &stored = *coloring.on_device;
  Probes probes;
  probes.count = static_cast<std::int64_t>(coloring.colour_starts.size()) - 1;
  probes.colours = stored.column_colours.data();
  probes.colour_starts = stored.colour_starts.data();
  probes.result_rows = stored.entry_rows.data();
  probes.result_places = stored.entry_places.data();
  probes.results = stored.values.data();
  prober.run(probes);
  if (StreamView capture = prober.callers_capture()) {
    keep_with_callers_graph(capture, object(prober.matrix()));
    keep_with_callers_graph(capture, coloring.on_device);
  }
  write_aij_values(result, *device, stored.values.data(), prober.callers_capture());
  if (!prober.callers_capture()) coloring.check.require_same_product(device, prober.matrix(), result);
}

}  // namespace

Owned<Mat> compute_colored_operator(Mat A, Mat pattern) {
  SG_PETSC(MatSetUp(A));
  together(comm_of(A), [&] {
    require(get(MatAssembled, pattern), Error::Kind::state, "The pattern matrix is not assembled");
    require(row_layout(A)->n == column_layout(A)->n, Error::Kind::unsupported, "MatColoring needs a square operator");
    require(row_layout(pattern)->n == row_layout(A)->n && column_layout(pattern)->n == column_layout(A)->n,
            Error::Kind::argument, "The pattern's local sizes differ from the operator's");
  });
  Prober prober(A, false);
  Owned<Mat> plain = Owned<Mat>::share(pattern);
  if (!contains(type_of(pattern), "seqaij") && !contains(type_of(pattern), "mpiaij")) {
    SG_PETSC(MatConvert(pattern, MATAIJ, MAT_INITIAL_MATRIX, plain.out()));
  }
  Owned<Mat> result;
  SG_PETSC(MatCreate(comm_of(A), result.out()));
  SG_PETSC(MatSetSizes(result, row_layout(A)->n, column_layout(A)->n, row_layout(A)->N, column_layout(A)->N));
  SG_PETSC(MatSetBlockSizesFromMats(result, pattern, pattern));
  SG_PETSC(MatSetType(result, makes_cuda_vectors(A) ? "aijcusparse" : MATAIJ));
  std::optional<Rows> rows;
  together(comm_of(A), [&] { rows.emplace(plain); });
  SG_PETSC(MatSeqAIJSetPreallocationCSR(result, rows->starts.data(), rows->columns.data(), nullptr));
  SG_PETSC(MatMPIAIJSetPreallocationCSR(result, rows->starts.data(), rows->columns.data(), nullptr));
  auto &coloring = attached<Coloring>(result.get()) = colour_entries(plain, *rows);
  coloring.pattern_stamp = AijRows::of(result).pattern_stamp();
  fill(prober, coloring, result);
  return result;
}

Owned<Mat> compute_colored_operator(Mat A, DM dm) {
  Owned<Mat> pattern;
  {
    const BesideCapture beside(callers_capture_of(A) != nullptr,
                               resolved_backend(comm_of(A), Options::read().without_teams()));
    SG_PETSC(DMCreateMatrix(dm, pattern.out()));
  }
  return compute_colored_operator(A, pattern);
}

bool update_colored_operator(Mat A, Mat result) {
  auto *coloring = find<Coloring>(result);
  if (!coloring) return false;
  Prober prober(A, false);
  fill(prober, *coloring, result);
  return true;
}

}  // namespace shellgraph
