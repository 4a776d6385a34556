#include "petsc/shell/cuda/captured_callback.hpp"

#include <petscdm.h>

#include "operators/callback.hpp"
#include "petsc/base/report.hpp"
#include "petsc/streams/cuda/observer.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "runtime/cuda/graph.hpp"

namespace shellgraph {

class CapturedCallback::Work final : public ForeignWork {
 public:
  Work(const DevicePtr &device, Index columns, Index rows) : input(device, columns), output(device, rows) {}

  void assign(Snapshot next) {
    if (snapshot_ && snapshot_->parameters() == next.parameters()) return;
    if (snapshot_ && snapshot_->attributes() != next.attributes()) instance_ = {};
    snapshot_.emplace(std::move(next));
    ++version_;
  }
  const Snapshot &snapshot() const { return *snapshot_; }

  void launch(StreamView stream) override {
    if (snapshot_->empty()) return;
    if (instantiated_version_ != version_) instance_.assign(snapshot_->graph());
    instantiated_version_ = version_;
    instance_.launch(stream);
  }
  bool fits_in_loop() const override { return snapshot_->fits_in_loop(); }
  void add_to(GraphTail &graph) override { snapshot_->add_to(graph); }
  std::uint64_t version() const override { return version_; }

  Buffer<Scalar> input, output;

 private:
  std::optional<Snapshot> snapshot_;
  ExecutableGraph instance_;
  std::uint64_t version_ = 0, instantiated_version_ = 0;
};

namespace {

constexpr int bytes_of_nan = 0xFF;
constexpr const char *not_finite_problem = "it gives NaN or Inf, so its replay cannot be verified";

Owned<Vec> vector_over(Scalar *array, Vec model) {
  PetscInt block_size = 1;
  PetscInt size = 0;
  DM dm = nullptr;
  SG_PETSC(VecGetBlockSize(model, &block_size));
  SG_PETSC(VecGetSize(model, &size));
  SG_PETSC(VecGetDM(model, &dm));
  Owned<Vec> v;
  SG_PETSC(
      ranks_of(comm_of(model)) == 1
          ? VecCreateSeqCUDAWithArray(comm_of(model), block_size, size, theirs(array), v.out())
          : VecCreateMPICUDAWithArray(comm_of(model), block_size, local_size(model), size, theirs(array), v.out()));
  if (dm) SG_PETSC(VecSetDM(v, dm));
  return v;
}

// A function that is not linear is tried near its base point.
void load_trial_input(const DevicePtr &device, Vec base_point, unsigned seed, Buffer<Scalar> &input) {
  constexpr Real spread = 0.01;
  const auto size = static_cast<Index>(input.size());
  const Buffer<Scalar> random = random_on(device, size, seed);
  if (!base_point) return device->start_copy(input.data(), random.data(), size * sizeof(Scalar), device->stream());
  copy_from_vec(*device, base_point, input.data());
  perturb(*device, size, spread, random.data(), input.data());
}

}  // namespace

// A copy of what the work's buffers hold, which a running program may still need.
class CapturedCallback::SavedVectors {
 public:
  explicit SavedVectors(const CapturedCallback &callback) : device_(callback.device()), work_(*callback.work_) {
    together(callback.comm(), [&] {
      input_ = Buffer<Scalar>(callback.ranks_->device(), work_.input.size());
      output_ = Buffer<Scalar>(callback.ranks_->device(), work_.output.size());
      copy(work_.input, input_);
      copy(work_.output, output_);
    });
  }

  void restore() {
    copy(input_, work_.input);
    copy(output_, work_.output);
  }

 private:
  void copy(const Buffer<Scalar> &from, const Buffer<Scalar> &to) const {
    device_.copy(to.data(), from.data(), from.size() * sizeof(Scalar));
  }

