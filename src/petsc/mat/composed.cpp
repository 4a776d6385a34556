#include "petsc/mat/composed.hpp"

#include "operators/nest.hpp"
#include "operators/on_own_rank.hpp"
#include "operators/schur_complement.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/combinations.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/index_sets.hpp"
#include "petsc/reading/nodes.hpp"

namespace shellgraph {
namespace {

struct NestBlocks {
  explicit NestBlocks(Mat A) { SG_PETSC(MatNestGetSubMats(A, &rows, &columns, &at)); }

  PetscInt rows = 0, columns = 0;
  Mat **at = nullptr;
};

struct SchurBlocks {
  explicit SchurBlocks(Mat S) : solver(get(MatSchurComplementGetKSP, S)) {
    SG_PETSC(MatSchurComplementGetSubMatrices(S, nullptr, nullptr, &b, &c, &d));
  }

  KSP solver;
  Mat b = nullptr, c = nullptr, d = nullptr;
};

Mat subdomain_matrix_of(Mat A) {
  Mat local = get(MatISGetLocalMat, A);
  Mat kept = local;
  SG_PETSC(MatISRestoreLocalMat(A, &local));
  return kept;
}

std::vector<PetscInt> global_indices_in(ISLocalToGlobalMapping mapping) {
  const PetscInt *array = get(ISLocalToGlobalMappingGetIndices, mapping);
  std::vector<PetscInt> indices(array, array + get(ISLocalToGlobalMappingGetSize, mapping));
  SG_PETSC(ISLocalToGlobalMappingRestoreIndices(mapping, &array));
  return indices;
}

OperatorPtr read_subdomain_matrices(Reading &reading, Mat A, bool transposed) {
  Mat local = subdomain_matrix_of(A);
  if (reading.team()->is_shared()) return read_matrices_of_members(reading, object(A), local, transposed);
  OperatorPtr product;
  auto &findings = reading.kept<OwnRankFindings>(A, transposed);
  const CommunicatorPtr self = reading.on_own_rank(
      comm_of(local), findings, [&] { product = read_matrix_or_refuse(reading, local, transposed); });
  return kept_or_made<OnOwnRank>(reading, A, transposed, product, self, !findings.host_step.shared.empty());
}

}  // namespace

OperatorPtr read_matrices_of_members(Reading &reading, PetscObject owner, Mat own, bool transposed) {
  struct Type {
    Agreement agreed;
  };
  // All ranks must take the same way through the reader.
  const std::string type(is_aij(own) ? MATSEQAIJ : type_of(own));
  const bool is_like_others = reading.agree_on(reading.kept<Type>(own).agreed, type) == type;
  if (reading.any_rank(!is_like_others || !can_convert_to_aij(own) || !reader_for(own) || has_replaced_product(own)))
    reading.refuse_in_teams(describe(owner) + ": a team records only subdomain matrices of one assembled type");
  return read_matrix_or_refuse(reading, own, transposed);
}

OperatorPtr read_nest(Reading &reading, Mat A, bool transposed) {
  const NestBlocks nest(A);
  std::vector<IS> row_sets(nest.rows);
  std::vector<IS> column_sets(nest.columns);
  SG_PETSC(MatNestGetISs(A, row_sets.data(), column_sets.data()));
  PetscLayout to = row_layout(A);
  PetscLayout from = column_layout(A);
  if (transposed) {
    std::swap(row_sets, column_sets);
    std::swap(to, from);
  }
  std::vector<SelectionPtr> rows(row_sets.size()), columns(column_sets.size());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = read_index_set(reading, row_sets[i], to);
  for (std::size_t j = 0; j < columns.size(); ++j) columns[j] = read_index_set(reading, column_sets[j], from);
  std::vector<OperatorPtr> blocks;
  bool fits = true;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      Mat block = transposed ? nest.at[j][i] : nest.at[i][j];
      const OperatorPtr &op = blocks.emplace_back(block ? read_matrix(reading, block, transposed) : nullptr);
      fits &= !op || (op->rows() == rows[i]->size() && op->columns() == columns[j]->size());
    }
  }
  reading.refuse_if(!fits, A, "its index sets no longer have the sizes of its blocks");
  return reading.kept<Memo<NestOperator>>(A, transposed).get(reading, Hash().add(rows).add(columns).add(blocks), [&] {
    return std::make_shared<NestOperator>(Parts(rows, reading.size_of(to)), Parts(columns, reading.size_of(from)),
                                          blocks);
  });
}

OperatorPtr read_subdomain_sum(Reading &reading, Mat A, bool transposed) {
  ISLocalToGlobalMapping rows = nullptr, columns = nullptr;
  SG_PETSC(MatISGetLocalToGlobalMapping(A, &rows, &columns));
  PetscLayout to = row_layout(A);
  PetscLayout from = column_layout(A);
  if (transposed) {
    std::swap(rows, columns);
    std::swap(to, from);
  }
  const OperatorPtr product = read_subdomain_matrices(reading, A, transposed);
  const auto transfers =
      reading.kept<Memo<Transfers>>(A, transposed).get(reading, Hash().add(id_of(rows)).add(id_of(columns)), [&] {
        return std::make_shared<Transfers>(reading, global_indices_in(columns), from, global_indices_in(rows), to);
      });
  return kept_chain(reading, object(A), transposed, {transfers->pick, product, transfers->add_back});
}

OperatorPtr read_schur_complement(Reading &reading, Mat S, bool transposed) {
  const SchurBlocks blocks(S);
  // PETSc does not look whether this solve has failed.
  const OperatorPtr solve = read_inner_solve(reading, blocks.solver, {nullptr, transposed});
  const OperatorPtr first = read_matrix(reading, transposed ? blocks.c : blocks.b, transposed);
  const OperatorPtr last = read_matrix(reading, transposed ? blocks.b : blocks.c, transposed);
  const OperatorPtr d = blocks.d ? read_matrix(reading, blocks.d, transposed) : nullptr;
  return kept_or_made<SchurComplement>(reading, S, transposed, solve, first, last, d);
}

}  // namespace shellgraph
