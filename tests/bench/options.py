"""What the benchmarks' command lines share."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Collection
from pathlib import Path

from testkit import paths


def names(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        given = list(dict.fromkeys(filter(None, text.split(","))))
        if unknown := [name for name in given if name not in known]:
            raise argparse.ArgumentTypeError(f"there is no {', '.join(unknown)}; choose from {', '.join(known)}")
        return given

    return parse


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f'"{text}" is no positive number')
    return int(text)


def counts(text: str) -> list[int]:
    return list(dict.fromkeys(map(count, text.split(","))))


def cpus() -> int:
    return len(os.sched_getaffinity(0))


def cpu_name() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the last options to a parser that has --threads. The result's `program` is the build's winnow."""
    add = parser.add_argument
    add("--build", type=Path, default=paths.ROOT / "build", metavar="DIR", help="use this build as it is")
    add("--venv", metavar="DIR", help="use this Python environment as it is")  # run.sh acts on it
    add("--json", action="store_true", help="print JSON instead of Markdown")
    arguments = parser.parse_args()
    if max(arguments.threads) > cpus():
        parser.error(f"--threads asks for more than the {cpus()} CPU(s) that this process may use")
    arguments.program = arguments.build.absolute() / "bin/winnow"
    for path in (arguments.program, paths.bridge(arguments.program)):
        if not path.is_file():
            parser.error(f"{path} does not exist; with -DWINNOW_TESTS=ON, build winnow-cli and winnow-bridge")
    return arguments
