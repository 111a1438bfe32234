"""The results as Markdown."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bench.contestants import PEERS
from bench.suite import MODES, Row
from testkit.tensors import MODEL_TOLERANCE

TITLES = {name: peer.title for name, peer in PEERS.items()} | {"fastest": "fastest peer"}


def geometric_means(rows: Sequence[Row]) -> list[Row]:
    """Per thread count; each is over the models that have that ratio."""
    means = []
    for threads in dict.fromkeys(row["threads"] for row in rows):
        ratios = {}
        for mode in MODES:
            known = [row["ratios"][mode] for row in rows if row["threads"] == threads]
            values = {rival: [ratio[rival] for ratio in known if rival in ratio] for rival in TITLES}
            ratios[mode] = {rival: statistics.geometric_mean(found) for rival, found in values.items() if found}
        means.append({"threads": threads, "ratios": ratios})
    return means


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """The first column is text, and the others are numbers."""
    cells = [header, *rows]
    widths = [max(3, *(len(row[column]) for row in cells)) for column in range(len(header))]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return [*(f"| {' | '.join(line)} |" for line in lines), ""]


def _cells(values: Mapping[str, float | None], names: Iterable[str], form: str) -> list[str]:
    return ["-" if values.get(name) is None else format(values[name], form) for name in names]


def _model_tables(rows: Sequence[Row], mean: Row, peers: Sequence[str]) -> list[str]:
    rivals = [*peers, "fastest"] if len(peers) > 1 else peers

    def times(row: Row) -> list[str]:
        milliseconds = {name: us / 1e3 for name, us in row["median_us"].items()}
        return [row["name"], *_cells(milliseconds, [*MODES, *peers], "#.4g"), *_cells(row, ["tune_seconds"], ".1f")]

    def ratios(name: str, row: Row) -> list[str]:
        tuned, untuned = (_cells(row["ratios"][mode], rivals, ".2f") for mode in MODES)
        return [name, *map("{} ({})".format, tuned, untuned)]

    lines = [f"## {mean['threads']} thread{'s' if mean['threads'] > 1 else ''}", ""]
    if peers:
        lines += ["The peer's time divided by Winnow's, tuned (untuned). Above 1, Winnow is faster.", ""]
        body = [*(ratios(row["name"], row) for row in rows), ratios("geometric mean", mean)]
        lines += table(["model", *(TITLES[rival] for rival in rivals)], body)
    lines += ["Median milliseconds per run, and the seconds that tuning took.", ""]
    return lines + table(["model", *MODES, *(TITLES[peer] for peer in peers), "tuning, s"], map(times, rows))


def _op_table(rows: Sequence[Row]) -> list[str]:
    header = ["problem", "tuned", "untuned", "tuned, GFLOP/s", "peak, GFLOP/s", "tuning, s"]
    body = (
        [
            f"`{row['problem']}`",
            *_cells(row["share_of_peak"], MODES, ".1%"),
            *_cells(row["gflops"], ["tuned", "peak"], ".1f"),
            *_cells(row, ["tune_seconds"], ".1f"),
        ]
        for row in rows
    )
    return ["## Ops", "", "The share of one core's peak, measured in the same rounds.", "", *table(header, body)]


def _notes(results: Mapping[str, Any]) -> list[str]:
    notes = [f"{name} was skipped: {reason}." for name, reason in results["skipped"].items()]
    for row in results["models"] + results["ops"]:
        where = f"{row['name']} on {row['threads']} thread(s)"
        for name, reason in row["failures"].items():
            notes.append(f"{where}: {TITLES.get(name, name)} failed: {' '.join(reason.split())[-400:]}")
        for name, error in row["errors"].items():
            if error > MODEL_TOLERANCE:
                notes.append(f"{where}: the outputs of {TITLES[name]} are off by {error:.2g} of the largest.")
    return ["## Notes", "", *(f"- {note}" for note in notes), ""] if notes else []


def markdown(results: Mapping[str, Any]) -> str:
    versions = [f"{TITLES[name]} {version}" for name, version in results["peers"].items()]
    method = f"{results['rounds']} round(s) in each of {results['processes']} process(es)"
    lines = ["# Benchmark", "", "; ".join([results["cpu"], *versions, method]) + ".", ""]
    for mean in results["geometric_means"]:
        rows = [row for row in results["models"] if row["threads"] == mean["threads"]]
        lines += _model_tables(rows, mean, list(results["peers"]))
    if results["ops"]:
        lines += _op_table(results["ops"])
    return "\n".join(lines + _notes(results))
