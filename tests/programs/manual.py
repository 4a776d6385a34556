"""Runs the console blocks of pages of the manual, and looks for the lines that they show, apart from measurements.

usage: manual.py BUILD_DIRECTORY PAGE...

A page's first Python block is the file example.py. A Slurm script is run too, with mpiexec in place of srun.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

build = Path(sys.argv[1]).resolve()
mpiexec = os.environ.get("MPIEXEC", "mpiexec")
environment = os.environ | {
    "PATH": f"{build}{os.pathsep}{os.environ['PATH']}",
    "PETSC_OPTIONS": "-shellgraph_backend host",
    "CUDA_VISIBLE_DEVICES": "",
}


def shape(line):
    line = re.sub(r"(?<=\S) +", " ", line)
    line = re.sub(r"\d+%", "#%", line)
    line = re.sub(r"(?<=MPI: ).*,", "", line)
    line = re.sub(r"(?<=backend[ =])graph", "host", line)
    line = re.sub(r"(?<=ms for )\d+", "#", line)  # A long solve's iterations vary with the rounding.
    line = re.sub(r"\d+%", "#%", line)
    return re.sub(r"\d+(\.\d+)+(e[-+]\d+)?", "#", line)  # Counts have no point, so they must match.


def run(commands, folder):
    script = f'mpiexec() {{ command "{mpiexec}" "$@"; }}\nsrun() {{ mpiexec -n 2 "$@"; }}\n{commands}'
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    print(f"$ {commands}\n{done.stdout}{done.stderr}")
    return done


def check(page, folder):
    def blocks(language):
        return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)

    assert blocks("console"), "The page has no console block"
    for program in blocks("python")[:1]:
        Path(folder, "example.py").write_text(program)
    for session in blocks("console"):
        command, *shown = session.removeprefix("$ ").splitlines()
        done = run(command, folder)
        assert done.returncode == (1 if "MEND GPU" in done.stdout else 0)
        missing = set(map(shape, shown)) - set(map(shape, done.stdout.splitlines()))
        assert not missing, missing
    for job in (script for script in blocks("sh") if "#SBATCH" in script):
        done = run(job, folder)
        assert done.returncode == 0
        assert re.search(r"gives the right answer.* 1 recorded, 0 left to PETSc", done.stdout, re.DOTALL)


for path in sys.argv[2:]:
    with tempfile.TemporaryDirectory() as work:
        Path(work, "build").symlink_to(build)
        Path(work, "app").symlink_to(build / "examples/ex2_unlinked")
        check(Path(path).read_text(), work)
