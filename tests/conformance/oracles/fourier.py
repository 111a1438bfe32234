"""The Fourier transforms, by NumPy's."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, ordinary, wide
from testkit.tensors import Array

SHAPES = [(2, 4, 8), (1, 1, 30), (3, 7, 1), (1, 6, 13), (0, 2, 2)]


def _case(inputs: list[Array], result: Array, attributes: dict[str, int]) -> Case:
    dtype = inputs[0].dtype
    scale = sum(np.abs(wide(part)).sum((1, 2), keepdims=True) for part in inputs)
    return Case(inputs, (narrow(result.real, dtype), narrow(result.imag, dtype)), attributes, ulps=8, scale=scale)


def fft2d(dtype: DType, random: Generator) -> Iterator[Case]:
    for shape in SHAPES:
        parts = [ordinary(dtype, shape, random) for _ in range(2)]
        planes = wide(parts[0]) + 1j * wide(parts[1])
        yield _case(parts, np.fft.fft2(planes), {})
        yield _case(parts, np.fft.ifft2(planes, norm="forward"), {"inverse": 1})


def rfft2d(dtype: DType, random: Generator) -> Iterator[Case]:
    for shape in SHAPES:
        planes = ordinary(dtype, shape, random)
        yield _case([planes], np.fft.rfft2(wide(planes)), {})


ORACLES: dict[str, Oracle] = {"fft2d": fft2d, "rfft2d": rfft2d}
