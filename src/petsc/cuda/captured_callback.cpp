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

constexpr const char *legacy_stream_problem =
    "it uses the legacy stream; launch on the stream from MatShellGraphGetStream()";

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

// A probe may fail, and that is no error of the application's. This keeps the first message instead of printing it.
class QuietErrors {
 public:
  QuietErrors() { SG_PETSC(PetscPushErrorHandler(keep, this)); }
  QuietErrors(const QuietErrors &) = delete;
  QuietErrors &operator=(const QuietErrors &) = delete;
  ~QuietErrors() {
#if PetscDefined(USE_DEBUG) && !PetscDefined(HAVE_THREADSAFETY)
    petscstack = stack_;
#endif
    (void)PetscPopErrorHandler();
  }

  std::string message;

 private:
  static PetscErrorCode keep(MPI_Comm /*comm*/, int /*line*/, const char * /*function*/, const char * /*file*/,
                             PetscErrorCode code, PetscErrorType type, const char *text, void *self) {
    auto &message = static_cast<QuietErrors *>(self)->message;
    if (type == PETSC_ERROR_INITIAL && message.empty() && text) message = text;
    return code;
  }

#if PetscDefined(USE_DEBUG) && !PetscDefined(HAVE_THREADSAFETY)
  // A callback without PetscFunctionBegin pops its callers' frames when it fails, and their returns would abort.
  PetscStack stack_ = petscstack;
#endif
};

// A legacy-stream launch is silently left out of a non-blocking stream's capture, but fails while a blocking one
// captures.
bool spoils_canary(const std::function<void()> &work) {
  const Stream canary(Stream::Kind::blocking);
  try {
    capture(canary.view(), work);
    return false;
  } catch (const Error &) {
    return true;
  }
}

}  // namespace

CapturedCallback::CapturedCallback(const DevicePtr &device, const CallbackSource &source) : device_(device) {
  const auto [input, output] = model_vectors(source);
  work_ = std::make_shared<Work>(device, local_size(input), local_size(output));
  input_ = vector_over(work_->input.data(), input);
  output_ = vector_over(work_->output.data(), output);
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

CapturedCallback::Attempt CapturedCallback::try_capture(const Reading &reading, const CallbackSource &source) {
  Attempt attempt;
  const Routing routing(source.stream);
  QuietErrors errors;
  cudaError_t cuda_error = cudaSuccess;
  bool has_begun = false;
  const auto call_and_keep_error = [&] {
    // All ranks call it or none, since in a debug PETSc even VecScale() is collective.
    has_begun = true;
    require(!on_any_rank(reading.comm(), false), Error::Kind::gpu, "another rank cannot capture");
    try {
      call(source);
    } catch (const PetscFailure &) {
      cuda_error = cudaGetLastError();
      unwind_interrupted_calls();
      throw Error(Error::Kind::state, errors.message);
    }
    cuda_error = cudaGetLastError();
  };
  // In this mode an allocation or a wait fails, rather than leaving the graph with memory that is gone.
  const auto probe = [&] {
    try {
      attempt.snapshot.emplace(capture(source.stream, call_and_keep_error, cudaStreamCaptureModeThreadLocal));
    } catch (const Error &error) {
      const bool is_legacy =
          cuda_error == cudaErrorStreamCaptureImplicit || contains(error.what(), "cudaErrorStreamCaptureImplicit");
      attempt.problem = is_legacy ? legacy_stream_problem
                                  : "it waits for the device or allocates (" + std::string(error.what()) +
                                        "); move that out of the callback";
    }
  };
  if (!reading.options.diagnoses_streams) {
    probe();
  } else if (spoils_canary(probe)) {
    attempt.problem = legacy_stream_problem;
  }
  if (!has_begun) on_any_rank(reading.comm(), true);
  if (attempt.problem.empty() && attempt.snapshot->copies_pageable_memory()) {
    attempt.problem = "it copies from or to pageable host memory, as VecMAXPY() does; keep the data on the device";
  }
  attempt.problem = first_text(reading.comm(), attempt.problem);
  return attempt;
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
  if (relative_difference(reading.comm(), replayed, values_of(output_)) <= 1e4 * epsilon) return "";
  return "its replay differs from a direct call, so some work is on the host or on another stream; launch all of it on "
         "the stream from MatShellGraphGetStream() (-shellgraph_diagnose_streams tests for the legacy stream)";
}

std::string CapturedCallback::refresh(const Reading &reading, const CallbackSource &source) {
  if (!run_directly(reading, source).empty()) {
    if (std::string hazard = run_directly(reading, source); !hazard.empty()) return hazard;
  }
  Attempt attempt = try_capture(reading, source);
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
    if (reading.callers_capture) {
      refresh_in_callers_capture(reading, source);
    } else if (refusal_ = refresh(reading, source); refusal_.empty()) {
      current_stamp_ = source.stamp;
    } else {
      refused_stamp_ = source.stamp;
      throw NotRecordable{refusal_};
    }
    refused_stamp_.reset();
  }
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
