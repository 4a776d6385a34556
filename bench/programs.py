"""Times whole PETSc tutorials with and without the plugin's option. usage: programs.py PROGRAM_DIRECTORY [RUNS]

The time is PETSc's own, from PetscInitialize to the log's view. The fastest run counts, since starting CUDA varies more
than the differences that are of interest.
"""

import re
import subprocess
import sys
from pathlib import Path

CUDA = "-dm_mat_type aijcusparse -dm_vec_type cuda -use_gpu_aware_mpi 0"
SHORT = "-ksp_type cg -ksp_max_it 5"
PROGRAMS = [
    f"ex19 -da_refine 3 {CUDA}",
    f"ex19 -da_refine 6 -pc_type mg -mg_levels_pc_type jacobi {CUDA}",
    f"ts_ex5 -ts_max_steps 20 {CUDA}",
    f"ts_ex5 -ts_max_steps 5 -da_refine 2 -pc_type jacobi {CUDA}",
    f"ex45 -da_refine 1 -pc_type jacobi {SHORT} {CUDA}",
    f"ex45 -da_refine 4 {SHORT} {CUDA}",
    "ex19 -da_refine 3",
    "ts_ex5 -ts_max_steps 20",
    f"ex45 -da_refine 3 {SHORT}",
    "ex45 -da_refine 4 -ksp_type cg -pc_type jacobi -ksp_rtol 1e-9",
]


def run(directory: Path, command: str) -> tuple[float, str]:
    program, *arguments = command.split()
    line = [str(directory / program), *arguments, "-log_view"]
    output = subprocess.run(line, capture_output=True, text=True, timeout=300, check=True).stdout
    seconds = re.search(r"^Time \(sec\):\s+(\S+)", output, re.MULTILINE)
    assert seconds, output
    counts = re.search(r"solves=\d+ stock_solves=\d+", output)
    return float(seconds[1]), counts[0] if counts else ""


def compare(directory: Path, command: str, runs: int) -> str:
    asked = f"{command} -mat_type shellgraph -shellgraph_view"
    pairs = [(run(directory, command), run(directory, asked)) for _ in range(runs)]
    (stock, _), (ours, counts) = (min(results) for results in zip(*pairs, strict=True))
    return f"{1e3 * stock:9.0f} {1e3 * ours:9.0f}  {counts:<28} {command.replace(CUDA, '(CUDA objects)')}"


if __name__ == "__main__":
    print(f"{'stock ms':>9} {'auto ms':>9}")
    for program_line in PROGRAMS:
        print(compare(Path(sys.argv[1]), program_line, int(sys.argv[2]) if len(sys.argv) > 2 else 5), flush=True)
