"""Callbacks of matrices and preconditioners against stock PETSc, on any number of ranks."""

import numpy as np
import pytest
from petsc4py import PETSc
from problems import SIZE, Product, assert_same_entries, empty_shell, matrix_free, solve, solver_for, tridiagonal

import shellgraph


def assert_recorded_like(expected: tuple[PETSc.Vec, int], matrix: PETSc.Mat, solver: PETSc.KSP | None = None) -> None:
    before = shellgraph.counters()
    x, iterations = solve(matrix, solver)
    after = shellgraph.counters()
    assert (after.solves, after.host_steps) == (before.solves + 1, before.host_steps)
    assert iterations == expected[1]
    np.testing.assert_allclose(x.getArray(), expected[0].getArray())


def test_a_python_matrix_opts_in() -> None:
    matrix = matrix_free(Product(tridiagonal()))
    expected = solve(matrix)
    shellgraph.capture(matrix)
    assert_recorded_like(expected, matrix)
    assert_same_entries(shellgraph.compute_operator(matrix, transpose=True), tridiagonal().transpose())
    assert shellgraph.stream(matrix) == 0 or shellgraph.has_gpu()


class Jacobi:
    def __init__(self, matrix: PETSc.Mat) -> None:
        self.diagonal = matrix.getDiagonal()

    def apply(self, _: PETSc.PC, x: PETSc.Vec, y: PETSc.Vec) -> None:
        y.pointwiseDivide(x, self.diagonal)


@pytest.mark.parametrize("kind", ["python", "shell"])
def test_a_preconditioner_opts_in(kind: str) -> None:
    matrix = tridiagonal()
    expected = solve(matrix, solver_for(matrix, "jacobi"))
    shellgraph.enable(matrix)
    solver = solver_for(matrix, kind)
    preconditioner = solver.getPC()
    if kind == "python":
        preconditioner.setPythonContext(Jacobi(matrix))
        shellgraph.capture(preconditioner)
    else:
        shellgraph.set_apply(preconditioner, Jacobi(matrix).apply, transpose=Jacobi(matrix).apply)
    assert_recorded_like(expected, matrix, solver)
    assert shellgraph.stream(preconditioner) == 0 or shellgraph.has_gpu()


def test_a_static_shell_with_a_transpose() -> None:
    product, shell = Product(tridiagonal()), empty_shell()
    shellgraph.set_multiply(shell, product.mult, transpose=product.multTranspose)
    shellgraph.set_static(shell)
    shellgraph.set_up(shell)
    assert_recorded_like(solve(product.matrix), shell)
    assert_same_entries(shellgraph.compute_operator(shell, transpose=True), tridiagonal().transpose())


def test_a_local_operation_and_its_colored_assembly() -> None:
    grid = PETSc.DMDA().create(dim=1, sizes=(SIZE,), stencil_width=1)
    (first,), (count,) = grid.getCorners()
    (first_ghost,), _ = grid.getGhostCorners()

    def stencil(_: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        padded, result = np.pad(x.getArray(readonly=True), 1), y.getArray()
        for row in range(first, first + count):
            k = row - first_ghost
            result[k] = -padded[k] + (4 + row) * padded[k + 1] - 2 * padded[k + 2]

    shell = empty_shell()
    shellgraph.set_local_operation(shell, grid, stencil)
    assert_recorded_like(solve(tridiagonal()), shell)
    for pattern in (grid, tridiagonal()):
        result = shellgraph.compute_colored_operator(shell, pattern)
        assert result.getType().endswith("aijcusparse" if "cuda" in shell.getVecType() else "aij")
        assert_same_entries(result, tridiagonal())


def test_a_local_operation_on_a_star_forest() -> None:
    shell = empty_shell()
    rows = shell.getLocalSize()[0]
    forest = PETSc.SF().create()
    forest.setGraph(rows, None, [number for k in range(rows) for number in (shell.getComm().getRank(), k)])
    shellgraph.set_local_operation(shell, forest, lambda _, x, y: y.axpy(3, x))
    assert_same_entries(shellgraph.compute_operator(shell), PETSc.Mat().createConstantDiagonal(SIZE, 3).convert("aij"))


def test_an_asynchronous_solve() -> None:
    matrix = tridiagonal()
    expected, iterations = solve(matrix)
    solver, x, b = solver_for(matrix), matrix.createVecRight(), matrix.createVecLeft()
    b.set(1)
    before = shellgraph.counters()
    shellgraph.solve_async(solver, b, x)
    shellgraph.wait(solver)
    assert shellgraph.counters().solves == before.solves + 1
    assert solver.getIterationNumber() == iterations
    np.testing.assert_allclose(x.getArray(), expected.getArray())


def test_the_report(capfd: pytest.CaptureFixture[str]) -> None:
    matrix = matrix_free(Product(tridiagonal()))
    shellgraph.enable(matrix)
    solver = solver_for(matrix)
    solver.setOptionsPrefix("reported_")
    solve(matrix, solver)
    report = shellgraph.report()
    assert report["counters"] == shellgraph.counters()._asdict()
    (entry,) = (entry for entry in report["solvers"] if entry["prefix"] == "reported_")
    assert entry.keys() == shellgraph.Solver.__annotations__.keys()
    assert entry["seconds"].keys() == shellgraph.Seconds.__annotations__.keys()
    assert entry["seconds"]["host_steps"] > 0
    assert entry["tree"] is not None
    assert [node["host_step"] for node in entry["tree"]["children"]] == [
        None,
        "Mat python: it has not opted in; call shellgraph.capture()",
    ]
    assert shellgraph.memory_usage() > 0
    shellgraph.view()
    assert ("solver reported_: 1 recorded" in capfd.readouterr().out) == (matrix.getComm().getRank() == 0)


def test_mistakes_name_their_cause() -> None:
    matrix = tridiagonal()
    with pytest.raises(PETSc.Error, match="MATPYTHON"):
        shellgraph.capture(matrix)
    with pytest.raises(PETSc.Error, match="PCPYTHON"):
        shellgraph.capture(solver_for(matrix, "jacobi").getPC())
    with pytest.raises(ValueError, match='preconditioner must have the type "shell"'):
        shellgraph.set_apply(solver_for(matrix).getPC(), print)
    with pytest.raises(TypeError, match=r"PETSc\.Mat or a PETSc\.DM, not str"):
        shellgraph.compute_colored_operator(matrix, "aij")
    with pytest.raises(TypeError, match="__cuda_stream__, not str"):
        shellgraph.set_stream(empty_shell(), "default")
    with pytest.raises(PETSc.Error, match="default stream cannot be handed over"):
        shellgraph.set_stream(empty_shell(), shellgraph.Stream(1))
    solver = solver_for(matrix, "shell")
    shellgraph.set_apply(solver.getPC(), lambda *_: 1 / 0)
    with pytest.raises(PETSc.Error, match="ZeroDivisionError"):
        solve(matrix, solver)
