"""MiniLM tuned for a range of lengths, against tuning each of some lengths that the range never measured."""

import math
import random
from collections.abc import Iterator
from pathlib import Path

from bench.report import table
from bench.suite import Row
from bench.tuning.ratios import LEGEND, Ratio, cell
from bench.tuning.study import Entrant, Study, geometric_means, say, threads_title
from testkit.models import minilm

LIMITS = {"range / exact": 1.10, "range / untuned": None, "exact / untuned": None}
MEAN_LIMITS = LIMITS | {"range / exact": 1.03}


def range_target(longest: int) -> list[object]:
    return [minilm(1).locate(), "--dim", "batch_size=1", "--dim", f"sequence_length=1..{longest}"]


def _seeded_lengths(longest: int) -> Iterator[int]:
    """All of them, in an order in which each doubling is about as likely as any other."""
    draw = random.Random(0)
    yield from sorted(range(1, longest + 1), key=lambda length: draw.expovariate(1 / length))


def _explain(study: Study, database: Path, threads: int, length: int) -> dict[str, str]:
    """The source of each problem's choice."""
    words = [*minilm(length).target(study.winnow.folder), "--threads", threads, "--db", database]
    return {row["problem"]: row["source"] for row in study.report(f"length {length}", "explain", *words)}


def _unmeasured(study: Study, database: Path, threads: int) -> dict[int, list[str]]:
    """Lengths that have no winner for any problem that depends on the length, with those problems' sources."""
    longest, found = study.options.longest, {}
    fixed = _explain(study, database, threads, longest).keys() & _explain(study, database, threads, longest - 1)
    for length in _seeded_lengths(longest):
        explained = _explain(study, database, threads, length)
        sources = [source for problem, source in explained.items() if problem not in fixed]
        if sources and "winner" not in sources:
            found[length] = sources
        if len(found) == study.options.lengths or not sources:
            break
    if len(found) < study.options.lengths:
        study.fail("lengths", f"only {len(found)} were found that the range never measured")
    return dict(sorted(found.items()))


def _race(study: Study, database: Path, threads: int, length: int) -> tuple[Row, dict[str, Ratio]]:
    model = minilm(length)
    exact = study.tune(model.name, model.target(study.winnow.folder), threads, study.options.budget)
    entrants = {"untuned": Entrant(), "range": Entrant(database), "exact": Entrant(exact.database)}
    race = study.race(model, threads, entrants)
    ratios = study.ratios(race, LIMITS)
    row: Row = {
        "length": length,
        "median_us": {name: race.median(name) * 1e6 for name in race.seconds},
        "ratios": study.judge(ratios, LIMITS),
        "tune_seconds": exact.seconds,
    }
    say("; ".join(f"{name} {cell(ratio)}" for name, ratio in row["ratios"].items()))
    return row, ratios


def measure(study: Study) -> Row:
    options, results = study.options, []
    for threads in options.threads:
        tuning = study.tune(f"range_{options.longest}", range_target(options.longest), threads, options.range_budget)
        lengths = _unmeasured(study, tuning.database, threads)
        raced = [_race(study, tuning.database, threads, length) for length in lengths]
        for (row, _), sources in zip(raced, lengths.values(), strict=True):
            row |= {"problems": len(sources), "served_by_rules": sources.count("rule")}
        results.append(
            {
                "threads": threads,
                "range_seconds": tuning.seconds,
                "range_complete": tuning.complete,
                "lengths": [row for row, _ in raced],
                "geometric_means": study.judge(geometric_means([ratios for _, ratios in raced]), MEAN_LIMITS),
            }
        )
    return {"longest": options.longest, "by_threads": results}


def _cells(row: Row) -> list[str]:
    return [
        str(row["length"]),
        *(cell(row["ratios"].get(name)) for name in LIMITS),
        f"{row['served_by_rules']} of {row['problems']}",
        f"{row['median_us'].get('exact', math.nan) / 1e3:#.4g}",
        f"{row['tune_seconds']:.1f}",
    ]


def markdown(result: Row) -> list[str]:
    lines = []
    for part in result["by_threads"]:
        mean = ["geometric mean", *(cell(part["geometric_means"].get(name)) for name in LIMITS), "", "", ""]
        ending = "" if part["range_complete"] else " and was cut short"
        lines += [f"## Unmeasured lengths on {threads_title(part['threads'])}", ""]
        lines += [f"Ratios of times. Tuning 1..{result['longest']} took {part['range_seconds']:.0f} s{ending}."]
        lines += ["The limits of range / exact are 1.10 for each length and 1.03 for the mean.", LEGEND, ""]
        header = ["length", *LIMITS, "problems on rules", "exact, ms", "exact tuning, s"]
        lines += table(header, [*map(_cells, part["lengths"]), mean])
    return lines
