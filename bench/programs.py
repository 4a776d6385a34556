"""Times whole PETSc tutorials on all cores: stock on the CPU, stock with CUDA objects under MPS, and the plugin.

usage: programs.py PROGRAM_DIRECTORY [PATTERN]

Prints one JSON object a program whose name matches. A time is the wall time of mpiexec.
"""

import contextlib
import json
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
    fewer_ranks: int = max(1, CORES // 4)  # Also tried with CUDA objects, since each rank takes time to start CUDA.


PROGRAMS = [
    Program("Cavity, Newton, ILU", f"{CAVITY} -da_grid_x 225 -da_grid_y 225"),
    Program("Cavity, Newton, multigrid", f"{CAVITY} -da_grid_x 15 -da_grid_y 15 -da_refine 5 -pc_type mg"),
    Program("Cavity, Newton, MUMPS", f"{CAVITY} -da_grid_x 225 -da_grid_y 225 {MUMPS}", "MUMPS"),
    Program("Gray-Scott, time steps, ILU", "ts_ex5 -da_grid_x 450 -da_grid_y 450 -ts_max_steps 15"),
    Program("Poisson, Jacobi", f"{POISSON} -pc_type jacobi"),
    Program("Poisson, GAMG", f"{POISSON} -pc_type gamg"),
    Program("Poisson, BoomerAMG", f"{POISSON} -pc_type hypre -pc_hypre_boomeramg_strong_threshold 0.5", "HYPRE"),
    Program("Elasticity, GAMG", ELASTICITY, ranks=8 if CORES >= 8 else 1, fewer_ranks=1),  # It needs a cube of ranks.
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


def run(command: str, ranks: int, limit: float = 300, env: dict[str, str] | None = None) -> tuple[float, str]:
    """Gives the seconds and the output."""
    name, *arguments = command.split()
    line = [os.environ.get("MPIEXEC", "mpiexec"), "-n", str(ranks), str(Path(sys.argv[1], name)), *arguments]
    start = time.monotonic()
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env) as job:
        try:
            output = job.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            job.terminate()  # Unlike a kill, this lets mpiexec end its ranks.
            job.communicate()
            raise
    if job.returncode != 0:
        raise RuntimeError(f"{' '.join(line)} has failed:\n{output}")
    return time.monotonic() - start, output


def time_cuda_objects(program: Program, limit: float) -> dict[str, float | None]:
    """The fastest way, unless none is within the limit."""
    best: dict[str, float | None] = {"cuda_s": None}
    for ranks in dict.fromkeys((program.fewer_ranks, program.ranks)):
        with private_mps() as environment, contextlib.suppress(subprocess.TimeoutExpired):
            limit = run(f"{program.command} {CUDA_OBJECTS}", ranks, limit, environment)[0]
            best = {"cuda_s": limit, "cuda_ranks": ranks}
    return best


def compare(program: Program) -> dict[str, object]:
    on_cpu = run(program.command, program.ranks)[0]
    ours, view = run(f"{program.command} {ASK}", program.ranks)
    is_recorded = re.search(r" solves=[1-9]", view) is not None
    row = {"name": program.name, "cores": CORES, "ranks": program.ranks, "cpu_s": on_cpu, "plugin_s": ours}
    if is_recorded and not program.package and petsc_has("CUDA") and shutil.which("nvidia-cuda-mps-control"):
        row |= time_cuda_objects(program, on_cpu)
    return row | {"is_recorded": is_recorded, "view": view}


def main() -> None:
    pattern = sys.argv[2] if len(sys.argv) > 2 else ""
    run(f"{PROGRAMS[-1].command} {ASK} -shellgraph_record always", 1)  # This reads the libraries from disk.
    for program in PROGRAMS:
        if re.search(pattern, program.name) and (not program.package or petsc_has(program.package)):
            print(json.dumps(compare(program)), flush=True)


if __name__ == "__main__":
    main()
