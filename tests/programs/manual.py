"""Runs the console blocks of a page of the manual, and looks for the lines that they show, apart from the numbers.

usage: manual.py PAGE BUILD_DIRECTORY

The page's first Python block is the file example.py.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

page, build = Path(sys.argv[1]).read_text(), Path(sys.argv[2]).resolve()
environment = os.environ | {
    "PATH": f"{build}{os.pathsep}{os.environ['PATH']}",
    "PETSC_OPTIONS": "-shellgraph_backend host",
    "CUDA_VISIBLE_DEVICES": "",
}


def shape(line):
    line = re.sub(r"(?<=MPI: ).*,", "", line).replace("backend graph", "backend host")
    return re.sub(r"\d[\d.]*(e[-+]\d+)?", "#", line)


sessions = re.findall(r"^```console\n\$ (.*?)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
assert sessions, "The page has no console block"
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "build").symlink_to(build)
    if program := re.search(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        Path(folder, "example.py").write_text(program[1])
    for command, shown in sessions:
        done = subprocess.run(["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True)
        print(f"$ {command}\n{done.stdout}{done.stderr}")
        assert done.returncode == (1 if "MEND GPU" in done.stdout else 0)
        missing = {shape(line) for line in shown.splitlines()} - {shape(line) for line in done.stdout.splitlines()}
        assert not missing, missing
