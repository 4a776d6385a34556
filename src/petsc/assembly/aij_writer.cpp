#include "petsc/assembly/aij_writer.hpp"

#include "comm/together.hpp"
#include "petsc/base/report.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/streams/callers_graph.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

void write_block(const AijBlock &block, const Device &device, const Scalar *values, StreamView capture) {
  if (block.entries() == 0) return;
  // PETSc uploads a matrix on the legacy stream, which would end a capture.
  const bool on_gpu = device.is_gpu() && block.is_on_gpu() && (!capture || is_current_on_gpu(object(block.matrix())));
  const Place place = on_gpu ? Place::gpu : Place::host;
  Scalar *array = values_to_write(block, place);
  if (capture) {
    device.start_copy(array, values, block.entries() * sizeof(Scalar), capture);
    return mark_at_each_launch(capture, object(block.matrix()), place);
  }
  follow_petsc(device.stream());
  device.copy(array, values, block.entries() * sizeof(Scalar));
  if (!on_gpu) log_download(device, block.entries());
}

}  // namespace

void write_aij_values(Mat A, const Device &device, const Scalar *values, StreamView callers_capture) {
  const AijRows rows = AijRows::of(A);
  together(comm_of(A), [&] {
    write_block(rows.owned, device, values, callers_capture);
    write_block(rows.ghost, device, values + rows.owned.entries(), callers_capture);
  });
  if (callers_capture && rows.owned.matrix() != A) mark_at_each_launch(callers_capture, object(A));
  assemble(A);
}

}  // namespace shellgraph
