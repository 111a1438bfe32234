"""Builds applications against a build's libraries, as a user would."""

import subprocess
from pathlib import Path

from testkit import paths
from testkit.command import Winnow

INCLUDE = f"-I{paths.ROOT / 'runtime/include'}"
STRICT = ("-O2", "-std=c11", "-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wpedantic", "-Werror")


def libraries(command: Path) -> Path:
    return command.parents[1] / "lib"


def with_built_in_table(winnow: Winnow, source: str) -> Path:
    """examples/run_model.c, linked with what export wrote."""
    program, folder = winnow.folder / "application", libraries(winnow.path)
    files = [paths.ROOT / "examples/run_model.c", source, folder / "libwinnow-graph.a", folder / "libwinnow.a"]
    words = ["cc", *STRICT, INCLUDE, "-DBUILT_IN_TABLE", *files, "-fopenmp", "-lm", "-Wl,--gc-sections", "-o", program]
    subprocess.run(list(map(str, words)), cwd=winnow.folder, check=True)
    return program


def section_sizes(path: Path) -> dict[str, int]:
    rows = map(str.split, subprocess.check_output(["size", "-A", path], text=True).splitlines())
    return {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}


def stripped_size(path: Path, folder: Path) -> int:
    subprocess.run(["strip", "-o", folder / "stripped", path], check=True)
    return (folder / "stripped").stat().st_size
