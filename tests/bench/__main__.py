"""Tunes each model, checks its outputs, and times Winnow against other runtimes.

With `ops`, `batches`, `deploy`, `tuning`, `gpu` or `gpu-peaks` as its first word, tests/bench/run.sh runs another
benchmark; each has its --help.

Exit status: 1 if Winnow failed or gave wrong outputs.
"""

import argparse
import importlib.metadata
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import chart, options, report
from bench.contestants import PEERS
from bench.options import counts, names
from bench.suite import MODES, Settings, race_model
from testkit.models import TIMED_MODELS


def _arguments() -> argparse.Namespace:
    rows, cpus = list(TIMED_MODELS), options.cpus()
    parser = argparse.ArgumentParser("tests/bench/run.sh", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--models", type=names(rows), default=rows, metavar="A,B", help=f"of {', '.join(rows)}; all by default")
    add("--peers", type=names(PEERS), default=list(PEERS), metavar="A,B", help=f"of {', '.join(PEERS)}; '' for none")
    add("--threads", type=counts, default=[1, 2][:cpus], metavar="N,N", help="1,2 by default")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios to the fastest peer, as SVG")
    options.add_race_options(parser)
    return options.parse(parser)


def _measure(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    settings = Settings.of(arguments, folder)
    models = [TIMED_MODELS[name] for name in arguments.models]
    skipped = {model.name: f"{model.locate()} is missing" for model in models if not model.locate().is_file()}
    present = [model for model in models if model.name not in skipped]
    rows = [race_model(settings, model, threads) for threads in arguments.threads for model in present]
    return options.describe_race(arguments) | {
        "peers": {peer: importlib.metadata.version(peer) for peer in arguments.peers},
        "models": rows,
        "geometric_means": report.geometric_means(rows),
        "skipped": skipped,
    }


def main() -> int:
    arguments = _arguments()
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        results = _measure(arguments, Path(folder))
    print(json.dumps(results, indent=2) if arguments.json else report.markdown(results))
    if arguments.chart:
        arguments.chart.write_text(chart.svg(results["models"]))
    return int(any(mode in row["failures"] for row in results["models"] for mode in MODES))


if __name__ == "__main__":
    sys.exit(main())
