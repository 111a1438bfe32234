"""Pools: NumPy's windows for images, and PyTorch for volumes and indices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from torch.nn import functional

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, plain_and_special, wide
from oracles.windows import IMAGE, WINDOWS, from_torch, padded, patches, to_torch
from testkit.dtypes import int_range, is_float
from testkit.tensors import Array

VOLUME = (2, 5, 6, 7, 3)

# Window, stride, padding on both sides, and dilation. An image takes the last two of each.
SWEEPS = [
    ((2, 2, 2), (2, 2, 2), (0, 0, 0), (1, 1, 1)),
    ((3, 2, 3), (1, 2, 3), (1, 0, 1), (1, 1, 1)),
    ((2, 3, 2), (2, 1, 1), (1, 1, 0), (3, 2, 1)),
]


def _max_pool(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, geometry in WINDOWS:
        for x in plain_and_special(dtype, (*IMAGE, 5), random):
            values, attributes = x.astype(np.float64), {"window": window, **geometry}
            yield Case([x], narrow(patches(values, window, geometry, -np.inf).max(axis=(4, 5)), dtype), attributes)
        if is_float(dtype):
            values = np.where(random.random(x.shape) < 0.7, np.nan, values)
            expected = np.fmax.reduce(patches(values, window, geometry, np.nan), axis=(4, 5))
            yield Case([narrow(values, dtype)], narrow(expected, dtype), attributes | {"nan": "ignore"})


def _torch_maxima(rank: int, dtype: DType, random: Generator) -> Iterator[tuple[Array, Array, Array, dict[str, Shape]]]:
    """The last input has ties, infinities and several NaNs in a window."""
    shape = (VOLUME[0], *VOLUME[-1 - rank :])
    values = np.array([-np.inf, -1, 0, 2, np.nan]) if is_float(dtype) else extremes(dtype)[[0, 1, -2, -1]]
    pool = functional.max_pool2d_with_indices if rank == 2 else functional.max_pool3d_with_indices
    for sweep in SWEEPS:
        window, stride, pad, dilation = (part[-rank:] for part in sweep)
        for x in (*plain_and_special(dtype, shape, random), narrow(random.choice(values, shape), dtype)):
            maxima, indices = map(from_torch, pool(to_torch(x), window, stride, pad, dilation))
            attributes = {"window": window, "stride": stride, "pad": pad * 2, "dilation": dilation}
            yield x, narrow(maxima, dtype), indices, attributes


def _max_pool3d(dtype: DType, random: Generator) -> Iterator[Case]:
    for x, maxima, _, attributes in _torch_maxima(3, dtype, random):
        yield Case([x], maxima, attributes)


def _with_indices(rank: int) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for x, maxima, indices, attributes in _torch_maxima(rank, dtype, random):
            yield Case([x], (maxima, indices), attributes)

    return cases


def _half_away(means: Any) -> Any:
    return np.sign(means) * np.floor(np.abs(means) + 0.5)


def _by_reciprocal(total: int, count: int) -> int:
    bits = (count - 1).bit_length()
    return (total * (((2**30 + 1) << bits) // count) + (1 << (29 + bits))) >> (30 + bits)


def _integer_means(x: Array, sums: Array, taps: Array, divisor: Array, attributes: dict[str, Any]) -> Iterator[Case]:
    low, high = int_range(x.dtype)
    for before, after in [(0, 0), (low + 100, high - 50), (high, low)]:
        totals = (sums - before * taps).astype(np.int64)
        roundings = {
            "half_away": _half_away(totals / divisor),
            "reciprocal": np.vectorize(lambda total, count: _by_reciprocal(int(total), int(count)))(totals, divisor),
        }
        for rounding, means in roundings.items():
            own = {"input_zero_point": before, "output_zero_point": after, "rounding": rounding}
            yield Case([x], narrow(np.clip(means + after, low, high), x.dtype), attributes | own)


def _where_roundings_differ() -> Iterator[Case]:
    """The mean is just under 32000.5, and the sum so large that the reciprocal's excess carries it past that."""
    x = np.full((1, 256, 256, 2), 32000, np.int16)
    x[0, :128] += 1
    x[0, 0, 0] -= 1
    for rounding, mean in [("half_away", 32000), ("reciprocal", _by_reciprocal(int(x[..., 0].sum()), 2**16))]:
        assert mean == 32000 + (rounding == "reciprocal")
        yield Case([x], np.full((1, 1, 1, 2), mean, np.int16), {"window": (256, 256), "rounding": rounding})


def _avg_pool(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, geometry in WINDOWS:
        pad = geometry.get("pad", (0, 0, 0, 0))
        inside = patches(np.ones((*IMAGE, 1)), window, geometry, 0).sum(axis=(4, 5))
        for counted in dict.fromkeys([(0, 0, 0, 0), pad, tuple(side // 2 for side in pad)]):
            uncounted = {**geometry, "pad": tuple(np.subtract(pad, counted))}
            divisor = patches(padded(np.ones((*IMAGE, 1)), counted, 1), window, uncounted, 0).sum(axis=(4, 5))
            attributes = {"window": window, **geometry} | ({"counted_pad": counted} if any(counted) else {})
            if not is_float(dtype):
                x = ordinary(dtype, (*IMAGE, 2), random)
                sums = patches(x.astype(np.int64), window, geometry, 0).sum(axis=(4, 5))
                yield from _integer_means(x, sums, inside, divisor, attributes)
                continue
            for x in plain_and_special(dtype, (*IMAGE, 5), random):
                taps = patches(wide(x), window, geometry, 0)
                expected, scale = (t.sum(axis=(4, 5)) / divisor for t in (taps, np.abs(taps)))
                yield Case([x], narrow(expected, dtype), attributes, 4, scale)
    if dtype == np.int16:
        yield from _where_roundings_differ()


def _avg_pool3d(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, stride, pad, _ in SWEEPS:
        for counted in (False, True):
            x = ordinary(dtype, VOLUME, random)
            means = from_torch(functional.avg_pool3d(to_torch(x), window, stride, pad, count_include_pad=counted))
            attributes = {"window": window, "stride": stride, "pad": pad * 2}
            attributes |= {"counted_pad": pad * 2} if counted else {}
            yield Case([x], narrow(means if is_float(dtype) else _half_away(means), dtype), attributes, 4, 2)


ORACLES: dict[str, Oracle] = {
    "avg_pool2d": _avg_pool,
    "avg_pool3d": _avg_pool3d,
    "max_pool2d": _max_pool,
    "max_pool3d": _max_pool3d,
    "max_pool2d_with_indices": _with_indices(2),
    "max_pool3d_with_indices": _with_indices(3),
}
