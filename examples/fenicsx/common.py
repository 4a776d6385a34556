"""What the FEniCSx programs share. They do not know about the plugin: run them with `shellgraph run python`."""

import sys

import petsc4py

petsc4py.init(sys.argv)

from petsc4py import PETSc  # noqa: E402

MUMPS = {
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "mumps",
    "mat_mumps_icntl_14": 80,
    "ksp_converged_reason": None,
}
# The option -mumps puts it in the place of a program's iterative solver.
USES_MUMPS = bool(PETSc.Options().getBool("mumps", False))


def edge(default: int) -> int:
    """The number of cells along an edge, from the option -edge."""
    return int(PETSc.Options().getInt("edge", default))


def print_result(solution: PETSc.Vec) -> None:
    PETSc.Sys.Print(f"result: {solution.norm():.9e}")
