"""Prints the tables of docs/performance.md that come from JSON lines.

usage: tables.py WARM_SOLVES.jsonl MEMORY.jsonl
"""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
WORDS = {"cg": "CG", "bcgs": "BiCGStab", "gmres": "GMRES(30)", "jacobi": "Jacobi", "gamg": "GAMG", "ilu": "ILU(0)"}
LIBRARIES = {"cupy": "CuPy", "stock": "Stock PETSc", "jax": "JAX, compiled whole", "warp": "Warp, captured as a graph"}


def read(path: str) -> list[Row]:
    rows = map(json.loads, Path(path).read_text().splitlines())
    return [row for row in rows if row.get("problem", "").endswith("^3")]


def solver_of(row: Row) -> str:
    return ", ".join(WORDS.get(word, word) for word in row["case"].split(":"))


def print_table(title: str, rows: Iterable[Row], name: Callable[[Row], str], value: Callable[[Row], str]) -> None:
    cells: dict[str, dict[str, str]] = {}
    for row in rows:
        cells.setdefault(name(row), {})[row["problem"].replace("^3", "³")] = value(row)
    sizes = list(dict.fromkeys(size for line in cells.values() for size in line))
    print(f"\n{title}\n\n| Unknowns | {' | '.join(sizes)} |\n|---|{'---|' * len(sizes)}")
    for label, line in cells.items():
        print(f"| {label} | {' | '.join(line.get(size, '') for size in sizes)} |")


def main() -> None:
    rows = read(sys.argv[1])
    stock = {(row["problem"], row["case"]): row["warm_s"] for row in rows if row["backend"] == "stock"}
    ours = [row for row in rows if row["backend"] not in LIBRARIES]
    print_table(
        "Warm solves: times faster than stock",
        ours,
        solver_of,
        lambda row: f"{stock[row['problem'], row['case']] / row['warm_s']:.1f}",
    )
    print_table(
        "Other libraries: microseconds an iteration of CG with Jacobi",
        (row for row in rows if row["case"] == "cg:jacobi"),
        lambda row: LIBRARIES.get(row["backend"], "shellgraph"),
        lambda row: f"{1e6 * row['warm_s'] / row['iterations']:.1f}",
    )
    measured = (row for row in read(sys.argv[2]) if row["backend"] != "stock")
    print_table("Memory: MB", measured, solver_of, lambda row: f"{row['bytes'] / 1e6:.0f}")


if __name__ == "__main__":
    main()
