"""CuPy and PyTorch on a captured shell's stream. These tests need a GPU."""

from collections.abc import Iterator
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


def cupy_stream(shell: PETSc.Mat) -> Any:
    stream = shellgraph.stream(shell)
    is_recent = hasattr(cupy.cuda.Stream, "from_external")
    return cupy.cuda.Stream.from_external(stream) if is_recent else cupy.cuda.ExternalStream(stream)


def test_a_cupy_multiply_is_captured_and_follows_its_data() -> None:
    weights = cupy.arange(1, SIZE + 1, dtype=PETSc.ScalarType)

    def multiply(shell: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        with cupy_stream(shell):
            cupy.multiply(weights, cupy.from_dlpack(x.toDLPack("r")), out=cupy.from_dlpack(y.toDLPack("w")))

    shell = PETSc.Mat().create(PETSc.COMM_SELF)
    shell.setSizes(SIZE)
    shell.setType("shell")
    shellgraph.set_multiply(shell.setUp(), multiply)
    assert cupy_stream(shell).ptr == shellgraph.stream(shell) != 0

    solver = PETSc.KSP().create(PETSc.COMM_SELF)
    solver.setOperators(shell)
    solver.setType("cg")
    solver.getPC().setType("none")
    solver.setTolerances(rtol=1e-6)
    x, b = shell.createVecRight(), shell.createVecLeft()
    b.set(1)
    for _ in range(2):
        weights += 1
        before = shellgraph.counters()
        solver.solve(b, x)
        after = shellgraph.counters()
        assert (after.solves, after.host_steps) == (before.solves + 1, before.host_steps)
        np.testing.assert_allclose(x.getArray(readonly=True), 1 / weights.get(), rtol=1e-4)


def test_pytorch_takes_the_stream() -> None:
    torch = pytest.importorskip("torch")
    shell = PETSc.Mat().create(PETSc.COMM_SELF)
    shell.setSizes(SIZE)
    shell.setType("shell")
    shellgraph.enable(shell.setUp())
    with torch.cuda.stream(torch.cuda.ExternalStream(shellgraph.stream(shell))):
        assert torch.cuda.current_stream().cuda_stream == shellgraph.stream(shell) != 0
        assert torch.ones(SIZE, device="cuda").sum().item() == SIZE
