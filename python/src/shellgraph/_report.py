"""What the plugin has done on the calling rank."""

from __future__ import annotations

import ctypes
import json
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from ._library import call, handle

if TYPE_CHECKING:
    from petsc4py import PETSc


class Counters(NamedTuple):
    """The counters of -shellgraph_view, as counted on the calling rank."""

    solves: int
    stock_solves: int
    records: int
    updates: int
    launches: int
    host_steps: int


class Node(TypedDict):
    name: str
    count: int
    host_step: str | None
    children: list[Node]


class Seconds(TypedDict):
    set_up: float
    recording: float
    solves: float
    host_steps: float
    stock_solves: float


class Advice(TypedDict):
    option: str
    reason: str


class Solver(TypedDict):
    prefix: str
    name: str
    solves: int
    stock_solves: int
    stock_cause: str | None
    seconds: Seconds
    tree: Node | None
    hint: Advice | None


class Report(TypedDict):
    backend: str
    owners: int
    counters: dict[str, int]
    replayed_assemblies: int
    assembly_seconds: float | None
    causes: list[str]
    solvers: list[Solver]


def counters() -> Counters:
    """The counters since PETSc was initialized."""
    values = (ctypes.c_int64 * len(Counters._fields))()
    call("ShellGraphGetCounters", values)
    return Counters(*values)


def report() -> Report:
    """What -shellgraph_json would write now."""
    text = ctypes.c_char_p()
    call("ShellGraphGetReport", ctypes.byref(text))
    result: Report = json.loads(ctypes.string_at(text))
    return result


def view(viewer: PETSc.Viewer | None = None) -> None:
    """Print what -shellgraph_view would, by default to standard output. Collective."""
    call("ShellGraphView", None if viewer is None else handle(viewer, "Viewer"))


def memory_usage() -> int:
    """The bytes that the plugin holds: device and pinned memory, and what replays assemblies."""
    result = ctypes.c_int64()
    call("ShellGraphGetMemoryUsage", ctypes.byref(result))
    return result.value


def has_gpu() -> bool:
    """Whether this build and this machine can run the graph and stream backends."""
    result = ctypes.c_int()  # No smaller than PetscBool in any version.
    call("ShellGraphHasGPU", ctypes.byref(result))
    return bool(result)
