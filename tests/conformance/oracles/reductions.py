"""Reductions, scans, and the ops that look for extremes."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, plain_and_special, wide
from testkit.dtypes import DTYPES, int_range, is_float, name_of
from testkit.tensors import Array

# Shapes, each with the axes to reduce. None means all.
REDUCTIONS: list[tuple[Shape, Shape | None]] = [
    *(((3, 4, 5), axes) for axes in [(0,), (1,), (0, 1), (0, 2), None, (-1,), (2, -3)]),
    ((2, 3, 1, 2, 3), (0, 2, 3)),
    ((), None),
    ((0, 3), (1,)),
    ((3, 0), (1,)),
]


def _reduce(formula: Callable[..., Any], ulps: float = 0) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for shape, axes in REDUCTIONS:
            for x in plain_and_special(dtype, shape, random):
                expected, scale = (formula(t, axis=axes, keepdims=True) for t in (wide(x), np.abs(wide(x))))
                yield Case([x], narrow(expected, dtype), {} if axes is None else {"axes": axes}, ulps, scale)

    return cases


def _into_other_dtypes(
    formula: Callable[..., Any], outputs: list[str], dtype: DType, random: Generator
) -> Iterator[Case]:
    x = ordinary(dtype, (3, 4, 5), random)
    for name in outputs:
        terms = x.astype(np.float64 if is_float(DTYPES[name]) else DTYPES[name])
        expected, scale = (formula(t, axis=(0, 2), keepdims=True) for t in (terms, np.abs(terms)))
        yield Case([x], narrow(expected, DTYPES[name]), {"axes": (0, 2), "out": name}, 4, scale)


def _sum(dtype: DType, random: Generator) -> Iterator[Case]:
    yield from _reduce(np.sum, 4)(dtype, random)
    yield from _into_other_dtypes(np.sum, ["f32", "f64", *([] if is_float(dtype) else ["i32", "i64"])], dtype, random)


def _average(x: Array, axis: Shape | None, keepdims: bool) -> Any:
    """As np.mean, which warns of an empty axis. The quotient of integers is exact, and then truncates."""
    sums, counts = np.sum(x, axis, keepdims=keepdims), np.sum(np.ones(x.shape, int), axis, keepdims=keepdims)
    if is_float(x.dtype):
        return sums / counts
    quotients = [int(Fraction(int(a), int(b) or 1)) for a, b in zip(np.ravel(sums), np.ravel(counts), strict=True)]
    return np.array(quotients, sums.dtype).reshape(sums.shape)


def _mean(dtype: DType, random: Generator) -> Iterator[Case]:
    for case in _reduce(_average, 4)(dtype, random):
        if is_float(dtype) or np.shape(np.asarray(case.inputs[0])) != (3, 0):
            yield case
    yield from _into_other_dtypes(_average, ["f16", "f32", "f64"], dtype, random)


def _with_ties(dtype: DType, random: Generator) -> Iterator[Array]:
    """Tensors of rank 3. The last has lines of NaN alone."""
    yield ordinary(dtype, (2, 3, 37), random)
    yield extremes(dtype)[random.integers(0, extremes(dtype).size, (3, 4, 9))]
    yield narrow([np.nan, np.nan, -0.0, 0.0, -1] if is_float(dtype) else [0, 1], dtype)[
        random.integers(0, 5 if is_float(dtype) else 2, (3, 5, 2))
    ]


def _extremum(propagating: np.ufunc, ignoring: np.ufunc, largest: bool) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        start = ((-np.inf, np.inf) if is_float(dtype) else int_range(dtype))[not largest]
        yield from _reduce(lambda x, **how: propagating.reduce(x, initial=start, **how))(dtype, random)
        for x, axis in itertools.product(_with_ties(dtype, random), (0, 2)):
            expected = narrow(ignoring.reduce(wide(x), axis, keepdims=True), dtype)
            yield Case([x], expected, {"axes": (axis,), "nan": "ignore"})

    return cases


def _logical(formula: Callable[..., Any]) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for (shape, axes), share in itertools.product(REDUCTIONS, (0.05, 0.95)):
            x = narrow(random.random(shape) < share, dtype)
            yield Case([x], np.asarray(formula(x, axis=axes, keepdims=True)), {} if axes is None else {"axes": axes})

    return cases


def _position(find: Callable[..., Any], ignoring: np.ufunc) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for x, (axis, out), last in itertools.product(_with_ties(dtype, random), [(1, "i64"), (-1, "i32")], (0, 1)):
            lines = np.flip(wide(x), axis) if last else wide(x)
            found = {"propagate": find(lines, axis, keepdims=True)}
            if is_float(dtype):
                among_numbers = lines == ignoring.reduce(lines, axis, keepdims=True)
                found["ignore"] = np.argmax(among_numbers, axis, keepdims=True)
            for nan, places in found.items():
                expected = narrow(x.shape[axis] - 1 - places if last else places, DTYPES[out])
                yield Case([x], expected, {"axis": axis, "last": last, "nan": nan, "out": out})

    return cases


def _topk(dtype: DType, random: Generator) -> Iterator[Case]:
    for x, (axis, out), largest in itertools.product(_with_ties(dtype, random), [(1, "i64"), (-1, "i32")], (0, 1)):
        size = x.shape[axis]
        order = np.argsort(wide(x), axis, kind="stable")
        if largest:
            order = size - 1 - np.flip(np.argsort(np.flip(wide(x), axis), axis, kind="stable"), axis)
        for k in (size, int(random.integers(0, size))):
            places = order.take(range(k), axis)
            attributes = {"axis": axis, "k": k, "largest": largest, "out": (name_of(dtype), out)}
            yield Case([x], (np.take_along_axis(x, places, axis), narrow(places, DTYPES[out])), attributes)


def _scan(step: np.ufunc, start: float, ulps: float) -> Oracle:
    def running(x: Array, axis: int, exclusive: int, reverse: int) -> Array:
        x = np.flip(x, axis) if reverse else x
        padded = np.insert(x, 0, start, axis)
        totals = np.delete(step.accumulate(padded, axis, x.dtype), -1 if exclusive else 0, axis)
        return np.flip(totals, axis) if reverse else totals

    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        tensors = [*plain_and_special(dtype, (3, 4, 9), random), ordinary(dtype, (2, 0), random)]
        if step is np.logaddexp:
            tensors.append(narrow([[-np.inf, -np.inf, 1000, 1001, np.inf], [-1000, -1001, 0, np.nan, 1]], dtype))
        for x, axis, exclusive, reverse in itertools.product(tensors, (0, -1), (0, 1), (0, 1)):
            expected, scale = (running(t, axis, exclusive, reverse) for t in (wide(x), np.abs(wide(x))))
            attributes = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
            yield Case([x], narrow(expected, dtype), attributes, ulps, scale)

    return cases


ORACLES: dict[str, Oracle] = {
    "argmax": _position(np.argmax, np.fmax),
    "argmin": _position(np.argmin, np.fmin),
    "cumulative_log_sum_exp": _scan(np.logaddexp, -np.inf, 4),
    "cumulative_product": _scan(np.multiply, 1, 4),
    "cumulative_sum": _scan(np.add, 0, 4),
    "reduce_all": _logical(np.all),
    "reduce_any": _logical(np.any),
    "reduce_max": _extremum(np.maximum, np.fmax, largest=True),
    "reduce_mean": _mean,
    "reduce_min": _extremum(np.minimum, np.fmin, largest=False),
    "reduce_product": _reduce(np.prod, 8),
    "reduce_sum": _sum,
    "topk": _topk,
}
