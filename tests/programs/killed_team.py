#!/usr/bin/env python3
"""Kills the ranks of a team in the middle of a solve, and checks that their shared memory goes with them.

usage: killed_team.py MPIEXEC EX2
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

RANKS = 2
ENDLESS_SOLVE = (
    "-m 50 -n 50 -ksp_type richardson -ksp_convergence_test skip -ksp_max_it 2000000000 -ksp_shellgraph "
    f"-shellgraph_backend host -shellgraph_ranks_per_gpu {RANKS}"
)


def segments_of(process: int) -> set[tuple[str, str]]:
    """The inode and the path of each shared mapping of the plugin's."""
    lines = [line.split(maxsplit=5) for line in Path(f"/proc/{process}/maps").read_text().splitlines()]
    return {(line[4], line[5]) for line in lines if line[1] == "rw-s" and "shellgraph" in Path(line[-1]).name}


def main() -> int:
    mpiexec, program = sys.argv[1:]
    command = [mpiexec, "-n", str(RANKS), "sh", "-c", 'echo $$; exec "$@"', "sh", program, *ENDLESS_SOLVE.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout
            ranks = [int(job.stdout.readline()) for _ in range(RANKS)]
            deadline = time.monotonic() + 120
            while not (shared := set.intersection(*map(segments_of, ranks))):
                assert time.monotonic() < deadline, "The ranks share no segment"
                time.sleep(0.1)
            for rank in ranks:
                os.kill(rank, signal.SIGKILL)
            job.communicate(timeout=120)
        finally:
            job.terminate()
    # The kernel frees a file without a name once the last process that maps it has ended.
    left = [path for _, path in shared if not path.endswith(" (deleted)") and Path(path).exists()]
    assert not left, f"These outlive the job: {left}"
    return 0


if __name__ == "__main__":
    sys.exit(main())
