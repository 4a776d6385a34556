"""Makes Python functions the callbacks of shell matrices and shell preconditioners."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ._library import call, handle, kind_of, report_error, wrap
from ._shells import capture

if TYPE_CHECKING:
    from petsc4py import PETSc

    Multiply = Callable[[PETSc.Mat, PETSc.Vec, PETSc.Vec], object]
    BlockMultiply = Callable[[PETSc.Mat, PETSc.Mat, PETSc.Mat], object]
    Apply = Callable[[PETSc.PC, PETSc.Vec, PETSc.Vec], object]

_MATOP_MULT = 3
_MATOP_MULT_TRANSPOSE = 5


class _Callback:
    """One C function serves all shells, so it outlives them and their copies."""

    def __init__(self, setter: str, shell_class: str, argument_class: str) -> None:
        self._setter = setter
        self._shell_class = shell_class
        self._argument_class = argument_class
        self._attribute = f"shellgraph callback {id(self)}"
        self._bound_run = self._run  # The library keeps no reference.

    @cached_property
    def pointer(self) -> ctypes.c_void_p:
        result = ctypes.c_void_p()
        call("ShellGraphWrapPythonFunction", ctypes.py_object(self._bound_run), ctypes.byref(result))
        return result

    def _run(self, subject: int, x: int, y: int) -> None:
        try:
            shell = wrap(self._shell_class, subject)
            function = shell.getAttr(self._attribute)
            if function is None:
                raise ValueError(f"A copy of a shell needs its own call of {self._setter}()")
            function(shell, wrap(self._argument_class, x), wrap(self._argument_class, y))
        except BaseException as error:
            report_error(subject, error)
            raise

    def attach(self, shell: PETSc.Mat | PETSc.PC, function: Multiply | BlockMultiply | Apply) -> None:
        pointer = handle(shell, self._shell_class)
        if not callable(function):
            raise TypeError(f"Expected a function, not {type(function).__name__}")
        if not pointer or shell.getType() not in ("shell", "shellgraph"):
            noun = "matrix" if self._shell_class == "Mat" else "preconditioner"
            raise ValueError(f'The {noun} must have the type "shell"')
        shell.setAttr(self._attribute, function)


_multiply, _transposed_multiply = (_Callback("set_multiply", "Mat", "Vec") for _ in range(2))
_apply, _transposed_apply = (_Callback("set_apply", "PC", "Vec") for _ in range(2))
_block_multiply = _Callback("set_block_multiply", "Mat", "Mat")
_local_operation = _Callback("set_local_operation", "Mat", "Vec")


def set_multiply(
    matrix: PETSc.Mat, function: Multiply, *, transpose: Multiply | None = None, reentrant: bool = False
) -> None:
    """Make a matrix of type "shell" a captured shell whose multiply is function(matrix, x, y).

    The function launches its GPU work on stream(matrix), under the contract for any captured callback. If it is
    reentrant, and so writes to nothing but y, an assembly runs its columns side by side.
    """
    _multiply.attach(matrix, function)
    capture(matrix)
    call("MatShellSetOperation", handle(matrix), _MATOP_MULT, _multiply.pointer)
    call("MatShellGraphSetReentrant", handle(matrix), int(reentrant))
    if transpose is not None:
        _transposed_multiply.attach(matrix, transpose)
        call("MatShellSetOperation", handle(matrix), _MATOP_MULT_TRANSPOSE, _transposed_multiply.pointer)


def set_block_multiply(matrix: PETSc.Mat, function: BlockMultiply) -> None:
    """Give a shell function(matrix, X, Y) for dense panels of columns, in addition to its multiply."""
    _block_multiply.attach(matrix, function)
    call("MatShellGraphSetBlockMultiply", handle(matrix), _block_multiply.pointer)


def set_local_operation(matrix: PETSc.Mat, layout: PETSc.DM | PETSc.SF, function: Multiply) -> None:
    """Give a shell its multiply as function(matrix, x, y) on a DM's local vectors or an SF's leaves. Collective.

    The plugin fetches the ghosts of x before the call, and adds y, which starts as zero, to its owners after it.
    """
    kind = kind_of(layout, "DM", "SF")
    _local_operation.attach(matrix, function)
    setter = "MatShellGraphSetLocalOperation" + ("SF" if kind == "SF" else "")
    call(setter, handle(matrix), handle(layout, kind), _local_operation.pointer)


def set_apply(preconditioner: PETSc.PC, function: Apply, *, transpose: Apply | None = None) -> None:
    """Give a preconditioner of type "shell" function(preconditioner, x, y), and have it captured."""
    _apply.attach(preconditioner, function)
    call("PCShellSetApply", handle(preconditioner, "PC"), _apply.pointer)
    if transpose is not None:
        _transposed_apply.attach(preconditioner, transpose)
        call("PCShellSetApplyTranspose", handle(preconditioner, "PC"), _transposed_apply.pointer)
    capture(preconditioner)
