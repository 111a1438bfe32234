"""Tunes each model, checks its outputs, and times Winnow against other runtimes.

`tests/bench/run.sh tuning --help` describes the benchmarks of the tuner itself.

Exit status: 1 if Winnow failed or gave wrong outputs.
"""

import argparse
import importlib.metadata
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import options, report
from bench.contestants import PEERS
from bench.options import count, counts, names
from bench.suite import MATMULS, MODES, Settings, race_matmul, race_model
from testkit.command import Winnow
from testkit.models import TIMED_MODELS


def _arguments() -> argparse.Namespace:
    rows, cpus = [*TIMED_MODELS, *MATMULS], options.cpus()
    parser = argparse.ArgumentParser("tests/bench/run.sh", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--models", type=names(rows), default=rows, metavar="A,B", help=f"of {', '.join(rows)}; all by default")
    add("--peers", type=names(PEERS), default=list(PEERS), metavar="A,B", help=f"of {', '.join(PEERS)}; '' for none")
    add("--threads", type=counts, default=[1, 2][:cpus], metavar="N,N", help="1,2 by default")
    add("--rounds", type=count, default=11, metavar="N", help="bursts of each contestant per process; 11 by default")
    add("--processes", type=count, default=3, metavar="N", help="fresh processes per contestant; 3 by default")
    add("--budget", metavar="TIME", help="passed to winnow tune")
    add("--db", type=Path, metavar="FILE", help="keep winners here; by default each row is tuned from nothing")
    add("--no-tune", action="store_true", help="use the winners in --db as they are")
    arguments = options.parse(parser)
    if arguments.no_tune and not (arguments.db and arguments.db.is_file()):
        parser.error("--no-tune needs --db with a database that exists")
    return arguments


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
    models = [TIMED_MODELS[name] for name in arguments.models if name in TIMED_MODELS]
    skipped = {model.name: f"{model.locate()} is missing" for model in models if not model.locate().is_file()}
    present = [model for model in models if model.name not in skipped]
    rows = [race_model(settings, model, threads) for threads in arguments.threads for model in present]
    return {
        "cpu": options.cpu_name(),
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
