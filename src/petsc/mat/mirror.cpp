#include "petsc/mat/mirror.hpp"

#include "kernels/checksum.hpp"
#include "operators/long_rows.hpp"
#include "petsc/base/report.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/matrix_view.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

// The AIJ matrix that holds all of A's values, if there is one.
Mat aij_inside(Mat A) {
  Mat inner = A;
  if (has_type(A, {MATSEQMAIJ, MATMPIMAIJ})) SG_PETSC(MatMAIJGetAIJ(A, &inner));
  return is_aij(inner) ? inner : nullptr;
}

bool is_on_gpu(const Reading &reading, const AijRows &rows) {
  return reading.device()->is_gpu() && rows.owned.is_on_gpu() && rows.ghost.is_on_gpu();
}

struct HasMirror {
  static constexpr const char *key = "shellgraph has mirror";
};

// Some ways of changing a matrix do not advance its state, so the mirror compares the values themselves.
struct Mirror {
  Memo<SplitOperator> memo;
  std::uint64_t pattern_stamp = 0;
  std::optional<std::uint64_t> fingerprint;  // Of the values that were copied last.
  std::optional<Checksum> checksum;

  std::uint64_t fingerprint_of(const Reading &reading, const AijRows &rows) {
    Hash hash;
    hash.add(rows.contents_stamp());
    if (!is_on_gpu(reading, rows)) return hash.add(rows.values_hash()).value();
    if (!checksum || checksum->device() != reading.device()) checksum.emplace(reading.device());
    for (const AijBlock *block : {&rows.owned, &rows.ghost}) {
      const Scalar *values = block->gpu_values();
      follow_petsc(reading.device()->stream());
      hash.add(checksum->of(values, block->entries()));
    }
    return hash.value();
  }

  void follow_pattern(Reading &reading, AijRows &rows) {
    const std::uint64_t stamp = rows.contents_stamp();
    memo.get(reading, stamp == pattern_stamp ? memo.key : Hash().add(rows.pattern_hash()), [&] {
      const Phase phase(Phase::record, object(rows.matrix));
      fingerprint.reset();
      SparsePattern pattern;
      reading.together([&] { pattern = rows.pattern(); });
      return std::make_shared<SplitOperator>(make_sparse_operator(reading.ranks(), pattern));
    });
    pattern_stamp = stamp;
  }

  void copy_values(const Device &device, const AijRows &rows, bool from_gpu) const {
    const Phase phase(Phase::update, object(rows.matrix));
    if (from_gpu) {
      const Scalar *owned = rows.owned.gpu_values();
      const Scalar *ghost = rows.ghost.gpu_values();
      follow_petsc(device.stream());
      return memo.kept->pieces->set_values(owned, ghost);
    }
    memo.kept->pieces->upload_values(rows.owned.host_values(), rows.ghost.host_values());
    log_upload(device, rows.owned.entries() + rows.ghost.entries());
  }

  void follow(Reading &reading, Mat A) {
    AijRows rows = AijRows::of(A);
    follow_pattern(reading, rows);
    reading.together([&] {
      // On the GPU, copying the values costs no more than comparing them would.
      const bool from_gpu = is_on_gpu(reading, rows);
      const auto current = from_gpu ? std::nullopt : std::optional(fingerprint_of(reading, rows));
      if (current && current == fingerprint) return;
      fingerprint.reset();
      copy_values(*reading.device(), rows, from_gpu);
      fingerprint = current;
    });
  }

  // Through a temporary AIJ matrix.
  void follow_copy(Reading &reading, Mat A, bool transposed) {
    std::optional<std::uint64_t> current;
    if (Mat inner = aij_inside(A)) reading.together([&] { current = fingerprint_of(reading, AijRows::of(inner)); });
    if (!reading.any_rank(!memo.kept || memo.ranks != reading.ranks() || !current || current != fingerprint)) return;
    fingerprint.reset();
    Owned<Mat> copy = as_aij(A);
    if (transposed) {
      Owned<Mat> transpose;
      SG_PETSC(MatTranspose(copy, MAT_INITIAL_MATRIX, transpose.out()));
      copy = std::move(transpose);
    }
    AijRows rows = AijRows::of(copy);
    follow_pattern(reading, rows);
    reading.together([&] { copy_values(*reading.device(), rows, false); });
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
  // The changes of other types cannot be seen without converting them.
  if (!aij_inside(A)) cost[Cost::converted_entries] = entries;
  return cost;
}

OperatorPtr read_assembled(Reading &reading, Mat A, bool transposed) {
  if (!find<HasMirror>(A)) show_mirror_in_view(A);
  attached<HasMirror>(A);
  auto &mirror = reading.kept<Mirror>(A, transposed);
  if (!reading.is_first_look_at(&mirror) && mirror.memo.kept && mirror.memo.ranks == reading.ranks())
    return mirror.memo.kept->whole;
  if (is_aij(A) && !transposed) {
    mirror.follow(reading, A);
  } else {
    mirror.follow_copy(reading, A, transposed);
  }
  return mirror.memo.kept->whole;
}

}  // namespace shellgraph
