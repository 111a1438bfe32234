"""The recurrent layers, by PyTorch's. Their options that it lacks are compared with ONNX Runtime in models."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, ordinary, wide
from testkit.tensors import Array

# For each of PyTorch's gates, its place among Winnow's.
GATE_ORDERS = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 2, 3, 1]}


def _by_torch(op: str, gates: Array, weights: Array, states: list[Array], bias: Array, act: str) -> list[Array]:
    """One row of the batch. The layer's input weights only put the gates into its order."""
    import torch

    size = weights.shape[1]
    order = np.concatenate([np.arange(size) + gate * size for gate in GATE_ORDERS[op]])
    options = {"nonlinearity": act} if op == "rnn" else {}
    layer = getattr(torch.nn, op.upper())(len(order), size, dtype=torch.float64, **options)
    values = [np.eye(len(order))[order], weights[order], np.zeros(len(order)), np.pad(bias, (len(order) - size, 0))]
    layer.load_state_dict(dict(zip(layer.state_dict(), map(torch.tensor, values), strict=True)))
    initial = [torch.tensor(state[None]) for state in states]
    outputs, final = layer(torch.tensor(gates.copy()), tuple(initial) if op == "lstm" else initial[0])
    return [outputs.detach().numpy(), *(state[0].detach().numpy() for state in (final if op == "lstm" else [final]))]


def recurrent(op: str, dtype: DType, random: Generator) -> Iterator[Case]:
    steps, batch, size = 4, 3, 5
    count = len(GATE_ORDERS[op])
    for reverse, lengths in ((0, None), (1, None), (0, [4, 1, 2]), (1, [3, 4, 1])):
        gates = ordinary(dtype, (steps, batch, count * size), random)
        weights = narrow(random.normal(0, 0.3, (count * size, size)), dtype)
        states = [ordinary(dtype, (batch, size), random) for _ in range(2 if op == "lstm" else 1)]
        bias = ordinary(dtype, (size,), random) if op == "gru" else np.zeros(size)
        act = "relu" if op == "rnn" and reverse else "tanh"
        expected = [np.zeros((steps, batch, size)), *(np.zeros((batch, size)) for _ in states)]
        for row, length in enumerate(lengths or [steps] * batch):
            times = np.arange(length)[:: -1 if reverse else 1]
            initial = [wide(state[row]) for state in states]
            results = _by_torch(op, wide(gates[times, row]), wide(weights), initial, wide(bias), act)
            expected[0][times, row] = results[0]
            for state, result in zip(expected[1:], results[1:], strict=True):
                state[row] = result
        inputs = [gates, weights, states[0], np.array(lengths, np.int32) if lengths else None, *states[1:]]
        attributes = {"reverse": reverse, "act": act} | ({"reset_after": 1} if op == "gru" else {})
        outputs = tuple(narrow(tensor, dtype) for tensor in expected)
        yield Case([*inputs, *[bias] * (op == "gru")], outputs, attributes, ulps=16, scale=1)
    for length in (-1, steps + 1):
        yield Case([gates, weights, None, np.array([1, length, 1], np.int32)], None)


ORACLES: dict[str, Oracle] = {op: functools.partial(recurrent, op) for op in GATE_ORDERS}
