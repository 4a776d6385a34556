"""Opts matrix-free operators and preconditioners in to capture, and gives them streams and kernels."""

from __future__ import annotations

import ctypes
from numbers import Number
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from ._library import call, handle, kind_of, scalar, text

if TYPE_CHECKING:
    from petsc4py import PETSc

_HAS_STREAM = "shellgraph has a stream"
_USERS_STREAM = "shellgraph stream"


@runtime_checkable
class SupportsCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


AnyStream = int | SupportsCudaStream


class Stream(int):
    """A cudaStream_t: an integer for ExternalStream in CuPy and PyTorch, with version 0 of the CUDA stream protocol."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def stream_handle(stream: AnyStream) -> ctypes.c_void_p:
    if isinstance(stream, SupportsCudaStream):
        return ctypes.c_void_p(stream.__cuda_stream__()[1])
    if not isinstance(stream, int):
        raise TypeError(f"Expected an integer or an object with __cuda_stream__, not {type(stream).__name__}")
    return ctypes.c_void_p(stream)


def capture(subject: PETSc.Mat | PETSc.PC) -> None:
    """Have the callbacks of a matrix or a preconditioner captured. Its type is "python" or "shell", or "mffd".

    They must then launch their GPU work on stream(subject), under the contract for any captured callback.
    """
    if kind_of(subject, "Mat", "PC") == "PC":
        call("PCShellGraphEnable", handle(subject, "PC"))
    elif subject.handle and subject.getType() in ("shell", "shellgraph"):
        call("MatShellGraphEnable", handle(subject))
    else:
        call("MatShellGraphEnableFunction", handle(subject))
    subject.setAttr(_HAS_STREAM, True)


def stream(matrix: PETSc.Mat | PETSc.PC) -> Stream:
    """The stream for the callbacks of a matrix or a preconditioner: its own if captured, and otherwise 0."""
    kind = kind_of(matrix, "Mat", "PC")
    result = ctypes.c_void_p()
    if not matrix.handle or matrix.getType() == "shellgraph" or matrix.getAttr(_HAS_STREAM):
        call(f"{kind}ShellGraphGetStream", handle(matrix, kind), ctypes.byref(result))
    return Stream(result.value or 0)


def set_stream(subject: PETSc.Mat | PETSc.PC, stream: AnyStream) -> None:
    """Capture the callbacks of a matrix or a preconditioner on a stream of the caller's, which is not a default one."""
    kind = kind_of(subject, "Mat", "PC")
    call(f"{kind}ShellGraphSetStream", handle(subject, kind), stream_handle(stream))
    subject.setAttr(_HAS_STREAM, True)
    subject.setAttr(_USERS_STREAM, stream)  # Keeps it alive.


def set_static(matrix: PETSc.Mat, is_static: bool = True) -> None:
    """Declare that a shell's callbacks need no new capture for as long as the matrix's state is the same."""
    call("MatShellGraphSetStatic", handle(matrix), int(is_static))


def set_up(matrix: PETSc.Mat) -> None:
    """Capture and verify the callbacks now, as is needed before a capture of the caller's. Collective."""
    call("MatShellGraphSetUp", handle(matrix))


def set_kernel(matrix: PETSc.Mat, source: str, /, **arguments: PETSc.Vec | complex) -> None:
    """Give a shell its multiply as CUDA source text: the body of a function that returns the local row i.

    The text sees i, m, n, first_row, x[], and each keyword as an array or a PetscScalar.
    """
    set_kernel_arguments(matrix, **arguments)
    call("MatShellGraphSetKernel", handle(matrix), text(source))


def set_kernel_arguments(matrix: PETSc.Mat, /, **arguments: PETSc.Vec | complex) -> None:
    """Give a kernel's arguments new values, which needs no compilation and no new record."""
    from petsc4py import PETSc

    for name, value in arguments.items():
        if isinstance(value, PETSc.Vec):
            call("MatShellGraphSetKernelVec", handle(matrix), text(name), handle(value, "Vec"))
        elif isinstance(value, Number):
            call("MatShellGraphSetKernelParameter", handle(matrix), text(name), scalar(value))
        else:
            raise TypeError(f"The argument {name} must be a PETSc.Vec or a number, not {type(value).__name__}")
