/*
  shellgraph: PETSc solves and matrix-free operators as CUDA graphs.

  Most programs need no call from this header: link the library and pass -mat_type shellgraph.
*/
#pragma once

#include <petscdm.h>
#include <petscksp.h>
#include <petscsf.h>

#define SHELLGRAPH_VERSION_MAJOR 0
#define SHELLGRAPH_VERSION_MINOR 1
#define SHELLGRAPH_VERSION_SUBMINOR 0
/* Whether this header is of the given version or a later one, like PETSC_VERSION_GE(). */
#define SHELLGRAPH_VERSION_GE(major, minor, subminor)                                                    \
  (SHELLGRAPH_VERSION_MAJOR * 1000000 + SHELLGRAPH_VERSION_MINOR * 1000 + SHELLGRAPH_VERSION_SUBMINOR >= \
   (major)*1000000 + (minor)*1000 + (subminor))

#ifdef __cplusplus
#define SHELLGRAPH_EXTERN extern "C" __attribute__((visibility("default")))
#else
#define SHELLGRAPH_EXTERN extern __attribute__((visibility("default")))
#endif

/*MC
  MATSHELLGRAPH - "shellgraph", a matrix with which solves are recorded once and then replayed

  Options Database Key:
. -mat_type shellgraph - opts the matrix in, and keeps its entries

  Level: beginner

  Note:
  A matrix with entries stays an AIJ matrix, and reports that type. A `MATSHELL` becomes a captured shell.

.seealso: `MatShellGraphEnable()`, `MatCreateShellGraph()`
M*/
#define MATSHELLGRAPH "shellgraph"

/*MC
  PCGAMGSHELLGRAPH - "shellgraph", a type of `PCGAMG` whose smoothed aggregation runs on the GPU

  Options Database Key:
. -pc_gamg_type shellgraph - builds the levels on the GPU, and records the solves

  Level: intermediate

  Notes:
  The aggregates differ from those of `PCGAMGAGG`, and so may the iteration counts. That type's usual options and
  setters apply, and one that does not is an error.

  Without a GPU, or with too little memory, `PCGAMGAGG` takes over and says so.

.seealso: `PCGAMGSetType()`, `MATSHELLGRAPH`
M*/
#define PCGAMGSHELLGRAPH "shellgraph"

/*MC
  PCSHELLGRAPHAMG - "shellgraphamg", classical algebraic multigrid whose levels are built on the GPU

  Options Database Keys:
+ -pc_type shellgraphamg                   - builds the levels on the GPU, and records the solves
. -pc_shellgraphamg_threshold t            - a coupling is strong from this fraction of a row's largest
. -pc_shellgraphamg_max_row_sum s          - a row whose sum exceeds this fraction of its diagonal is only smoothed
. -pc_shellgraphamg_max_interp_entries n   - the entries that a row of an interpolation keeps
. -pc_shellgraphamg_truncation f           - smaller weights than this fraction of a row's largest are dropped
. -pc_shellgraphamg_aggressive_levels n    - the levels that are coarsened twice
. -pc_shellgraphamg_unknowns n             - the unknowns of a node, which by default is the matrix's block size
. -pc_shellgraphamg_nodal                  - coarsens whole nodes
. -pc_shellgraphamg_max_levels n           - limits the levels
- -pc_shellgraphamg_coarse_size n          - a level with at most so many rows is solved directly

  Level: intermediate

  Notes:
  It coarsens by PMIS, interpolates by the extended+i rule, and smooths by Chebyshev's iteration with l1-Jacobi. It is a
  `PCMG`, so the `-pc_mg_`, `-mg_levels_` and `-mg_coarse_` options apply. Without a GPU, the CPU builds the levels.

  `-shellgraph_multigrid` puts it in the place of hypre's BoomerAMG.

.seealso: `PCSetType()`, `PCMG`, `PCGAMGSHELLGRAPH`
M*/
#define PCSHELLGRAPHAMG "shellgraphamg"

/* The same type as cudaStream_t, without needing CUDA's headers. */
typedef struct CUstream_st *ShellGraphStream;

/* Computes y from x, both ghosted local vectors. y is zero on entry. */
typedef PetscErrorCode MatShellGraphLocalFn(Mat A, Vec x, Vec y);

