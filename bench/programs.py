"""Times whole PETSc tutorials on all cores: stock on the CPU, stock with CUDA objects under MPS, and the plugin.

usage: programs.py PROGRAM_DIRECTORY PLOT.svg [RUNS]

The time is the wall time of mpiexec, and the fastest run counts. The gain is over the faster of stock's two ways.
"""

import contextlib
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ASK = "-mat_shellgraph -shellgraph_multigrid -shellgraph_view"
CUDA_OBJECTS = "-mat_type aijcusparse -vec_type cuda -dm_mat_type aijcusparse -dm_vec_type cuda -use_gpu_aware_mpi 0"
CAVITY = "ex19 -lidvelocity 10 -grashof 100"
POISSON = "ex45 -da_grid_x 145 -da_grid_y 145 -da_grid_z 145 -ksp_type cg -ksp_rtol 1e-9"
ELASTICITY = "ex56 -ne 63 -ksp_type cg -ksp_rtol 1e-8 -pc_type gamg -use_mat_nearnullspace"
MUMPS = "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps"
CORES = len(os.sched_getaffinity(0))


class Program(NamedTuple):
    name: str
    command: str
    package: str = ""  # It runs on the CPU, so CUDA objects are not tried.
    ranks: int = CORES


PROGRAMS = [
    Program("Cavity, Newton, ILU", f"{CAVITY} -da_grid_x 225 -da_grid_y 225"),
    Program("Cavity, Newton, multigrid", f"{CAVITY} -da_grid_x 15 -da_grid_y 15 -da_refine 5 -pc_type mg"),
    Program("Cavity, Newton, MUMPS", f"{CAVITY} -da_grid_x 225 -da_grid_y 225 {MUMPS}", "MUMPS"),
    Program("Gray-Scott, time steps, ILU", "ts_ex5 -da_grid_x 450 -da_grid_y 450 -ts_max_steps 15"),
    Program("Poisson, Jacobi", f"{POISSON} -pc_type jacobi"),
    Program("Poisson, GAMG", f"{POISSON} -pc_type gamg"),
    Program("Poisson, BoomerAMG", f"{POISSON} -pc_type hypre -pc_hypre_boomeramg_strong_threshold 0.5", "HYPRE"),
    Program("Elasticity, GAMG", ELASTICITY, ranks=8 if CORES >= 8 else 1),  # It needs a cube of ranks.
    Program("Small cavity", "ex19 -da_refine 3"),
]


def petsc_has(package: str) -> bool:
    header = Path(os.environ["PETSC_DIR"], os.environ.get("PETSC_ARCH", ""), "include/petscconf.h")
    return f"#define PETSC_HAVE_{package} 1" in header.read_text()


@contextlib.contextmanager
def private_mps() -> Iterator[dict[str, str]]:
    """Gives the environment of its clients. A client that is stopped can spoil a server, so each run has its own."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}

        def control(*arguments: str, line: str = "") -> None:
            command = ["nvidia-cuda-mps-control", *arguments]
            subprocess.run(command, input=line, env=environment, text=True, timeout=60, check=True)

        control("-d")
        try:
            control(line=f"start_server -uid {os.getuid()}\n")
            time.sleep(1)  # The server's start is not the program's time.
            yield environment
        finally:
            control(line="quit -t 5\n")


class Run(NamedTuple):
    seconds: float  # Infinite if it was stopped at its limit.
    is_recorded: bool = False


def run(directory: Path, program: Program, options: str, limit: float = 300, env: dict[str, str] | None = None) -> Run:
    name, *arguments = f"{program.command} {options}".split()
    line = [os.environ.get("MPIEXEC", "mpiexec"), "-n", str(program.ranks), str(directory / name), *arguments]
    start = time.monotonic()
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env) as job:
        try:
            output = job.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            job.terminate()  # Unlike a kill, this lets mpiexec end its ranks.
            job.communicate()
            return Run(math.inf)
    if job.returncode != 0:
        sys.exit(f"{' '.join(line)} has failed:\n{output}")
    return Run(time.monotonic() - start, re.search(r" solves=[1-9]", output) is not None)


def compare(directory: Path, program: Program, runs: int) -> float | None:
    """Prints a row. Gives the gain, unless the plugin has recorded nothing."""
    on_cpu, ours = (min(run(directory, program, options) for _ in range(runs)) for options in ("", ASK))
    on_gpu, cell = Run(math.inf), "not run"
    if ours.is_recorded and not program.package and petsc_has("CUDA") and shutil.which("nvidia-cuda-mps-control"):
        for _ in range(runs):
            with private_mps() as environment:
                on_gpu = min(on_gpu, run(directory, program, CUDA_OBJECTS, on_cpu.seconds, environment))
        cell = f"{on_gpu.seconds:.1f}" if math.isfinite(on_gpu.seconds) else "slower"
    gain = min(on_cpu, on_gpu).seconds / ours.seconds if ours.is_recorded else None
    name = program.name + ("" if program.ranks == CORES else f", on {program.ranks} ranks")
    verdict = f"**{gain:.1f}**" if gain else "Left to PETSc"
    print(f"| {name} | {on_cpu.seconds:.1f} | {cell} | {ours.seconds:.1f} | {verdict} |", flush=True)
    return gain


def draw(gains: dict[str, float | None]) -> str:
    left, scale, bottom = 190, 420 / max(gain or 1 for gain in gains.values()), 35 + 26 * len(gains)
    parts = [
        f'<rect width="680" height="{bottom + 25}" fill="white"/>',
        f'<text x="{left}" y="20">Whole programs: times faster than stock PETSc on all {CORES} cores</text>',
    ]
    for index, (name, gain) in enumerate(gains.items()):
        y, width = 35 + 26 * index, round(scale * (gain or 1))
        label, colour = (f"{gain:.1f}", "#0072b2") if gain else ("left to PETSc", "#999999")
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width}" height="19" fill="{colour}"/>')
        parts.append(f'<text x="{max(left + width, left + round(scale)) + 6}" y="{y + 14}">{label}</text>')
    one = left + round(scale)
    parts.append(f'<path d="M{one} 30V{bottom}" stroke="#e69f00" stroke-width="2"/>')
    parts.append(f'<text x="{one}" y="{bottom + 15}" text-anchor="middle">stock</text>')
    style = f'viewBox="0 0 680 {bottom + 25}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {style}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    print("\n| Seconds | Stock, CPU | Stock, CUDA objects | shellgraph | Gain |\n|---|---|---|---|---|")
    repeats = int(sys.argv[3]) if len(sys.argv) > 3 else 1
    available = [program for program in PROGRAMS if not program.package or petsc_has(program.package)]
    run(Path(sys.argv[1]), PROGRAMS[-1], ASK)  # This reads the libraries from disk.
    results = {program.name: compare(Path(sys.argv[1]), program, repeats) for program in available}
    Path(sys.argv[2]).write_text(draw(results), encoding="utf-8")
