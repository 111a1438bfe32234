"""How often real tunings take a copy of the default, and a variant that is 5% faster. See planted_work.c."""

import contextlib
import math
import time

from bench.race import pinned
from bench.report import table
from bench.suite import Row
from bench.tuning.neighbour import neighbour
from bench.tuning.ratios import Ratio, cell
from bench.tuning.study import Study, remove_database, say
from testkit.command import CommandError, Winnow

# Far shorter than a time slice, and about as long as one.
LAPS = (10_000, 1_000_000)

# Of 20 tunings, at most this many may go wrong for each rival.
MISTAKES = 1


def _wins(study: Study, planted: Winnow, laps: int, rival: str) -> int:
    database, wins = planted.folder / "decision.db", 0
    words, env = [f"churn f32[4] laps={laps}", "--threads", 1, "--db", database], {"PLANTED": rival}
    for _ in range(study.options.tunings):
        remove_database(database)
        try:
            planted("tune", *words, env=env)
            (served,) = planted.json("explain", *words, env=env)
        except CommandError as error:
            study.fail(f"{laps} laps, {rival}", str(error))
            continue
        if served["source"] != "winner":
            study.fail(f"{laps} laps, {rival}", "tune stored no winner")
        wins += served["choice"] == f"planted.{rival}"
    return wins


def _case(study: Study, planted: Winnow, laps: int, competing: bool) -> Row:
    tunings = study.options.tunings
    with neighbour() if competing else contextlib.nullcontext(float) as cpu_seconds:
        start, used = time.perf_counter(), cpu_seconds()
        wins = {rival: _wins(study, planted, laps, rival) for rival in ("copy", "faster")}
        seconds = time.perf_counter() - start
        share = (cpu_seconds() - used) / seconds
    say(f"{laps} laps, {'with' if competing else 'no'} neighbour: wins in {tunings} tunings: {wins}")
    met = max(wins["copy"], tunings - wins["faster"]) <= MISTAKES * tunings / 20
    study.failed |= not met
    return {"neighbour_share": share, "wins": wins, "seconds_per_tuning": seconds / 2 / tunings, "met": met}


def measure(study: Study) -> Row:
    planted, rows = Winnow(study.winnow.path.with_name("winnow-planted-work"), study.winnow.folder), []
    if not planted.path.is_file():
        study.fail("decisions", f"{planted.path} does not exist; with -DWINNOW_TESTS=ON, build {planted.path.name}")
        return {"tunings": 0, "cases": []}
    with pinned(1):  # so the tuner's worker and the neighbour have one CPU between them
        for laps in LAPS:
            truths = [planted("true-ratio", laps).stdout.split() for _ in range(study.options.processes)]
            truth = {
                "default_us": min(float(us) for us, _ in truths),
                "true_ratio": Ratio([math.log(float(ratio)) for _, ratio in truths]).row(),
            }
            rows += [truth | _case(study, planted, laps, competing) for competing in (False, True)]
    return {"tunings": study.options.tunings, "cases": rows}


def markdown(result: Row) -> list[str]:
    def cells(row: Row) -> list[str]:
        return [
            f"{row['default_us']:.0f} µs",
            cell(row["true_ratio"]),
            f"{row['neighbour_share']:.0%}" if row["neighbour_share"] else "none",
            *(f"{wins} of {result['tunings']}" for wins in row["wins"].values()),
            f"{row['seconds_per_tuning']:.2f}",
            "met" if row["met"] else "missed",
        ]

    header = ["default", "default / faster", "neighbour's CPU share", "copy wins", "faster wins", "s each", "limits"]
    return [
        "## Decisions",
        "",
        f"In 20 tunings the copy may win {MISTAKES} time, and the faster variant must win {20 - MISTAKES} times.",
        "",
        *table(header, map(cells, result["cases"])),
    ]
