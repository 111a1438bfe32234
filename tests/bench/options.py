"""What the benchmarks' command lines share."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from testkit import paths
from testkit.command import Winnow

# What holds Winnow, oneDNN and so OpenVINO, and OpenBLAS to AVX2. ONNX Runtime and MNN have no such switch.
AVX2_ONLY = {"WINNOW_BAN": "*.avx512.*", "ONEDNN_MAX_CPU_ISA": "AVX2", "OPENBLAS_CORETYPE": "Haswell"}
CANNOT_BE_HELD = ("onnxruntime", "mnn")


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


def add_race_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--avx2", action="store_true", help="hold all contestants to AVX2, and leave out those that cannot be held")
    add("--rounds", type=count, default=11, metavar="N", help="bursts of each contestant per process; 11 by default")
    add("--processes", type=count, default=3, metavar="N", help="fresh processes per contestant; 3 by default")
    add("--budget", default="2m", metavar="TIME", help="passed to winnow tune; %(default)s by default")
    add("--db", type=Path, metavar="FILE", help="keep winners here; by default each row is tuned from nothing")
    add("--no-tune", action="store_true", help="use the winners in --db as they are")


def add_gpu_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpu", default="any", metavar="WHICH", help="as for winnow; by default the best")


def find_gpu(winnow: Winnow, which: str) -> dict[str, Any]:
    found = winnow.json("doctor", "--gpu", which)
    if found["no_gpu"]:
        sys.exit(f"there is no GPU to time: a shader {found['no_gpu']}")
    return next(dict(gpu) for gpu in found["gpus"] if gpu["picked"])


def describe_race(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"cpu": cpu_name(), "avx2": arguments.avx2, "rounds": arguments.rounds, "processes": arguments.processes}


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the last options to a parser that has --threads. The result's `program` is the build's winnow."""
    add = parser.add_argument
    add("--build", type=Path, default=paths.ROOT / "build", metavar="DIR", help="use this build as it is")
    add("--venv", metavar="DIR", help="use this Python environment as it is")  # run.sh acts on it
    add("--json", action="store_true", help="print JSON instead of Markdown")
    arguments = parser.parse_args()
    if max(arguments.threads) > cpus():
        parser.error(f"--threads asks for more than the {cpus()} CPU(s) that this process may use")
    if getattr(arguments, "no_tune", False) and not (arguments.db and arguments.db.is_file()):
        parser.error("--no-tune needs --db with a database that exists")
    if getattr(arguments, "avx2", False):
        os.environ.update(AVX2_ONLY)  # every contestant and tuning is a child of this process
        arguments.peers = [peer for peer in arguments.peers if peer not in CANNOT_BE_HELD]
    os.environ["WINNOW_GPU"] = "none"  # but for those that name one
    arguments.program = arguments.build.absolute() / "bin/winnow"
    for path in (arguments.program, paths.bridge(arguments.program)):
        if not path.is_file():
            parser.error(f"{path} does not exist; with -DWINNOW_TESTS=ON, build winnow-cli and winnow-bridge")
    return arguments
