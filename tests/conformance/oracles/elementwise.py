"""Unary and binary ops, select and cast."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, wide
from testkit.dtypes import DTYPES
from testkit.tensors import Array

SHAPES: list[Shape] = [(), (0, 3), (37,), (2, 3, 5), (2, 1, 2, 1, 2, 1, 2, 3)]

BROADCASTS: list[tuple[Shape, Shape]] = [
    ((), ()),
    ((37,), (37,)),
    ((2, 3, 5), (2, 3, 5)),
    ((2, 3, 5), ()),
    ((1,), (4, 5)),
    ((2, 3, 5), (5,)),
    ((3, 1), (2, 1, 5)),
    ((0, 3), (1, 3)),
    ((2, 1, 2, 1, 2, 1, 2, 1), (3, 1, 2, 1, 2, 1, 3)),
]

_erf = np.vectorize(math.erf, otypes=[np.float64])


def sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def gelu(x: Array, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + _erf(x / math.sqrt(2)))


def clamp(x: Array, min: float = -math.inf, max: float = math.inf) -> Any:
    return np.minimum(np.maximum(x, min), max)


def leaky_relu(x: Array, alpha: Array | float) -> Any:
    return np.where(x < 0, x * alpha, x)


def hard_sigmoid(x: Array, alpha: float, beta: float) -> Any:
    return clamp(alpha * x + beta, 0, 1)


def hard_swish(x: Array) -> Any:
    return x * (clamp(x + 3, 0, 6) / 6)


def relu(x: Array) -> Any:
    return np.maximum(x, 0)


def silu(x: Array) -> Any:
    return x * sigmoid(x)


def _divide(a: Array, b: Array) -> Any:
    """Integers truncate, where NumPy's round down."""
    if a.dtype.kind == "f":
        return a / b
    return None if np.any((b == 0) & np.ones_like(a, bool)) else (a - np.fmod(a, b)) // b


def _rounded(result: Any, dtype: DType) -> Array | None:
    return None if result is None else narrow(result, np.dtype(bool) if result.dtype.kind == "b" else dtype)


def _unary(
    formula: Callable[..., Any],
    ulps: float = 0,
    scale: Callable[[Array], Array | float] = lambda _: 0,
    attribute_sets: Sequence[Mapping[str, object]] = ({},),
) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for attributes in attribute_sets:
            for x in (extremes(dtype), *(ordinary(dtype, shape, random) for shape in SHAPES)):
                yield Case([x], _rounded(formula(wide(x), **attributes), dtype), attributes, ulps, scale(wide(x)))

    return cases


def _binary(formula: Callable[[Array, Array], Any], ulps: float = 0) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        values = extremes(dtype)
        pairs = [(values[:, None], values), (values[:, None], values[values != 0])]
        pairs += [(ordinary(dtype, a, random), ordinary(dtype, b, random)) for a, b in BROADCASTS]
        for a, b in pairs:
            yield Case([a, b], _rounded(formula(wide(a), wide(b)), dtype), ulps=ulps)

    return cases


def _select(dtype: DType, random: Generator) -> Iterator[Case]:
    values = extremes(dtype)
    triples = [(np.array([[True], [False]]), values, values[::-1])]
    for one, other in BROADCASTS:
        for shapes in ((one, other, other), (other, one, ()), ((), other, one)):
            condition, a, b = map(ordinary, (np.dtype(bool), dtype, dtype), shapes, [random] * 3)
            triples.append((condition, a, b))
    for condition, a, b in triples:
        yield Case([condition, a, b], np.where(condition, a, b))


def _to_i64(x: Array) -> Array:
    """NumPy leaves floats outside an integer's range undefined. Winnow's go through the nearest i64, and NaN is 0."""
    integers = [0 if math.isnan(value) else int(min(max(value, -(2**63)), 2**63 - 1)) for value in x.ravel().tolist()]
    return np.array(integers, np.int64).reshape(x.shape)


def _cast(dtype: DType, random: Generator) -> Iterator[Case]:
    for name, target in DTYPES.items():
        for x in (extremes(dtype), *(ordinary(dtype, shape, random) for shape in SHAPES)):
            exact = _to_i64(x) if dtype.kind == "f" and target.kind in "iu" else x
            yield Case([x], exact.astype(target), {"out": name})


def _size(x: Array) -> Array:
    return np.abs(x)


ORACLES: dict[str, Oracle] = {
    "abs": _unary(np.abs),
    "ceil": _unary(np.ceil),
    "clamp": _unary(clamp, attribute_sets=[{}, {"min": 0.0, "max": 6.0}, {"min": -1.5}, {"max": 0.25}]),
    "erf": _unary(_erf, 4),
    "exp": _unary(np.exp, 2),
    "floor": _unary(np.floor),
    "gelu": _unary(gelu, 4, _size, [{}, {"approximate": "none"}, {"approximate": "tanh"}]),
    "hard_sigmoid": _unary(
        hard_sigmoid, 2, lambda _: 1, [{"alpha": 0.25, "beta": 0.5}, {"alpha": -1.5, "beta": 0.125}]
    ),
    "hard_swish": _unary(hard_swish, 2, _size),
    "leaky_relu": _unary(leaky_relu, attribute_sets=[{"alpha": 0.125}, {"alpha": 3.0}, {"alpha": -0.5}]),
    "log": _unary(np.log, 2),
    "logical_not": _unary(np.logical_not),
    "neg": _unary(np.negative),
    "reciprocal": _unary(np.reciprocal),
    "relu": _unary(relu),
    "rsqrt": _unary(lambda x: 1 / np.sqrt(x), 2),
    "sigmoid": _unary(sigmoid, 8),
    "silu": _unary(silu, 8),
    "sqrt": _unary(np.sqrt),
    "tanh": _unary(np.tanh, 4),
    "add": _binary(np.add),
    "div": _binary(_divide),
    "equal": _binary(np.equal),
    "greater": _binary(np.greater),
    "greater_equal": _binary(np.greater_equal),
    "less": _binary(np.less),
    "less_equal": _binary(np.less_equal),
    "logical_and": _binary(np.logical_and),
    "logical_or": _binary(np.logical_or),
    "logical_xor": _binary(np.logical_xor),
    "maximum": _binary(np.maximum),
    "minimum": _binary(np.minimum),
    "mul": _binary(np.multiply),
    "pow": _binary(np.power, 2),
    "prelu": _binary(leaky_relu),
    "sub": _binary(np.subtract),
    "cast": _cast,
    "select": _select,
}
