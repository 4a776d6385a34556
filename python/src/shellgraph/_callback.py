"""Makes a Python function a shell's multiply."""

from __future__ import annotations

import ctypes
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._library import call, handle, report_error, wrap

if TYPE_CHECKING:
    from petsc4py import PETSc

    Multiply = Callable[[PETSc.Mat, PETSc.Vec, PETSc.Vec], object]

_ATTRIBUTE = "shellgraph multiply"
_MATOP_MULT = 3


def _run(matrix: int, x: int, y: int) -> int:
    try:
        shell = wrap("Mat", matrix)
        function = shell.getAttr(_ATTRIBUTE)
        if function is None:
            return report_error(matrix, "A copy of a shell needs its own call of set_multiply()")
        function(shell, wrap("Vec", x), wrap("Vec", y))
    except BaseException as error:  # ctypes would print it and go on.
        # PETSc cuts a long message short, so the cause comes before the places.
        places = "".join(traceback.format_tb(error.__traceback__)[1:])
        return report_error(matrix, f"{type(error).__name__}: {error}\n{places}")
    return 0


# One C function serves all shells, so it outlives them and their copies.
_multiply = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(_run)


def set_multiply(matrix: PETSc.Mat, function: Multiply) -> None:
    """Make a matrix of type "shell" a captured shell whose multiply is function(matrix, x, y).

    The function launches its GPU work on stream(matrix), under the contract for any captured callback.
    """
    pointer = handle(matrix)
    if not callable(function):
        raise TypeError(f"Expected a function, not {type(function).__name__}")
    if not pointer or matrix.getType() not in ("shell", "shellgraph"):
        raise ValueError('The matrix must have the type "shell"')
    call("MatShellGraphEnable", pointer)
    matrix.setAttr(_ATTRIBUTE, function)
    call("MatShellSetOperation", pointer, _MATOP_MULT, _multiply)
