"""The forms of ops that the node tests lack: old opsets, channels-last inputs, odd pads, and refused options."""

import itertools

import numpy as np
import pytest

from testkit.graphs import Graph, check, refusal

NOTHING = np.zeros(0, np.float32)

FORMS = {
    "softmax-flattens": (11, lambda g, x: g.Softmax(x, axis=2)),
    "softmax-default-axis": (7, lambda g, x: g.Softmax(x)),
    "softmax-channels": (13, lambda g, x: g.Softmax(x, axis=1)),
    "log-softmax-flattens": (11, lambda g, x: g.LogSoftmax(x, axis=2)),
    "clip-attributes": (7, lambda g, x: g.Clip(x, min=-0.25)),
    "slice-attributes": (9, lambda g, x: g.Slice(x, starts=[1, -4], ends=[1000, -1], axes=[1, 3])),
    "slice-backwards": (13, lambda g, x: g.Slice(x, [-1, 5], [-(2**63), 0], [1, 3], [-3, -2])),
    "slice-huge-step": (13, lambda g, x: g.Slice(x, [1], [2**63 - 1], [2], [2**62])),
    "slice-to-nothing": (13, lambda g, x: g.Concat(x, g.Relu(g.Slice(x, [3], [3], [1])), axis=1)),
    "split-attribute": (11, lambda g, x: g.Split(x, axis=1, split=[3, 5], outputs=2)),
    "squeeze-attributes": (11, lambda g, x: g.Squeeze(g.Unsqueeze(x, axes=[-1, 0]), axes=[0])),
    "reduce-attribute": (11, lambda g, x: g.ReduceSum(x, axes=[0, -1], keepdims=0)),
    "pad-attributes": (7, lambda g, x: g.Pad(x, pads=[0, 1, 2, 0, 0, 0, 1, 3], value=1.5)),
    "pad-crops": (13, lambda g, x: g.Pad(x, [0, -1, 2, 0, 0, 2, -3, 0])),
    "pad-reflect": (13, lambda g, x: g.Pad(x, [0, 0, 2, 3, 0, 0, 1, 2], mode="reflect")),
    "pad-edge": (13, lambda g, x: g.Pad(x, [0, 0, 2, 3, 0, 0, 1, 2], mode="edge")),
    "upsample-attribute": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0])),
    "upsample-linear": (9, lambda g, x: g.Upsample(x, [1.0, 1.0, 2.0, 1.5], mode="linear")),
    "resize-10": (10, lambda g, x: g.Resize(x, [1.0, 1.0, 0.6, 1.7])),
    "resize-11-sizes": (11, lambda g, x: g.Resize(x, NOTHING, NOTHING, [2, 8, 10, 4])),
    "dropout-ratio": (7, lambda g, x: g.Dropout(x, ratio=0.5)),
    "pow-integer-exponent": (15, lambda g, x: g.Pow(x, 4)),
    "variadic": (8, lambda g, x: g.Mean(x, g.Max(x, g.weight(6), g.weight(8, 1, 1)), g.Min(x), g.Sum(x, x, x))),
    "prelu": (9, lambda g, x: g.PRelu(g.PRelu(x, g.weight(8, 1, 1)), [0.5])),
    "instance-norm": (7, lambda g, x: g.InstanceNormalization(x, g.weight(8), g.weight(8))),
    "group-norm": (21, lambda g, x: g.GroupNormalization(x, g.weight(8), g.weight(8), num_groups=2)),
    "layer-norm-axes": (17, lambda g, x: g.LayerNormalization(x, g.weight(7, 6), g.weight(7, 6), axis=2)),
    "lrn": (7, lambda g, x: g.LRN(x, size=3, alpha=0.5)),
    "depth-to-space": (13, lambda g, x: [g.DepthToSpace(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")]),
    "tile": (13, lambda g, x: g.Tile(x, [1, 2, 1, 3])),
    "gather-scalar": (13, lambda g, x: g.Gather(x, -2, axis=1)),
    "gather-list": (13, lambda g, x: g.Gather(x, [4, -1, 0], axis=2)),
    "gather-spaced-matrix": (13, lambda g, x: g.Gather(x, [[6, 4], [2, 0]], axis=1)),
    "arg-max": (13, lambda g, x: g.ArgMax(x, axis=1, keepdims=0)),
    "matmul-vectors": (13, lambda g, x: [g.MatMul(x, g.weight(6)), g.MatMul(g.weight(7), x)]),
    "gemm": (7, lambda g, x: g.Gemm(g.Flatten(x), g.weight(5, 336), g.weight(2, 1), transB=1, alpha=0.5, beta=2.0)),
    "conv-multiplier": (11, lambda g, x: g.Conv(x, g.weight(16, 1, 3, 2), group=8, dilations=[2, 1])),
    "conv-computed-weights": (11, lambda g, x: g.Relu(g.Conv(x, g.input(4, 8, 2, 2), g.input(4)))),
    "conv-1d": (11, lambda g, x: g.Conv(g.Reshape(x, [2, 8, 42]), g.weight(4, 8, 5), pads=[1, 3], strides=[2])),
    "conv-column": (11, lambda g, x: g.Conv(g.Reshape(x, [2, 8, 42, 1]), g.weight(4, 8, 5, 1), pads=[1, 0, 3, 0])),
    "mask": (14, lambda g, x: g.Where(g.Cast(g.Trilu(g.ConstantOfShape(g.Shape(x))), to=9), -1.0, x)),
}


def image(g, channels_last):
    return g.Transpose(g.input(2, 7, 6, 8), perm=[0, 3, 1, 2]) if channels_last else g.input(2, 8, 7, 6)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_form_matches_onnx_runtime(winnow, form, channels_last):
    opset, build = FORMS[form]
    g = Graph(opset)
    check(winnow, g, build(g, image(g, channels_last)))


@pytest.mark.parametrize("auto_pad", ["VALID", "SAME_UPPER", "SAME_LOWER"])
def test_automatic_padding(winnow, auto_pad):
    g, outputs = Graph(), []
    x = image(g, True)
    for window, stride in [(1, 1), (2, 1), (3, 2), (4, 3)]:
        sweep = {"kernel_shape": [window, window], "strides": [stride, stride], "auto_pad": auto_pad}
        outputs += [g.Conv(x, g.weight(3, 8, window, window), **sweep), g.MaxPool(x, **sweep)]
        outputs += [g.AveragePool(x, count_include_pad=counted, **sweep) for counted in (0, 1)]
    check(winnow, g, outputs)


def test_pools_that_round_up(winnow):
    g, outputs = Graph(19), []
    x = image(g, True)
    for window, stride, pad in itertools.product([2, 3], [2, 3, 4], [0, 1]):
        sweep = {"kernel_shape": [window, window], "strides": [stride, stride], "pads": [pad] * 4, "ceil_mode": 1}
        outputs += [g.MaxPool(x, **sweep), *(g.AveragePool(x, count_include_pad=on, **sweep) for on in (0, 1))]
    check(winnow, g, outputs)


@pytest.mark.parametrize("transform", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resizing(winnow, transform):
    g = Graph()
    x = image(g, True)
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    methods = [{"mode": "linear"}, *({"nearest_mode": rounding} for rounding in roundings)]
    targets = [([1.0, 1.0, 2.0, 2.0],), ([1.0, 1.0, 0.5, 2.5],), ("", [2, 8, 1, 8])]
    pairs = itertools.product(methods, targets)
    check(winnow, g, [g.Resize(x, "", *to, coordinate_transformation_mode=transform, **how) for how, to in pairs])


REFUSALS = {
    "mode=sinc is not supported": lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0, 2.0], mode="sinc"),
    "the attribute slope is not supported": lambda g, x: g.Relu(x, slope=2.0),
    "the attribute axis has the wrong type": lambda g, x: g.Softmax(x, axis=1.0),
    "the element type string is not supported": lambda g, x: g.Cast(x, to=8),
    "axis 4 is out of range": lambda g, x: g.Softmax(x, axis=4),
    "[2,8,7,6] cannot be reshaped to [5,5]": lambda g, x: g.Reshape(x, [5, 5]),
    "cannot be joined along axis 0": lambda g, x: g.Concat(x, g.weight(2, 8, 7, 5), axis=0),
    "is too large": lambda g, x: g.Expand(x, [2**60, 2, 8, 7, 6]),
    "more than 8 dimensions": lambda g, x: g.Unsqueeze(x, [0, 1, 2, 3, 4]),
    "elements is too large": lambda g, x: g.Range(0, 2**62, 1),
    "steps of 0 do not reach": lambda g, x: g.Range(0, 5, 0),
    "input 1 is missing": lambda g, x: g.Add(x),
    "a step is 0": lambda g, x: g.Slice(x, [0], [1], [0], [0]),
    "out of range": lambda g, x: g.Gather(x, g.feed(np.array([2]))),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusal_names_the_node_and_the_cause(winnow, cause):
    g = Graph()
    message = refusal(winnow, g, REFUSALS[cause](g, image(g, False)))
    assert cause in message
    assert f'node "{g.proto.node[-1].name}"' in message
