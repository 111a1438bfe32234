"""Elementwise ops, by NumPy for floats and by Python's own integers. test_patterns.py compares them with PyTorch."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, wide
from testkit.dtypes import DTYPES, int_range, is_float, name_of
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


def wrapped(values: Any, dtype: DType) -> Array:
    """Python's integers, as the dtype holds them."""
    low, high = int_range(dtype)
    exact = np.asarray(values, object)
    held = [value != 0 if high == 1 and low == 0 else (value - low) % (high - low + 1) + low for value in exact.flat]
    return narrow(np.array(held, np.int64 if low else np.uint64).reshape(exact.shape), dtype)


def _inputs(dtype: DType, count: int, every_shape: bool, random: Generator) -> Iterator[list[Array]]:
    """All tuples of extremes, then ordinary values. The ops share one walk, so only a few are tried on every shape."""
    values = extremes(dtype)
    yield [values.reshape(-1, *[1] * later) for later in reversed(range(count))]
    if count == 1:
        yield from ([ordinary(dtype, shape, random)] for shape in (SHAPES if every_shape else [(5, 7)]))
        return
    if not is_float(dtype):
        counts = narrow([1, 2, 3, 7, 8, 9, 15, 16, 31, 32, 33, 63, 64, 65], dtype)
        yield [values[:, None], *[np.append(values[values != 0], counts)] * (count - 1)]
    for a, b in BROADCASTS if every_shape else [((5, 7), (7,))]:
        yield [ordinary(dtype, shape, random) for shape in (a, b, b)[:count]]


def _exact(
    count: int,
    of_floats: Callable[..., Any] | None,
    of_ints: Callable[..., Any],
    attributes: Callable[[DType], Sequence[Mapping[str, Any]]] = lambda _: [{}],
    *,
    gives_bool: bool = False,
    every_shape: bool = False,
) -> Oracle:
    """Floats are computed in f32 or f64. An integer formula gets one element of each input, then the dtype."""

    def expected(dtype: DType, inputs: list[Array], options: dict[str, Any]) -> Array | None:
        activated = options.pop("act", "none") == "relu"
        result = DTYPES["bool"] if gives_bool else dtype
        if is_float(dtype):
            assert of_floats
            computed = [x if dtype == np.float64 else x.astype(np.float32) for x in inputs]
            values = narrow(of_floats(*computed, **options), result)
        else:
            try:
                each = np.frompyfunc(lambda *n: of_ints(*map(int, n), dtype, **options), count, 1)
                values = wrapped(each(*inputs), DTYPES["i32"] if options.get("widen") else result)
            except ZeroDivisionError:
                return None
        return np.where(values < 0, narrow(0, values.dtype), values) if activated else values

    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        for options in attributes(dtype):
            for inputs in _inputs(dtype, count, every_shape and not options, random):
                yield Case(inputs, expected(dtype, inputs, dict(options)), options)

    return cases


def _function(
    formula: Callable[..., Any],
    ulps: float,
    attribute_sets: Sequence[Mapping[str, object]] = ({},),
    scale: Callable[[Array], Array | float] = lambda _: 0,
    count: int = 1,
) -> Oracle:
    """Computed in f64. Integers become f32 first."""

    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        result = dtype if is_float(dtype) else DTYPES["f32"]
        for attributes in attribute_sets:
            for inputs in _inputs(dtype, count, False, random):
                exact = [wide(x.astype(result)) for x in inputs]
                yield Case(inputs, narrow(formula(*exact, **attributes), result), attributes, ulps, scale(exact[0]))

    return cases


def _same(count: int, formula: Callable[..., Any], **options: Any) -> Oracle:
    """For a formula that serves both arrays of floats and integers."""
    return _exact(count, formula, lambda *n, **attributes: formula(*n[:-1], **attributes), **options)


def _whole(formula: Callable[[Array], Any]) -> Oracle:
    return _exact(1, formula, lambda n, _: n)


def _extremum(propagating: Callable[..., Any], ignoring: Callable[..., Any], of_ints: Callable[..., int]) -> Oracle:
    return _exact(
        2,
        lambda a, b, nan="propagate": (ignoring if nan == "ignore" else propagating)(a, b),
        lambda a, b, _, **__: of_ints(a, b),
        lambda _: [{}, {"nan": "ignore"}],
    )


