#include "petsc/shell/cuda/trial_capture.hpp"

#include "comm/together.hpp"
#include "petsc/base/python.hpp"
#include "petsc/base/quiet_errors.hpp"
#include "petsc/streams/cuda/observer.hpp"
#include "petsc/streams/routing.hpp"
#include "runtime/cuda/graph.hpp"

namespace shellgraph {
namespace {

constexpr const char *legacy_stream_problem =
    "it uses the legacy stream; launch on the stream from MatShellGraphGetStream()";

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

// A debug PETSc checks even VecScale()'s arguments with a reduction, so other ranks may be waiting there for a rank
// whose trial has failed. That check fails when it meets a different reduction. So this repeats a reduction of its own
// until all ranks have arrived here.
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
  bool is_own_fault = false;
  const auto call_and_keep_error = [&] {
    try {
      callback();
    } catch (const PetscFailure &) {
      cuda_error = cudaGetLastError();
      was_freed = contains(errors.message, "Allreduce() called");
      unwind_interrupted_calls();
      drop_python_exception();
      throw Error(Error::Kind::state, errors.message);
    } catch (const ApplicationException &) {  // Thrust, for one, throws when it cannot wait for the stream.
      cuda_error = cudaGetLastError();
      unwind_interrupted_calls();
      throw Error(Error::Kind::state, "it threw an exception while it was being captured");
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
      is_own_fault = is_legacy || cuda_error == cudaErrorStreamCaptureUnsupported ||
                     contains(error.what(), "cudaErrorStreamCaptureUnsupported");
      problem = is_legacy ? legacy_stream_problem
                          : "it waits for the device or allocates (" + std::string(error.what()) +
                                "); move that out of the callback" +
                                (is_own_fault ? "" : ", and keep other threads from waiting for the device meanwhile");
    }
  };
  if (!uses_canary) {
    trial();
  } else if (spoils_canary(trial)) {
    problem = legacy_stream_problem;
  }
  free_ranks_from_argument_checks(comm);
  if (problem.empty() && snapshot->copies_pageable_memory()) {
    problem = "it copies from or to pageable host memory, as VecMAXPY() does; keep the data on the device";
    is_own_fault = true;
  }
  if (!on_any_rank(comm, !problem.empty())) return;
  may_have_been_disturbed = !on_any_rank(comm, is_own_fault);
  const std::string first_cause = first_text(comm, was_freed ? "" : problem);
  problem = first_cause.empty() ? first_text(comm, problem) : first_cause;
}

}  // namespace shellgraph
