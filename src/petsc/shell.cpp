#include "petsc/shell.hpp"

#include "petsc/assembly.hpp"
#include "petsc/callers_graph.hpp"
#include "petsc/devices.hpp"
#include "petsc/local_operation.hpp"
#include "petsc/mat_type.hpp"
#include "petsc/report.hpp"
#include "petsc/row_kernel.hpp"
#include "petsc/vectors.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

#if PETSC_VERSION_GE(3, 24, 0)
using AnyOperation = PetscErrorCodeFn *;
#else
using AnyOperation = void (*)();
#endif

// A CUDA copy of a host vector, since callbacks expect the kind that MatCreateVecs() gives.
class Staged {
 public:
  Staged(Mat A, Vec v) : original_(v) {
    if (is_cuda(v) || !contains(A->defaultvectype, "cuda")) return;
    require(!callers_capture_of(A), Error::Kind::argument, "Inside a capture, a shell needs CUDA vectors");
    PetscLayout layout = nullptr;
    SG_PETSC(VecGetLayout(v, &layout));
    SG_PETSC(VecCreate(comm_of(v), copy_.out()));
    SG_PETSC(VecSetLayout(copy_, layout));
    SG_PETSC(VecSetType(copy_, A->defaultvectype));
    set_values(copy_, values_of(v));
  }

  Vec get() const { return copy_ ? copy_.get() : original_; }
  void write_back() const {
    if (copy_) set_values(original_, values_of(copy_));
  }

 private:
  Vec original_;
  Owned<Vec> copy_;
};

// The last vector is the result.
template <auto operation, class... Vecs>
PetscErrorCode routed(Mat A, Vecs... vectors) {
  return SG_BOUNDARY([&] {
    Shell &shell = shell_of(A);
    const bool is_outermost = !Routing::is_active();
    StreamView capture = is_outermost ? callers_capture_of(A) : nullptr;
    std::optional<RelaxedCapture> relaxed;
    if (capture) relaxed.emplace();
    const Vec all[] = {vectors...};
    if (capture)
      for (Vec v : all) move_to_gpu_beside_capture(v);
    std::vector<Staged> staged;
    for (Vec v : all) staged.emplace_back(A, v);
    const auto stand_in = [&](Vec v) { return staged[std::find(std::begin(all), std::end(all), v) - all].get(); };
    {
      const Routing routing(shell.stream.view());
      SG_PETSC((shell.stock.*operation)(A, stand_in(vectors)...));
    }
    Vec result = all[sizeof...(vectors) - 1];
    staged[std::find(std::begin(all), std::end(all), result) - all].write_back();
    if (!capture) return;
    for (PetscObject used : {object(A), object(vectors)...}) keep_with_callers_graph(capture, used);
    mark_at_each_launch(capture, object(result));
  });
}

// PETSc applies a shell's added diagonal in a loop on the host, but a matrix that was added on the device.
PetscErrorCode set_diagonal(Mat A, Vec diagonal, InsertMode mode) {
  return SG_BOUNDARY([&] {
    Owned<Vec> addend;
    Owned<Mat> matrix;
    SG_PETSC(MatCreateVecs(A, nullptr, addend.out()));
    SG_PETSC(mode == INSERT_VALUES ? MatGetDiagonal(A, addend) : VecZeroEntries(addend));
    SG_PETSC(VecAYPX(addend, -1, Staged(A, diagonal).get()));
    SG_PETSC(MatCreateDiagonal(addend, matrix.out()));
    SG_PETSC(MatAXPY(A, 1, matrix, DIFFERENT_NONZERO_PATTERN));
  });
}

PetscErrorCode duplicate_shell(Mat A, MatDuplicateOption option, Mat *copy);
PetscErrorCode copy_shell(Mat from, Mat to, MatStructure structure);

