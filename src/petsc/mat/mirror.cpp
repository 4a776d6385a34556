#include "petsc/mat/mirror.hpp"

#include "petsc/base/report.hpp"
#include "petsc/internals/objects.hpp"
#include "petsc/mat/device_matrix.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/graph_updates.hpp"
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

bool is_read_in_place(const Reading &reading, const AijRows &rows) {
  return !reading.team()->is_shared() && is_on_gpu(*reading.device(), rows.owned);
}

// Changes with the matrix's pattern and values.
std::uint64_t fingerprint_of(const Reading &reading, const AijRows &rows) {
  Hash hash = Hash().add(structure_of(reading.team(), rows));
  if (is_sbaij(rows.matrix)) hash.add(is_known_to_be_hermitian(rows.matrix));  // It changes the lower triangle.
  return hash.add(version_of_values(reading.team(), rows)).value();
}

struct MadeBySetUp {
  static constexpr const char *key = "shellgraph made by set-up";
  std::uint64_t reading, set_ups;
};

// Nothing unless the matrix's states can be trusted to show each change of its values on the GPU.
std::optional<std::uint64_t> trusted_stamp_of(const Reading &reading, const AijRows &rows) {
  const auto *made = find<MadeBySetUp>(rows.matrix);
  if (!made || made->reading != reading.number() || !is_read_in_place(reading, rows)) return std::nullopt;
  Hash stamp = Hash().add(made->set_ups).add(state_of(object(rows.matrix)));
  for (const AijBlock *block : {&rows.owned, &rows.ghost}) {
    if (block->entries() == 0) continue;
    if (!block->is_on_gpu() || !is_current_on_gpu(object(block->matrix()))) return std::nullopt;
    stamp.add(state_of(object(block->matrix())));
  }
  return stamp.value();
}

struct Mirror {
  ReusableMemo<DeviceMatrix> memo;
  std::optional<std::uint64_t> fingerprint;  // Of the values that were copied last.
  bool is_in_callers_graph = false;          // Which may copy other values at any time.

  void follow_pattern(Reading &reading, AijRows &rows, bool transposed) {
    Hash structure = Hash().add(transposed).add(is_sbaij(rows.matrix) && mirrors_diagonal_blocks(rows.owned.matrix()));
    reading.together([&] { structure.add(structure_of(reading.team(), rows)); });
    memo.get(reading, structure, [&] {
      const Phase phase(Phase::record, object(rows.matrix));
      return std::make_shared<DeviceMatrix>(reading.team(), rows, transposed);
    });
    if (memo.is_new) fingerprint.reset();
  }

  void copy_values(const AijRows &rows) {
    const Phase phase(Phase::update, object(rows.matrix));
    fingerprint.reset();
    memo.kept->set_values(rows);
  }

  void follow(Reading &reading, Mat A, bool transposed) {
    AijRows rows = AijRows::of(A);
    std::optional<std::uint64_t> current = trusted_stamp_of(reading, rows);
    follow_pattern(reading, rows, transposed);
    // On the GPU, copying the values in order costs no more than comparing them would.
    const bool from_gpu = !transposed && is_read_in_place(reading, rows) && rows.ghost.is_on_gpu();
    reading.together([&] {
      if (!current && !from_gpu) current = fingerprint_of(reading, rows);
    });
    bool has_changed = !current || current != fingerprint;
    has_changed = transposed ? reading.any_rank(has_changed) : reading.team()->any_sharer(has_changed);
    reading.together([&] {
      if (has_changed) copy_values(rows);
    });
    Update update = reading.updates && reading.updates->has_present_values(A) ? memo.kept->refresher(rows) : nullptr;
    is_in_callers_graph |= update != nullptr;
    fingerprint = is_in_callers_graph ? std::nullopt : current;
    update ? reading.updates->add(std::move(update), {A}) : keep_in_callers_graph(reading, A);
  }

  // Through a temporary AIJ matrix.
  void follow_copy(Reading &reading, Mat A, bool transposed) {
    std::optional<std::uint64_t> current;
    if (Mat inner = storage_of(A)) reading.together([&] { current = fingerprint_of(reading, AijRows::of(inner)); });
    if (!reading.any_rank(!memo.kept || memo.ranks != reading.ranks() || !current || current != fingerprint)) return;
    fingerprint.reset();
    const Owned<Mat> copy = as_aij(A);
    AijRows rows = AijRows::of(copy);
    follow_pattern(reading, rows, transposed);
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

void note_made_by_set_up(const Reading &reading, Mat A, std::uint64_t set_ups) {
  if (A) attached<MadeBySetUp>(A) = {reading.number(), set_ups};
}

OperatorPtr read_assembled(Reading &reading, Mat A, bool transposed) {
  if (!find<HasMirror>(A)) show_mirror_in_view(A);
  attached<HasMirror>(A);
  auto &mirror = reading.kept_for_all_streams<Mirror>(A, transposed);
  if (!reading.is_first_look_at(&mirror) && mirror.memo.kept && mirror.memo.ranks == reading.ranks())
    return mirror.memo.kept->op();
  if (DeviceMatrix::can_read(*reading.team(), A, transposed)) {
    mirror.follow(reading, A, transposed);
  } else {
    mirror.follow_copy(reading, A, transposed);
    keep_in_callers_graph(reading, A);
  }
  return mirror.memo.kept->op();
}

}  // namespace shellgraph
