"""Ops that only move data, or spell it out."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, wide
from testkit.tensors import Array

SHAPES: list[Shape] = [(), (0, 3), (37,), (2, 1, 3, 5)]


def _copy(dtype: DType, random: Generator) -> Iterator[Case]:
    for x in (extremes(dtype), *(ordinary(dtype, shape, random) for shape in SHAPES)):
        yield Case([x], x)


def _transpose(dtype: DType, random: Generator) -> Iterator[Case]:
    x = ordinary(dtype, (2, 3, 5), random)
    for perm in itertools.permutations(range(x.ndim)):
        yield Case([x], x.transpose(perm), {"perm": perm})
    for x in (np.tile(extremes(dtype), (2, 1)), *(ordinary(dtype, shape, random) for shape in SHAPES)):
        yield Case([x], x.T)


def _reverse(dtype: DType, random: Generator) -> Iterator[Case]:
    for x in (ordinary(dtype, shape, random) for shape in SHAPES):
        yield Case([x], np.asarray(np.flip(x), dtype))
    yield Case([x], np.flip(x, (0, -1)), {"axes": (0, -1)})


def _slice(dtype: DType, random: Generator) -> Iterator[Case]:
    x = ordinary(dtype, (4, 10, 2), random)
    for start, end, step in [(-7, 2**63 - 1, 2), (8, -(2**63), -3), (-20, 0, -1), (3, 3, 1), (1, 9, 2**62)]:
        yield Case([x], x[1:-1, start:end:step], {"start": (1, start), "end": (-1, end), "step": (1, step)})
    yield Case([x], x[::-1], {"step": (-1,)})


def _tile(dtype: DType, random: Generator) -> Iterator[Case]:
    x = ordinary(dtype, (2, 1, 3), random)
    for repeats in [(3, 5, 2), (1, 0, 2), (2,)]:
        yield Case([x], np.tile(x, (*repeats, 1, 1)[:3]), {"repeats": repeats})


def _pad(dtype: DType, random: Generator) -> Iterator[Case]:
    for shape, value in itertools.product([(2, 3, 2), (0, 2, 1)], (None, ordinary(dtype, (), random))):
        x = ordinary(dtype, shape, random)
        expected = np.zeros(np.add(shape, (1, 3, 2)), dtype)
        expected[...] = expected if value is None else value
        expected[1:, 2:-1, :-2] = x
        yield Case([x, value], expected, {"before": (1, 2), "after": (0, 1, 2)})


def _concat(dtype: DType, random: Generator) -> Iterator[Case]:
    parts = [ordinary(dtype, (2, size % 4, 3), random) for size in range(12)]
    yield Case(parts, narrow(np.concatenate(parts, 1), dtype), {"axis": -2})
    yield Case([ordinary(dtype, (0,), random), parts[3]], parts[3], {"axis": 2})


def _blocked_forms(dtype: DType, random: Generator) -> Iterator[tuple[Array, Array, Shape]]:
    """Channels in fours, and 4x4 tiles; whole and ragged."""
    for size in (8, 6):
        image, matrix = np.zeros((2, 8, 3), dtype), np.zeros((8, 8), dtype)
        image[:, :size] = ordinary(dtype, (2, size, 3), random)
        matrix[:size, :size] = ordinary(dtype, (size, size), random)
        yield image[:, :size], image.reshape(2, 2, 4, 3).transpose(0, 1, 3, 2), (1, 4)
        yield matrix[:size, :size], matrix.reshape(2, 4, 2, 4).transpose(0, 2, 1, 3), (4, 4)


def _to_blocks(dtype: DType, random: Generator) -> Iterator[Case]:
    for plain, blocked, block in _blocked_forms(dtype, random):
        yield Case([plain], blocked, {"block": block})


def _from_blocks(dtype: DType, random: Generator) -> Iterator[Case]:
    for plain, blocked, block in _blocked_forms(dtype, random):
        yield Case([blocked], plain, {"block": block, "shape": plain.shape})


def _fill(dtype: DType, random: Generator) -> Iterator[Case]:
    for shape in SHAPES:
        value = ordinary(dtype, (), random)
        yield Case([value], np.full(shape, value, dtype), {"shape": shape} if shape else {})


def _range(dtype: DType, random: Generator) -> Iterator[Case]:
    for count in (0, 1, 300):
        start, delta = ordinary(dtype, (), random), ordinary(dtype, (), random)
        steps = np.arange(count).astype(wide(start).dtype)
        yield Case([start, delta], narrow(wide(start) + steps * wide(delta), dtype), {"count": count})


def _one_hot(dtype: DType, random: Generator) -> Iterator[Case]:
    on, off = narrow(1, dtype), narrow(0, dtype)
    for axis, wrap, index_type in [(-1, 1, "int64"), (0, 0, "int32"), (1, 1, "int32")]:
        indices = random.permutation(np.arange(-6, 6)).reshape(3, 4).astype(index_type)
        hot = (indices[..., None] == np.arange(5)) | (wrap == 1) & (indices[..., None] == np.arange(-5, 0))
        expected = narrow(np.where(np.moveaxis(hot, -1, axis), on, off), dtype)
        yield Case([indices, on, off], expected, {"axis": axis, "depth": 5, "wrap": wrap})


ORACLES: dict[str, Oracle] = {
    "concat": _concat,
    "copy": _copy,
    "fill": _fill,
    "from_blocks": _from_blocks,
    "one_hot": _one_hot,
    "pad": _pad,
    "range": _range,
    "reverse": _reverse,
    "slice": _slice,
    "tile": _tile,
    "to_blocks": _to_blocks,
    "transpose": _transpose,
}
