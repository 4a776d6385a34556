"""The package's functions against stock PETSc, on any number of ranks."""

import numpy as np
import pytest
from petsc4py import PETSc
from problems import (
    HAS_CUDA,
    SIZE,
    Product,
    assert_same_entries,
    empty_shell,
    matrix_free,
    solve,
    solver_for,
    tridiagonal,
)

import shellgraph


@pytest.mark.parametrize("assembled", [True, False])
def test_only_an_enabled_matrix_is_recorded(assembled: bool) -> None:
    matrix = tridiagonal() if assembled else matrix_free(Product(tridiagonal()))
    before = shellgraph.counters()
    expected, expected_iterations = solve(matrix)
    assert shellgraph.counters() == before

    shellgraph.enable(matrix)
    x, iterations = solve(matrix)
    after = shellgraph.counters()
    assert (after.solves, after.stock_solves) == (before.solves + 1, before.stock_solves)
    assert (after.host_steps == before.host_steps) == assembled
    assert iterations == expected_iterations
    np.testing.assert_allclose(x.getArray(), expected.getArray())


def test_recording_can_be_turned_off_again() -> None:
    matrix = tridiagonal()
    solver = solver_for(matrix)
    for switch, solves in ((shellgraph.enable, 1), (shellgraph.disable, 0), (shellgraph.enable, 1)):
        switch(matrix)
        before = shellgraph.counters()
        solve(matrix, solver)
        after = shellgraph.counters()
        assert (after.solves, after.stock_solves) == (before.solves + solves, before.stock_solves)


def test_a_deferred_monitor_is_no_host_step() -> None:
    def history(matrix: PETSc.Mat) -> list[tuple[int, float]]:
        seen = []
        solver = solver_for(matrix)
        solver.setMonitor(lambda _, iteration, norm: seen.append((iteration, norm)))
        solve(matrix, solver)
        return seen

    matrix = tridiagonal()
    expected = history(matrix)
    shellgraph.enable(matrix)
    before = shellgraph.counters()
    PETSc.Options().setValue("shellgraph_defer_monitors", True)
    seen = history(matrix)
    PETSc.Options().delValue("shellgraph_defer_monitors")
    after = shellgraph.counters()
    assert (after.solves, after.host_steps) == (before.solves + 1, before.host_steps)
    np.testing.assert_allclose(seen, expected, atol=1e-10)


@pytest.mark.parametrize(("mat_type", "suffix"), [(None, "dense"), ("aij", "aij")])
def test_compute_operator(mat_type: str | None, suffix: str) -> None:
    matrix = tridiagonal()
    result = shellgraph.compute_operator(matrix_free(Product(matrix)), mat_type)
    assert result.getType().endswith(suffix)
    assert result.getRefCount() == 1
    assert_same_entries(result, matrix)


def test_compute_transpose() -> None:
    matrix = tridiagonal()
    result = shellgraph.compute_operator(matrix_free(Product(matrix)), transpose=True)
    assert_same_entries(result, matrix.transpose())


def test_update_operator() -> None:
    matrix = tridiagonal()
    operator = matrix_free(Product(matrix))
    result = shellgraph.compute_operator(operator)
    matrix.scale(3)
    shellgraph.update_operator(operator, result)
    assert_same_entries(result, matrix)


def test_a_callback_s_exception_reaches_the_caller() -> None:
    class Broken:
        def mult(self, *_: object) -> None:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        shellgraph.compute_operator(matrix_free(Broken()))


def test_a_python_multiply_is_no_host_step() -> None:
    matrix, shell = tridiagonal(), empty_shell()
    shellgraph.set_multiply(shell, Product(matrix).mult)
    before = shellgraph.counters()
    x, iterations = solve(shell)
    after = shellgraph.counters()
    expected, expected_iterations = solve(matrix)
    assert (after.solves, after.host_steps) == (before.solves + 1, before.host_steps)
    assert iterations == expected_iterations
    np.testing.assert_allclose(x.getArray(), expected.getArray())
    assert_same_entries(shellgraph.compute_operator(shell), matrix)


