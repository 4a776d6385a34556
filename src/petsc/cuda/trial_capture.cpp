#include "petsc/cuda/trial_capture.hpp"

#include "comm/together.hpp"
#include "petsc/cuda/observer.hpp"
#include "petsc/routing.hpp"

namespace shellgraph {
namespace {

constexpr const char *legacy_stream_problem =
    "it uses the legacy stream; launch on the stream from MatShellGraphGetStream()";

// A trial may fail, and that is no error of the application's. This keeps the first message instead of printing it.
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

PetscErrorCode reduce_nothing(MPI_Comm comm) {
  constexpr int count = 11;  // Unlike any check's.
  int nothing[count] = {};
  PetscFunctionBegin;
  PetscCallMPI(MPIU_Allreduce(MPI_IN_PLACE, nothing, count, MPI_INT, MPI_MAX, comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// A debug PETSc checks even VecScale()'s arguments collectively, so ranks may wait there for one whose trial has
// failed. Such a check fails where it meets another reduction, so each round frees them, until all have come here.
void free_ranks_from_argument_checks(MPI_Comm comm) {
  while (PetscDefined(USE_DEBUG) && reduce_nothing(comm) != PETSC_SUCCESS) continue;
}

}  // namespace

TrialCapture::TrialCapture(MPI_Comm comm, cudaStream_t stream, bool uses_canary,
                           const std::function<void()> &callback) {
  const Routing routing(stream);
  QuietErrors errors;
  cudaError_t cuda_error = cudaSuccess;
  bool was_freed = false;
  const auto call_and_keep_error = [&] {
    try {
      callback();
    } catch (const PetscFailure &) {
      cuda_error = cudaGetLastError();
      was_freed = contains(errors.message, "Allreduce() called");
      unwind_interrupted_calls();
      throw Error(Error::Kind::state, errors.message);
    }
    cuda_error = cudaGetLastError();
  };
  // In this mode an allocation or a wait fails, rather than leaving the graph with memory that is gone.
  const auto trial = [&] {
    try {
      snapshot.emplace(capture(stream, call_and_keep_error, cudaStreamCaptureModeThreadLocal));
    } catch (const Error &error) {
      const bool is_legacy =
          cuda_error == cudaErrorStreamCaptureImplicit || contains(error.what(), "cudaErrorStreamCaptureImplicit");
      problem = is_legacy ? legacy_stream_problem
                          : "it waits for the device or allocates (" + std::string(error.what()) +
                                "); move that out of the callback";
    }
  };
  if (!uses_canary) {
    trial();
  } else if (spoils_canary(trial)) {
    problem = legacy_stream_problem;
  }
  free_ranks_from_argument_checks(comm);
  if (problem.empty() && snapshot->copies_pageable_memory())
    problem = "it copies from or to pageable host memory, as VecMAXPY() does; keep the data on the device";
  if (!on_any_rank(comm, !problem.empty())) return;
  const std::string first_cause = first_text(comm, was_freed ? "" : problem);
  problem = first_cause.empty() ? first_text(comm, problem) : first_cause;
}

}  // namespace shellgraph
