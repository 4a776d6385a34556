"""Times whole PETSc tutorials with and without the plugin. usage: programs.py PROGRAM_DIRECTORY PLOT.svg [RUNS]

The time is PETSc's own, from PetscInitialize to the log's view. The fastest run counts, since starting CUDA varies more
than the differences that are of interest.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

CUDA = "-dm_mat_type aijcusparse -dm_vec_type cuda -mat_type aijcusparse -vec_type cuda"
ASK = "-mat_shellgraph -shellgraph_view"
CAVITY = "ex19 -lidvelocity 100 -grashof 1e3"
POISSON = "ex45 -da_refine 4 -ksp_type cg -ksp_rtol 1e-9"
OWN_GAMG = "-pc_gamg_type shellgraph"


class Program(NamedTuple):
    name: str
    command: str
    more_for_plugin: str = ""


PROGRAMS = [
    Program("Cavity, Newton, ILU", f"{CAVITY} -da_refine 5"),
    Program("Cavity, Newton, multigrid", f"{CAVITY} -da_refine 6 -pc_type mg"),
    Program("Cavity, Newton, fieldsplit", f"{CAVITY} -da_refine 4 -ksp_type fgmres -pc_type fieldsplit"),
    Program("Gray-Scott, time steps, ILU", "ts_ex5 -da_refine 1 -ts_max_steps 20"),
    Program("Poisson, Jacobi", f"{POISSON} -pc_type jacobi"),
    Program("Poisson, GAMG", f"{POISSON} -pc_type gamg", OWN_GAMG),
    Program("Elasticity, GAMG", "ex56 -ne 39 -ksp_type cg -pc_type gamg -use_mat_nearnullspace", OWN_GAMG),
    Program("Small cavity", "ex19 -da_refine 3"),
    Program("Five iterations of CG", "ex45 -da_refine 3 -ksp_type cg -ksp_max_it 5"),
]


class Run(NamedTuple):
    seconds: float
    recorded: str  # As in "3/4" of the solves.


def run(directory: Path, command: str) -> Run:
    program, *arguments = command.split()
    line = [str(directory / program), *arguments, "-use_gpu_aware_mpi", "0", "-log_view"]
    output = subprocess.run(line, capture_output=True, text=True, timeout=300, check=True).stdout
    seconds = re.search(r"^Time \(sec\):\s+(\S+)", output, re.MULTILINE)
    assert seconds, output
    counts = re.search(r" solves=(\d+) stock_solves=(\d+)", output)
    return Run(float(seconds[1]), f"{counts[1]}/{int(counts[1]) + int(counts[2])}" if counts else "")


def fastest(directory: Path, command: str, runs: int) -> Run:
    return min(run(directory, command) for _ in range(runs))


def compare(directory: Path, program: Program, runs: int) -> float | None:
    """Prints a row. Gives the time of stock's faster way over that of the plugin's, unless that recorded nothing."""
    stock = [program.command, f"{program.command} {CUDA}"]
    commands = stock + [f"{command} {ASK} {program.more_for_plugin}" for command in stock]
    with ThreadPoolExecutor(1) as beside:  # The first needs no GPU.
        on_cpu = beside.submit(fastest, directory, commands[0], runs)
        on_gpu = [fastest(directory, command, runs) for command in commands[1:]]
    best = [on_cpu.result(), *on_gpu]
    gain = min(best[:2]).seconds / min(best[2:]).seconds
    times = "".join(f"{1e3 * each.seconds:10.0f}" for each in best)
    print(f"{program.name:<30}{times}{gain:7.2f}  {best[2].recorded} {best[3].recorded}", flush=True)
    return None if min(best[2:]).recorded.startswith("0/") else gain


def draw(gains: dict[str, float | None]) -> str:
    left, scale, bottom = 190, 420 / max(gain or 1 for gain in gains.values()), 35 + 26 * len(gains)
    parts = [
        f'<rect width="680" height="{bottom + 25}" fill="white"/>',
        f'<text x="{left}" y="20">Whole programs: times faster than stock PETSc</text>',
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
    headings = "".join(f"{heading:>10}" for heading in ("CPU", "CUDA", "ours", "ours+CUDA"))
    print(f"{'milliseconds':<30}{headings}{'gain':>7}  solves recorded")
    repeats = int(sys.argv[3]) if len(sys.argv) > 3 else 2
    results = {program.name: compare(Path(sys.argv[1]), program, repeats) for program in PROGRAMS}
    Path(sys.argv[2]).write_text(draw(results), encoding="utf-8")
