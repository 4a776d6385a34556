"""A clamped beam under its own weight, by CG with GAMG and the rigid-body modes."""

import common
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI
from petsc4py import PETSc

n = common.edge(4)
beam = mesh.create_box(MPI.COMM_WORLD, [np.zeros(3), np.array([4.0, 1, 1])], [4 * n, n, n])
space = fem.functionspace(beam, ("Lagrange", 1, (3,)))
clamped = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 0))

u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
stress = 2 * ufl.sym(ufl.grad(u)) + 1.5 * ufl.div(u) * ufl.Identity(3)
problem = LinearProblem(
    ufl.inner(stress, ufl.grad(v)) * ufl.dx,
    -0.01 * v[2] * ufl.dx,
    bcs=[fem.dirichletbc(np.zeros(3), clamped, space)],
    petsc_options_prefix="elasticity_",
    petsc_options={"ksp_type": "cg", "ksp_rtol": 1e-9, "pc_type": "gamg", "ksp_converged_reason": None},
)
positions = fem.Function(space)
positions.interpolate(lambda x: x)
problem.A.setNearNullSpace(PETSc.NullSpace().createRigidBody(positions.x.petsc_vec))
common.print_result(problem.solve().x.petsc_vec)