def _clamp_float(x: Array, nan: str = "propagate", **bounds: float) -> Any:
    return clamp(np.fmax(x, -np.inf) if nan == "ignore" else x, **bounds)


def _clamp_int(n: int, dtype: DType, **options: Any) -> int:
    low, high = int_range(dtype)
    return min(max(n, int(options.get("min", low))), max(int(options.get("max", high)), low))


def _negate(n: int, dtype: DType, saturate: int = 0, input_zero_point: int = 0, output_zero_point: int = 0) -> int:
    low, high = int_range(dtype)
    result = output_zero_point - (n - input_zero_point)
    return min(max(result, low), high) if saturate else result


def _neg_attributes(dtype: DType) -> list[dict[str, int]]:
    if is_float(dtype) or dtype.itemsize == 8:
        return [{}]
    low, high = int_range(dtype)
    return [{}, {"output_zero_point": 5}] + [
        {"saturate": 1, "input_zero_point": a, "output_zero_point": b} for a, b in ((0, 0), (low, 3), (high, high))
    ]


def _sum_attributes(dtype: DType) -> list[dict[str, object]]:
    alpha = 0 if dtype.kind == "b" else -1.375 if is_float(dtype) else -3
    return [{}, {"alpha": alpha, "act": "relu"}]


def _mul_attributes(dtype: DType) -> list[dict[str, int]]:
    more = {"i8": [{"widen": 1}], "i16": [{"widen": 1}], "i32": [{"shift": shift} for shift in (1, 31, 63)]}
    return [{}, *more.get(name_of(dtype), [])]


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _div(dtype: DType, random: Generator) -> Iterator[Case]:
    yield from _function(np.divide, 0, count=2)(dtype, random)
    yield from _exact(
        2,
        lambda a, b, rounding: a // b if rounding == "floor" else np.trunc(a / b),
        lambda a, b, _, rounding: a // b if rounding == "floor" else _truncated(a, b),
        lambda _: [{"rounding": "trunc"}, {"rounding": "floor"}],
    )(dtype, random)


def _pow(dtype: DType, random: Generator) -> Iterator[Case]:
    def power(a: int, b: int, _: DType) -> int:
        return 0 if b < 0 and abs(a) != 1 else pow(a, abs(b), 2**64)

    return (_function(np.power, 2, count=2) if is_float(dtype) else _exact(2, None, power))(dtype, random)


def _unsigned(n: int, dtype: DType) -> int:
    return n % (1 << 8 * dtype.itemsize)


def _shift_right(n: int, count: int, dtype: DType, mode: str) -> int:
    count = count if 0 <= count < 99 else 99
    return (_unsigned(n, dtype) if mode == "logical" else n + (1 << count >> 1) * (mode == "rounding")) >> count


def _select(dtype: DType, random: Generator) -> Iterator[Case]:
    values = extremes(dtype)
    triples = [(np.array([[True], [False]]), values, values[::-1])]
    triples += [(extremes(DTYPES["i32"])[:, None], values, values[::-1])]
    for one, other in BROADCASTS if dtype == np.float32 else []:
        for shapes in ((one, other, other), (other, one, ()), ((), other, one)):
            condition, a, b = map(ordinary, (np.dtype(bool), dtype, dtype), shapes, [random] * 3)
            triples.append((condition, a, b))
    for condition, a, b in triples:
        yield Case([condition, a, b], narrow(np.where(condition > 0, a, b), dtype))