def test_a_block_multiply_takes_the_columns_of_an_assembly() -> None:
    matrix, shell = tridiagonal(), empty_shell()
    widths = []

    def multiply_panel(_: PETSc.Mat, x: PETSc.Mat, y: PETSc.Mat) -> None:
        widths.append(x.getSize()[1])
        matrix.matMult(x).copy(y)

    shellgraph.set_multiply(shell, Product(matrix).mult, reentrant=True)
    shellgraph.set_block_multiply(shell, multiply_panel)
    assert_same_entries(shellgraph.compute_operator(shell), matrix)
    assert widths == [SIZE]


def test_mistakes_with_a_python_multiply() -> None:
    shell = empty_shell()
    shellgraph.set_multiply(shell, lambda *_: 1 / 0)
    for use in (solve, shellgraph.compute_operator):
        with pytest.raises(PETSc.Error, match="ZeroDivisionError") as caught:
            use(shell)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(PETSc.Error, match="its own call"):
        solve(shell.duplicate(copy=True))
    with pytest.raises(ValueError, match="shell"):
        shellgraph.set_multiply(tridiagonal(), print)


@pytest.mark.skipif(not HAS_CUDA, reason="needs a PETSc with CUDA")
def test_a_kernel_compiles_with_its_arguments() -> None:
    shell = empty_shell()
    shellgraph.enable(shell)
    with pytest.raises(PETSc.Error, match=r"return misspelt \* x\[i\];"):
        shellgraph.set_kernel(shell, "return misspelt * x[i];")
    weights = shell.createVecRight()
    weights.set(2)
    shellgraph.set_kernel(shell, "return (weights[i] + shift) * x[i];", weights=weights, shift=1)
    shift = 3 + 4j if np.dtype(PETSc.ScalarType).kind == "c" else 3
    shellgraph.set_kernel_arguments(shell, shift=shift)
    with pytest.raises(PETSc.Error, match='no argument "late"'):
        shellgraph.set_kernel_arguments(shell, late=1)
    if shellgraph.has_gpu():
        product = weights.duplicate()
        shell.mult(weights, product)
        np.testing.assert_allclose(product.getArray(), 2 * (2 + shift))


@pytest.mark.skipif(HAS_CUDA, reason="needs a PETSc without CUDA")
def test_a_kernel_is_refused_without_cuda() -> None:
    shell = empty_shell()
    for arguments in ({}, {"shift": 1.5}, {"weights": shell.createVecRight()}):
        with pytest.raises(PETSc.Error, match="built with CUDA"):
            shellgraph.set_kernel(shell, "return x[i];", **arguments)


def test_bad_kernel_arguments() -> None:
    with pytest.raises(TypeError, match="shift must be a PETSc"):
        shellgraph.set_kernel_arguments(empty_shell(), shift="1")
    with pytest.raises(ValueError, match="null character"):
        shellgraph.set_kernel(empty_shell(), "return x[i];\0")
    if np.dtype(PETSc.ScalarType).kind != "c":
        with pytest.raises(TypeError, match="are real"):
            shellgraph.set_kernel_arguments(empty_shell(), shift=1j)


def test_streams() -> None:
    shell = empty_shell()
    shellgraph.enable(shell)
    assert shell.getType() == "shellgraph"
    stream = shellgraph.stream(shell)
    assert stream.__cuda_stream__() == (0, stream)
    assert [type(part) for part in stream.__cuda_stream__()] == [int, int]
    assert stream == 0 or shellgraph.has_gpu()
    assert shellgraph.stream(matrix_free(Product(tridiagonal()))) == 0


def test_bad_arguments() -> None:
    with pytest.raises(TypeError, match="not Vec"):
        shellgraph.enable(PETSc.Vec())
    with pytest.raises(PETSc.Error):
        shellgraph.enable(PETSc.Mat())
    with pytest.raises(PETSc.Error):
        shellgraph.stream(PETSc.Mat())
    with pytest.raises(PETSc.Error, match="no_such_type"):
        shellgraph.compute_operator(tridiagonal(), "no_such_type")
