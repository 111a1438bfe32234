"""Measures the tuner against its promises.

Exit status: 1 if one was broken, or something failed.
"""

import argparse
import contextlib
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import options
from bench.options import count, counts, names
from bench.tuning import budget, decisions, lengths, models
from bench.tuning.study import Study
from testkit.command import Winnow
from testkit.models import TIMED_MODELS

PARTS = {"decisions": decisions, "budget": budget, "models": models, "lengths": lengths}


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        seconds = float(text[:-1]) * 60 if text.endswith("m") else float(text.removesuffix("s"))
        if 0 < seconds < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f'"{text}" is no time such as 0.5s or 10m')


def _times(text: str) -> list[float]:
    return [_seconds(word) for word in text.split(",")]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run.sh tuning", description=__doc__, allow_abbrev=False)

    def add(name: str, kind: Callable[[str], object], default: str | None, metavar: str, text: str) -> None:
        suffix = f"; {default} by default" if default else ""
        parser.add_argument(name, type=kind, default=default, metavar=metavar, help=text + suffix)

    parser.add_argument("parts", nargs="+", choices=list(PARTS), metavar="PART", help=f"of {', '.join(PARTS)}")
    add("--folder", Path, None, "DIR", "keep databases and results here, and reuse the tunings that it has")
    add("--models", names(TIMED_MODELS), None, "A,B", f"for models and budget: of {', '.join(TIMED_MODELS)}")
    add("--threads", counts, "1", "N,N", "for all but decisions")
    add("--rounds", count, "7", "N", "bursts of each entrant per process")
    add("--processes", count, "5", "N", "fresh processes per entrant")
    add("--tunings", count, "20", "N", "decisions: for each case")
    add("--budgets", _times, "0.5s,2s,5s", "TIME,TIME", "budget: those to try")
    add("--entrants", names(models.OPTIONAL), ",".join(models.OPTIONAL), "A,B", "models: besides tuned and untuned")
    add("--budget", _seconds, "60s", "TIME", "models and lengths: for one model with one shape")
    add("--exhaustive-budget", _seconds, "10m", "TIME", "models: for --exhaustive")
    add("--sweep-budget", _seconds, "10m", "TIME", "models: for the sweep")
    add("--range-budget", _seconds, "10m", "TIME", "lengths: for the range")
    add("--lengths", count, "20", "N", "lengths: how many")
    add("--longest", count, "512", "N", "lengths and budget: the end of the range")
    return options.parse(parser)


def main() -> int:
    arguments = _arguments()
    results = {}
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as scratch:
        folder = (arguments.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if not arguments.json:
            print(f"# The tuner\n\n{options.cpu_name()}.\n", flush=True)
        for name in dict.fromkeys(arguments.parts):
            study, start = Study(Winnow(arguments.program, folder), arguments), time.perf_counter()
            result = PARTS[name].measure(study)
            result |= {"notes": study.notes, "failed": study.failed, "seconds": time.perf_counter() - start}
            results[name] = result
            (folder / f"{name}.json").write_text(json.dumps(result, indent=2))
            if not arguments.json:
                notes = [f"- {note}" for note in study.notes]
                print("\n".join([*PARTS[name].markdown(result), *notes, *[""] * bool(notes)]), flush=True)
    if arguments.json:
        print(json.dumps({"cpu": options.cpu_name()} | results, indent=2))
    return int(any(result["failed"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