// Calls `visit(slot, saved, ours)` for each operation that is taken over.
template <class Visit>
void for_each_hook(Mat A, Shell &shell, const Visit &visit) {
  _MatOps &ops = *A->ops;
  _MatOps &stock = shell.stock;
  visit(ops.mult, stock.mult, routed<&_MatOps::mult, Vec, Vec>);
  visit(ops.multtranspose, stock.multtranspose, routed<&_MatOps::multtranspose, Vec, Vec>);
  visit(ops.multhermitiantranspose, stock.multhermitiantranspose, routed<&_MatOps::multhermitiantranspose, Vec, Vec>);
  visit(ops.multadd, stock.multadd, routed<&_MatOps::multadd, Vec, Vec, Vec>);
  visit(ops.multtransposeadd, stock.multtransposeadd, routed<&_MatOps::multtransposeadd, Vec, Vec, Vec>);
  visit(ops.multhermitiantransposeadd, stock.multhermitiantransposeadd,
        routed<&_MatOps::multhermitiantransposeadd, Vec, Vec, Vec>);
  visit(ops.getdiagonal, stock.getdiagonal, routed<&_MatOps::getdiagonal, Vec>);
  visit(ops.duplicate, stock.duplicate, duplicate_shell);
  visit(ops.copy, stock.copy, copy_shell);
}

void install_hooks(Mat A, Shell &shell) {
  for_each_hook(A, shell, [](auto &slot, auto &saved, auto *replacement) {
    if (slot) hook(slot, saved, replacement);
  });
}

// While PETSc changes or copies the function table, it must find its own functions there.
class Unhooked {
 public:
  explicit Unhooked(Mat A) : matrix_(A), shell_(shell_of(A)) {
    for_each_hook(A, shell_, [](auto &slot, auto &saved, auto *replacement) {
      if (slot == replacement) slot = saved;
    });
  }
  Unhooked(const Unhooked &) = delete;
  Unhooked &operator=(const Unhooked &) = delete;
  ~Unhooked() { install_hooks(matrix_, shell_); }

 private:
  Mat matrix_;
  Shell &shell_;
};

void inherit(Mat from, Mat to) {
  enable_shell(to);
  const Shell &source = shell_of(from);
  Shell &target = shell_of(to);
  if (source.stream.callers()) target.stream.set(source.stream.callers());
  target.is_static = source.is_static;
  target.local = source.local ? source.local->clone() : nullptr;
  copy_kernel(from, to);
  ++target.edits;
}

PetscErrorCode duplicate_shell(Mat A, MatDuplicateOption option, Mat *copy) {
  return SG_BOUNDARY([&] {
    const Unhooked unhooked(A);
    SG_PETSC(A->ops->duplicate(A, option, copy));
    if (!is_shell(*copy)) return;
    inherit(A, *copy);
    SG_PETSC(MatShellSetVecType(*copy, A->defaultvectype));
    // A callback may have kept the original's stream.
    if (StreamView stream = shell_of(A).stream.view()) shell_of(*copy).stream.set(stream);
  });
}

PetscErrorCode copy_shell(Mat from, Mat to, MatStructure structure) {
  return SG_BOUNDARY([&] {
    const Unhooked unhooked(from);
    SG_PETSC(from->ops->copy(from, to, structure));
    if (is_shell(to)) inherit(from, to);
  });
}

PetscErrorCode set_operation(Mat A, MatOperation operation, void (*function)()) {
  return SG_BOUNDARY([&] {
    const Unhooked unhooked(A);
    Shell &shell = shell_of(A);
    ++shell.edits;
    SG_PETSC(shell.set_operation(A, operation, function));
  });
}

PetscErrorCode set_context(Mat A, void *context) {
  return SG_BOUNDARY([&] {
    Shell &shell = shell_of(A);
    ++shell.edits;
    SG_PETSC(shell.set_context(A, context));
  });
}

}  // namespace

bool is_shell(Mat A) {
  PetscBool answer = PETSC_FALSE;
  SG_PETSC(MatIsShell(A, &answer));
  return answer;
}

void enable_shell(Mat A) {
  const bool is_new = !find<Shell>(A);
  Shell &shell = attached<Shell>(A);
  install_hooks(A, shell);
  if (!is_new) return;
  allow_plain_mpi();
  hook_composed(A, "MatShellSetOperation_C", shell.set_operation, set_operation);
  hook_composed(A, "MatShellSetContext_C", shell.set_context, set_context);
  Owned<Mat> plain;
  SG_PETSC(MatCreateShell(PETSC_COMM_SELF, 0, 0, 0, 0, nullptr, plain.out()));
  if (A->ops->diagonalset == plain->ops->diagonalset) A->ops->diagonalset = set_diagonal;
  if (has_device_vectors()) SG_PETSC(MatShellSetVecType(A, VECCUDA));
  SG_PETSC(PetscObjectChangeTypeName(object(A), MATSHELLGRAPH));
  offer_dense_products(A);
  show_in_view(A);
}

