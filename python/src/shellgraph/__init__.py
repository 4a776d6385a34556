"""PETSc solves and matrix-free operators as CUDA graphs. Importing this package registers the plugin."""

from . import _library
from ._assembly import compute_colored_operator, compute_operator, update_operator
from ._callback import set_apply, set_block_multiply, set_local_operation, set_multiply
from ._report import Advice, Counters, Node, Report, Seconds, Solver, counters, has_gpu, memory_usage, report, view
from ._shells import Stream, capture, set_kernel, set_kernel_arguments, set_static, set_stream, set_up, stream
from ._solves import disable, enable, solve_async, wait

__all__ = [
    "Advice",
    "Counters",
    "Node",
    "Report",
    "Seconds",
    "Solver",
    "Stream",
    "capture",
    "compute_colored_operator",
    "compute_operator",
    "counters",
    "disable",
    "enable",
    "has_gpu",
    "memory_usage",
    "report",
    "set_apply",
    "set_block_multiply",
    "set_kernel",
    "set_kernel_arguments",
    "set_local_operation",
    "set_multiply",
    "set_static",
    "set_stream",
    "set_up",
    "solve_async",
    "stream",
    "update_operator",
    "view",
    "wait",
]

_library.register()
