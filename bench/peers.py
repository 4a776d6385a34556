"""Times the Jacobi-preconditioned CG of CuPy, JAX and Warp on the benchmark's problem, and the GPU's copy bandwidth.

usage: peers.py EDGE... Prints one JSON object a line. A library that is not installed is left out.
"""

import contextlib
import importlib
import importlib.util
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

ITERATIONS = 60  # Fewer than any of the problems needs, so every solve runs exactly this many.


def warm_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def diffusion(cupy: Any, edge: int) -> Any:
    sparse = importlib.import_module("cupyx.scipy.sparse")
    wave = cupy.exp(0.5 * cupy.sin(3.5 * cupy.arange(2 * edge + 1) / edge))
    rows = cupy.arange(edge**3)
    at = [rows % edge, rows // edge % edge, rows // edge**2]
    diagonal = cupy.zeros(edge**3)
    bands, offsets = [diagonal], [0]
    for axis in range(3):
        for side in (-1, 1):
            x, y, z = (wave[2 * at[d] + 1 + (side if d == axis else 0)] for d in range(3))
            diagonal += x * y * z
            band = -x * y * z * ((at[axis] + side >= 0) & (at[axis] + side < edge))
            bands.append(band[edge**axis :] if side < 0 else band[: -(edge**axis)])
            offsets.append(side * edge**axis)
    return sparse.diags(bands, offsets, format="csr")


def time_cupy(cupy: Any, matrix: Any, b: Any) -> float:
    linalg = importlib.import_module("cupyx.scipy.sparse.linalg")
    inverse = 1 / matrix.diagonal()
    jacobi = linalg.LinearOperator(matrix.shape, lambda r: inverse * r, dtype=b.dtype)
    tolerance = {"rtol" if int(cupy.__version__.split(".")[0]) >= 14 else "tol": 1e-30}
    return warm_seconds(lambda: linalg.cg(matrix, b, M=jacobi, maxiter=ITERATIONS, **tolerance)[0][0].item())


def time_jax(matrix: Any, b: Any) -> float:
    jax = importlib.import_module("jax")
    sparse = importlib.import_module("jax.experimental.sparse")
    jax.config.update("jax_enable_x64", True)
    arrays = [
        jax.numpy.asarray(a.get()) for a in (matrix.data, matrix.indices, matrix.indptr, 1 / matrix.diagonal(), b)
    ]

    def solve(data: Any, indices: Any, starts: Any, inverse: Any, rhs: Any) -> Any:
        csr = sparse.CSR((data, indices, starts), shape=matrix.shape)
        return jax.scipy.sparse.linalg.cg(
            lambda x: csr @ x, rhs, tol=1e-30, maxiter=ITERATIONS, M=lambda r: inverse * r
        )[0]

    compiled = jax.jit(solve)
    return warm_seconds(lambda: compiled(*arrays).block_until_ready())


def time_warp(matrix: Any, b: Any) -> float:
    warp, sparse, linear = (importlib.import_module(name) for name in ("warp", "warp.sparse", "warp.optim.linear"))
    warp.init()
    entries = matrix.tocoo()
    rows, columns, values, rhs = (warp.from_dlpack(a) for a in (entries.row, entries.col, entries.data, b))
    system = sparse.bsr_from_triplets(*matrix.shape, rows, columns, values)
    x = warp.zeros_like(rhs)
    jacobi = linear.preconditioner(system, "diag")
    solver = linear.cg(system, rhs, x, tol=1e-30, atol=0, maxiter=ITERATIONS, M=jacobi, check_every=0, run=False)
    solver()  # This compiles the kernels, which a capture does not allow.
    with warp.ScopedCapture() as capture:
        x.zero_()
        iterations = solver()[0]

    def solve() -> None:
        warp.capture_launch(capture.graph)
        warp.synchronize()

    seconds = warm_seconds(solve)
    assert iterations.numpy()[0] == ITERATIONS
    return seconds


def copy_bandwidth(cupy: Any) -> float:
    source, target = cupy.ones(1 << 27), cupy.empty(1 << 27)

    def copy() -> None:
        for _ in range(20):
            target.data.copy_from_device_async(source.data, source.nbytes)
        cupy.cuda.runtime.deviceSynchronize()

    return float(40 * source.nbytes / warm_seconds(copy))


def main() -> None:
    if not importlib.util.find_spec("cupy"):
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_FLAGS", "--xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUSTOM_CALL,WHILE")
    cupy = importlib.import_module("cupy")
    print(json.dumps({"copy_bytes_per_s": copy_bandwidth(cupy)}), flush=True)
    for edge in map(int, sys.argv[1:]):
        matrix = diffusion(cupy, edge)
        b = matrix @ cupy.ones(edge**3)
        times = {"cupy": time_cupy(cupy, matrix, b)}
        if importlib.util.find_spec("jax"):
            times["jax"] = time_jax(matrix, b)
        if importlib.util.find_spec("warp"):
            with contextlib.redirect_stdout(sys.stderr):  # Warp prints what it loads.
                times["warp"] = time_warp(matrix, b)
        for name, seconds in times.items():
            row = {"problem": f"{edge}^3", "case": "cg:jacobi", "backend": name, "ranks": 1, "unknowns": edge**3}
            print(json.dumps(row | {"iterations": ITERATIONS, "warm_s": seconds}), flush=True)


if __name__ == "__main__":
    main()