/* Computes Y = A X, where X and Y are dense. */
typedef PetscErrorCode MatShellGraphBlockFn(Mat A, Mat X, Mat Y);

/* What -shellgraph_view prints, as counted on the calling rank. */
typedef struct {
  PetscInt64 solves;       /* Solves that ran as a recorded program */
  PetscInt64 stock_solves; /* Solves that were asked for but left to PETSc */
  PetscInt64 records;      /* Programs built */
  PetscInt64 updates;      /* Programs patched in place */
  PetscInt64 launches;     /* Graph launches, or replays on the other backends */
  PetscInt64 host_steps;   /* Operator, preconditioner, monitor and test callbacks that ran as host steps */
} ShellGraphCounters;

/*@C
  ShellGraphInitializePackage - Registers the plugin with PETSc

  Logically Collective

  Level: developer

  Note:
  Linking the library or `-dll_append` does this already, so the call is for static builds and late loading. It may be
  made any number of times, and affects all solvers, and the matrices whose type is set after it.

.seealso: `MATSHELLGRAPH`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphInitializePackage(void);

/*@C
  ShellGraphWrapPythonFunction - Makes a callback of a Python function, for the Python package

  Not Collective

  Input Parameter:
. callable - a `PyObject *` that takes three addresses as integers, and lives as long as the process

  Output Parameter:
. fn - the callback. It fails if the function raises an exception, and leaves that pending

  Level: developer

  Note:
  A process can have eight.

.seealso: `ShellGraphInitializePackage()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphWrapPythonFunction(void *callable,
                                                              PetscErrorCode (**fn)(void *, void *, void *));

/*@C
  ShellGraphGetCounters - Gets what the plugin has done on this rank since `PetscInitialize()`

  Not Collective

  Output Parameter:
. counters - the counts

  Level: intermediate

.seealso: `ShellGraphView()`, `ShellGraphGetMemoryUsage()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphGetCounters(ShellGraphCounters *counters);

/*@C
  ShellGraphGetMemoryUsage - Gets how much device and pinned memory the plugin holds on this rank

  Not Collective

  Output Parameter:
. bytes - the amount

  Level: intermediate

.seealso: `ShellGraphGetCounters()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphGetMemoryUsage(PetscInt64 *bytes);

/*@C
  ShellGraphView - Prints the counters, the causes of fallbacks, and each solver's tree and times

  Collective

  Input Parameter:
. viewer - an ASCII viewer, or `NULL` for standard output

  Options Database Key:
. -shellgraph_view - prints this in `PetscFinalize()`

  Level: beginner

.seealso: `ShellGraphGetCounters()`, `KSPView()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphView(PetscViewer viewer);

/*@C
  ShellGraphGetReport - Gets what `ShellGraphView()` would print for this rank, as JSON

  Not Collective

  Output Parameter:
. json - the text, which lasts until the next call

  Options Database Key:
. -shellgraph_json file - writes the first rank's text in `PetscFinalize()`

  Level: intermediate

.seealso: `ShellGraphView()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphGetReport(const char *json[]);

/*@C
  ShellGraphCheck - Checks PETSc, MPI, the GPUs and MPS, tries a solve, and prints what to mend

  Collective on `PETSC_COMM_WORLD`

  Input Parameter:
. viewer - an ASCII viewer, or `NULL` for standard output

  Output Parameter:
. is_ready - whether nothing needs mending

  Level: beginner

  Note:
  The command `shellgraph check` calls this.

.seealso: `ShellGraphHasGPU()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphCheck(PetscViewer viewer, PetscBool *is_ready);

/*@C
  ShellGraphHasGPU - Says whether this build and this machine can run the graph and stream backends

  Not Collective

  Output Parameter:
. has - the answer

  Level: intermediate

.seealso: `ShellGraphView()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode ShellGraphHasGPU(PetscBool *has);

/*@C
  MatCreateShellGraph - Creates a captured shell: a `MATSHELL` whose callbacks become part of recorded programs

  Collective

  Input Parameters:
+ comm - the communicator
. m    - the number of local rows, or `PETSC_DECIDE`
. n    - the number of local columns, or `PETSC_DECIDE`
. M    - the number of global rows, or `PETSC_DETERMINE`
. N    - the number of global columns, or `PETSC_DETERMINE`
- ctx  - the context for `MatShellGetContext()`

  Output Parameter:
. A - the matrix

  Level: intermediate

  Note:
  A callback must be linear, must not wait for the device or call MPI, and may be called any number of times. One that
  cannot be captured runs as a host step.

.seealso: `MatCreateShell()`, `MatShellGraphEnable()`, `MatShellGraphGetStream()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatCreateShellGraph(MPI_Comm comm, PetscInt m, PetscInt n, PetscInt M, PetscInt N,
                                                     void *ctx, Mat *A);

/*@C
  MatShellGraphEnable - Has the solves with a matrix recorded

  Logically Collective

  Input Parameter:
. A - the matrix. A `MATSHELL` becomes a captured shell

  Level: beginner

.seealso: `MATSHELLGRAPH`, `MatCreateShellGraph()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphEnable(Mat A);

/*@C
  MatShellGraphDisable - Leaves the solves with a matrix to PETSc again, until `MatShellGraphEnable()`

  Logically Collective

  Input Parameter:
. A - the matrix

  Level: beginner

  Note:
  This also overrides `-mat_type shellgraph` and the launcher. A solver that is asked for itself, as by
  `-ksp_shellgraph` or through its other matrix, is still recorded.

.seealso: `MatShellGraphEnable()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphDisable(Mat A);

/*@C
  MatShellGraphEnableFunction - Has the solves with a `MATMFFD` or a `MATPYTHON` recorded, and opts its function in to
  capture

  Logically Collective

  Input Parameter:
. A - a `MATMFFD`, such as one from `MatCreateSNESMF()`, or a `MATPYTHON`

  Level: intermediate

  Notes:
  The function must keep the contract of a captured shell's callback, except that a `MATMFFD`'s need not be linear. It
  launches its kernels on the stream from `MatShellGraphGetStream()`. One that cannot be captured runs as a host step.

  `SNESGetNumberFunctionEvals()` counts the calls of the function, and not the replays of its work.

.seealso: `MATMFFD`, `MatCreateSNESMF()`, `MatShellGraphEnable()`, `MatShellGraphGetStream()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphEnableFunction(Mat A);

/*@C
  MatShellGraphGetStream - Gets the stream on which a captured shell's callbacks must launch their kernels

  Not Collective

  Input Parameter:
. A - a captured shell, or a matrix after `MatShellGraphEnableFunction()`

  Output Parameter:
. stream - the stream, which is `NULL` without a GPU

  Level: intermediate

.seealso: `MatShellGraphSetStream()`, `MatCreateShellGraph()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphGetStream(Mat A, ShellGraphStream *stream);

/*@C
  MatShellGraphSetStream - Makes a shell use the caller's stream

  Logically Collective

  Input Parameters:
+ A      - a shell or a `MATPYTHON`, which this opts in
- stream - a stream that outlives this use, and is not a default stream

  Level: advanced

.seealso: `MatShellGraphGetStream()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetStream(Mat A, ShellGraphStream stream);

/*@C
  MatShellGraphSetStatic - Declares that a shell's callbacks do the same for as long as the matrix's state is the same

  Logically Collective

  Input Parameters:
+ A         - a shell, which this opts in
- is_static - whether the host values and the addresses that they use stay as they are

  Level: advanced

  Note:
  The callbacks are then not captured again for each solve or assembly.

.seealso: `MatShellGraphSetUp()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetStatic(Mat A, PetscBool is_static);

/*@C
  MatShellGraphSetReentrant - Declares that several calls of a shell's multiply may run on the GPU at the same time

  Logically Collective

  Input Parameters:
+ A            - a shell, which this opts in
- is_reentrant - whether a call writes to nothing but its result

  Level: advanced

  Note:
  An assembly then runs its columns on parallel branches of the graph. If their results differ from those of calls in
  turn, it goes back to single columns, and `-shellgraph_view` says so.

.seealso: `MatShellGraphSetBlockMultiply()`, `MatShellGraphComputeOperator()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetReentrant(Mat A, PetscBool is_reentrant);

/*@C
  MatShellGraphSetBlockMultiply - Gives a shell a multiply for many columns at once, in addition to `MATOP_MULT`

  Logically Collective

  Input Parameters:
+ A  - a shell, which this opts in
- fn - computes Y = A X under the contract of a captured shell's callback, or `NULL` for none

  Level: intermediate

  Notes:
  Assembly and `MatMatMult()` apply it to panels of columns. X and Y are `MATDENSECUDA` if the shell has CUDA
  vectors, and otherwise `MATDENSE`. Their leading dimensions are their local numbers of rows.

  A product from `MatShellSetMatProductOperation()` for such matrices serves in the same way.

.seealso: `MatShellGraphSetReentrant()`, `MatShellGraphComputeOperator()`, `MatShellSetMatProductOperation()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetBlockMultiply(Mat A, MatShellGraphBlockFn *fn);

/*@C
  MatShellGraphSetUp - Warms up, captures and verifies a shell's callbacks now rather than at their first use

  Collective

  Input Parameter:
. A - the matrix

  Level: advanced

  Note:
  Call it before the shell is used inside a capture of your own, where nothing can be verified.

.seealso: `MatShellGraphSetStatic()`, `MatShellGraphComputeOperator()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetUp(Mat A);

/*@C
  MatShellGraphSetLocalOperation - Gives a shell its multiply as a map between a `DM`'s local vectors

  Collective

  Input Parameters:
+ A  - a shell, which this opts in
. dm - has a global vector with the layout of the matrix
- fn - computes the local y from the local x

  Level: intermediate

  Note:
  The plugin fetches the ghosts of x before the call, and adds all of the local y to the owners after it.

.seealso: `MatShellGraphSetLocalOperationSF()`, `MatShellGraphSetKernel()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetLocalOperation(Mat A, DM dm, MatShellGraphLocalFn *fn);

/*@C
  MatShellGraphSetLocalOperationSF - Gives a shell its multiply as a map between the leaves of a `PetscSF`

  Collective

  Input Parameters:
+ A  - a shell, which this opts in
. sf - its roots are the global vector, and its leaves the local one
- fn - computes the local y from the local x

  Level: advanced

.seealso: `MatShellGraphSetLocalOperation()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetLocalOperationSF(Mat A, PetscSF sf, MatShellGraphLocalFn *fn);

/*@C
  MatShellGraphSetKernel - Gives a shell its multiply as CUDA source text, which is compiled now

  Collective

  Input Parameters:
+ A      - a shell, which this opts in
- source - the body of a function that returns the local row i of the product

  Level: intermediate

  Note:
  The text sees i, the local sizes m and n, first_row, the local part of the input as x[], and the vectors and
  parameters that were named before this call.

.seealso: `MatShellGraphSetKernelVec()`, `MatShellGraphSetKernelParameter()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernel(Mat A, const char source[]);

/*@C
  MatShellGraphSetKernelVec - Names an array of a shell's kernel, or replaces it

  Logically Collective

  Input Parameters:
+ A    - a shell, which this opts in
. name - the name in the source text
- v    - the vector whose local part the kernel reads

  Level: intermediate

  Note:
  A new value needs no compilation and no new recording.

.seealso: `MatShellGraphSetKernel()`, `MatShellGraphSetKernelParameter()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernelVec(Mat A, const char name[], Vec v);

/*@C
  MatShellGraphSetKernelParameter - Names a scalar of a shell's kernel, or changes it

  Logically Collective

  Input Parameters:
+ A     - a shell, which this opts in
. name  - the name in the source text
- value - its value

  Level: intermediate

  Note:
  A new value needs no compilation and no new recording.

.seealso: `MatShellGraphSetKernel()`, `MatShellGraphSetKernelVec()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphSetKernelParameter(Mat A, const char name[], PetscScalar value);

/*@C
  MatShellGraphComputeOperator - Computes the entries of an operator, as `MatComputeOperator()` does, by replaying its
  multiply

  Collective

  Input Parameters:
+ A    - the operator
- type - the type of the result, or `NULL` for `MATDENSE`

  Output Parameter:
. D - a new matrix with the entries

  Level: intermediate

  Note:
  With `MATDENSECUDA` it may be called while the shell's stream is capturing. Each launch of that graph then fills D.

.seealso: `MatShellGraphComputeOperatorTranspose()`, `MatShellGraphComputeOperatorColored()`,
          `MatShellGraphUpdateOperator()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperator(Mat A, MatType type, Mat *D);

/*@C
  MatShellGraphComputeOperatorTranspose - Computes the entries of an operator's transpose

  Collective

  Input Parameters:
+ A    - the operator
- type - the type of the result, or `NULL` for `MATDENSE`

  Output Parameter:
. D - a new matrix with the entries

  Level: advanced

.seealso: `MatShellGraphComputeOperator()`, `MatComputeOperatorTranspose()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorTranspose(Mat A, MatType type, Mat *D);

/*@C
  MatShellGraphComputeOperatorColored - Assembles a sparse operator, with one multiply for each colour of its columns

  Collective

  Input Parameters:
+ A       - a square operator
- pattern - a matrix with a place for each nonzero of the operator

  Output Parameter:
. S - a new AIJ matrix with the entries

  Level: advanced

.seealso: `MatShellGraphComputeOperatorColoredDM()`, `MatShellGraphUpdateOperator()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorColored(Mat A, Mat pattern, Mat *S);

/*@C
  MatShellGraphComputeOperatorColoredDM - Assembles a sparse operator that has the pattern of a `DM`'s matrix

  Collective

  Input Parameters:
+ A  - a square operator
- dm - its matrix has a place for each nonzero of the operator

  Output Parameter:
. S - a new AIJ matrix with the entries

  Level: advanced

.seealso: `MatShellGraphComputeOperatorColored()`, `DMCreateMatrix()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphComputeOperatorColoredDM(Mat A, DM dm, Mat *S);

/*@C
  MatShellGraphUpdateOperator - Refills a matrix with an operator's present entries

  Collective

  Input Parameters:
+ A - the operator
- D - a dense matrix, or the result of one of the calls that compute an operator

  Level: advanced

.seealso: `MatShellGraphComputeOperator()`, `MatShellGraphComputeOperatorColored()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode MatShellGraphUpdateOperator(Mat A, Mat D);

/*@C
  PCShellGraphEnable - Has the apply of a `PCSHELL` or a `PCPYTHON` captured

  Logically Collective

  Input Parameter:
. pc - the preconditioner

  Level: intermediate

  Note:
  The callback has the same duties as a captured shell's.

.seealso: `PCShellGraphGetStream()`, `MatCreateShellGraph()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphEnable(PC pc);

/*@C
  PCShellGraphGetStream - Gets the stream on which a `PCSHELL`'s apply must launch its kernels

  Not Collective

  Input Parameter:
. pc - a preconditioner that has opted in

  Output Parameter:
. stream - the stream, which is `NULL` without a GPU

  Level: intermediate

.seealso: `PCShellGraphEnable()`, `PCShellGraphSetStream()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphGetStream(PC pc, ShellGraphStream *stream);

/*@C
  PCShellGraphSetStream - Makes a `PCSHELL` use the caller's stream

  Logically Collective

  Input Parameters:
+ pc     - the preconditioner, which this opts in
- stream - a stream that outlives this use, and is not a default stream

  Level: advanced

.seealso: `PCShellGraphGetStream()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode PCShellGraphSetStream(PC pc, ShellGraphStream stream);

/*@C
  KSPShellGraphSolveAsync - Starts a solve on a stream, and returns without waiting for it

  Collective

  Input Parameters:
+ ksp    - the solver
. b      - the right-hand side
. x      - the guess, if the solver takes one, and later the solution
- stream - the stream, or `NULL` for the plugin's own

  Level: advanced

  Notes:
  Leave b, x and the operators alone until `KSPShellGraphWait()`, except from later work on the same stream.

  On one rank, the solves of different solvers on different streams overlap, and may share an assembled matrix.

  If the stream is capturing, the solve becomes part of that graph. A solve that needs the host blocks, or inside a
  capture is an error.

.seealso: `KSPShellGraphWait()`, `KSPSolve()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode KSPShellGraphSolveAsync(KSP ksp, Vec b, Vec x, ShellGraphStream stream);

/*@C
  KSPShellGraphWait - Waits for a solver's asynchronous solves, and sets its reason, iteration count and norm

  Collective

  Input Parameter:
. ksp - the solver

  Level: advanced

  Note:
  These are the results of the first solve that has failed since the last wait, or else of the latest one.

.seealso: `KSPShellGraphSolveAsync()`, `KSPGetConvergedReason()`
@*/
SHELLGRAPH_EXTERN PetscErrorCode KSPShellGraphWait(KSP ksp);
