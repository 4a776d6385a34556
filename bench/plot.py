"""Plots the time of a CG iteration against the size, as SVG. usage: plot.py RESULTS.jsonl > PLOT.svg"""

import json
import math
import sys
from pathlib import Path

# An iteration reads the 4 values of a row's upper half, and reads or writes a vector entry 11 times.
BYTES_A_ROW = 8 * (4 + 11)
COLOURS = ["#555555", "#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
Series = dict[str, list[tuple[float, float]]]


def read(path: Path) -> Series:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    series: Series = {}
    for row in rows:
        if row.get("case") == "cg:jacobi" and row["problem"].endswith("^3") and row["ranks"] == 1:
            series.setdefault(row["backend"], []).append((row["unknowns"], 1e6 * row["warm_s"] / row["iterations"]))
    for row in rows:
        if "copy_bytes_per_s" in row:
            limit = [(size, 1e6 * BYTES_A_ROW * size / row["copy_bytes_per_s"]) for size, _ in series["stock"]]
            series["bandwidth limit"] = [point for point in limit if point[1] >= 1]
    return series


def place(size: float, microseconds: float) -> tuple[float, float]:
    return round(70 + 125 * (math.log10(size) - 3.7), 1), round(350 - 80 * math.log10(microseconds), 1)


def draw(series: Series) -> str:
    parts = [
        '<rect width="680" height="400" fill="white"/>',
        '<text x="70" y="18">CG with Jacobi: µs an iteration</text>',
    ]
    for power in range(5):
        y = place(1, 10**power)[1]
        parts.append(
            f'<path d="M70 {y}H530" stroke="#ddd"/><text x="62" y="{y + 4}" text-anchor="end">{10**power}</text>'
        )
    for power in range(4, 8):
        x = place(10**power, 1)[0]
        parts.append(
            f'<path d="M{x} 30V350" stroke="#ddd"/><text x="{x}" y="368" text-anchor="middle">1e{power}</text>'
        )
    parts.append('<text x="300" y="390" text-anchor="middle">unknowns</text>')
    for index, (name, points) in enumerate(series.items()):
        colour = COLOURS[index % len(COLOURS)]
        path = " ".join("{},{}".format(*place(*point)) for point in sorted(points))
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="545" y="{50 + 20 * index}" fill="{colour}">{name}</text>')
    body = "\n".join(parts)
    style = 'viewBox="0 0 680 400" font-family="sans-serif" font-size="13"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {style}>\n{body}\n</svg>'


if __name__ == "__main__":
    print(draw(read(Path(sys.argv[1]))))