void forget_shell(Mat A) { detach<Shell>(A); }

bool is_captured_shell(Mat A) { return has_type(A, {MATSHELLGRAPH}) && find<Shell>(A); }

Shell &shell_of(Mat A) {
  auto *shell = find<Shell>(A);
  require(shell && is_shell(A), Error::Kind::argument,
          "The matrix is not a captured shell; use MatCreateShellGraph(), or MatShellGraphEnable() on a MATSHELL");
  return *shell;
}

StreamView callers_capture_of(Mat A) {
  StreamView stream = is_captured_shell(A) ? shell_of(A).stream.view() : nullptr;
  if (is_capturing(stream)) return stream;
  require(!application_is_capturing(), Error::Kind::state,
          "Another stream than the matrix's is capturing; make it a captured shell and call MatShellGraphSetStream()");
  return nullptr;
}

void set_shell_multiply(Mat A, MultiplyFunction *multiply) {
  SG_PETSC(MatShellSetOperation(A, MATOP_MULT, reinterpret_cast<AnyOperation>(multiply)));
}

bool has_shell_multiply(Mat A, MultiplyFunction *multiply) {
  const Unhooked unhooked(A);
  AnyOperation current = nullptr;
  SG_PETSC(MatShellGetOperation(A, MATOP_MULT, &current));
  return current == reinterpret_cast<AnyOperation>(multiply);
}

Scalings scalings_of(Mat A) {
  Scalings scalings;
  if (has_shell_multiply(A, shell_of(A).stock.mult)) return scalings;  // The application manages them.
  Vec diagonal = nullptr;
  Mat addend = nullptr;
  IS rows = nullptr;
  IS columns = nullptr;
  SG_PETSC(MatShellGetScalingShifts(A, &scalings.shift, &scalings.scale, &diagonal, &scalings.left, &scalings.right,
                                    &addend, &rows, &columns));
  scalings.has_more = diagonal || addend || rows || columns;
  return scalings;
}

CallbackSource callback_source(Mat A, bool transposed) {
  Shell &shell = shell_of(A);
  StreamView stream = shell.stream.view();
  const auto call = [A, &shell, transposed](Vec x, Vec y) {
    return (transposed ? shell.stock.multtranspose : shell.stock.mult)(A, x, y);
  };
  return {describe(A),
          call,
          A,
          transposed,
          nullptr,
          stream,
          Hash().add(object(A)->state).add(shell.edits).add(stream).value(),
          shell.is_static};
}

OperatorPtr record_shell(Reading &reading, Mat A, bool transposed) {
  Shell &shell = shell_of(A);
  install_hooks(A, shell);  // MatSetOperation() writes straight to the table.
  if (transposed && !A->ops->multtranspose) {
    PetscBool is_known = PETSC_FALSE;
    PetscBool is_symmetric = PETSC_FALSE;
    SG_PETSC(MatIsSymmetricKnown(A, &is_known, &is_symmetric));
    require(is_known && is_symmetric, Error::Kind::state,
            "The shell has no transpose; set MATOP_MULT_TRANSPOSE or MAT_SYMMETRIC");
    transposed = false;
  }
  require(transposed || A->ops->mult, Error::Kind::state,
          "The shell has no multiply; set MATOP_MULT with MatShellSetOperation()");
  if (!transposed && shell.local && shell.local->is_multiply_of(A)) return shell.local->record(reading, A);
  return (transposed ? shell.transpose : shell.multiply).record(reading, callback_source(A, transposed));
}

void set_up_shell(Mat A) {
  require(!callers_capture_of(A), Error::Kind::state,
          "MatShellGraphSetUp() runs the callback, so call it before the capture");
  SG_PETSC(MatSetUp(A));
  Reading reading(comm_of(A), Options::read(), nullptr);
  read_matrix(reading, A, false, nullptr);
  if (is_captured_shell(A) && A->ops->multtranspose) read_matrix(reading, A, true, nullptr);
}

std::string describe_capture(Mat A) {
  const Shell &shell = shell_of(A);
  return shell.local ? "local operation " + shell.local->state() : "multiply " + shell.multiply.state();
}

}  // namespace shellgraph
