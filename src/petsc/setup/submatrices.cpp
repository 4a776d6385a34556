#include "petsc/setup/submatrices.hpp"

#include "operators/algebra/rearranged.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/graph_updates.hpp"

namespace shellgraph {
namespace {

// Picks the rows, and then the entries in them.
class Extraction {
 public:
  Extraction(const DevicePtr &device, const AijBlock &whole, const AijBlock &block, const Submatrix &part)
      : device_(device),
        rows_(selected_rows(device, DeviceCopy(device, whole).pattern(), {part.rows.begin(), part.rows.end()})),
        entries_(found_in(device, rows_.pattern, DeviceCopy(device, block).pattern(),
                          {part.columns.begin(), part.columns.end()})),
        values_of_rows_(device, rows_.sources.size()) {}

  void operator()(const Scalar *whole, Scalar *part) const {
    rows_.gather(*device_, whole, nullptr, values_of_rows_.data());
    entries_.gather(*device_, values_of_rows_.data(), nullptr, part);
  }

 private:
  DevicePtr device_;
  Rearranged rows_, entries_;
  Buffer<Scalar> values_of_rows_;
};

bool shares_its_values(Mat whole, Mat part) {
  const std::vector<Mat> all = leaves_of(whole), own = leaves_of(part);
  return std::all_of(own.begin(), own.end(), [&](Mat leaf) { return std::count(all.begin(), all.end(), leaf) > 0; });
}

bool renew_submatrix(const Reading &reading, Mat whole, const Submatrix &part) {
  if (shares_its_values(whole, part.matrix)) return true;
  // PETSc cannot upload during a capture, and has not done so for a matrix that only the host has read.
  const auto is_sequential_on_gpu = [](Mat A) {
    return is_in_gpu_memory(A) && starts_with(type_of(A), "seq") &&
           (is_current_on_gpu(object(A)) || !legacy_stream_is_barred());
  };
  if (!is_sequential_on_gpu(whole) || !is_sequential_on_gpu(part.matrix) ||
      row_layout(part.matrix)->n != static_cast<PetscInt>(part.rows.size()) ||
      column_layout(part.matrix)->n != static_cast<PetscInt>(part.columns.size()))
    return false;
  const DevicePtr &device = reading.device();
  const AijBlock source(whole), target(part.matrix);
  if (target.entries() == 0) return true;
  const auto extract = std::make_shared<Extraction>(device, source, target, part);
  const Scalar *from = DeviceCopy(device, source).values();
  // The application may have supplied the submatrix, or modified it. Then it differs from what is extracted here.
  const Buffer<Scalar> trial(device, target.entries());
  (*extract)(from, trial.data());
  if (Checksum(device).of(trial.data(), trial.size()) != DeviceCopy(device, target).version()) return false;
  reading.updates->add([extract, from, to = values_for_graph(target)] { (*extract)(from, to); }, {whole, part.matrix});
  return true;
}

}  // namespace

void renew_submatrices(const Reading &reading, PC pc, Mat whole, const std::vector<Submatrix> &parts) {
  const auto renew = [&](const Submatrix &part) { return renew_submatrix(reading, whole, part); };
  if (std::all_of(parts.begin(), parts.end(), renew)) reading.updates->note_renewed(pc);
}

}  // namespace shellgraph
