"""Reductions."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, narrow, plain_and_special, wide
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


ORACLES: dict[str, Oracle] = {
    "reduce_max": _reduce(lambda x, **how: np.max(x, initial=_lowest(x.dtype), **how)),
    "reduce_mean": _reduce(_mean, 4),
    "reduce_min": _reduce(lambda x, **how: np.min(x, initial=_highest(x.dtype), **how)),
    "reduce_product": _reduce(np.prod, 8),
    "reduce_sum": _reduce(np.sum, 4),
}
