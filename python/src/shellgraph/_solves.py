"""Asks for recorded solves, and starts them without waiting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._library import call, handle
from ._shells import AnyStream, stream_handle

if TYPE_CHECKING:
    from petsc4py import PETSc


def enable(matrix: PETSc.Mat) -> None:
    """Have solves with this matrix recorded. A matrix of type "shell" becomes a captured shell."""
    call("MatShellGraphEnable", handle(matrix))


def disable(matrix: PETSc.Mat) -> None:
    """Leave solves with this matrix to PETSc again, also under the launcher, until enable()."""
    call("MatShellGraphDisable", handle(matrix))


def solve_async(solver: PETSc.KSP, b: PETSc.Vec, x: PETSc.Vec, stream: AnyStream | None = None) -> None:
    """Start a solve on a stream, by default the plugin's own. Leave b, x and the operators alone until wait()."""
    on_stream = None if stream is None else stream_handle(stream)
    call("KSPShellGraphSolveAsync", handle(solver, "KSP"), handle(b, "Vec"), handle(x, "Vec"), on_stream)


def wait(solver: PETSc.KSP) -> None:
    """Wait for the solver's asynchronous solves, and set its reason, iteration count and norm. Collective."""
    call("KSPShellGraphWait", handle(solver, "KSP"))
