"""The command `shellgraph` of a pip install. Importing the package shellgraph would load PETSc, so this does not."""

import os
import sys
from pathlib import Path


def main() -> None:
    launcher = Path(__file__).parents[1] / "shellgraph" / "native" / "bin" / "shellgraph"
    os.execvp("bash", ["bash", str(launcher), *sys.argv[1:]])
