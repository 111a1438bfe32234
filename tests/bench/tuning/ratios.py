"""Ratios with intervals. The rounds of one process are not independent, so each process counts as one observation."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bench.race import Race
from bench.suite import Row

# Student's t for a two-sided 95% interval, from 1 degree of freedom on. The last serves for all that follow.
_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14)


@dataclass(frozen=True)
class Ratio:
    logs: Sequence[float]  # one for each process

    @classmethod
    def of(cls, race: Race, name: str, to: str, rounds: int) -> Self:
        """In each process, the median of the paired ratios."""
        logs = [math.log(a / b) for a, b in zip(race.seconds[name], race.seconds[to], strict=True)]
        return cls([statistics.median(logs[start : start + rounds]) for start in range(0, len(logs), rounds)])

    @classmethod
    def geometric_mean(cls, ratios: Sequence[Self]) -> Self:
        return cls([statistics.fmean(logs) for logs in zip(*(ratio.logs for ratio in ratios), strict=True)])

    def row(self, limit: float | None = None) -> Row:
        """A limit is `missed` where the whole interval lies above it, and `unclear` where only the ratio does."""
        mean, count = statistics.fmean(self.logs), len(self.logs)
        ratio, low, high = math.exp(mean), None, None
        if count > 1:
            reach = _T[min(count - 1, len(_T)) - 1] * statistics.stdev(self.logs) / math.sqrt(count)
            low, high = math.exp(mean - reach), math.exp(mean + reach)
        verdict = None if limit is None else "met" if ratio <= limit else "missed" if low and low > limit else "unclear"
        return {"ratio": ratio, "low": low, "high": high, "limit": limit, "verdict": verdict}


def cell(row: Row | None) -> str:
    if row is None:
        return "-"
    interval = f" [{row['low']:.3f}, {row['high']:.3f}]" if row["low"] else ""
    return f"{row['ratio']:.3f}{interval}" + {"missed": " !", "unclear": " ?"}.get(row["verdict"], "")


LEGEND = "Brackets hold 95% intervals. `!` marks a ratio above its limit, and `?` one whose interval still reaches it."
