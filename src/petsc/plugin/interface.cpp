// The functions of petscshellgraph.h: each checks its arguments and turns exceptions into error codes.
#include <petscshellgraph.h>

#include "petsc/assembly/assembly.hpp"
#include "petsc/base/assembly_logs.hpp"
#include "petsc/base/python.hpp"
#include "petsc/base/report.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/mat/matrix_free_jacobian.hpp"
#include "petsc/pc/shell.hpp"
#include "petsc/plugin/check.hpp"
#include "petsc/plugin/overrides.hpp"
#include "petsc/report/view.hpp"
#include "petsc/shell/block_multiply.hpp"
#include "petsc/shell/local_operation.hpp"
#include "petsc/shell/python_matrix.hpp"
#include "petsc/shell/read_shell.hpp"
#include "petsc/shell/row_kernel.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/devices.hpp"

using namespace shellgraph;

namespace {

template <class Pointer>
Pointer non_null(Pointer pointer) {
  require(pointer != nullptr, Error::Kind::argument, "An argument is a null pointer");
  return pointer;
}

Mat checked(Mat A, const char *name = "A") {
  require_object(A, MAT_CLASSID, name);
  SG_PETSC(ShellGraphInitializePackage());
  return A;
}

Mat typed(Mat A, const char *name = "A") {
  require(!type_of(checked(A, name)).empty(), Error::Kind::state, "The matrix has no type yet");
  return A;
}

// For calls that only make sense for a shell, and so opt it in. A fresh matrix of this type becomes one.
Shell &as_shell(Mat A) {
  if (!is_shell(typed(A)) && composed<PetscErrorCode(Mat, void *)>(A, "MatShellSetContext_C"))
    SG_PETSC(MatShellSetContext(A, nullptr));
  if (has_type(A, {MATSHELL})) enable_shell(A);
  return shell_of(A);
}

PC checked(PC pc) {
  require_object(pc, PC_CLASSID, "pc");
  return pc;
}

}  // namespace

PetscErrorCode ShellGraphGetCounters(ShellGraphCounters *counters) {
  return SG_BOUNDARY([&] { *non_null(counters) = shellgraph::counters(); });
}

PetscErrorCode ShellGraphGetMemoryUsage(PetscInt64 *bytes) {
  return SG_BOUNDARY([&] { *non_null(bytes) = static_cast<PetscInt64>(memory_in_use() + memory_for_assemblies()); });
}

PetscErrorCode ShellGraphView(PetscViewer viewer) {
  return SG_BOUNDARY([&] { view_report(viewer ? viewer : PETSC_VIEWER_STDOUT_WORLD); });
}

PetscErrorCode ShellGraphGetReport(const char *json[]) {
  static std::string report;
  return SG_BOUNDARY([&] { *non_null(json) = (report = report_as_json()).c_str(); });
}

PetscErrorCode ShellGraphCheck(PetscViewer viewer, PetscBool *is_ready) {
  return SG_BOUNDARY([&] {
    SG_PETSC(ShellGraphInitializePackage());
    non_null(is_ready);
    *is_ready = check_set_up(viewer ? viewer : PETSC_VIEWER_STDOUT_WORLD) ? PETSC_TRUE : PETSC_FALSE;
  });
}

PetscErrorCode ShellGraphHasGPU(PetscBool *has) {
  return SG_BOUNDARY([&] {
    allow_plain_mpi();
    *non_null(has) = gpu_available() ? PETSC_TRUE : PETSC_FALSE;
  });
}

PetscErrorCode ShellGraphWrapPythonFunction(void *callable, PetscErrorCode (**fn)(void *, void *, void *)) {
  return SG_BOUNDARY([&] { *non_null(fn) = callback_for(non_null(callable)); });
}

PetscErrorCode MatCreateShellGraph(MPI_Comm comm, PetscInt m, PetscInt n, PetscInt M, PetscInt N, void *ctx, Mat *A) {
  return SG_BOUNDARY([&] {
    SG_PETSC(ShellGraphInitializePackage());
    SG_PETSC(MatCreateShell(comm, m, n, M, N, ctx, non_null(A)));
    enable_shell(*A);
  });
}

PetscErrorCode MatShellGraphEnable(Mat A) {
  return SG_BOUNDARY([&] {
    set_withdrawn(checked(A), false);
    has_type(A, {MATSHELL}) ? enable_shell(A) : adopt(A);
  });
}

PetscErrorCode MatShellGraphDisable(Mat A) {
  return SG_BOUNDARY([&] { set_withdrawn(checked(A), true); });
}

PetscErrorCode MatShellGraphEnableFunction(Mat A) {
  return SG_BOUNDARY([&] {
    has_type(checked(A), {MATPYTHON}) ? enable_python_matrix(A) : enable_function(A);
    adopt(A);
  });
}

PetscErrorCode MatShellGraphGetStream(Mat A, ShellGraphStream *stream) {
  return SG_BOUNDARY([&] {
    *non_null(stream) = has_type(checked(A), {MATMFFD}) ? stream_of_function(A)
                        : has_type(A, {MATPYTHON})      ? stream_of_python_matrix(A).view()
                                                        : shell_of(A).stream.view();
  });
}

