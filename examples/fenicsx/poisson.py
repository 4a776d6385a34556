"""Poisson's equation on a cube, by CG with incomplete Cholesky."""

import common
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

n = common.edge(8)
cube = mesh.create_unit_cube(MPI.COMM_WORLD, n, n, n)
space = fem.functionspace(cube, ("Lagrange", 1))
cube.topology.create_connectivity(2, 3)
walls = fem.locate_dofs_topological(space, 2, mesh.exterior_facet_indices(cube.topology))

u, v, x = ufl.TrialFunction(space), ufl.TestFunction(space), ufl.SpatialCoordinate(cube)
iterative = {
    "ksp_type": "cg",
    "ksp_rtol": 1e-9,
    "pc_type": "bjacobi",
    "sub_pc_type": "icc",
    "ksp_converged_reason": None,
}
problem = LinearProblem(
    ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    (1 + x[0] * x[1]) * v * ufl.dx,
    bcs=[fem.dirichletbc(0.0, walls, space)],
    petsc_options_prefix="poisson_",
    petsc_options=common.MUMPS if common.USES_MUMPS else iterative,
)
common.print_result(problem.solve().x.petsc_vec)
