"""Checks the lists of options, functions and recorded types against the source, and the manual's links.

usage: listings.py PROGRAM, where the program is linked to the plugin and has a KSP
"""

import re
import subprocess
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[2]


def expect_same(expected, listed, place):
    assert expected, "The pattern found nothing"
    assert expected == listed, f"{place} lacks {sorted(expected - listed)} and has unknown {sorted(listed - expected)}"


source = "".join(path.read_text() for path in (root / "src").rglob("*.[ch]*"))
command = [sys.argv[1], "-help", "-pc_type", "shellgraphamg"]  # A type lists its options only when it is chosen.
help_text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
expect_same(
    set(re.findall(r'"(-\w*shellgraph(?:\w*[^\W_])?)"', source)),
    set(re.findall(r"^ +(-(?!mg_)\w*shellgraph\w*)", help_text, re.MULTILINE)),
    "-help",
)
header = (root / "include/petscshellgraph.h").read_text()
expect_same(
    set(re.findall(r"EXTERN PetscErrorCode (\w+)\(", header)),
    set(re.findall(r"^/\*@C\n  (\w+) - ", header, re.MULTILINE)),
    "The header's manual",
)
expect_same(
    set(re.findall(r"^project\(shellgraph VERSION (\S+)", (root / "CMakeLists.txt").read_text(), re.MULTILINE)),
    {".".join(re.findall(r"#define SHELLGRAPH_VERSION_[A-Z]+ (\d+)", header))},
    "The header's version",
)
for recipe in ("pyproject.toml", "python/pyproject.toml", "packaging/conda/recipe.yaml"):
    expect_same(
        {".".join(re.findall(r"#define SHELLGRAPH_VERSION_[A-Z]+ (\d+)", header))},
        set(re.findall(r'^ *version(?: =|:) "(.*)"', (root / recipe).read_text(), re.MULTILINE)),
        recipe,
    )
readers = (root / "src/petsc/plugin/readers.cpp").read_text().replace('"seqaij*"', "MATAIJ")
manual = (root / "docs/recorded.md").read_text()
for kind, prefix in [("Methods", "KSP"), ("Preconditioners", "PC"), ("Matrices", "MAT")]:
    names = re.findall(rf"^ +{{{prefix}(?:SEQ|MPI)?(\w+),", readers, re.MULTILINE)
    row = re.search(rf"^\*\*{kind}:\*\*(.*?)\n\n", manual, re.MULTILINE | re.DOTALL)[1]
    expect_same(
        {prefix + name if prefix == "MAT" else name.lower() for name in names},
        set(re.findall(r"`(\w+)`", row)),
        f"The manual's list of {kind}",
    )
expect_same(
    {re.sub(r"(?<=_rate_).*", "", name) for name in re.findall(r'"(-shellgraph_\w+)"', source)},
    set(re.findall(r"`(-shellgraph_\w+)", (root / "docs/options.md").read_text())),
    "The manual's list of options",
)
for page in [*root.glob("*.md"), *root.glob("docs/*.md")]:
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name} links to {name}, which does not exist"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            assert anchor in anchors, f"{page.name} links to {name}#{anchor}, which does not exist"
