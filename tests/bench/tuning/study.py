"""What the parts share: tunings that are kept in a folder, races between their databases, and notes."""

import argparse
import json
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bench import contestants
from bench.race import Entry, Race, run_race
from bench.suite import Row
from bench.tuning.ratios import Ratio
from testkit import paths
from testkit.command import CommandError, Winnow
from testkit.models import TIMED_MODELS, Model
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE


@dataclass(frozen=True)
class Entrant:
    database: Path | None = None
    numerics: str = "standard"


@dataclass(frozen=True)
class Tuning:
    database: Path
    seconds: float
    report: Row  # empty if it gave none

    @property
    def complete(self) -> bool:
        return bool(self.report.get("complete"))


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


def remove_database(path: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def threads_title(threads: int) -> str:
    return f"{threads} thread{'s' if threads > 1 else ''}"


@dataclass
class Study:
    """One run of one part. What goes wrong is noted, and the part goes on."""

    winnow: Winnow  # its folder keeps the databases
    options: argparse.Namespace
    notes: list[str] = field(default_factory=list)
    failed: bool = False

    def fail(self, where: str, reason: str) -> None:
        self.notes.append(f"{where}: {' '.join(reason.split())[-400:]}")
        self.failed = True
        say(self.notes[-1])

    def models(self, default_names: Iterable[str]) -> list[Model]:
        wanted = [TIMED_MODELS[name] for name in self.options.models or default_names]
        missing = [model for model in wanted if not model.locate().is_file()]
        self.notes += [f"{model.name} was skipped: {model.locate()} is missing." for model in missing]
        return [model for model in wanted if model not in missing]

    def report(self, where: str, *words: object) -> Any:
        """A command's JSON; an empty object if it fails."""
        try:
            return self.winnow.json(*words)
        except CommandError as error:
            self.fail(where, str(error))
            return {}

    def tune_afresh(self, name: str, words: Sequence[object], threads: int, budget: float) -> Tuning:
        """Into an empty database. What it printed is left in NAME.log."""
        database = self.winnow.folder / f"{name}.db"
        remove_database(database)
        say(f"{name}: tuning for at most {budget:g} s")
        words = [*words, "--threads", threads, "--budget", f"{budget:g}s", "--db", database, "--json"]
        start = time.perf_counter()
        result = self.winnow("tune", *words, status=None, timeout=None)
        seconds = time.perf_counter() - start
        (self.winnow.folder / f"{name}.log").write_text(result.stderr + result.stdout)
        if result.returncode:
            self.fail(name, f"{result.stderr} (tune exited with {result.returncode})")
        return Tuning(database, seconds, json.loads(result.stdout) if result.stdout.strip() else {})

    def tune(self, name: str, words: Sequence[object], threads: int, budget: float) -> Tuning:
        """Reuses the folder's tuning of that name, if it had the same budget and did not fail."""
        name = f"{name}-{threads}t"
        database, record = self.winnow.folder / f"{name}.db", self.winnow.folder / f"{name}.json"
        if record.is_file() and database.is_file() and (kept := json.loads(record.read_text()))["budget"] == budget:
            say(f"{name}: reusing its tuning")
            return Tuning(database, kept["seconds"], kept["report"])
        record.unlink(missing_ok=True)
        notes = len(self.notes)
        tuning = self.tune_afresh(name, words, threads, budget)
        if len(self.notes) == notes:
            record.write_text(json.dumps({"budget": budget, "seconds": tuning.seconds, "report": tuning.report}))
        return tuning

    def race(self, model: Model, threads: int, entrants: Mapping[str, Entrant]) -> Race:
        say(f"{model.name}-{threads}t: timing {', '.join(entrants)}")
        path, inputs = model.locate(), model.make_inputs()
        load = partial(contestants.winnow_model, paths.bridge(self.winnow.path), threads)
        entries = {
            name: Entry(partial(load, entrant.database, path, inputs, entrant.numerics), MODEL_TOLERANCE)
            for name, entrant in entrants.items()
        }
        race = run_race(entries, expected_outputs(path, inputs), threads, self.options.rounds, self.options.processes)
        for name, reason in race.failures.items():
            self.fail(f"{model.name} on {threads_title(threads)}, {name}", reason)
        return race

    def ratios(self, race: Race, names: Iterable[str]) -> dict[str, Ratio]:
        """Of names such as "tuned / untuned", those whose entrants both finished."""
        pairs = {name: name.split(" / ") for name in names}
        return {
            name: Ratio.of(race, first, second, self.options.rounds)
            for name, (first, second) in pairs.items()
            if {first, second} <= race.seconds.keys()
        }

    def judge(self, ratios: Mapping[str, Ratio], limits: Mapping[str, float | None]) -> dict[str, Row]:
        rows = {name: ratio.row(limits.get(name)) for name, ratio in ratios.items()}
        self.failed |= any(row["verdict"] == "missed" for row in rows.values())
        return rows


def geometric_means(ratios: Sequence[Mapping[str, Ratio]]) -> dict[str, Ratio]:
    """Each is over the rows that have it."""
    names = dict.fromkeys(name for row in ratios for name in row)
    return {name: Ratio.geometric_mean([row[name] for row in ratios if name in row]) for name in names}
