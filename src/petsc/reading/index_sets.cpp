#include "petsc/reading/index_sets.hpp"

#include "petsc/reading/nodes.hpp"

namespace shellgraph {
namespace {

// Gives nothing unless the indices are distinct and this rank owns them all.
std::optional<std::vector<Index>> as_local(const std::vector<PetscInt> &indices, PetscLayout layout) {
  std::vector<Index> local;
  std::vector<bool> is_taken(layout->n);
  for (const PetscInt index : indices) {
    if (index < layout->rstart || index >= layout->rend || is_taken[index - layout->rstart]) return std::nullopt;
    is_taken[local.emplace_back(static_cast<Index>(index - layout->rstart))] = true;
  }
  return local;
}

}  // namespace

std::vector<PetscInt> indices_in(IS set) {
  const PetscInt *array = get(ISGetIndices, set);
  std::vector<PetscInt> indices(array, array + get(ISGetLocalSize, set));
  SG_PETSC(ISRestoreIndices(set, &array));
  return indices;
}

Owned<Mat> picking_matrix(const std::vector<PetscInt> &indices, PetscLayout layout) {
  const auto size = static_cast<PetscInt>(indices.size());
  Owned<Mat> pick;
  SG_PETSC(MatCreateAIJ(layout->comm, size, layout->n, PETSC_DETERMINE, layout->N, std::min<PetscInt>(layout->n, 1),
                        nullptr, std::min<PetscInt>(layout->N - layout->n, 1), nullptr, pick.out()));
  const PetscInt first = row_layout(pick)->rstart;
  for (PetscInt k = 0; k < size; ++k) SG_PETSC(MatSetValue(pick, first + k, indices[k], 1, INSERT_VALUES));
  assemble(pick);
  return pick;
}

Transfers::Transfers(Reading &reading, const std::vector<PetscInt> &sources, PetscLayout from,
                     const std::vector<PetscInt> &targets, PetscLayout to)
    : pick(read_matrix_or_refuse(reading, picking_matrix(sources, from), false)),
      add_back(read_matrix_or_refuse(reading, picking_matrix(targets, to), true)) {}

// The indices are read only once. PETSc's own scatters ignore later changes to an index set too.
static SelectionPtr read_index_set(Reading &reading, IS set, PetscLayout layout) {
  const Hash sizes = Hash().add(layout->rstart).add(layout->n).add(layout->N);
  const Hash structure = reading.kept<StampedHash>(set).of(sizes, [&] { return Hash(sizes).add(indices_in(set)); });
  return reading.kept<ReusableMemo<const Selection>>(set).get(reading, structure, [&] {
    const std::vector<PetscInt> indices = indices_in(set);
    const auto local = as_local(indices, layout);
    if (!reading.any_rank(!local) && local) return std::make_shared<Selection>(reading.device(), *local);
    const Transfers transfers(reading, indices, layout, indices, layout);
    return std::make_shared<Selection>(transfers.pick, transfers.add_back);
  });
}

std::vector<SelectionPtr> read_index_sets(Reading &reading, const std::vector<IS> &sets, PetscLayout layout) {
  std::vector<SelectionPtr> selections;
  selections.reserve(sets.size());
  for (IS set : sets) selections.push_back(read_index_set(reading, set, layout));
  return selections;
}

}  // namespace shellgraph
