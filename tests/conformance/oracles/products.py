"""Matmul and convolutions: act(product + bias + residual)."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from oracles import elementwise
from oracles.case import Case, DType, Oracle, Shape, narrow, ordinary, plain_and_special, wide
from oracles.windows import IMAGE, WINDOWS, Geometry, patches
from testkit.tensors import Array

Product = Callable[[Array, Array], Array]
Problem = tuple[Shape, Shape, Mapping[str, object], Product]

ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "none": (np.positive, ()),
    "relu": (elementwise.relu, ()),
    "clamp": (elementwise.clamp, (-0.5, 6.0)),
    "leaky_relu": (elementwise.leaky_relu, (0.125,)),
    "hard_sigmoid": (elementwise.hard_sigmoid, (0.25, 0.375)),
    "hard_swish": (elementwise.hard_swish, ()),
    "sigmoid": (elementwise.sigmoid, ()),
    "silu": (elementwise.silu, ()),
    "tanh": (np.tanh, ()),
    "gelu": (elementwise.gelu, ()),
    "gelu_tanh": (partial(elementwise.gelu, approximate="tanh"), ()),
}


def _case(problem: Problem, x: Array, act: str, with_bias: bool, with_residual: bool, random: Generator) -> Case:
    _, weight_shape, attributes, product = problem
    weights = ordinary(x.dtype, weight_shape, random) / 4
    total, scale = product(wide(x), wide(weights)), product(np.abs(wide(x)), np.abs(wide(weights)))
    bias = ordinary(x.dtype, total.shape[-1:], random) if with_bias else None
    residual = ordinary(x.dtype, total.shape, random) if with_residual else None
    for term in (bias, residual):
        if term is not None:
            total, scale = total + term, scale + np.abs(term)
    activation, arguments = ACTIVATIONS[act]
    fused = {"act": act, "act_args": arguments} if arguments else {"act": act}
    expected = narrow(activation(total, *arguments), x.dtype)
    return Case([x, weights, bias, residual], expected, {**attributes, **fused}, 8, scale)


def _oracle(problems: list[Problem]) -> Oracle:
    """Every problem with and without bias and residual, and the first with every activation."""

    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        runs = [*((problem, "none") for problem in problems), *((problems[0], act) for act in ACTIVATIONS)]
        for (problem, act), with_bias, with_residual in itertools.product(runs, (False, True), (False, True)):
            for x in plain_and_special(dtype, problem[0], random):
                yield _case(problem, x, act, with_bias, with_residual, random)

    return cases


def _convolve(x: Array, weights: Array, geometry: Geometry, groups: int) -> Array:
    taps = np.split(patches(x, weights.shape[1:3], geometry, 0), groups, axis=3)
    parts = map(partial(np.einsum, "nhwcij,oijc->nhwo"), taps, np.split(weights, groups))
    return np.concatenate(list(parts), axis=3)


def _convolve_depthwise(x: Array, weights: Array, geometry: Geometry) -> Array:
    return np.asarray(np.einsum("nhwcij,ijc->nhwc", patches(x, weights.shape[:2], geometry, 0), weights))


_MATMULS: list[tuple[Shape, Shape]] = [
    ((5, 7), (7, 9)),
    ((1, 1), (1, 1)),
    ((1, 131), (131, 3)),
    ((2, 3, 4, 5), (5, 6)),
    ((4, 5), (3, 5, 2)),
    ((2, 1, 4, 5), (3, 5, 6)),
    ((3, 0), (0, 4)),
    ((0, 3), (3, 4)),
]

ORACLES: dict[str, Oracle] = {
    "matmul": _oracle([(a, b, {}, partial(np.einsum, "...mk,...kn->...mn")) for a, b in _MATMULS]),
    "conv2d": _oracle(
        [
            (
                (*IMAGE, 6),
                (12, *window, 6 // groups),
                {**geometry, "groups": groups},
                partial(_convolve, geometry=geometry, groups=groups),
            )
            for window, geometry in WINDOWS
            for groups in (1, 3, 6)
        ]
    ),
    "depthwise_conv2d": _oracle(
        [
            ((*IMAGE, 5), (*window, 5), geometry, partial(_convolve_depthwise, geometry=geometry))
            for window, geometry in WINDOWS
        ]
    ),
}
