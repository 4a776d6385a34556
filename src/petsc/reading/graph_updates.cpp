#include "petsc/reading/graph_updates.hpp"

#include "petsc/base/report.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/device_copy.hpp"

namespace shellgraph {
namespace {

std::string cause_for_matrix(Mat A) {
  return describe(A) + ": only aijcusparse is renewed, and its transpose only on one rank";
}

}  // namespace

bool is_in_gpu_memory(Mat A) { return is_aij(A) && AijRows::of(A).owned.is_on_gpu(); }

std::vector<Mat> leaves_of(Mat A) {
  if (!has_type(A, {MATNEST})) return {A};
  PetscInt rows = 0, columns = 0;
  Mat **blocks = nullptr;
  SG_PETSC(MatNestGetSubMats(A, &rows, &columns, &blocks));
  std::vector<Mat> leaves;
  for (PetscInt k = 0; k < rows * columns; ++k) {
    Mat block = blocks[k / columns][k % columns];
    for (Mat leaf : block ? leaves_of(block) : std::vector<Mat>()) leaves.push_back(leaf);
  }
  return leaves;
}

void GraphUpdates::add(Update update, std::initializer_list<Mat> matrices) {
  updates_.push_back(std::move(update));
  for (Mat A : matrices) used_.push_back(Owned<Mat>::share(A));
}

void GraphUpdates::keep(Mat A, const std::string &cause) {
  note_cause("not renewed", cause);
  for (Mat leaf : leaves_of(renews_level(A) ? finest_of_.at(id_of(A)) : A)) {
    if (!kept_ids_.insert(id_of(leaf)).second) continue;
    Kept &kept = kept_.emplace_back(Kept{Owned<Mat>::share(leaf), cause});
    kept.accepted = look_at(kept);
  }
}

void GraphUpdates::keep_unless_renewed(PC pc) {
  if (is_inside_reused || get(PCGetReusePreconditioner, pc) || renewed_.count(id_of(pc)) > 0) return;
  Mat P = preconditioning_matrix_of(pc);
  keep(P, is_in_gpu_memory(P) ? describe(pc) + ": its set-up needs the host" : cause_for_matrix(P));
}

void GraphUpdates::add_to_graph(StreamView capture) const {
  for (const Update &update : updates_) device_->work_on(capture, update);
}

void GraphUpdates::accept_present_values() {
  for (Kept &kept : kept_) kept.accepted = look_at(kept);
}

std::string GraphUpdates::find_stale() const {
  for (const Kept &kept : kept_) {
    if (look_at(kept) != kept.accepted) return kept.cause;
  }
  return "";
}

// Values can change without the matrix's state, so they are compared wherever they can be reached.
std::uint64_t GraphUpdates::look_at(const Kept &kept) const {
  Mat A = kept.matrix;
  if (!get(MatAssembled, A)) return kept.accepted;  // Its new values do not count yet.
  if (!is_aij(A) && !is_baij(A) && !is_sbaij(A)) return state_of(object(A));
  const AijRows rows = AijRows::of(A);
  Hash values;
  for (const AijBlock *block : {&rows.owned, &rows.ghost}) {
    const bool is_there =
        block->entries() > 0 && is_on_gpu(*device_, *block) && is_current_on_gpu(object(block->matrix()));
    values.add(is_there ? DeviceCopy(device_, *block).version()
                        : Checksum::on_host(block->host_values(), block->value_count()));
  }
  return values.value();
}

void keep_in_callers_graph(const Reading &reading, Mat A) {
  if (reading.updates) reading.updates->keep(A, cause_for_matrix(A));
}

}  // namespace shellgraph
