"""Seeded random graphs, in which views, fusions, copies and reused memory meet in ways that nobody planned."""

import math

import numpy as np
import pytest

from testkit.graphs import Graph, check


class Maker:
    """Each step takes a value and its shape, and gives new ones. Values stay near 1, so that errors show."""

    def __init__(self, seed):
        self.g = Graph(seed=seed)
        self.random = self.g.random
        self.values = [(self.g.input(1, 4, 4, 6), (1, 4, 4, 6)), (self.g.input(2, 4, 4), (2, 4, 4))]

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def axis(self, shape):
        return int(self.random.integers(len(shape)))

    def partner(self, shape):
        """Another value in this shape: an earlier one if any has the size."""
        earlier = [name for name, other in self.values if math.prod(other) == math.prod(shape)]
        return self.g.Reshape(self.pick(earlier), list(shape))

    def transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        return self.g.Transpose(x, perm=order), tuple(shape[i] for i in order)

    def reshape(self, x, shape):
        rest, dims = math.prod(shape), []
        for _ in range(self.pick([1, 2, 3, 3])):
            dims.append(self.pick([size for size in range(1, 9) if rest % size == 0]))
            rest //= dims[-1]
        return self.g.Reshape(x, [*dims, rest]), (*dims, rest)

    def slice(self, x, shape):
        axis, step = self.axis(shape), self.pick([1, 1, 2, -1])
        start = shape[axis] - 1 if step < 0 else self.pick([0, shape[axis] // 2])
        end = -99999 if step < 0 else shape[axis]
        size = len(range(shape[axis])[start:end:step])
        return self.g.Slice(x, [start], [end], [axis], [step]), (*shape[:axis], size, *shape[axis + 1 :])

    def grow(self, x, shape):
        axis = self.axis(shape)
        grown = (*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])
        if math.prod(grown) > 2000:
            return x, shape
        how = self.pick(["concat", "concat", "tile", "pad"])
        if how == "concat":
            return self.g.Concat(self.partner(shape), x, axis=axis), grown
        if how == "tile":
            return self.g.Tile(x, [1 + (i == axis) for i in range(len(shape))]), grown
        return self.g.Pad(x, [1, shape[axis] - 1], 0.5, [axis]), grown

    def unary(self, x, shape):
        op = self.pick(["LeakyRelu", "Tanh", "Neg", "HardSwish", "silu"])
        return self.g.Mul(x, self.g.Sigmoid(x)) if op == "silu" else getattr(self.g, op)(x), shape

    def binary(self, x, shape):
        constant = self.g.weight(*(self.pick([1, size]) for size in shape), low=0.5, high=1.5)
        operands = [x, self.pick([constant, self.partner(shape)])][:: self.pick([1, -1])]
        return getattr(self.g, self.pick(["Add", "Add", "Sub", "Mul"]))(*operands), shape

    def reduce(self, x, shape):
        reduced = getattr(self.g, self.pick(["ReduceMean", "ReduceMax"]))(x, [self.axis(shape)])
        return self.pick([self.g.Add(x, reduced), self.g.Expand(reduced, list(shape))]), shape

    def normalize(self, x, shape):
        if self.pick([True, False]):
            return self.g.Softmax(x, axis=self.axis(shape)), shape
        return self.g.LayerNormalization(x, self.g.weight(shape[-1]), self.g.weight(shape[-1]), epsilon=0.5), shape

    def matmul(self, x, shape):
        size = self.pick([min(shape[-1], 24), 4])
        return self.g.MatMul(x, self.g.weight(shape[-1], size) / np.float32(shape[-1] ** 0.5)), (*shape[:-1], size)

    def conv(self, x, shape):
        if len(shape) != 4:
            return self.matmul(x, shape)
        groups, window = self.pick([1, shape[1]]), self.pick([1, 3])
        weights = self.g.weight(shape[1], shape[1] // groups, window, window) / np.float32(window)
        return self.g.Conv(x, weights, group=groups, pads=[window // 2] * 4), shape

    def step(self):
        views = [self.transpose, self.reshape, self.slice, self.grow]
        arithmetic = [self.unary, self.binary, self.binary, self.reduce, self.normalize, self.matmul, self.conv]
        source = self.values[-1] if self.random.random() < 0.8 else self.pick(self.values)
        self.values.append(self.pick(views + arithmetic)(*source))


@pytest.mark.parametrize("seed", range(150))
def test_random_graph_matches_onnx_runtime(winnow, seed):
    maker = Maker(seed)
    for _ in range(40):
        maker.step()
    names = [maker.values[-1][0], *(maker.pick(maker.values)[0] for _ in range(4))]
    check(winnow, maker.g, [maker.g.Identity(name) for name in names])
