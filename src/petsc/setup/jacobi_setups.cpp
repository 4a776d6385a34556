#include "petsc/setup/jacobi_setups.hpp"

#include <numeric>

#include "petsc/base/internal_objects.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/setup/spare_matrix.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

// This rank's diagonal block in the device's memory. A level's also has the rest of its rows.
std::optional<SparseBlock> diagonal_block_of(const DevicePtr &device, Mat A) {
  if (const DistributedMatrix *level = level_on(*device, A))
    return {{level->pattern.local.view(), level->values.data()}};
  if (!is_aij(A) || !is_in_petscs_library(reinterpret_cast<const void *>(functions_of(A).getdiagonal)))
    return std::nullopt;
  DeviceCopy block(device, AijRows::of(A).owned);
  return {{block.view(), block.values()}};
}

SparseBlock ghost_block_of(const DevicePtr &device, Mat A) {
  if (!is_aij(A) || AijRows::of(A).ghost.entries() == 0) return {};
  DeviceCopy block(device, AijRows::of(A).ghost);
  return {block.view(), block.values()};
}

struct VariableSizes {
  explicit VariableSizes(PC pc) {
    if (has_type(pc, {PCVPBJACOBI})) SG_PETSC(MatGetVariableBlockSizes(preconditioning_matrix_of(pc), &count, &sizes));
  }

  PetscInt count = 0;
  const PetscInt *sizes = nullptr;
};

// PETSc 3.25 keeps the first block inverses of an AIJ matrix for good. Only its own set-up then gives stock's
// iterations.
bool petsc_renews_block_inverses() {
  static const bool renews = [] {
    const WithoutOptions internal;
    Owned<Mat> A;
    const PetscScalar *inverse = nullptr;
    SG_PETSC(MatCreateSeqAIJ(PETSC_COMM_SELF, 1, 1, 1, nullptr, A.out()));
    for (const PetscReal value : {2, 1}) {
      SG_PETSC(MatSetValue(A, 0, 0, value, INSERT_VALUES));
      assemble(A);
      SG_PETSC(MatInvertBlockDiagonal(A, &inverse));
    }
    return inverse && PetscRealPart(*inverse) == 1;
  }();
  return renews;
}

}  // namespace

DiagonalBlocks::DiagonalBlocks(PC pc) {
  Mat P = preconditioning_matrix_of(pc);
  const VariableSizes variable(pc);
  const PetscInt fixed_size = get(MatGetBlockSize, P), rows = row_layout(P)->n;
  for (PetscInt k = 0; size() < rows; ++k) {
    const Index width = local_index(k < variable.count ? variable.sizes[k] : fixed_size), first = size();
    widest = std::max(widest, width);
    for (Index row = 0; row < width; ++row) {
      first_columns.push_back(first);
      starts.push_back(local_index(PetscInt64{starts.back()} + width));
    }
  }
}

std::uint64_t DiagonalBlocks::stamp_of(PC pc) {
  const VariableSizes variable(pc);
  Hash stamp = Hash().add(get(MatGetBlockSize, preconditioning_matrix_of(pc)));
  return stamp.add_bytes(variable.sizes, variable.count * sizeof(PetscInt)).value();
}

std::vector<Index> DiagonalBlocks::columns() const {
  std::vector<Index> all(starts.back());
  for (Index row = 0; row < size(); ++row)
    std::iota(all.begin() + starts[row], all.begin() + starts[row + 1], first_columns[row]);
  return all;
}

bool renews_block_inverses(PC pc) { return !has_type(pc, {PCPBJACOBI}) || petsc_renews_block_inverses(); }

// PETSc keeps the root of the diagonal up to date too, once it has one.
Update JacobiSetUp::record(Destination destination) {
  Mat P = preconditioning_matrix_of(pc_);
  if (!is_jacobi_for_device(pc_) || row_layout(P)->n != op_->rows() ||
      (destination == Destination::stream && has_made_root_of_diagonal(pc_)))
    return nullptr;
  const auto block = diagonal_block_of(device(), P);
  if (!block) return nullptr;
  const DiagonalRule rule{get(PCJacobiGetUseAbs, pc_) == PETSC_TRUE,
                          get(PCJacobiGetFixDiagonal, pc_) && !is_known_to_be_positive_definite(P), is_l1_jacobi(pc_)};
  const SparseBlock ghost = rule.sums_row ? ghost_block_of(device(), P) : SparseBlock{};
  return [device = device(), op = op_, block = *block, ghost, rule] {
    invert_diagonal(*device, op->rows(), block, ghost, rule, op->entries());
  };
}

bool JacobiSetUp::reads_level_on_device() const {
  return level_on(*device(), preconditioning_matrix_of(pc_)) != nullptr;
}

void JacobiSetUp::catch_up() {
  write_diagonal_of_jacobi(pc_, [&](Vec diagonal) { copy_to_vec(*device(), op_->entries(), diagonal); });
}

Update BlockJacobiSetUp::record(Destination destination) {
  constexpr Index widest_for_one_thread = 32;
  Mat P = preconditioning_matrix_of(pc_);
  if (!is_aij(P) || !renews_block_inverses(pc_) || DiagonalBlocks::stamp_of(pc_) != stamp_) return nullptr;
  if (!inverses_) {
    const DiagonalBlocks blocks(pc_);
    if (blocks.widest > widest_for_one_thread) return nullptr;
    inverses_ = std::make_shared<BlockInverses>(device(), blocks.starts, blocks.first_columns);
  }
  const AijBlock owned = AijRows::of(P).owned;
  const auto block = diagonal_block_of(device(), P);
  if (!block || (destination == Destination::stream && !prepare_spare_matrix(device(), pc_, owned.matrix())))
    return nullptr;
  if (!inverted_values_ || inverted_values_->size() != owned.entries())
    inverted_values_ = std::make_shared<Buffer<Scalar>>(device(), owned.entries());
  return [device = device(), inverses = inverses_, op = op_, copy = inverted_values_, block = *block] {
    device->start_copy(copy->data(), block.values, copy->size() * sizeof(Scalar), device->stream());
    inverses->compute(block.pattern, block.values);
    op->set_values(inverses->values().data(), nullptr);
  };
}

void BlockJacobiSetUp::catch_up() { set_up_on_spare_matrix(*device(), pc_, *inverted_values_); }

}  // namespace shellgraph
