"""Tunes each model, checks its outputs, and times Winnow against other runtimes.

Exit status: 1 if Winnow failed or gave wrong outputs.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from bench import report
from bench.contestants import PEERS
from bench.suite import MATMULS, MODES, Settings, race_matmul, race_model
from testkit import paths
from testkit.command import Winnow
from testkit.models import MODELS


def _names(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(filter(None, text.split(","))))
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"there is no {', '.join(unknown)}; choose from {', '.join(known)}")
        return names

    return parse


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f'"{text}" is no positive number')
    return int(text)


def _counts(text: str) -> list[int]:
    return list(dict.fromkeys(map(_count, text.split(","))))


def _arguments() -> argparse.Namespace:
    rows, cpus = [*MODELS, *MATMULS], len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("tests/bench/run.sh", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--models", type=_names(rows), default=rows, metavar="A,B", help=f"of {', '.join(rows)}; all by default")
    add("--peers", type=_names(PEERS), default=list(PEERS), metavar="A,B", help=f"of {', '.join(PEERS)}; '' for none")
    add("--threads", type=_counts, default=[1, 2][:cpus], metavar="N,N", help="1,2 by default")
    add("--rounds", type=_count, default=11, metavar="N", help="bursts of each contestant per process; 11 by default")
    add("--processes", type=_count, default=3, metavar="N", help="fresh processes per contestant; 3 by default")
    add("--budget", metavar="TIME", help="passed to winnow tune")
    add("--db", type=Path, metavar="FILE", help="keep winners here; by default each row is tuned from nothing")
    add("--no-tune", action="store_true", help="use the winners in --db as they are")
    add("--build", type=Path, default=paths.ROOT / "build", metavar="DIR", help="use this build as it is")
    add("--venv", metavar="DIR", help="use this Python environment as it is")  # run.sh acts on it
    add("--json", action="store_true", help="print JSON instead of Markdown")
    arguments = parser.parse_args()

    if max(arguments.threads) > cpus:
        parser.error(f"--threads asks for more than the {cpus} CPU(s) that this process may use")
    if arguments.no_tune and not (arguments.db and arguments.db.is_file()):
        parser.error("--no-tune needs --db with a database that exists")
    arguments.program = arguments.build.absolute() / "bin/winnow"
    for path in (arguments.program, paths.bridge(arguments.program)):
        if not path.is_file():
            parser.error(f"{path} does not exist; with -DWINNOW_TESTS=ON, build winnow-cli and winnow-bridge")
    return arguments


def _cpu() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def _measure(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    settings = Settings(
        Winnow(arguments.program, folder),
        arguments.peers,
        arguments.rounds,
        arguments.processes,
        arguments.db and arguments.db.absolute(),
        not arguments.no_tune,
        arguments.budget,
    )
    models = [MODELS[name] for name in arguments.models if name in MODELS]
    skipped = {model.name: f"{model.locate()} is missing" for model in models if not model.locate().is_file()}
    present = [model for model in models if model.name not in skipped]
    rows = [race_model(settings, model, threads) for threads in arguments.threads for model in present]
    return {
        "cpu": _cpu(),
        "peers": {peer: importlib.metadata.version(peer) for peer in arguments.peers},
        "rounds": arguments.rounds,
        "processes": arguments.processes,
        "models": rows,
        "geometric_means": report.geometric_means(rows),
        "ops": [race_matmul(settings, name) for name in arguments.models if name in MATMULS],
        "skipped": skipped,
    }


def main() -> int:
    arguments = _arguments()
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        results = _measure(arguments, Path(folder))
    print(json.dumps(results, indent=2) if arguments.json else report.markdown(results))
    return int(any(mode in row["failures"] for row in results["models"] + results["ops"] for mode in MODES))


if __name__ == "__main__":
    sys.exit(main())
