"""Runs an unmodified program on its own and through the launcher, and compares the solves and what it prints.

usage: same_result.py LAUNCHER BACKEND RANKS PROGRAM [ARG...]

The program prints lines "result: NUMBER", and its options have PETSc print the reason of each solve.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

launcher, backend, ranks, *command = sys.argv[1:]
# On several ranks, FEniCSx partitions a mesh differently from run to run, and the preconditioner changes with that.
slack = 0.03 if ranks == "1" else 0.3


def run(*words):
    line = [os.environ.get("MPIEXEC", "mpiexec"), "-n", ranks, *words]
    done = subprocess.run(line, capture_output=True, text=True, timeout=600, check=False, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, f"{line} failed:\n{done.stdout}{done.stderr}"
    solves = re.findall(r"Linear .*solve .* due to (\w+) iterations (\d+)", done.stdout)
    results = [float(number) for number in re.findall(r"^result: (\S+)", done.stdout, re.MULTILINE)]
    assert solves, done.stdout
    assert results, done.stdout
    return solves, results


with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "report.json")
    stock_solves, stock_results = run(*command)
    solves, results = run(launcher, "run", *command, "-shellgraph_backend", backend, "-shellgraph_json", str(file))
    report = json.loads(file.read_text())

print(stock_solves, solves, stock_results, results, report, sep="\n")
for (reason, count), (stock_reason, stock_count) in zip(solves, stock_solves, strict=True):
    assert reason == stock_reason
    assert abs(int(count) - int(stock_count)) <= max(1, slack * int(stock_count))
for result, stock_result in zip(results, stock_results, strict=True):
    assert math.isclose(result, stock_result, rel_tol=1e-5)
assert report["counters"]["solves"] == len(solves) == sum(solver["solves"] for solver in report["solvers"])
assert report["counters"]["stock_solves"] == report["counters"]["host_steps"] == 0