def _elu(x: Array, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    return scale * np.where(x > 0, x, alpha * np.expm1(input_scale * x))


_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_FUNCTIONS = ["exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"]

ORACLES: dict[str, Oracle] = {
    **{name: _function(getattr(np, name), 4) for name in _FUNCTIONS},
    **{f"a{name}": _function(getattr(np, f"arc{name}"), 4) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "sqrt": _function(np.sqrt, 0),
    "rsqrt": _function(lambda x: 1 / np.sqrt(x), 2),
    "reciprocal": _function(np.reciprocal, 0),
    "erf": _function(_erf, 4),
    "sigmoid": _function(sigmoid, 8),
    "silu": _function(silu, 8),
    "softplus": _function(lambda x: np.logaddexp(0, x), 4),
    "mish": _function(lambda x: x * np.tanh(np.logaddexp(0, x)), 8),
    "elu": _function(_elu, 4, [{}, {"alpha": 1.5, "scale": 0.75, "input_scale": 0.25}]),
    "gelu": _function(gelu, 4, [{}, {"approximate": "tanh"}], np.abs),
    "hard_swish": _function(hard_swish, 2, scale=np.abs),
    "hard_sigmoid": _function(
        hard_sigmoid, 2, [{"alpha": 0.25, "beta": 0.5}, {"alpha": -1.5, "beta": 0.125}], lambda _: 1
    ),
    "leaky_relu": _function(leaky_relu, 0, [{"alpha": 0.125}, {"alpha": 3.0}, {"alpha": -0.5}]),
    "atan2": _function(np.arctan2, 4, count=2),
    "pow": _pow,
    "abs": _same(1, abs, every_shape=True),
    "square": _same(1, lambda x: x * x),
    "sign": _exact(1, np.sign, lambda n, _: (n > 0) - (n < 0)),
    "relu": _exact(1, relu, lambda n, _: max(n, 0)),
    "neg": _exact(1, np.negative, _negate, _neg_attributes),
    "clamp": _exact(
        1,
        _clamp_float,
        _clamp_int,
        lambda _: [{}, {"min": 0.0, "max": 6.0}, {"min": -1.5, "nan": "ignore"}, {"max": 2.25}],
    ),
    "floor": _whole(np.floor),
    "ceil": _whole(np.ceil),
    "trunc": _whole(np.trunc),
    "round": _whole(np.rint),
    "isinf": _exact(1, np.isinf, lambda *_: False, gives_bool=True),
    "isnan": _exact(1, np.isnan, lambda *_: False, gives_bool=True),
    "add": _same(2, lambda a, b, alpha=1: a + alpha * b, attributes=_sum_attributes, every_shape=True),
    "sub": _same(2, lambda a, b, alpha=1: a - alpha * b, attributes=_sum_attributes),
    "mul": _exact(2, np.multiply, lambda a, b, _, shift=0, **__: (a * b + (1 << shift >> 1)) >> shift, _mul_attributes),
    "mul_add": _same(3, lambda x, scale, bias: x * scale + bias),
    "squared_difference": _same(2, lambda a, b: (a - b) * (a - b)),
    "prelu": _exact(2, leaky_relu, lambda a, b, _: a * b if a < 0 else a),
    "maximum": _extremum(np.maximum, np.fmax, max),
    "minimum": _extremum(np.minimum, np.fmin, min),
    "div": _div,
    "mod": _exact(
        2,
        lambda a, b, rounding: a % b if rounding == "floor" else np.fmod(a, b),
        lambda a, b, _, rounding: a % b if rounding == "floor" else a - _truncated(a, b) * b,
        lambda _: [{"rounding": "floor"}, {"rounding": "trunc"}],
    ),
    "bitwise_not": _same(1, operator.invert),
    "bitwise_and": _same(2, operator.and_),
    "bitwise_or": _same(2, operator.or_),
    "bitwise_xor": _same(2, operator.xor),
    "clz": _exact(1, None, lambda n, dtype: 8 * dtype.itemsize - _unsigned(n, dtype).bit_length()),
    "shift_left": _exact(2, None, lambda n, count, _: n << count if 0 <= count < 99 else 0),
    "shift_right": _exact(
        2, None, _shift_right, lambda _: [{"mode": mode} for mode in ("arithmetic", "logical", "rounding")]
    ),
    **{name: _same(2, getattr(operator, short), gives_bool=True) for name, short in _COMPARISONS.items()},
    "logical_not": _same(1, lambda x: x == 0, gives_bool=True),
    "logical_and": _same(2, lambda a, b: (a != 0) & (b != 0), gives_bool=True),
    "logical_or": _same(2, lambda a, b: (a != 0) | (b != 0), gives_bool=True),
    "logical_xor": _same(2, lambda a, b: (a != 0) ^ (b != 0), gives_bool=True),
    "select": _select,
}
