"""Rescaling, in Python's own integers and fractions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, narrow, ordinary, plain_and_special
from testkit.dtypes import DTYPES, int_range
from testkit.tensors import Array

ROUNDINGS = ("single", "double", "f32_even", "f64_away")
OUTPUTS = ("i8", "u8", "i16", "u16", "i32")


def _ties_up(x: Fraction) -> int:
    return math.floor(x + Fraction(1, 2))


def _ties_away(x: Fraction) -> int:
    return _ties_up(x) if x >= 0 else -_ties_up(-x)


def _scaled(x: int, multiplier: Any, shift: int, rounding: str) -> int:
    if rounding == "f32_even":
        return round(float(np.float32(x) * np.float32(multiplier)))
    if rounding == "f64_away":
        return _ties_away(Fraction(x * float(multiplier)))
    if rounding == "double" and shift > 31:
        return _ties_away(Fraction(_ties_up(Fraction(x * int(multiplier), 2**31)), 2 ** (shift - 31)))
    return _ties_up(Fraction(x * int(multiplier), 2**shift))


@dataclass(frozen=True)
class Rescaling:
    inputs: list[Array | None]  # the multiplier, the shift and the output's zero point
    attributes: dict[str, object]
    expected: Array


def rescaling(values: Array, rounding: str, out: str, random: Generator) -> Rescaling:
    """A random one that leaves most of the values unsaturated. Half of the multipliers are short, and give ties."""
    dtype, size = DTYPES[out], max(int(np.abs(values).max(initial=0)), 1)
    low, high = int_range(dtype)
    shape = values.shape[-1:] if random.integers(2) else ()
    fraction = np.where(random.integers(2, size=shape), 0.75, random.uniform(0.5, 1, shape))
    exponent = size.bit_length() - high.bit_length() + random.integers(-1, 2, shape)
    bits = 15 if size > 2**31 or (rounding == "single" and random.integers(2)) else 31
    shift = narrow(np.clip(exponent + bits, 0, 62), DTYPES["i8"])
    multiplier = narrow(fraction * 2**bits, DTYPES[f"i{bits + 1}"])
    if rounding.startswith("f"):
        multiplier = narrow(fraction / 2.0**exponent, DTYPES[rounding[:3]])
    zero = 0 if out == "i32" else (low + high) // 2 + int(random.integers(-9, 9))
    attributes: dict[str, object] = {"rounding": rounding, "out": out}
    if random.integers(2):
        low, high = attributes["range"] = zero - high // 8, zero + high // 4
    results = [
        min(max(_scaled(int(x), m, int(s), rounding) + zero, low), high)
        for x, m, s in np.broadcast(values, multiplier, shift)
    ]
    inputs = [multiplier, None if rounding.startswith("f") else shift, None if out == "i32" else narrow(zero, dtype)]
    return Rescaling(inputs, attributes, narrow(results, dtype).reshape(values.shape))


def _cases(dtype: DType, random: Generator) -> Iterator[Case]:
    shapes: Iterator[Shape] = itertools.cycle([(7, 19), (2, 3, 5), (40,), (), (3, 1), (0, 4), (5, 9)])
    for rounding, out in itertools.product(ROUNDINGS, OUTPUTS):
        shape = next(shapes)
        small = narrow(random.integers(max(int_range(dtype)[0], -999), min(int_range(dtype)[1], 999), shape), dtype)
        for x in (small, list(plain_and_special(dtype, shape, random))[-1]):
            zero = ordinary(dtype, (1,), random) if dtype.itemsize <= 2 else None
            r = rescaling(x.astype(np.int64) - (0 if zero is None else int(zero[0])), rounding, out, random)
            yield Case([x, *r.inputs, zero], r.expected, r.attributes)
    x = ordinary(dtype, (4, 6), random)
    yield Case([x], narrow(np.clip(x.astype(np.int64), -128, 127), DTYPES["i8"]), {"out": "i8"})
    for shift in (-1, 63):
        yield Case([x, np.array(2**30, np.int32), np.array([31, 31, 31, 31, 31, shift], np.int8)], None)


ORACLES: dict[str, Oracle] = {"rescale": _cases}
