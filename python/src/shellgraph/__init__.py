"""PETSc solves and matrix-free operators as CUDA graphs. Importing this package registers the plugin."""

from __future__ import annotations

import ctypes
from numbers import Number
from typing import TYPE_CHECKING, NamedTuple

from . import _library
from ._callback import set_block_multiply, set_multiply
from ._library import call, handle

if TYPE_CHECKING:
    from petsc4py import PETSc

__all__ = [
    "Counters",
    "Stream",
    "compute_operator",
    "counters",
    "enable",
    "has_gpu",
    "set_block_multiply",
    "set_kernel",
    "set_kernel_arguments",
    "set_multiply",
    "stream",
    "update_operator",
]

_library.register()


class Counters(NamedTuple):
    """What -shellgraph_view prints, as counted on the calling rank."""

    solves: int
    stock_solves: int
    records: int
    updates: int
    launches: int
    host_steps: int


class Stream(int):
    """A cudaStream_t: an integer for ExternalStream in CuPy and PyTorch, with version 0 of the CUDA stream protocol."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def enable(matrix: PETSc.Mat) -> None:
    """Have solves with this matrix recorded. A matrix of type "shell" becomes a captured shell."""
    call("MatShellGraphEnable", handle(matrix))


def set_kernel(matrix: PETSc.Mat, source: str, /, **arguments: PETSc.Vec | complex) -> None:
    """Give a shell its multiply as CUDA source text: the body of a function that returns the local row i.

    The text sees i, m, n, first_row, x[], and each keyword as an array or a PetscScalar.
    """
    set_kernel_arguments(matrix, **arguments)
    call("MatShellGraphSetKernel", handle(matrix), _library.text(source))


def set_kernel_arguments(matrix: PETSc.Mat, /, **arguments: PETSc.Vec | complex) -> None:
    """Give a kernel's arguments new values, which needs no compilation and no new record."""
    from petsc4py import PETSc

    for name, value in arguments.items():
        if isinstance(value, PETSc.Vec):
            call("MatShellGraphSetKernelVec", handle(matrix), _library.text(name), ctypes.c_void_p(value.handle))
        elif isinstance(value, Number):
            call("MatShellGraphSetKernelParameter", handle(matrix), _library.text(name), _library.scalar(value))
        else:
            raise TypeError(f"The argument {name} must be a PETSc.Vec or a number, not {type(value).__name__}")


def compute_operator(matrix: PETSc.Mat, mat_type: str | None = None, *, transpose: bool = False) -> PETSc.Mat:
    """Assemble an operator, or its transpose, as a new matrix: dense unless a type is given. Collective."""
    result = ctypes.c_void_p()
    function = "MatShellGraphComputeOperatorTranspose" if transpose else "MatShellGraphComputeOperator"
    call(function, handle(matrix), mat_type.encode() if mat_type else None, ctypes.byref(result))
    return _library.take_matrix(result)


def update_operator(matrix: PETSc.Mat, result: PETSc.Mat) -> None:
    """Refill a result of compute_operator(). Collective."""
    call("MatShellGraphUpdateOperator", handle(matrix), handle(result))


def stream(matrix: PETSc.Mat) -> Stream:
    """The stream for the matrix's callbacks: a captured shell's own, and otherwise the default stream, 0."""
    pointer = handle(matrix)
    result = ctypes.c_void_p()
    if not pointer or matrix.getType() == "shellgraph":
        call("MatShellGraphGetStream", pointer, ctypes.byref(result))
    return Stream(result.value or 0)


def counters() -> Counters:
    """The counters since PETSc was initialized."""
    values = (ctypes.c_int64 * len(Counters._fields))()
    call("ShellGraphGetCounters", values)
    return Counters(*values)


def has_gpu() -> bool:
    """Whether this build and this machine can run the graph and stream backends."""
    result = ctypes.c_int()  # No smaller than PetscBool in any version.
    call("ShellGraphHasGPU", ctypes.byref(result))
    return bool(result)
