"""Softmax and layer norm."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, ordinary, plain_and_special, wide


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


ORACLES: dict[str, Oracle] = {"layer_norm": _layer_norm, "softmax": _softmax}
