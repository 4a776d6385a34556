"""Makes a Python function a shell's multiply or its block multiply."""

from __future__ import annotations

import ctypes
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._library import call, handle, report_error, wrap

if TYPE_CHECKING:
    from petsc4py import PETSc

    Multiply = Callable[[PETSc.Mat, PETSc.Vec, PETSc.Vec], object]
    BlockMultiply = Callable[[PETSc.Mat, PETSc.Mat, PETSc.Mat], object]

_MATOP_MULT = 3
_Function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class _Callback:
    """One C function serves all shells, so it outlives them and their copies."""

    def __init__(self, setter: str, argument_class: str) -> None:
        self._setter = setter
        self._argument_class = argument_class
        self._attribute = f"shellgraph {setter}"
        self.pointer = _Function(self._run)

    def _run(self, matrix: int, x: int, y: int) -> int:
        try:
            shell = wrap("Mat", matrix)
            function = shell.getAttr(self._attribute)
            if function is None:
                return report_error(matrix, f"A copy of a shell needs its own call of {self._setter}()")
            function(shell, wrap(self._argument_class, x), wrap(self._argument_class, y))
        except BaseException as error:  # ctypes would print it and go on.
            # PETSc cuts a long message short, so the cause comes before the places.
            places = "".join(traceback.format_tb(error.__traceback__)[1:])
            return report_error(matrix, f"{type(error).__name__}: {error}\n{places}")
        return 0

    def attach(self, matrix: PETSc.Mat, function: Multiply | BlockMultiply) -> None:
        pointer = handle(matrix)
        if not callable(function):
            raise TypeError(f"Expected a function, not {type(function).__name__}")
        if not pointer or matrix.getType() not in ("shell", "shellgraph"):
            raise ValueError('The matrix must have the type "shell"')
        call("MatShellGraphEnable", pointer)
        matrix.setAttr(self._attribute, function)


_multiply = _Callback("set_multiply", "Vec")
_block_multiply = _Callback("set_block_multiply", "Mat")


def set_multiply(matrix: PETSc.Mat, function: Multiply, *, reentrant: bool = False) -> None:
    """Make a matrix of type "shell" a captured shell whose multiply is function(matrix, x, y).

    The function launches its GPU work on stream(matrix), under the contract for any captured callback. If it is
    reentrant, and so writes to nothing but y, an assembly runs its columns side by side.
    """
    _multiply.attach(matrix, function)
    call("MatShellSetOperation", handle(matrix), _MATOP_MULT, _multiply.pointer)
    call("MatShellGraphSetReentrant", handle(matrix), int(reentrant))


def set_block_multiply(matrix: PETSc.Mat, function: BlockMultiply) -> None:
    """Give a shell function(matrix, X, Y) for dense panels of columns, in addition to its multiply."""
    _block_multiply.attach(matrix, function)
    call("MatShellGraphSetBlockMultiply", handle(matrix), _block_multiply.pointer)
