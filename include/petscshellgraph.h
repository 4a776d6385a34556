/*
  shellgraph: PETSc solves and matrix-free operators as CUDA graphs.

  Most programs need no call from this header: link the library and pass -mat_type shellgraph.
*/
#pragma once

#include <petscdm.h>
#include <petscksp.h>
#include <petscsf.h>

#ifdef __cplusplus
#define SHELLGRAPH_EXTERN extern "C" __attribute__((visibility("default")))
#else
#define SHELLGRAPH_EXTERN extern __attribute__((visibility("default")))
#endif

#define MATSHELLGRAPH "shellgraph"

/* The same type as cudaStream_t, without needing CUDA's headers. */
typedef struct CUstream_st *ShellGraphStream;

/* Computes y from x, both ghosted local vectors. y is zero on entry. */
typedef PetscErrorCode MatShellGraphLocalFn(Mat A, Vec x, Vec y);

/* What -shellgraph_view prints, as counted on the calling rank. */
typedef struct {
  PetscInt64 solves;       /* Solves that ran as a recorded program */
  PetscInt64 stock_solves; /* Solves that were asked for but left to PETSc */
  PetscInt64 records;      /* Programs built */
  PetscInt64 updates;      /* Programs patched in place */
  PetscInt64 launches;     /* Graph launches, or replays on the other backends */
  PetscInt64 host_steps;   /* Operator, preconditioner, monitor and test callbacks that ran as host steps */
} ShellGraphCounters;

/*
  ShellGraphInitializePackage - Registers the plugin. Linking or -dll_append does this already, so it is for static
  builds and late loading. It may be called any number of times, and affects objects whose type is set after it.
*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphInitializePackage(void);

/* ShellGraphGetCounters - Gets the counters since PetscInitialize(). Not collective. */
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphGetCounters(ShellGraphCounters *counters);

/* ShellGraphGetMemoryUsage - Gets the bytes of device and pinned memory that the plugin holds on this rank. */
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphGetMemoryUsage(PetscInt64 *bytes);

/* ShellGraphView - Prints the counters, and the cause of each host step and stock solve, to an ASCII viewer. */
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphView(PetscViewer viewer);

/* ShellGraphHasGPU - Says whether this build and this machine can run the graph and stream backends. */
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphHasGPU(PetscBool *has);

/*
  MatCreateShellGraph - Creates a MATSHELL whose callbacks are captured. The arguments are MatCreateShell()'s.

  A callback must be linear, must not wait for the device or call MPI, and may be called any number of times. One
  that cannot be captured runs as a host step.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatCreateShellGraph(MPI_Comm comm, PetscInt m, PetscInt n, PetscInt M, PetscInt N,
                                                     void *ctx, Mat *A);

/* MatShellGraphEnable - Opts a matrix in. A MATSHELL becomes a captured shell; solves with any matrix are recorded. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphEnable(Mat A);

/* MatShellGraphGetStream - Gets the stream on which a captured shell's callbacks must launch. NULL without a GPU. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphGetStream(Mat A, ShellGraphStream *stream);

/* MatShellGraphSetStream - Makes a captured shell use the caller's stream, which must outlive that use. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetStream(Mat A, ShellGraphStream stream);

/*
  MatShellGraphSetStatic - Declares that the host values and addresses which the callbacks use stay as they are
  while the matrix's state does. The callbacks are then not captured again for each solve or assembly.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetStatic(Mat A, PetscBool is_static);

/* MatShellGraphSetUp - Warms up, captures and verifies the callbacks now rather than at first use. Collective. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetUp(Mat A);

/*
  MatShellGraphSetLocalOperation - Gives a captured shell its multiply as a map between a DM's local vectors. The
  plugin fetches the ghosts of x before it, and adds all of the local y to the owners after it. Collective.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetLocalOperation(Mat A, DM dm, MatShellGraphLocalFn *fn);

/* MatShellGraphSetLocalOperationSF - The same, where the roots of sf are the global vector and its leaves the local. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetLocalOperationSF(Mat A, PetscSF sf, MatShellGraphLocalFn *fn);

/*
  MatShellGraphSetKernel - Gives a captured shell its multiply as CUDA source text, which is compiled now: the body of
  a function that returns the local row i of the product. It sees i, the local sizes m and n, first_row, the local part
  of the input as x[], and the vectors and parameters that were named before this call.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernel(Mat A, const char source[]);

/* These name an argument of the kernel, or give it a new value, which needs no compilation and no new record. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernelVec(Mat A, const char name[], Vec v);
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernelParameter(Mat A, const char name[], PetscScalar value);

/*
  MatShellGraphComputeOperator - Replaces MatComputeOperator(), with the same arguments. Collective.

  With MATDENSECUDA it may be called while the shell's stream is capturing: each launch of that graph then fills D.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperator(Mat A, MatType type, Mat *D);
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorTranspose(Mat A, MatType type, Mat *D);

/*
  MatShellGraphComputeOperatorColored - Assembles a square operator as an AIJ matrix with one application for each
  colour of its columns. The operator must have no nonzeros outside the pattern, or the DM's matrix. Collective.
*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorColored(Mat A, Mat pattern, Mat *S);
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorColoredDM(Mat A, DM dm, Mat *S);

/* MatShellGraphUpdateOperator - Refills the result of one of the calls above, or any dense matrix, by replay. */
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphUpdateOperator(Mat A, Mat D);

/* PCShellGraphEnable - Has a PCSHELL's apply captured, under the same contract as a shell matrix's callbacks. */
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphEnable(PC pc);
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphGetStream(PC pc, ShellGraphStream *stream);
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphSetStream(PC pc, ShellGraphStream stream);

/*
  KSPShellGraphSolveAsync - Starts a solve on a stream, or on the plugin's own if that is NULL. Collective.

  Leave b, x and the operators alone until KSPShellGraphWait(), except from later work on the same stream. If the
  stream is capturing, the solve becomes part of that graph. A solve that needs the host blocks, or inside a capture
  is an error.
*/
SHELLGRAPH_EXTERN PetscErrorCode KSPShellGraphSolveAsync(KSP ksp, Vec b, Vec x, ShellGraphStream stream);

/* KSPShellGraphWait - Waits for that stream, and sets the reason, iteration count and norm of its latest solve. */
SHELLGRAPH_EXTERN PetscErrorCode KSPShellGraphWait(KSP ksp);
