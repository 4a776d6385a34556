#include "petsc/internals/matrix_operations.hpp"

#include <petsc/private/matimpl.h>

#include <optional>
#include <type_traits>

#include "petsc/base/internal_objects.hpp"
#include "petsc/base/objects.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/sparse_structs.hpp"

namespace shellgraph {

// A sequential matrix's struct, up to the functions that reach its arrays.
struct SequentialHeader {
  SequentialData start;
  IS inverse_column_order;
  PetscBool pivots_in_blocks;
  Mat owner_of_pattern;
  void *submatrix_support;
  PetscErrorCode (*get_array)(Mat, PetscScalar **), (*restore_array)(Mat, PetscScalar **);
  PetscErrorCode (*get_to_read)(Mat, const PetscScalar **), (*restore_after_reading)(Mat, const PetscScalar **);
  PetscErrorCode (*get_to_write)(Mat, PetscScalar **), (*restore_after_writing)(Mat, PetscScalar **);
  PetscErrorCode (*get_rows)(Mat, const PetscInt **, const PetscInt **, PetscScalar **, PetscMemType *);
};

union AijPlaceholder::Data {
  SequentialHeader sequential;
  ParallelData parallel;
};

namespace {

struct Forwarding {
  TypeChange change = nullptr;
  std::optional<bool> has_expected_header;
};

template <class Argument>
void change_if_matrix([[maybe_unused]] Argument argument) {
  if constexpr (std::is_same_v<Argument, Mat>) process_state<Forwarding>().change(argument);
}

template <auto slot, class... Arguments>
PetscErrorCode change_and_call(Mat A, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    change_if_matrix(A);
    (change_if_matrix(arguments), ...);
    require((*A->ops).*slot != nullptr, Error::Kind::unsupported, "PETSc has no such operation for this matrix");
    SG_PETSC(((*A->ops).*slot)(A, arguments...));
  });
}

template <auto slot, class... Arguments>
void forward_slot(PetscErrorCode (*&function)(Mat, Arguments...)) {
  function = change_and_call<slot, Arguments...>;
}

template <auto... slots>
void forward_slots(_MatOps &operations) {
  (forward_slot<slots>(operations.*slots), ...);
}

// BAIJ has the same header, and unlike AIJ gives its last fields a known value.
bool has_expected_header() {
  std::optional<bool> &known = process_state<Forwarding>().has_expected_header;
  if (known) return *known;
  const WithoutOptions internal;
  Owned<Mat> A, copy;
  SG_PETSC(MatCreateSeqBAIJ(PETSC_COMM_SELF, 1, 1, 1, 1, nullptr, A.out()));
  assemble(A);
  SG_PETSC(MatDuplicate(A, MAT_SHARE_NONZERO_PATTERN, copy.out()));
  return *(known = static_cast<const SequentialHeader *>(copy->data)->owner_of_pattern == A.get());
}

template <auto function, class... Arguments>
PetscErrorCode as_sequential_aij(Mat A, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    require(ranks_of(comm_of(A)) == 1, Error::Kind::argument,
            "This call is for sequential AIJ matrices, and the matrix is on several ranks");
    change_if_matrix(A);
    SG_PETSC(function(A, arguments...));
  });
}

}  // namespace

void forward_operations(Mat A, TypeChange change) {
  using Ops = _MatOps;
  process_state<Forwarding>().change = change;
  forward_slots<&Ops::mult, &Ops::multadd, &Ops::multtranspose, &Ops::multtransposeadd, &Ops::sor, &Ops::transpose,
                &Ops::equal, &Ops::getdiagonal, &Ops::diagonalscale, &Ops::diagonalset, &Ops::norm, &Ops::zeroentries,
                &Ops::zerorows, &Ops::zerorowscolumns, &Ops::duplicate, &Ops::axpy, &Ops::copy, &Ops::scale,
                &Ops::shift, &Ops::conjugate, &Ops::realpart, &Ops::imaginarypart, &Ops::permute, &Ops::createsubmatrix,
                &Ops::createsubmatrices, &Ops::createsubmatricesmpi, &Ops::increaseoverlap, &Ops::getrowmax,
                &Ops::getrowmin, &Ops::getrowmaxabs, &Ops::getrowminabs, &Ops::getrowsumabs, &Ops::getcolumnvector,
                &Ops::getcolumnreductions, &Ops::getseqnonzerostructure, &Ops::getmultiprocblock,
                &Ops::findzerodiagonals, &Ops::findnonzerorows, &Ops::findoffblockdiagonalentries, &Ops::issymmetric,
                &Ops::ishermitian, &Ops::isstructurallysymmetric, &Ops::invertblockdiagonal,
                &Ops::invertvariableblockdiagonal, &Ops::creategraph, &Ops::eliminatezeros>(*A->ops);
}

AijPlaceholder::AijPlaceholder(Mat A) : data_(std::make_shared<Data>()) {
  if (!has_expected_header()) return;
  SequentialHeader &header = data_->sequential;
  header.get_array = as_sequential_aij<MatSeqAIJGetArray>;
  header.get_to_read = as_sequential_aij<MatSeqAIJGetArrayRead>;
  header.get_to_write = as_sequential_aij<MatSeqAIJGetArrayWrite>;
  header.get_rows = as_sequential_aij<MatSeqAIJGetCSRAndMemType>;
  A->data = data_.get();
}

void AijPlaceholder::set_longest_row(PetscInt length) { data_->sequential.start.longest_row = length; }

void AijPlaceholder::show_blocks_of(Mat A) { std::memcpy(&data_->parallel, A->data, sizeof(ParallelData)); }

}  // namespace shellgraph