  const Device &device_;
  Work &work_;
  Buffer<Scalar> input_, output_;
};

CapturedCallback::CapturedCallback(const CommunicatorPtr &ranks, const CallbackSource &source)
    : ranks_(ranks), source_(source) {
  const auto models = model_vectors(source);
  together(comm(), [&] {
    work_ = std::make_shared<Work>(ranks->device(), local_size(models.first), local_size(models.second));
  });
  input_ = vector_over(work_->input.data(), models.first);
  output_ = vector_over(work_->output.data(), models.second);
}

void CapturedCallback::call() {
  unlock(input_);
  // Marking both as written keeps PETSc from using a cached norm or a host copy of either.
  array_to_write(device(), input_, false);
  array_to_write(device(), output_, false);
  SG_PETSC(source_.call(input_, output_));
}

std::string CapturedCallback::run_directly() {
  std::string hazard;
  together(comm(), [&] {
    Event event;
    event.order(device().stream(), source_.stream);
    {
      const Routing routing(source_.stream);
      take_observed_hazard();
      call();
      hazard = take_observed_hazard();
    }
    event.order(source_.stream, device().stream());
  });
  return first_text(comm(), hazard);
}

TrialCapture CapturedCallback::try_capture() {
  constexpr int most_tries = 4;
  for (int tries = 1;; ++tries) {
    TrialCapture attempt(comm_of(source_.like), source_.stream, diagnoses_streams_, [&] { call(); });
    if (!attempt.may_have_been_disturbed || tries == most_tries) return attempt;
    run_directly();
  }
}

void CapturedCallback::accept(TrialCapture &attempt) {
  together(comm(), [&] { attempt.snapshot->keep_temporaries(device().stream()); });
  work_->assign(std::move(*attempt.snapshot));
}

// The replay goes first and on fresh input, so that it cannot profit from what a direct call left behind.
std::string CapturedCallback::verify() {
  const DevicePtr &device = ranks_->device();
  const Index rows = local_size(output_);
  Buffer<Scalar> replayed;
  together(comm(), [&] {
    synchronize_gpu();
    replayed = Buffer<Scalar>(device, rows);
    load_trial_input(device, source_.base_point, Hash().add(id_of(input_.get())).add(++trials_).value(), work_->input);
    SG_CUDA(cudaMemsetAsync(work_->output.data(), bytes_of_nan, rows * sizeof(Scalar), device->stream()));
    work_->launch(device->stream());
    device->start_copy(replayed.data(), work_->output.data(), rows * sizeof(Scalar), device->stream());
    SG_CUDA(cudaMemsetAsync(work_->output.data(), 0, rows * sizeof(Scalar), device->stream()));
    synchronize_gpu();
  });
  run_directly();
  Largest largest{};
  const Scalar *direct = nullptr;
  together(comm(), [&] {
    direct = array_to_read(*device, output_);  // The call may have left it on the host.
    synchronize_gpu();
    largest = compare_vectors(device, rows, replayed.data(), direct);
  });
  if (std::islessequal(relative_difference(comm(), largest), 1e4 * epsilon)) return "";
  together(comm(), [&] { largest = compare_vectors(device, rows, direct, direct); });
  if (on_any_rank(comm(), std::isinf(largest.expected))) return not_finite_problem;
  if (source_.has_branches) return "its columns differ when they run side by side, so it is not re-entrant";
  return "its replay differs from a direct call, so some work is on the host or on another stream; launch all of it on "
         "the stream from MatShellGraphGetStream() (-shellgraph_diagnose_streams tests for the legacy stream)";
}

// A direct call comes before each capture, since a capture runs nothing, and the callback may have lazy work to do,
// such as uploading a changed vector. One also comes last: an event that was last recorded in a capture cannot be read.
std::string CapturedCallback::refresh() {
  if (source_.base_point) together(comm(), [&] { copy_from_vec(device(), source_.base_point, work_->input.data()); });
  if (!run_directly().empty()) {
    if (std::string hazard = run_directly(); !hazard.empty()) return hazard;
  }
  TrialCapture attempt = try_capture();
  if (!attempt.problem.empty()) return attempt.problem;

  // A callback may skip work at one call and not at the next. So a capture with different kernels is accepted only when
  // the next capture has the same ones.
  std::optional<std::uint64_t> shape = std::exchange(verified_shape_, std::nullopt);
  for (int tries = 0; on_any_rank(comm(), attempt.snapshot->shape() != shape); ++tries) {
    if (tries == 2) return "it launches different work from call to call; make every call the same";
    if (tries == 0) ++new_shapes_;
    shape = attempt.snapshot->shape();
    run_directly();
    attempt = try_capture();
    if (!attempt.problem.empty()) return attempt.problem;
  }
  accept(attempt);
  // Even a known shape is verified, since work that the callback has begun to put on another stream leaves no trace in
  // it.
  std::string problem = verify();
  if (problem.empty()) verified_shape_ = shape;
  return problem;
}

// While the application is capturing, no GPU work can run, so the callback cannot be verified. If it launches on the
// stream that is being captured, this one call also stays in the application's graph.
void CapturedCallback::refresh_in_callers_capture() {
  together(comm(), [&] {
    device().wait();
    const Routing routing(source_.stream);
    const auto work = [&] { call(); };
    Snapshot snapshot = is_capturing(source_.stream) ? Snapshot::of_part_of_capture(source_.stream, work)
                                                     : Snapshot(capture(source_.stream, work));
    require(
        !snapshot.copies_pageable_memory(), Error::Kind::state,
        "The callback copies pageable host memory inside the caller's capture; call MatShellGraphSetUp() before it");
    if (snapshot.shape() != verified_shape_) {
      note_cause(
          "not verified",
          source_.name + ": it was first captured inside the caller's capture; call MatShellGraphSetUp() before");
    }
    work_->assign(std::move(snapshot));
  });
}

OperatorPtr CapturedCallback::repeated_call(StreamView callers_capture) {
  const auto code = [this, work = work_, callers_capture](const Scalar *x, Scalar *y) {
    device().start_copy(work->input.data(), x, work->input.size() * sizeof(Scalar), callers_capture);
    {
      const Routing outer(callers_capture);
      const Routing inner(source_.stream);
      call();
    }
    device().start_copy(y, work->output.data(), work->output.size() * sizeof(Scalar), callers_capture);
  };
  return std::make_shared<CallbackOperator>(local_size(output_), local_size(input_), CallbackOperator::Step::device,
                                            code);
}

OperatorPtr CapturedCallback::record(Reading &reading, const CallbackSource &source) {
  source_ = source;
  diagnoses_streams_ = reading.options().diagnoses_streams;
  const bool is_refused = refused_stamp_ == source.stamp;
  // Temporary arrays are kept only until the next capture, which the caller's graph may outlive.
  const bool is_current = source.is_static && current_stamp_ == source.stamp &&
                          !(reading.callers_capture() && work_->snapshot().has_temporaries());
  if (reading.is_first_look_at(this) && reading.any_rank(!is_refused && !is_current)) {
    const Phase phase(Phase::update, object(source.like));
    current_stamp_.reset();
    refused_stamp_.reset();
    refusal_.clear();
    if (reading.callers_capture()) {
      refresh_in_callers_capture();
    } else if (refusal_ = refresh(); refusal_.empty()) {
      current_stamp_ = source.stamp;
    } else if (refusal_ != not_finite_problem) {  // NaN may go away with new data, so that refusal is not kept.
      refused_stamp_ = source.stamp;
    }
  }
  if (!refusal_.empty()) throw NotRecordable{refusal_};
  if (reading.callers_capture() && reading.any_rank(!work_->fits_in_loop())) {
    reading.repeats_callback = true;
    return repeated_call(reading.callers_capture());
  }
  if (!reading.callers_capture()) {
    // A direct call would come after what the application has queued on that stream.
    Event().order(source.stream, device().stream());
    reading.note_replayed(shared_from_this());
  }
  const Hash structure = Hash().add(work_->fits_in_loop()).add(work_->snapshot().attributes());
  return op_.get(reading, structure, [&] {
    return std::make_shared<ForeignOperator>(local_size(output_), local_size(input_), work_->input.data(),
                                             work_->output.data(), work_);
  });
}

// The identity is made of counts rather than addresses, so that it changes on all ranks at the same time.
std::uint64_t CapturedCallback::identity() const { return Hash().add(id_of(input_.get())).add(new_shapes_).value(); }

bool CapturedCallback::captures_the_same() {
  const TrialCapture attempt = try_capture();
  return attempt.problem.empty() && !on_any_rank(comm(), attempt.snapshot->shape() != work_->snapshot().shape());
}

bool CapturedCallback::replays_correctly() {
  SavedVectors saved(*this);
  const std::string problem = verify();
  saved.restore();
  return problem.empty();
}

void CapturedCallback::call_directly() {
  SavedVectors saved(*this);
  run_directly();
  saved.restore();
}

void CapturedCallback::refuse(const std::string &cause) {
  refusal_ = cause;
  refused_stamp_ = source_.stamp;
  current_stamp_.reset();
}

}  // namespace shellgraph
