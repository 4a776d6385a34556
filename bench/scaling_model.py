"""Prints a model, not a measurement, of how CG with Jacobi scales on a cube of 3D diffusion with one GPU a node.

An iteration takes the one-rank time for the local size, one halo exchange and two sums. The defaults are those of
docs/ranks.md; `shellgraph check` on two ranks of one node gives your own --halo and --sum.
"""

import argparse
import math
from bisect import bisect

# Unknowns, and measured microseconds an iteration on one rank with -shellgraph_resident 0.
ONE_RANK = [(22**3, 8.3), (46**3, 9.9), (100**3, 39.1), (256**3, 546.0)]
GPUS = [1, 8, 64, 512, 1000]


def computing(unknowns: float) -> float:
    """Interpolates linearly. No size is faster than the smallest that was measured."""
    above = min(max(bisect(ONE_RANK, (unknowns, 0)), 1), len(ONE_RANK) - 1)
    (few, short), (many, long) = ONE_RANK[above - 1 : above + 1]
    return short + (long - short) * max(unknowns - few, 0) / (many - few)


def iteration(unknowns: float, gpus: int, machine: argparse.Namespace) -> float:
    """Microseconds, for so many unknowns on each GPU. The halo is six faces, and overlaps nothing."""
    if gpus == 1:
        return computing(unknowns)
    halo = machine.halo + machine.network + 6 * 8 * unknowns ** (2 / 3) / (1e3 * machine.bandwidth)
    one_sum = machine.sum + machine.network * math.ceil(math.log2(gpus))
    return float(computing(unknowns) + halo + 2 * one_sum)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halo", type=float, default=6.7, help="microseconds for a small halo within a node")
    parser.add_argument("--sum", type=float, default=4.9, help="microseconds for a sum within a node")
    parser.add_argument("--network", type=float, default=2, help="microseconds for a message between nodes")
    parser.add_argument("--bandwidth", type=float, default=10, help="GB/s from one GPU to another node's")
    machine = parser.parse_args()

    def print_row(name: str, cells: list[float]) -> None:
        print(f"{name:<26}" + "".join(f"{cell:7.0f}" for cell in cells))

    print_row("GPUs", [*GPUS])
    for edge in (46, 100, 256):
        print_row(f"weak, {edge}^3 on each GPU", [iteration(edge**3, gpus, machine) for gpus in GPUS])
    for edge in (256, 512):
        print_row(f"strong, {edge}^3 in all", [iteration(edge**3 / gpus, gpus, machine) for gpus in GPUS])


if __name__ == "__main__":
    main()