PetscErrorCode MatShellGraphSetStream(Mat A, ShellGraphStream stream) {
  return SG_BOUNDARY([&] {
    if (!has_type(checked(A), {MATPYTHON})) return as_shell(A).stream.set(stream);
    SG_PETSC(MatShellGraphEnableFunction(A));
    stream_of_python_matrix(A).set(stream);
  });
}

PetscErrorCode MatShellGraphSetStatic(Mat A, PetscBool is_static) {
  return SG_BOUNDARY([&] {
    Shell &shell = as_shell(A);
    shell.is_static = is_static;
    ++shell.edits;
  });
}

PetscErrorCode MatShellGraphSetReentrant(Mat A, PetscBool is_reentrant) {
  return SG_BOUNDARY([&] {
    Shell &shell = as_shell(A);
    shell.is_reentrant = is_reentrant;
    ++shell.edits;
  });
}

PetscErrorCode MatShellGraphSetBlockMultiply(Mat A, MatShellGraphBlockFn *fn) {
  return SG_BOUNDARY([&] {
    as_shell(A);
    set_block_multiply(A, fn);
  });
}

PetscErrorCode MatShellGraphSetUp(Mat A) {
  return SG_BOUNDARY([&] { set_up_shell(typed(A)); });
}

PetscErrorCode MatShellGraphSetLocalOperation(Mat A, DM dm, MatShellGraphLocalFn *fn) {
  return SG_BOUNDARY([&] {
    require_object(dm, DM_CLASSID, "dm");
    as_shell(A);
    set_local_operation(A, dm, non_null(fn));
  });
}

PetscErrorCode MatShellGraphSetLocalOperationSF(Mat A, PetscSF sf, MatShellGraphLocalFn *fn) {
  return SG_BOUNDARY([&] {
    require_object(sf, PETSCSF_CLASSID, "sf");
    as_shell(A);
    set_local_operation(A, sf, non_null(fn));
  });
}

PetscErrorCode MatShellGraphSetKernel(Mat A, const char source[]) {
  return SG_BOUNDARY([&] {
    as_shell(A);
    set_kernel(A, non_null(source));
  });
}

PetscErrorCode MatShellGraphSetKernelVec(Mat A, const char name[], Vec v) {
  return SG_BOUNDARY([&] {
    require_object(v, VEC_CLASSID, "v");
    as_shell(A);
    set_kernel_vec(A, non_null(name), v);
  });
}

PetscErrorCode MatShellGraphSetKernelParameter(Mat A, const char name[], PetscScalar value) {
  return SG_BOUNDARY([&] {
    as_shell(A);
    set_kernel_parameter(A, non_null(name), value);
  });
}

PetscErrorCode MatShellGraphComputeOperator(Mat A, MatType type, Mat *D) {
  return SG_BOUNDARY([&] {
    non_null(D);
    *D = compute_operator(typed(A), type, false).release();
  });
}

PetscErrorCode MatShellGraphComputeOperatorTranspose(Mat A, MatType type, Mat *D) {
  return SG_BOUNDARY([&] {
    non_null(D);
    *D = compute_operator(typed(A), type, true).release();
  });
}

PetscErrorCode MatShellGraphComputeOperatorColored(Mat A, Mat pattern, Mat *S) {
  return SG_BOUNDARY([&] {
    non_null(S);
    *S = compute_colored_operator(typed(A), typed(pattern, "pattern")).release();
  });
}

PetscErrorCode MatShellGraphComputeOperatorColoredDM(Mat A, DM dm, Mat *S) {
  return SG_BOUNDARY([&] {
    require_object(dm, DM_CLASSID, "dm");
    non_null(S);
    *S = compute_colored_operator(typed(A), dm).release();
  });
}

PetscErrorCode MatShellGraphUpdateOperator(Mat A, Mat D) {
  return SG_BOUNDARY([&] {
    require(A != D, Error::Kind::argument, "The operator and the result are the same matrix");
    update_operator(typed(A), typed(D, "D"));
  });
}

PetscErrorCode PCShellGraphEnable(PC pc) {
  return SG_BOUNDARY([&] { enable_pc_shell(checked(pc)); });
}

PetscErrorCode PCShellGraphGetStream(PC pc, ShellGraphStream *stream) {
  return SG_BOUNDARY([&] { *non_null(stream) = stream_of(checked(pc)).view(); });
}

PetscErrorCode PCShellGraphSetStream(PC pc, ShellGraphStream stream) {
  return SG_BOUNDARY([&] {
    enable_pc_shell(checked(pc));
    stream_of(pc).set(stream);
  });
}

PetscErrorCode KSPShellGraphSolveAsync(KSP ksp, Vec b, Vec x, ShellGraphStream stream) {
  return SG_BOUNDARY([&] {
    require_object(ksp, KSP_CLASSID, "ksp");
    require_object(b, VEC_CLASSID, "b");
    require_object(x, VEC_CLASSID, "x");
    apply_overrides(ksp);  // Inside the solve, a new type would end the state that it holds.
    solve_async(ksp, b, x, stream);
  });
}

PetscErrorCode KSPShellGraphWait(KSP ksp) {
  return SG_BOUNDARY([&] {
    require_object(ksp, KSP_CLASSID, "ksp");
    wait_for_solve(ksp);
  });
}
