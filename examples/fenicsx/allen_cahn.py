"""The Allen-Cahn equation by implicit Euler steps, each solved by Newton's method with GMRES and ILU."""

import common
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI

n = common.edge(24)
square = mesh.create_unit_square(MPI.COMM_WORLD, n, n)
space = fem.functionspace(square, ("Lagrange", 1))
u, before, v = fem.Function(space), fem.Function(space), ufl.TestFunction(space)
u.interpolate(lambda x: 0.5 * np.cos(3 * np.pi * x[0]) * np.cos(2 * np.pi * x[1]))

step, diffusivity = 0.25, 0.004
problem = NonlinearProblem(
    ((u - before) / step + u**3 - u) * v * ufl.dx + diffusivity * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    u,
    petsc_options_prefix="phase_",
    petsc_options={
        "snes_rtol": 1e-7,
        "snes_error_if_not_converged": True,
        "ksp_rtol": 1e-9,
        "ksp_converged_reason": None,
    },
)
for _ in range(5):
    before.x.array[:] = u.x.array
    problem.solve()
common.print_result(u.x.petsc_vec)
