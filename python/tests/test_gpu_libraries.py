"""Callbacks that CUDA captures: with PETSc's vector operations, CuPy and PyTorch. These tests need a GPU."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from petsc4py import PETSc

import shellgraph

if not (PETSc.Sys.hasExternalPackage("cuda") and shellgraph.has_gpu()):
    pytest.skip("needs a GPU and a PETSc with CUDA", allow_module_level=True)
cupy = pytest.importorskip("cupy")

SIZE = 50


@pytest.fixture(autouse=True)
def graph_backend() -> Iterator[None]:
    options = PETSc.Options()
    before = options.getString("shellgraph_backend", "auto")
    options.setValue("shellgraph_backend", "graph")
    yield
    options.setValue("shellgraph_backend", before)


class Weights:
    """A diagonal, as the context of a matrix or of a preconditioner."""

    def __init__(self) -> None:
        self.entries = PETSc.Vec().create()
        self.entries.setSizes(SIZE)
        self.entries.setType("cuda")
        self.entries.setArray(np.arange(1, SIZE + 1))

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        y.pointwiseMult(self.entries, x)

    def apply(self, _: PETSc.PC, x: PETSc.Vec, y: PETSc.Vec) -> None:
        y.pointwiseDivide(x, self.entries)


def new_shell() -> PETSc.Mat:
    shell = PETSc.Mat().create()
    shell.setSizes(SIZE)
    shell.setType("shell")
    return shell.setUp()


def cg_for(matrix: PETSc.Mat, preconditioner: str = "none") -> PETSc.KSP:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("cg")
    solver.getPC().setType(preconditioner)
    solver.setTolerances(rtol=1e-6)
    return solver


def assert_recorded_inverse(solver: PETSc.KSP, diagonal: Any, solve: Any = PETSc.KSP.solve) -> None:
    matrix = solver.getOperators()[0]
    x, b = matrix.createVecRight(), matrix.createVecLeft()
    b.set(1)
    before = shellgraph.counters()
    solve(solver, b, x)
    after = shellgraph.counters()
    assert (after.solves, after.host_steps) == (before.solves + 1, before.host_steps)
    np.testing.assert_allclose(x.getArray(readonly=True), 1 / diagonal, rtol=1e-4)


@pytest.mark.parametrize("kind", ["python", "shell"])
def test_a_python_matrix_and_a_preconditioner_are_captured(kind: str) -> None:
    weights = Weights()
    matrix = PETSc.Mat().createPython(SIZE, weights).setUp()
    shellgraph.capture(matrix)
    solver = cg_for(matrix, kind)
    if kind == "python":
        solver.getPC().setPythonContext(weights)
        shellgraph.capture(solver.getPC())
    else:
        shellgraph.set_apply(solver.getPC(), weights.apply)
    assert_recorded_inverse(solver, np.arange(1, SIZE + 1))
    assert solver.getIterationNumber() == 1


def test_a_static_shell_is_solved_with_on_the_callers_streams() -> None:
    shell, for_capture, for_solve = new_shell(), cupy.cuda.Stream(), cupy.cuda.Stream()
    shellgraph.set_multiply(shell, Weights().mult)
    shellgraph.set_stream(shell, for_capture.ptr)
    shellgraph.set_static(shell)
    shellgraph.set_up(shell)
    assert shellgraph.stream(shell) == for_capture.ptr

    def solve(solver: PETSc.KSP, b: PETSc.Vec, x: PETSc.Vec) -> None:
        shellgraph.solve_async(solver, b, x, for_solve.ptr)
        shellgraph.wait(solver)

    assert_recorded_inverse(cg_for(shell), np.arange(1, SIZE + 1), solve)


def test_a_local_operation_is_captured_and_assembled_by_colors() -> None:
    grid, shell = PETSc.DMDA().create(dim=1, sizes=(SIZE,), stencil_width=1), new_shell()
    shellgraph.set_local_operation(shell, grid, Weights().mult)
    assert_recorded_inverse(cg_for(shell), np.arange(1, SIZE + 1))
    assembled = shellgraph.compute_colored_operator(shell, grid)
    np.testing.assert_allclose(assembled.getValues(range(SIZE), range(SIZE)), np.diag(np.arange(1, SIZE + 1)))


def cupy_stream(shell: PETSc.Mat) -> Any:
    stream = shellgraph.stream(shell)
    is_recent = hasattr(cupy.cuda.Stream, "from_external")
    return cupy.cuda.Stream.from_external(stream) if is_recent else cupy.cuda.ExternalStream(stream)


def test_a_cupy_multiply_is_captured_and_follows_its_data() -> None:
    weights = cupy.arange(1, SIZE + 1, dtype=PETSc.ScalarType)

    def multiply(shell: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        with cupy_stream(shell):
            cupy.multiply(weights, cupy.from_dlpack(x.toDLPack("r")), out=cupy.from_dlpack(y.toDLPack("w")))

    shell = new_shell()
    shellgraph.set_multiply(shell, multiply)
    assert cupy_stream(shell).ptr == shellgraph.stream(shell) != 0
    solver = cg_for(shell)
    for _ in range(2):
        weights += 1
        assert_recorded_inverse(solver, weights.get())


@pytest.mark.parametrize(("call", "diagonal"), [("set_kernel", np.full(100, 5)), ("set_multiply", np.arange(1, 101))])
def test_the_manuals_shells(call: str, diagonal: Any) -> None:
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (program,) = (block for block in re.findall(r"^```python\n(.*?)^```", page, re.M | re.S) if call in block)
    names: dict[str, Any] = {"PETSc": PETSc, "shellgraph": shellgraph}
    exec(program, names)
    before = shellgraph.counters()
    assembled = shellgraph.compute_operator(names["A"], "dense")
    assert shellgraph.counters().host_steps == before.host_steps
    np.testing.assert_allclose(assembled.getDenseArray(), np.diag(diagonal))


def test_pytorch_takes_the_stream() -> None:
    torch = pytest.importorskip("torch")
    shell = new_shell()
    shellgraph.enable(shell)
    with torch.cuda.stream(torch.cuda.ExternalStream(shellgraph.stream(shell))):
        assert torch.cuda.current_stream().cuda_stream == shellgraph.stream(shell) != 0
        assert torch.ones(SIZE, device="cuda").sum().item() == SIZE
