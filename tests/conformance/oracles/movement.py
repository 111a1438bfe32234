"""Ops that only move data."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, extremes, ordinary
from oracles.elementwise import SHAPES


def _copy(dtype: DType, random: Generator) -> Iterator[Case]:
    for x in (extremes(dtype), *(ordinary(dtype, shape, random) for shape in SHAPES)):
        yield Case([x], x)


def _transpose(dtype: DType, random: Generator) -> Iterator[Case]:
    x = ordinary(dtype, (2, 3, 1, 5), random)
    for perm in itertools.permutations(range(x.ndim)):
        yield Case([x], x.transpose(perm), {"perm": perm})
    for x in (np.tile(extremes(dtype), (2, 1)), *(ordinary(dtype, shape, random) for shape in SHAPES[1:])):
        perm = (*range(1, x.ndim), 0)
        yield Case([x], x.transpose(perm), {"perm": perm})


def _gather(dtype: DType, random: Generator) -> Iterator[Case]:
    data = ordinary(dtype, (4, 3, 5), random)
    shapes: list[Shape] = [(), (0,), (7,), (2, 3)]
    for axis, index_type in itertools.product(range(-3, 3), ("int32", "int64")):
        size, limits = data.shape[axis], np.iinfo(index_type)
        for indices in (np.arange(-size, size), *(random.integers(-size, size, shape) for shape in shapes)):
            yield Case([data, np.asarray(indices, index_type)], np.take(data, indices, axis), {"axis": axis})
        for outside in (size, -size - 1, limits.min, limits.max):
            yield Case([data, np.array([0, outside], index_type)], None, {"axis": axis})
    values = extremes(dtype)
    yield Case([values, np.arange(values.size)], values)


ORACLES: dict[str, Oracle] = {"copy": _copy, "gather": _gather, "transpose": _transpose}
