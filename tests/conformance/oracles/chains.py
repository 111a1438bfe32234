"""Chains of convolutions, stage by stage through PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, Shape, narrow, ordinary, wide
from oracles.products import ACTIVATIONS
from oracles.windows import from_torch, padded, to_torch
from testkit.tensors import Array

# The shape of the weights, or a pool's window; the stride; the padding.
Stage = tuple[Shape, Shape, Shape]

ONE, NO_PAD = (1, 1), (0, 0, 0, 0)
CHAINS: list[list[Stage]] = [
    [((6, 1, 1, 3), ONE, NO_PAD)],
    [((6, 3, 2, 3), (2, 1), (1, 0, 0, 1)), ((3, 3, 6), ONE, (1, 1, 1, 1)), ((4, 1, 1, 6), ONE, NO_PAD)],
    [
        ((2, 3, 3), (1, 2), (0, 2, 1, 0)),
        ((5, 1, 1, 3), ONE, NO_PAD),
        ((3, 3, 5), ONE, NO_PAD),
        ((7, 1, 1, 5), ONE, NO_PAD),
    ],
    [((5, 1, 1, 3), ONE, NO_PAD), ((3, 3, 5), ONE, (1, 1, 1, 1)), ((3, 2), (2, 3), (1, 0, 0, 1))],
]


def _convolve(x: Array, weights: Array, stride: Shape, pad: Shape) -> Array:
    groups = x.shape[-1] if weights.ndim == 3 else 1
    filters = np.moveaxis(weights, -1, 0)[..., None] if weights.ndim == 3 else weights
    return from_torch(torch.conv2d(to_torch(padded(x, pad, 0)), to_torch(filters), stride=stride, groups=groups))


def _case(stages: list[Stage], dtype: DType, random: Generator) -> Case:
    x = ordinary(dtype, (2, 9, 11, 3), random)
    inputs: list[Array | None] = [x, *[None] * 9]
    attributes: dict[str, object] = {"stride": tuple(step for _, stride, _ in stages for step in stride)}
    value, scale = wide(x), np.abs(wide(x))
    for number, (shape, stride, pad) in enumerate(stages, 1):
        attributes[f"pad{number}"] = pad
        if len(shape) == 2:
            attributes["pool"] = shape
            value, scale = (
                from_torch(torch.max_pool2d(to_torch(padded(tensor, pad, -np.inf)), shape, stride))
                for tensor in (value, scale)
            )
            continue
        weights = inputs[2 * number - 1] = narrow(random.normal(0, 0.5, shape), dtype)
        value, scale = (
            _convolve(value, wide(weights), stride, pad),
            _convolve(scale, np.abs(wide(weights)), stride, pad),
        )
        for place, size in ((2 * number, value.shape[-1:]), *([(9, value.shape)] if number == len(stages) else [])):
            if random.integers(3):
                term = inputs[place] = ordinary(dtype, size, random)
                value, scale = value + wide(term), scale + np.abs(wide(term))
        act = attributes[f"act{number}"] = str(random.choice(list(ACTIVATIONS)))
        activation, arguments = ACTIVATIONS[act]
        value, scale = activation(value, *arguments), scale + 1
        if arguments:
            attributes[f"act_args{number}"] = arguments
    return Case(inputs, narrow(value, dtype), attributes, 8, scale)


def _chains(dtype: DType, random: Generator) -> Iterator[Case]:
    for stages in CHAINS * 3:
        yield _case(stages, dtype, random)


ORACLES: dict[str, Oracle] = {"conv_chain": _chains}
