#include "petsc/cuda/captured_callback.hpp"

#include <petscdm.h>

#include "operators/callback.hpp"
#include "petsc/cuda/observer.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {

class CapturedCallback::Work final : public ForeignWork {
 public:
  Work(const DevicePtr &device, Index columns, Index rows) : input(device, columns), output(device, rows) {}

  void assign(Snapshot next) {
    if (snapshot_ && snapshot_->parameters() == next.parameters()) return;
    snapshot_.emplace(std::move(next));
    ++version_;
  }
  const Snapshot &snapshot() const { return *snapshot_; }

  void launch(StreamView stream) override {
    if (is_capturing(stream)) return snapshot_->add_to_capture(stream);
    if (snapshot_->empty()) return;
    if (instantiated_version_ != version_) instance_.assign(snapshot_->graph());
    instantiated_version_ = version_;
    instance_.launch(stream);
  }
  bool fits_in_loop() const override { return snapshot_->fits_in_loop(); }
  bool ends_in_kernel() const override { return snapshot_->ends_in_kernel(); }
  std::uint64_t version() const override { return version_; }

  Buffer<Scalar> input, output;

 private:
  std::optional<Snapshot> snapshot_;
  ExecutableGraph instance_;
  std::uint64_t version_ = 0, instantiated_version_ = 0;
};

namespace {

constexpr const char *not_finite_problem = "it gives NaN or Inf, so its replay cannot be verified";

Owned<Vec> vector_over(Scalar *array, Vec model) {
  PetscInt block_size = 1;
  PetscInt size = 0;
  DM dm = nullptr;
  int ranks = 0;
  SG_PETSC(VecGetBlockSize(model, &block_size));
  SG_PETSC(VecGetSize(model, &size));
  SG_PETSC(VecGetDM(model, &dm));
  SG_MPI(MPI_Comm_size(comm_of(model), &ranks));
  Owned<Vec> v;
  SG_PETSC(ranks == 1 ? VecCreateSeqCUDAWithArray(comm_of(model), block_size, size, theirs(array), v.out())
                      : VecCreateMPICUDAWithArray(comm_of(model), block_size, local_size(model), size, theirs(array),
                                                  v.out()));
  if (dm) SG_PETSC(VecSetDM(v, dm));
  return v;
}

}  // namespace

CapturedCallback::CapturedCallback(const DevicePtr &device, const CallbackSource &source) : device_(device) {
  const auto models = model_vectors(source);
  together(comm_of(source.like),
           [&] { work_ = std::make_shared<Work>(device, local_size(models.first), local_size(models.second)); });
  input_ = vector_over(work_->input.data(), models.first);
  output_ = vector_over(work_->output.data(), models.second);
}

// New states keep PETSc from using a cached norm or a host copy of the pair.
void CapturedCallback::call(const CallbackSource &source) {
  unlock(input_);
  array_to_write(*device_, input_, false);
  array_to_write(*device_, output_, false);
  SG_PETSC(source.call(input_, output_));
}

// A capture runs nothing, so whatever the callback does lazily, such as uploading a changed vector, must come first.
std::string CapturedCallback::run_directly(const Reading &reading, const CallbackSource &source) {
  std::string hazard;
  together(reading.comm(), [&] {
    Event event;
    event.order(device_->stream(), source.stream);
    {
      const Routing routing(source.stream);
      take_observed_hazard();
      call(source);
      hazard = take_observed_hazard();
    }
    event.order(source.stream, device_->stream());
  });
  return first_text(reading.comm(), hazard);
}

TrialCapture CapturedCallback::try_capture(const Reading &reading, const CallbackSource &source) {
  return {comm_of(source.like), source.stream, reading.options.diagnoses_streams, [&] { call(source); }};
}

// The replay goes first and on fresh input, so that it cannot profit from what a direct call left behind.
std::string CapturedCallback::verify(const Reading &reading, const CallbackSource &source) {
  static unsigned seed = 0;
  std::vector<Scalar> replayed;
  together(reading.comm(), [&] {
    synchronize_gpu();
    work_->input.upload(random_values(static_cast<Index>(work_->input.size()), ++seed).data());
    work_->output.upload(std::vector<Scalar>(work_->output.size(), Real(NAN)).data());
    work_->launch(device_->stream());
    replayed = work_->output.download();
    work_->output.upload(std::vector<Scalar>(work_->output.size()).data());
    synchronize_gpu();
  });
  run_directly(reading, source);
  synchronize_gpu();
  const std::vector<Scalar> direct = values_of(output_);
  if (relative_difference(reading.comm(), replayed, direct) <= 1e4 * epsilon) return "";
  if (on_any_rank(reading.comm(), !std::all_of(direct.begin(), direct.end(), is_finite))) return not_finite_problem;
  return "its replay differs from a direct call, so some work is on the host or on another stream; launch all of it on "
         "the stream from MatShellGraphGetStream() (-shellgraph_diagnose_streams tests for the legacy stream)";
}

