"""Prints the results of run.sh as the manual's tables, and draws their plots into the same directory.

usage: tables.py RESULT_DIRECTORY [--update]

With --update, it also puts the tables and the README's plot into the manual. It names those that have no results.
"""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import plot

Row = dict[str, Any]
Table = list[list[str]]  # The first line is the header.
ROOT = Path(__file__).resolve().parents[1]
WORDS = {"cg": "CG", "bcgs": "BiCGStab", "gmres": "GMRES(30)", "jacobi": "Jacobi", "gamg": "GAMG", "ilu": "ILU(0)"}
LIBRARIES = {"cupy": "CuPy", "stock": "Stock PETSc", "jax": "JAX, compiled whole", "warp": "Warp, captured as a graph"}
MULTIGRIDS = {"gamg": "Stock GAMG", "aggregation": "The plugin's aggregation", "classical": "The plugin's classical"}


def lines_of(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def rows_of(*paths: Path) -> list[Row]:
    return [json.loads(line) for path in paths for line in lines_of(path)]


def columns_of(path: Path, count: int) -> Table:
    """The lines below a program's header, as a name and that many further columns."""
    return [line.rsplit(maxsplit=count) for line in lines_of(path)[1:]]


def solver_name(case: str) -> str:
    return ", ".join(WORDS.get(word, word) for word in case.split(":"))


def by_size(corner: str, cells: Iterable[tuple[str, str, str]]) -> Table:
    """Arranges (name, size, value) with a line for each name and a column for each size."""
    lines: dict[str, dict[str, str]] = {}
    for name, size, value in cells:
        lines.setdefault(name, {})[size.replace("^3", "³")] = value
    sizes = list(dict.fromkeys(size for line in lines.values() for size in line))
    return [[corner, *sizes], *([name, *(line.get(size, "") for size in sizes)] for name, line in lines.items())]


def gain_of(row: Row) -> float | None:
    return (row.get("cuda_s") or row["cpu_s"]) / row["plugin_s"] if row["is_recorded"] else None


def whole_programs(results: Path) -> Table:
    def with_ranks(text: str, ranks: int, row: Row) -> str:
        return text if ranks == row["cores"] else f"{text}, on {ranks} rank{'s' * (ranks > 1)}"

    table = [["Seconds", "Stock, CPU", "Stock, CUDA objects", "shellgraph", "Gain"]]
    for row in rows_of(results / "programs.jsonl"):
        on_gpu = "slower" if "cuda_s" in row else "not run"
        if row.get("cuda_s"):
            on_gpu = with_ranks(f"{row['cuda_s']:.1f}", row["cuda_ranks"], row)
        gain = f"**{gain_of(row):.1f}**" if row["is_recorded"] else "Left to PETSc"
        name = with_ranks(row["name"], row["ranks"], row)
        table.append([name, f"{row['cpu_s']:.1f}", on_gpu, f"{row['plugin_s']:.1f}", gain])
    return table


def warm_solves(results: Path) -> Table:
    rows = rows_of(results / "solves.jsonl")
    stock = {(row["problem"], row["case"]): row["warm_s"] for row in rows if row["backend"] == "stock"}
    cells = (
        (solver_name(row["case"]), row["problem"], f"{stock[row['problem'], row['case']] / row['warm_s']:.1f}")
        for row in rows
        if row["backend"] != "stock"
    )
    return by_size("Unknowns", cells)


def other_libraries(results: Path) -> Table:
    peers = rows_of(results / "libraries.jsonl")
    cells = (
        (LIBRARIES.get(row["backend"], "shellgraph"), row["problem"], f"{1e6 * row['warm_s'] / row['iterations']:.1f}")
        for row in (peers and peers + rows_of(results / "solves.jsonl"))
        if row.get("case") == "cg:jacobi"
    )
    return by_size("Unknowns", cells)


def first_solve(results: Path) -> Table:
    table = [["Unknowns", "Multigrid", "Iterations", "Set-up", "Recording", "Solve", "Total"]]
    for size, kind, iterations, _, _, *times, _, _ in columns_of(results / "multigrid.txt", 10):
        table.append([size.strip().replace("^3", "³"), MULTIGRIDS[kind], iterations, *times])
    return table


def many_solves(results: Path) -> Table:
    cells = []
    for name, *_, ratio in columns_of(results / "many.txt", 4):
        size, case, way = name.replace(",", "").split(maxsplit=2)
        cells.append((solver_name(case), f"{way}, {size}", f"{float(ratio):.1f}"))
    return by_size("", sorted(cells, key=lambda cell: cell[1]))


def shells(results: Path) -> Table:
    table = [["Shell", "Columns", "Stock, ms", "First call", "Refill"]]
    for name, columns, stock, _, first, _, refill, _ in columns_of(results / "shells.txt", 7):
        table.append([name.capitalize(), columns, stock, first, refill])
    return table


def memory(results: Path) -> Table:
    rows = (row for row in rows_of(results / "memory.jsonl") if row["backend"] != "stock")
    return by_size("Unknowns", ((solver_name(r["case"]), r["problem"], f"{r['bytes'] / 1e6:.0f}") for r in rows))


# Each is the first table below a heading.
TABLES: list[tuple[str, str, Callable[[Path], Table]]] = [
    ("README.md", "shellgraph", whole_programs),
    ("docs/performance.md", "Warm solves", warm_solves),
    ("docs/performance.md", "Other libraries", other_libraries),
    ("docs/performance.md", "A first solve with multigrid", first_solve),
    ("docs/performance.md", "Many solves", many_solves),
    ("docs/performance.md", "Assembling a shell", shells),
    ("docs/performance.md", "Memory", memory),
]


def markdown(table: Table) -> str:
    header, *body = (f"| {' | '.join(line)} |\n" for line in table)
    return header + "|---" * len(table[0]) + "|\n" + "".join(body)


def replace_table(page: Path, heading: str, table: str) -> None:
    text = page.read_text(encoding="utf-8")
    old = re.search(rf"^#+ {heading}\n(?:[^|#\n].*\n|\n)*((?:\|.*\n)+)", text, re.MULTILINE)
    if not old:
        sys.exit(f"{page} has no table below the heading '{heading}'")
    page.write_text(text[: old.start(1)] + table + text[old.end(1) :], encoding="utf-8")


def main() -> None:
    results, updates = Path(sys.argv[1]), "--update" in sys.argv[2:]
    print(*lines_of(results / "gpu.txt"))
    for page, heading, make in TABLES:
        table = make(results)
        if len(table) == 1:
            print(f"\n{page}, {heading}: no results")
            continue
        print(f"\n{page}, {heading}:\n\n{markdown(table)}", end="")
        if updates:
            replace_table(ROOT / page, heading, markdown(table))
    if solves := rows_of(results / "solves.jsonl"):
        drawing = plot.draw_iterations(solves + rows_of(results / "libraries.jsonl"))
        (results / "cg.svg").write_text(drawing, encoding="utf-8")
    if programs := rows_of(results / "programs.jsonl"):
        drawing = plot.draw_gains({row["name"]: gain_of(row) for row in programs}, programs[0]["cores"])
        (results / "programs.svg").write_text(drawing, encoding="utf-8")
        if updates:
            shutil.copy(results / "programs.svg", ROOT / "docs")


if __name__ == "__main__":
    main()
