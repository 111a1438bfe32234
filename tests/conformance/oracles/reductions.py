"""Reductions, pooling, softmax and layer norm."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, narrow, ordinary, plain_and_special, wide
from oracles.windows import IMAGE, WINDOWS, padded, patches
from testkit.tensors import Array

# Shapes, each with the axes to reduce. None means all.
REDUCTIONS: list[tuple[Shape, Shape | None]] = [
    *(((3, 4, 5), axes) for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)),
    ((3, 4, 5), None),
    ((3, 4, 5), (-1,)),
    ((3, 4, 5), (2, -3)),
    ((2, 3, 1, 2, 3), (0, 2, 3)),
    ((), None),
    ((0, 3), (1,)),
    ((3, 0), (1,)),
]


def _lowest(dtype: DType) -> Any:
    return -np.inf if dtype.kind == "f" else False if dtype.kind == "b" else np.iinfo(dtype).min


def _highest(dtype: DType) -> Any:
    return np.inf if dtype.kind == "f" else True if dtype.kind == "b" else np.iinfo(dtype).max


def _reduce(formula: Callable[..., Any], ulps: float = 0) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for shape, axes in REDUCTIONS:
            for x in plain_and_special(dtype, shape, random):
                expected, scale = (formula(t, axis=axes, keepdims=True) for t in (wide(x), np.abs(wide(x))))
                yield Case([x], narrow(expected, dtype), {} if axes is None else {"axes": axes}, ulps, scale)

    return cases


def _mean(x: Array, axis: Shape | None, keepdims: bool) -> Any:
    """As np.mean, which warns of an empty axis."""
    return np.sum(x, axis, keepdims=keepdims) / np.sum(np.ones_like(x), axis, keepdims=keepdims)


def _max_pool(dtype: DType, random: Generator) -> Iterator[Case]:
    for window, geometry in WINDOWS:
        for x in plain_and_special(dtype, (*IMAGE, 5), random):
            expected = patches(x, window, geometry, _lowest(dtype)).max(axis=(4, 5))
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


def _softmax(dtype: DType, random: Generator) -> Iterator[Case]:
    large = np.array([[1000, 1001, 999], [-1000, -1001, -999], [0, -np.inf, 1], [-np.inf] * 3], dtype)
    tensors = [large, *plain_and_special(dtype, (3, 4, 5), random), ordinary(dtype, (0, 1, 37), random)]
    for x in tensors:
        for axis in (None, *range(-x.ndim, x.ndim)):
            along = -1 if axis is None else axis
            powers = np.exp(wide(x) - x.max(along, keepdims=True, initial=-np.inf))
            expected = narrow(powers / powers.sum(along, keepdims=True), dtype)
            yield Case([x], expected, {} if axis is None else {"axis": axis}, 16)


def _layer_norm(dtype: DType, random: Generator) -> Iterator[Case]:
    tensors = [
        *plain_and_special(dtype, (2, 3, 37), random),
        ordinary(dtype, (5,), random) + 1000,  # the mean of squares would cancel
        np.full((2, 4), 3, dtype),
        ordinary(dtype, (3, 1), random),
        ordinary(dtype, (0, 4), random),
    ]
    for x, epsilon, scaled, biased in itertools.product(tensors, (2.0**-17, 0.5), (False, True), (False, True)):
        gain, bias = (ordinary(dtype, x.shape[-1:], random) if given else None for given in (scaled, biased))
        factor = (1 if gain is None else gain) / np.sqrt(wide(x).var(-1, keepdims=True) + epsilon)
        expected = (x - wide(x).mean(-1, keepdims=True)) * factor + (0 if bias is None else bias)
        scale = np.abs(x).max(-1, keepdims=True) * np.abs(factor)
        yield Case([x, gain, bias], narrow(expected, dtype), {"epsilon": epsilon}, 4, scale)


ORACLES: dict[str, Oracle] = {
    "avg_pool2d": _avg_pool,
    "layer_norm": _layer_norm,
    "max_pool2d": _max_pool,
    "reduce_max": _reduce(lambda x, **how: np.max(x, initial=_lowest(x.dtype), **how)),
    "reduce_mean": _reduce(_mean, 4),
    "reduce_min": _reduce(lambda x, **how: np.min(x, initial=_highest(x.dtype), **how)),
    "reduce_product": _reduce(np.prod, 8),
    "reduce_sum": _reduce(np.sum, 4),
    "softmax": _softmax,
}
