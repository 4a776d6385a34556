"""What the tests share."""

import numpy as np
from petsc4py import PETSc

SIZE = 12
HAS_CUDA = PETSc.Sys.hasExternalPackage("cuda")
PETSc.Options().setValue("shellgraph_backend", "host")


def tridiagonal() -> PETSc.Mat:
    matrix = PETSc.Mat().createAIJ(SIZE, nnz=3)
    for row in range(*matrix.getOwnershipRange()):
        for column, value in ((row - 1, -1.0), (row, 4.0 + row), (row + 1, -2.0)):
            if 0 <= column < SIZE:
                matrix.setValue(row, column, value)
    matrix.assemble()
    return matrix


class Product:
    def __init__(self, matrix: PETSc.Mat) -> None:
        self.matrix = matrix

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        self.matrix.mult(x, y)

    def multTranspose(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        self.matrix.multTranspose(x, y)


def matrix_free(context: object) -> PETSc.Mat:
    return PETSc.Mat().createPython(SIZE, context).setUp()


def solver_for(matrix: PETSc.Mat, preconditioner: str = "none") -> PETSc.KSP:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("gmres")
    solver.getPC().setType(preconditioner)
    return solver


def solve(matrix: PETSc.Mat, solver: PETSc.KSP | None = None) -> tuple[PETSc.Vec, int]:
    solver = solver or solver_for(matrix)
    x, b = matrix.createVecRight(), matrix.createVecLeft()
    b.set(1)
    solver.solve(b, x)
    assert solver.is_converged
    return x, solver.getIterationNumber()


def assert_same_entries(matrix: PETSc.Mat, expected: PETSc.Mat) -> None:
    rows, columns = range(*expected.getOwnershipRange()), range(SIZE)
    np.testing.assert_allclose(matrix.getValues(rows, columns), expected.getValues(rows, columns))


def empty_shell() -> PETSc.Mat:
    shell = PETSc.Mat().create()
    shell.setSizes(SIZE)
    shell.setType("shell")
    return shell.setUp()
