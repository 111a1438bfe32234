"""A problem with its expected result, and the values from which problems are made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from testkit.dtypes import DType as DType
from testkit.dtypes import float_info, int_range, is_float
from testkit.tensors import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    inputs: Sequence[Array | None]
    expected: Array | tuple[Array, ...] | None  # a tuple for several outputs; None where the run must fail on bad data
    attributes: Mapping[str, object] = field(default_factory=dict)
    # An element may be off by ulps * epsilon * (its own size + scale). For a sum, scale is that of the absolute terms.
    # Epsilon is that of f32 for a narrower float, which may then also round either way.
    ulps: float = 0
    scale: Array | float | tuple[Array | float, ...] = 0


Oracle = Callable[[DType, Generator], Iterator[Case]]


def wide(tensor: Array) -> Array:
    """Floats in f64, in which results are computed. Integers keep their width, so that they wrap."""
    return tensor.astype(np.float64) if is_float(tensor.dtype) else tensor


def narrow(result: Any, dtype: DType) -> Array:
    return np.asarray(result).astype(dtype)


def ordinary(dtype: DType, shape: Shape, random: Generator) -> Array:
    """Floats near 1, and integers from their whole range."""
    if is_float(dtype):
        return narrow(random.normal(0, 2, shape), dtype)
    if dtype.kind == "b":
        return narrow(random.integers(0, 2, shape), dtype)
    low, high = int_range(dtype)
    return narrow(random.integers(low, high, shape, np.int64 if low else np.uint64, endpoint=True), dtype)


def extremes(dtype: DType) -> Array:
    """The values at which arithmetic goes wrong."""
    if is_float(dtype):
        info = float_info(dtype)
        sizes = [0, info.smallest_subnormal, info.tiny, 1e-5, 0.5, 1, 1.5, 2, 3, 6, 20, 100, 1e10, info.max, np.inf]
        values = np.array(sizes, np.float64)
        return narrow([np.nan, *values, *-values], dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    low, high = int_range(dtype)
    return np.array([n for n in (low, low + 1, -7, -2, -1, 0, 1, 2, 7, high - 1, high) if low <= n <= high], dtype)


def plain_and_special(dtype: DType, shape: Shape, random: Generator) -> Iterator[Array]:
    """Ordinary values, and then others with a NaN and both infinities, or the integer extremes, among them."""
    yield ordinary(dtype, shape, random)
    tensor = ordinary(dtype, shape, random)
    if tensor.size:
        special = [np.nan, np.inf, -np.inf] if is_float(dtype) else extremes(dtype)[[0, -1]]
        tensor.put(random.integers(0, tensor.size, len(special)), special)
        yield tensor