std::string CapturedCallback::refresh(const Reading &reading, const CallbackSource &source) {
  if (!run_directly(reading, source).empty()) {
    if (std::string hazard = run_directly(reading, source); !hazard.empty()) return hazard;
  }
  TrialCapture attempt = try_capture(reading, source);
  if (!attempt.problem.empty()) return attempt.problem;
  if (!on_any_rank(reading.comm(), attempt.snapshot->shape() != verified_shape_)) {
    work_->assign(std::move(*attempt.snapshot));
    return "";
  }

  // A new shape must come twice in a row, since a callback may skip work at one call and not at the next.
  verified_shape_.reset();
  for (int tries = 0;; ++tries) {
    const std::uint64_t earlier_shape = attempt.snapshot->shape();
    run_directly(reading, source);
    attempt = try_capture(reading, source);
    if (!attempt.problem.empty()) return attempt.problem;
    if (!on_any_rank(reading.comm(), attempt.snapshot->shape() != earlier_shape)) break;
    if (tries == 1) return "it launches different work from call to call; make every call the same";
  }
  const std::uint64_t shape = attempt.snapshot->shape();
  work_->assign(std::move(*attempt.snapshot));
  std::string problem = verify(reading, source);
  if (problem.empty()) verified_shape_ = shape;
  return problem;
}

// Nothing can run here, so nothing can be verified. On the caller's stream, this first call stays in their graph.
void CapturedCallback::refresh_in_callers_capture(const Reading &reading, const CallbackSource &source) {
  together(reading.comm(), [&] {
    device_->wait();
    const Routing routing(source.stream);
    const auto work = [&] { call(source); };
    Snapshot snapshot = is_capturing(source.stream) ? Snapshot::of_part_of_capture(source.stream, work)
                                                    : Snapshot(capture(source.stream, work));
    require(
        !snapshot.copies_pageable_memory(), Error::Kind::state,
        "The callback copies pageable host memory inside the caller's capture; call MatShellGraphSetUp() before it");
    if (snapshot.shape() != verified_shape_) {
      note_cause("not verified",
                 source.name + ": it was first captured inside the caller's capture; call MatShellGraphSetUp() before");
    }
    work_->assign(std::move(snapshot));
  });
}

OperatorPtr CapturedCallback::repeated_call(const Reading &reading, const CallbackSource &source) {
  const auto code = [this, source, work = work_, stream = reading.callers_capture](const Scalar *x, Scalar *y) {
    SG_CUDA(cudaMemcpyAsync(work->input.data(), x, work->input.size() * sizeof(Scalar), cudaMemcpyDefault, stream));
    {
      const Routing outer(stream);
      const Routing inner(source.stream);
      call(source);
    }
    SG_CUDA(cudaMemcpyAsync(y, work->output.data(), work->output.size() * sizeof(Scalar), cudaMemcpyDefault, stream));
  };
  return std::make_shared<CallbackOperator>(local_size(output_), local_size(input_), CallbackOperator::Step::device,
                                            code);
}

OperatorPtr CapturedCallback::record(Reading &reading, const CallbackSource &source) {
  if (!on_any_rank(reading.comm(), refused_stamp_ != source.stamp)) throw NotRecordable{refusal_};
  if (reading.is_first_look_at(this) &&
      on_any_rank(reading.comm(), !source.is_static || current_stamp_ != source.stamp)) {
    const Phase phase(Phase::update, object(source.like));
    current_stamp_.reset();
    refused_stamp_.reset();
    refusal_.clear();
    if (reading.callers_capture) {
      refresh_in_callers_capture(reading, source);
    } else if (refusal_ = refresh(reading, source); refusal_.empty()) {
      current_stamp_ = source.stamp;
    } else if (refusal_ != not_finite_problem) {  // Its data may be mended with no change to the stamp.
      refused_stamp_ = source.stamp;
    }
  }
  if (!refusal_.empty()) throw NotRecordable{refusal_};
  if (reading.callers_capture && on_any_rank(reading.comm(), !work_->fits_in_loop())) {
    reading.repeats_callback = true;
    return repeated_call(reading, source);
  }
  if (std::exchange(op_fits_in_loop_, work_->fits_in_loop()) != work_->fits_in_loop() || !op_) {
    op_ = std::make_shared<ForeignOperator>(local_size(output_), local_size(input_), work_->input.data(),
                                            work_->output.data(), work_);
  }
  return op_;
}

}  // namespace shellgraph
