"""Softmax and the norms."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, ordinary, plain_and_special, wide


def _softmax(logarithm: bool) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        large = narrow([[1000, 1001, 999], [-1000, -1001, -999], [0, -np.inf, 1], [-np.inf] * 3, [0, -40, -40]], dtype)
        for x in [large, *plain_and_special(dtype, (3, 4, 5), random), ordinary(dtype, (0, 1, 37), random)]:
            for axis in (None, *range(-x.ndim, x.ndim)):
                along = -1 if axis is None else axis
                shifted = wide(x) - wide(x).max(along, keepdims=True, initial=-np.inf)
                if logarithm:
                    expected = shifted - np.logaddexp.reduce(shifted, along, keepdims=True)
                else:
                    expected = np.exp(shifted) / np.exp(shifted).sum(along, keepdims=True)
                yield Case([x], narrow(expected, dtype), {} if axis is None else {"axis": axis}, 16)

    return cases


def _norm(centred: bool) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        tensors = [
            *plain_and_special(dtype, (2, 3, 37), random),
            narrow(random.normal(1000, 2, 5), dtype),  # the mean of squares would cancel
            np.full((2, 4), 3, dtype),
            ordinary(dtype, (3, 1), random),
            ordinary(dtype, (0, 4), random),
        ]
        for x, epsilon, scaled, biased in itertools.product(tensors, (2.0**-17, 0.5), (False, True), (False, True)):
            gain, bias = (ordinary(dtype, x.shape[-1:], random) if given else None for given in (scaled, biased))
            terms = wide(x) - (wide(x).mean(-1, keepdims=True) if centred else 0)
            factor = (1 if gain is None else wide(gain)) / np.sqrt(np.square(terms).mean(-1, keepdims=True) + epsilon)
            expected = terms * factor + (0 if bias is None else wide(bias))
            scale = np.abs(wide(x)).max(-1, keepdims=True) * np.abs(factor)
            yield Case([x, gain, bias], narrow(expected, dtype), {"epsilon": epsilon}, 4, scale)

    return cases


ORACLES: dict[str, Oracle] = {
    "layer_norm": _norm(centred=True),
    "log_softmax": _softmax(logarithm=True),
    "rms_norm": _norm(centred=False),
    "softmax": _softmax(logarithm=False),
}
