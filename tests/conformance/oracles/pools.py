"""Pooling."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, plain_and_special, wide
from oracles.windows import IMAGE, WINDOWS, padded, patches


def _max_pool(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, geometry in WINDOWS:
        for x in plain_and_special(dtype, (*IMAGE, 5), random):
            expected = patches(x, window, geometry, -np.inf if dtype.kind == "f" else np.iinfo(dtype).min).max(axis=(4, 5))
            yield Case([x], expected, {"window": window, **geometry})


def _avg_pool(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, geometry in WINDOWS:
        pad = geometry.get("pad", (0, 0, 0, 0))
        for counted in dict.fromkeys([(0, 0, 0, 0), pad, tuple(side // 2 for side in pad)]):
            uncounted = {**geometry, "pad": tuple(np.subtract(pad, counted))}
            divisor = patches(padded(np.ones((*IMAGE, 1)), counted, 1), window, uncounted, 0).sum(axis=(4, 5))
            attributes = {"window": window, **geometry} | ({"counted_pad": counted} if any(counted) else {})
            for x in plain_and_special(dtype, (*IMAGE, 5), random):
                taps = patches(wide(x), window, geometry, 0)
                expected, scale = (t.sum(axis=(4, 5)) / divisor for t in (taps, np.abs(taps)))
                yield Case([x], narrow(expected, dtype), attributes, 4, scale)


ORACLES: dict[str, Oracle] = {"avg_pool2d": _avg_pool, "max_pool2d": _max_pool}
