"""Computes the entries of matrix-free operators."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ._library import call, handle, kind_of, take_matrix

if TYPE_CHECKING:
    from petsc4py import PETSc


def compute_operator(matrix: PETSc.Mat, mat_type: str | None = None, *, transpose: bool = False) -> PETSc.Mat:
    """Assemble an operator, or its transpose, as a new matrix: dense unless a type is given. Collective."""
    result = ctypes.c_void_p()
    function = "MatShellGraphComputeOperatorTranspose" if transpose else "MatShellGraphComputeOperator"
    call(function, handle(matrix), mat_type.encode() if mat_type else None, ctypes.byref(result))
    return take_matrix(result)


def compute_colored_operator(matrix: PETSc.Mat, pattern: PETSc.Mat | PETSc.DM) -> PETSc.Mat:
    """Assemble a square, sparse operator whose nonzeros lie within those of a matrix, or of a DM's. Collective."""
    result = ctypes.c_void_p()
    kind = kind_of(pattern, "Mat", "DM")
    function = "MatShellGraphComputeOperatorColored" + ("DM" if kind == "DM" else "")
    call(function, handle(matrix), handle(pattern, kind), ctypes.byref(result))
    return take_matrix(result)


def update_operator(matrix: PETSc.Mat, result: PETSc.Mat) -> None:
    """Refill a result of compute_operator() or compute_colored_operator(). Collective."""
    call("MatShellGraphUpdateOperator", handle(matrix), handle(result))
