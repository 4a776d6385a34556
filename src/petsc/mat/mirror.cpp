#include "petsc/mat/mirror.hpp"

#include "petsc/base/report.hpp"
#include "petsc/mat/device_matrix.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/device_values.hpp"
#include "petsc/reading/matrix_view.hpp"

namespace shellgraph {
namespace {

// The matrix whose arrays hold all of A's values, if they can be reached.
Mat storage_of(Mat A) {
  Mat inner = A;
  if (has_type(A, {MATSEQMAIJ, MATMPIMAIJ})) SG_PETSC(MatMAIJGetAIJ(A, &inner));
  return is_aij(inner) || is_baij(inner) || is_sbaij(inner) ? inner : nullptr;
}

bool is_known_to_be_hermitian(Mat A) {
  PetscBool is_known = PETSC_FALSE;
  PetscBool is_hermitian = PETSC_FALSE;
  SG_PETSC(MatIsHermitianKnown(A, &is_known, &is_hermitian));
  return is_known && is_hermitian;
}

struct HasMirror {
  static constexpr const char *key = "shellgraph has mirror";
};

struct Mirror {
  ReusableMemo<DeviceMatrix> memo;
  std::uint64_t pattern_stamp = 0;
  std::optional<std::uint64_t> fingerprint;  // Of the values that were copied last.
  ValuesHasher hasher;

  std::uint64_t fingerprint_of(const Reading &reading, const AijRows &rows) {
    Hash hash = Hash().add(rows.contents_stamp());
    if (is_sbaij(rows.matrix)) hash.add(is_known_to_be_hermitian(rows.matrix));  // It changes the lower triangle.
    for (const AijBlock *block : {&rows.owned, &rows.ghost}) hasher.add(hash, reading.device(), *block);
    return hash.value();
  }

  void follow_pattern(Reading &reading, AijRows &rows, bool transposed) {
    const std::uint64_t stamp = rows.contents_stamp();
    const auto structure = [&] {
      const bool mirrors_blocks = is_sbaij(rows.matrix) && mirrors_diagonal_blocks(rows.owned.matrix());
      return Hash().add(rows.pattern_hash()).add(transposed).add(mirrors_blocks);
    };
    memo.get(reading, stamp == pattern_stamp ? memo.key : structure(), [&] {
      const Phase phase(Phase::record, object(rows.matrix));
      return std::make_shared<DeviceMatrix>(reading.ranks(), rows, transposed);
    });
    if (memo.is_new) fingerprint.reset();
    pattern_stamp = stamp;
  }

  void copy_values(const AijRows &rows) const {
    const Phase phase(Phase::update, object(rows.matrix));
    memo.kept->set_values(rows.owned, rows.ghost);
  }

  void follow(Reading &reading, Mat A, bool transposed) {
    AijRows rows = AijRows::of(A);
    follow_pattern(reading, rows, transposed);
    reading.together([&] {
      // On the GPU, copying the values in order costs no more than comparing them would.
      const bool from_gpu = !transposed && is_on_gpu(*reading.device(), rows.owned) && rows.ghost.is_on_gpu();
      const auto current = from_gpu ? std::nullopt : std::optional(fingerprint_of(reading, rows));
      if (current && current == fingerprint) return;
      fingerprint.reset();
      copy_values(rows);
      fingerprint = current;
    });
  }

  // Through a temporary AIJ matrix.
  void follow_copy(Reading &reading, Mat A, bool transposed) {
    std::optional<std::uint64_t> current;
    if (Mat inner = storage_of(A)) reading.together([&] { current = fingerprint_of(reading, AijRows::of(inner)); });
    if (!reading.any_rank(!memo.kept || memo.ranks != reading.ranks() || !current || current != fingerprint)) return;
    fingerprint.reset();
    Owned<Mat> copy = as_aij(A);
    if (transposed) {
      Owned<Mat> transpose;
      SG_PETSC(MatTranspose(copy, MAT_INITIAL_MATRIX, transpose.out()));
      copy = std::move(transpose);
    }
    AijRows rows = AijRows::of(copy);
    follow_pattern(reading, rows, false);
    reading.together([&] {
      copy_values(rows);
      reading.device()->wait();  // The copy's values may be on the GPU, and it is about to go.
    });
    fingerprint = current;
  }
};

}  // namespace

void show_mirror_in_view(Mat A) {
  if (!is_aij(A)) return;
  show_in_view(A, [](Mat shown) {
    return std::string(find<HasMirror>(shown) ? "" : "will be ") + "mirrored for recorded solves";
  });
}

Cost estimate_assembled(Mat A) {
  const double entries = entries_of(A);
  Cost cost = Cost::sparse_product(entries);
  cost[Cost::searched_entries] = entries;
  // The changes of other types cannot be seen without converting them.
  if (!storage_of(A)) cost[Cost::converted_entries] = entries;
  return cost;
}

OperatorPtr read_assembled(Reading &reading, Mat A, bool transposed) {
  if (!find<HasMirror>(A)) show_mirror_in_view(A);
  attached<HasMirror>(A);
  auto &mirror = reading.kept<Mirror>(A, transposed);
  if (!reading.is_first_look_at(&mirror) && mirror.memo.kept && mirror.memo.ranks == reading.ranks())
    return mirror.memo.kept->op();
  if (DeviceMatrix::can_read(A, transposed)) {
    mirror.follow(reading, A, transposed);
  } else {
    mirror.follow_copy(reading, A, transposed);
  }
  return mirror.memo.kept->op();
}

}  // namespace shellgraph
