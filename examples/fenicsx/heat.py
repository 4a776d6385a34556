"""Time steps of the heat equation on a cube, by CG with hypre's BoomerAMG. The solver is set up in code."""

import common
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import assemble_matrix, assemble_vector
from mpi4py import MPI
from petsc4py import PETSc

n, steps, dt = common.edge(12), PETSc.Options().getInt("steps", 5), 0.01
cube = mesh.create_unit_cube(MPI.COMM_WORLD, n, n, n, mesh.CellType.hexahedron)
space = fem.functionspace(cube, ("Lagrange", 1))
temperature = fem.Function(space)
temperature.interpolate(lambda x: np.exp(-20 * ((x - 0.3) ** 2).sum(axis=0)))

u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
A = assemble_matrix(fem.form(u * v * ufl.dx + dt * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx))
A.assemble()
load = fem.form(temperature * v * ufl.dx)

solver = PETSc.KSP().create(cube.comm)
solver.setOperators(A)
solver.setType("cg")
solver.setTolerances(rtol=1e-9)
solver.getPC().setType("hypre")

for _ in range(steps):
    b = assemble_vector(load)
    b.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
    solver.solve(b, temperature.x.petsc_vec)
    temperature.x.scatter_forward()
    b.destroy()
common.print_result(temperature.x.petsc_vec)
