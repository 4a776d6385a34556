"""Stokes flow through a channel with Taylor-Hood elements, by MINRES with a fieldsplit."""

import common
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

n = common.edge(10)
channel = mesh.create_unit_square(MPI.COMM_WORLD, n, n)
velocities = fem.functionspace(channel, ("Lagrange", 2, (2,)))
pressures = fem.functionspace(channel, ("Lagrange", 1))
inflow = fem.Function(velocities)
inflow.interpolate(lambda x: np.stack([4 * x[1] * (1 - x[1]), np.zeros_like(x[1])]))
inlet_and_walls = fem.locate_dofs_geometrical(velocities, lambda x: np.isclose(x[0] * x[1] * (1 - x[1]), 0))

u, v = ufl.TrialFunction(velocities), ufl.TestFunction(velocities)
p, q = ufl.TrialFunction(pressures), ufl.TestFunction(pressures)
viscosity = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
iterative = {
    "ksp_type": "minres",
    "ksp_rtol": 1e-9,
    "pc_type": "fieldsplit",
    "pc_fieldsplit_type": "additive",
    "ksp_converged_reason": None,
}
problem = LinearProblem(
    [[viscosity, -p * ufl.div(v) * ufl.dx], [-ufl.div(u) * q * ufl.dx, None]],
    [v[1] * ufl.dx, ufl.ZeroBaseForm((q,))],
    P=None if common.USES_MUMPS else [[viscosity, None], [None, p * q * ufl.dx]],
    u=[fem.Function(velocities), fem.Function(pressures)],
    bcs=[fem.dirichletbc(inflow, inlet_and_walls)],
    kind="nest",
    petsc_options_prefix="stokes_",
    petsc_options=common.MUMPS if common.USES_MUMPS else iterative,
)
if not common.USES_MUMPS:
    for solver, kind in zip(problem.solver.getPC().getFieldSplitSubKSP(), ("gamg", "jacobi"), strict=True):
        solver.getPC().setType(kind)
for field in problem.solve():
    common.print_result(field.x.petsc_vec)
