"""The benchmark's plots, as SVG."""

import math
from typing import Any

# An iteration reads the 4 values of a row's upper half, and reads or writes a vector entry 11 times.
BYTES_A_ROW = 8 * (4 + 11)
COLOURS = ["#555555", "#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
Series = dict[str, list[tuple[float, float]]]


def svg(parts: list[str], height: int) -> str:
    style = f'viewBox="0 0 680 {height}" font-family="sans-serif" font-size="13"'
    background = f'<rect width="680" height="{height}" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {style}>', background, *parts, "</svg>\n"])


def series_of(rows: list[dict[str, Any]]) -> Series:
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


def draw_iterations(rows: list[dict[str, Any]]) -> str:
    """The time of a CG iteration against the size."""
    parts = ['<text x="70" y="18">CG with Jacobi: µs an iteration</text>']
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
    for index, (name, points) in enumerate(series_of(rows).items()):
        colour = COLOURS[index % len(COLOURS)]
        path = " ".join("{},{}".format(*place(*point)) for point in sorted(points))
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="545" y="{50 + 20 * index}" fill="{colour}">{name}</text>')
    return svg(parts, 400)


def draw_gains(gains: dict[str, float | None], cores: int) -> str:
    left, scale, bottom = 190, 420 / max(gain or 1 for gain in gains.values()), 35 + 26 * len(gains)
    one = left + round(scale)
    parts = [f'<text x="{left}" y="20">Whole programs: times faster than stock PETSc on all {cores} cores</text>']
    for index, (name, gain) in enumerate(gains.items()):
        y, width = 35 + 26 * index, round(scale * (gain or 1))
        label, colour = (f"{gain:.1f}", "#0072b2") if gain else ("left to PETSc", "#999999")
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width}" height="19" fill="{colour}"/>')
        parts.append(f'<text x="{max(left + width, one) + 6}" y="{y + 14}">{label}</text>')
    parts.append(f'<path d="M{one} 30V{bottom}" stroke="#e69f00" stroke-width="2"/>')
    parts.append(f'<text x="{one}" y="{bottom + 15}" text-anchor="middle">stock</text>')
    return svg(parts, bottom + 25)
