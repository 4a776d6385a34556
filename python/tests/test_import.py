"""Importing the package, each time in a new interpreter."""

import os
import signal
import subprocess
import sys

import pytest

INITIALIZE = "import sys, petsc4py; petsc4py.init(sys.argv); from petsc4py import PETSc\n"
IMPORT = "import shellgraph\n"
SOLVE = """
A = PETSc.Mat().create()
A.setSizes(8)
A.setFromOptions()
A.setUp()
for i in range(8):
    A.setValue(i, i, i + 1)
A.assemble()
x, b = A.createVecs()
A.getDiagonal(b)
ksp = PETSc.KSP().create()
ksp.setOperators(A)
ksp.setFromOptions()
ksp.solve(b, x)
assert (x - 1).norm() < 1e-6
"""
# This process's MPI leaves variables behind that would make a child join its job.
ENVIRONMENT = dict(os.environ)


def run(program: str, *launcher: str, **variables: str) -> subprocess.CompletedProcess[str]:
    options = ["-mat_type", "shellgraph", "-shellgraph_backend", "host", "-shellgraph_view"]
    command = [*launcher, sys.executable, "-c", program, *options]
    return subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("start", [IMPORT + INITIALIZE, INITIALIZE + IMPORT], ids=["before", "after"])
def test_importing_registers_before_or_after_initialization(start: str) -> None:
    result = run(start + SOLVE)
    assert result.returncode == 0, result.stderr
    assert "shellgraph: backend=host solves=1 stock_solves=0" in result.stdout


@pytest.mark.parametrize("way", ["before", "after", "launcher"])
def test_the_symbols_of_petsc_stay_private(way: str) -> None:
    """Otherwise its packages would replace the libraries of modules that are imported later."""
    start = {"before": IMPORT + INITIALIZE, "after": INITIALIZE + IMPORT, "launcher": INITIALIZE}[way]
    check = "import ctypes\nassert not hasattr(ctypes.CDLL(None), 'PetscInitialize')\n"
    result = run(start + SOLVE + check, *([sys.executable, "-m", "shellgraph", "run"] if way == "launcher" else []))
    assert result.returncode == 0, result.stderr
    assert "shellgraph: backend=host solves=1 stock_solves=0" in result.stdout


def test_a_solver_from_before_the_import_is_recorded() -> None:
    again = "x.set(0)\nksp.solve(b, x)\nassert (x - 1).norm() < 1e-6\n"
    create = SOLVE.replace("A.setFromOptions()", "A.setType('aij')")
    result = run(INITIALIZE + create + IMPORT + again)
    assert result.returncode == 0, result.stderr
    assert "shellgraph: backend=host solves=1 stock_solves=0" in result.stdout


def test_ctrl_c_in_a_callback_ends_a_program_that_retries_after_errors() -> None:
    program = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
shell = PETSc.Mat().create()
shell.setSizes(8)
shell.setType("shell")
shell.setUp()
calls = iter(range(1000))
def multiply(_, x, y):
    if next(calls) == 0:
        signal.raise_signal(signal.SIGINT)
    A.mult(x, y)
shellgraph.set_multiply(shell, multiply)
ksp.setOperators(shell, A)
for attempt in range(3):
    try:
        ksp.solve(b, x)
    except PETSc.Error:
        continue
"""
    result = run(IMPORT + INITIALIZE + SOLVE + program)
    assert result.returncode == -signal.SIGINT, result.stderr


def test_the_report_has_the_time_of_an_assembly_without_its_surroundings() -> None:
    program = """
import time
before = shellgraph.report()["assembly_seconds"]
time.sleep(0.2)
start = time.perf_counter()
with PETSc.Log.Stage("later"):
    A.setValue(0, 0, 1)
    time.sleep(0.1)
    A.setValue(1, 1, 2)
    A.assemble()
assert 0.1 <= shellgraph.report()["assembly_seconds"] - before <= time.perf_counter() - start
"""
    result = run(IMPORT + INITIALIZE + SOLVE + program)
    assert result.returncode == 0, result.stderr


def test_a_missing_library_is_named() -> None:
    result = run(IMPORT, SHELLGRAPH_LIB="/missing/libshellgraph.so")
    assert "ImportError: Cannot load /missing/libshellgraph.so; set SHELLGRAPH_LIB" in result.stderr


def test_the_module_is_the_launcher() -> None:
    program = "from petsc4py import PETSc\n" + SOLVE  # It never gives PETSc its command line.
    command = [sys.executable, "-m", "shellgraph", "run", "--view", "--backend", "host", sys.executable, "-c", program]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "shellgraph: backend=host solves=1 stock_solves=0" in result.stdout
