"""The Cahn-Hilliard equation by implicit Euler steps, each solved by Newton's method with MUMPS."""

import common
import numpy as np
import ufl
from basix.ufl import element, mixed_element
from dolfinx import fem, mesh
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI

n = common.edge(24)
square = mesh.create_unit_square(MPI.COMM_WORLD, n, n)
linear = element("Lagrange", square.basix_cell(), 1)
space = fem.functionspace(square, mixed_element([linear, linear]))
state, before = fem.Function(space), fem.Function(space)
state.sub(0).interpolate(lambda x: 0.1 + 0.3 * np.cos(3 * np.pi * x[0]) * np.cos(2 * np.pi * x[1]))
state.x.scatter_forward()

step, interface = 1e-3, 0.004
(phase, potential), (q, v) = ufl.split(state), ufl.TestFunctions(space)
transport = (phase - ufl.split(before)[0]) * q + step * ufl.inner(ufl.grad(potential), ufl.grad(q))
energy = (potential - phase**3 + phase) * v - interface * ufl.inner(ufl.grad(phase), ufl.grad(v))
problem = NonlinearProblem(
    (transport + energy) * ufl.dx,
    state,
    petsc_options_prefix="mixture_",
    petsc_options={"snes_rtol": 1e-7, "snes_error_if_not_converged": True, **common.MUMPS},
)
for _ in range(5):
    before.x.array[:] = state.x.array
    problem.solve()
common.print_result(state.x.petsc_vec)
