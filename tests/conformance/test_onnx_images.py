"""The forms of ONNX's image ops that the node tests lack: several channels, other ranks and layouts, and bad input."""

import itertools

import numpy as np
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from testkit.graphs import Graph, assert_close, check, refusal, run_options, written_outputs

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}


def image(g, *sizes, channels=6):
    """Channels-last in memory, as it is after a convolution."""
    return g.Transpose(g.input(2, *sizes, channels), perm=[0, len(sizes) + 1, *range(1, len(sizes) + 1)])


def outputs_of(winnow, g, outputs):
    winnow(*run_options(winnow.folder, g.save(winnow.folder, outputs), g.inputs))
    return written_outputs(winnow.folder)


def check_with_onnx(winnow, g, outputs):
    """For what ONNX Runtime lacks."""
    feeds = {f"x{index}": tensor for index, tensor in enumerate(g.inputs)}
    assert_close(outputs_of(winnow, g, outputs), ReferenceEvaluator(g.model(outputs)).run(None, feeds))


@pytest.mark.parametrize("sizes", [(11,), (7, 6), (9, 1), (5, 6, 7)])
def test_pools(winnow, sizes):
    g, outputs = Graph(19), []
    x = image(g, *sizes)
    for stride, ceil_mode in itertools.product([1, 2], [0, 1]):
        sweep = {
            "kernel_shape": [min(size, 3) for size in sizes],
            "strides": [stride] * len(sizes),
            "ceil_mode": ceil_mode,
        }
        sweep["pads"] = [int(size > 1) for size in sizes] + [0] * len(sizes)
        outputs += [g.AveragePool(x, count_include_pad=counted, **sweep) for counted in (0, 1)]
        outputs += [g.MaxPool(x, **sweep), *(g.LpPool(x, p=power, **sweep) for power in (1, 2, 3))]
        for order in (0, 1):
            outputs += g.MaxPool(x, storage_order=order, outputs=2, **sweep)
    check(winnow, g, [*outputs, g.GlobalLpPool(x), g.GlobalLpPool(x, p=3)])


def test_average_does_not_count_what_ceil_mode_hangs_over_the_end(winnow):
    g = Graph(19)
    x = g.input(1, 2, 6, 8)
    sweep = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1}
    expected = torch.nn.functional.avg_pool2d(torch.from_numpy(g.inputs[0]), 3, 2, (1, 0), True, True)
    assert_close(outputs_of(winnow, g, g.AveragePool(x, count_include_pad=1, **sweep)), [expected.numpy()])


def test_unpooling_undoes_a_pool(winnow):
    g, sweep = Graph(), {"kernel_shape": [2, 2], "strides": [2, 2]}
    even, odd = (g.MaxPool(image(g, size, 6), outputs=2, **sweep) for size in (4, 5))
    check(winnow, g, [g.MaxUnpool(*even, **sweep), g.MaxUnpool(*odd, [2, 6, 5, 6], **sweep)])


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_resize_filters(winnow, transform, channels_last):
    g = Graph(19)
    x = image(g, 9, 13) if channels_last else g.input(2, 6, 9, 13)
    filters = [{}, {"mode": "linear"}, {"mode": "linear", "antialias": 1}, {"mode": "cubic"}]
    filters += [{"mode": "cubic", "antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}]
    targets = [([1.0, 1.0, 1.7, 0.6],), ([1.0, 1.0, 1.0, 2.25],), ("", [2, 6, 4, 5]), ("", [2, 6, 1, 20])]
    pairs = itertools.product(filters, targets)
    check_with_onnx(
        winnow, g, [g.Resize(x, "", *to, coordinate_transformation_mode=transform, **how) for how, to in pairs]
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_takes_any_axes_of_any_rank(winnow, mode):
    g = Graph(19)
    x, roi = image(g, 3, 1, 5, channels=4), [0.125, -0.25, 0.875, 0.75]
    outputs = [
        g.Resize(x, "", "", [3, 7, 5, 3, 8], mode=mode),
        g.Resize(x, "", "", [6, 9], axes=[-1, 1], keep_aspect_ratio_policy="not_larger", mode=mode),
        g.Resize(x, roi, "", [4, 7], axes=[2, 4], extrapolation_value=9.0, mode=mode, **CROP),
        g.Resize(g.input(11), "", [1.5], mode=mode),
    ]
    check_with_onnx(winnow, g, outputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float64])
def test_resize_keeps_the_dtype(winnow, dtype):
    g = Graph(19)
    x = g.feed(g.random.integers(0, 256, (1, 2, 4, 4)).astype(dtype))
    outputs = [g.Resize(x, "", "", [1, 2, 7, 8], mode=mode) for mode in ("nearest", "linear", "cubic")]
    expected = ReferenceEvaluator(g.model(outputs)).run(None, {"x0": g.inputs[0]})
    for output, wanted in zip(outputs_of(winnow, g, outputs), expected, strict=True):
        assert output.dtype == dtype
        assert np.abs(output.astype(float) - wanted).max() <= (1e-3 if dtype == np.float64 else 1)
        assert abs(np.mean(output.astype(float) - wanted)) < 0.1


@pytest.mark.parametrize(
    ("mode", "scale", "ops"),
    [
        ("nearest", 2.0, {"resize": 1}),
        ("nearest", 1.5, {"resize": 1}),
        ("linear", 2.0, {"resize": 1}),
        ("cubic", 2.0, {"resample": 2}),
    ],
)
def test_resize_moves_no_channels(winnow, mode, scale, ops):
    g = Graph(19)
    resized = g.Resize(image(g, 6, 8), "", [1.0, 1.0, scale, scale], mode=mode)
    assert check(winnow, g, g.Transpose(resized, perm=[0, 2, 3, 1])) == ops


@pytest.mark.parametrize("sizes", [(5,), (3, 4, 5)])
def test_cubic_grid_sample_of_signals_and_volumes(winnow, sizes):
    g = Graph(20)
    x, grid = image(g, *sizes, channels=2), g.input(2, *[2] * len(sizes), len(sizes))
    check_with_onnx(
        winnow, g, [g.GridSample(x, grid, mode="cubic", padding_mode=padding) for padding in ("zeros", "reflection")]
    )


def test_regions_of_interest(winnow):
    g = Graph(16)
    x, images = image(g, 9, 12), np.array([1, 0, 1, 1])
    boxes = np.array([[1.3, 2.2, 20.9, 15.1], [-6, -5, 9.4, 30], [40, 40, 50, 50], [4.2, 4.2, 4.9, 5]], np.float32)
    rois = g.feed(np.column_stack([images, boxes]).astype(np.float32))
    outputs, cells = (
        [g.MaxRoiPool(x, rois, pooled_shape=[3, 2], spatial_scale=0.5)],
        {"output_height": 3, "output_width": 2},
    )
    for mode, samples, transform in itertools.product(["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"]):
        how = {"mode": mode, "sampling_ratio": samples, "coordinate_transformation_mode": transform}
        outputs.append(g.RoiAlign(x, boxes, images, spatial_scale=0.5, **cells, **how))
    check(winnow, g, outputs)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 2)])
def test_deformable_convolution(winnow, groups, offset_groups):
    from torchvision.ops import deform_conv2d

    g = Graph(19)
    x, weights, bias = g.input(2, 6, 7, 8), g.weight(6, 6 // groups, 3, 2), g.weight(6)
    offsets, mask = g.weight(2, offset_groups * 12, 4, 6, low=-3, high=3), g.weight(2, offset_groups * 6, 4, 6)
    sweep = {"strides": [2, 1], "pads": [1, 0, 1, 0], "dilations": [1, 2]}
    output = g.DeformConv(
        x, weights, g.feed(offsets), bias, g.feed(mask), group=groups, offset_group=offset_groups, **sweep
    )
    operands = map(torch.from_numpy, [g.inputs[0], offsets, weights, bias])
    expected = deform_conv2d(*operands, (2, 1), (1, 0), (1, 2), torch.from_numpy(mask))
    assert_close(outputs_of(winnow, g, output), [expected.numpy()])


def test_deformable_convolution_of_a_volume_with_no_offsets_is_plain(winnow):
    g = Graph(19)
    x, weights = g.input(1, 2, 4, 5, 6), g.weight(3, 2, 2, 3, 2)
    output = g.DeformConv(x, weights, np.zeros((1, 36, 3, 3, 5), np.float32))
    expected = torch.nn.functional.conv3d(torch.from_numpy(g.inputs[0]), torch.from_numpy(weights))
    assert_close(outputs_of(winnow, g, output), [expected.numpy()])


def test_columns_fold_into_an_image(winnow):
    g = Graph()
    check(winnow, g, g.Col2Im(g.input(2, 18, 20), [7, 6], [3, 2], strides=[2, 1], pads=[1, 0, 1, 1], dilations=[1, 2]))


BOXES = np.zeros((1, 4), np.float32)
REFUSALS = {
    "only 1 to 3 spatial dimensions": lambda g, x: g.MaxPool(g.input(1, 1, 2, 2, 2, 2), kernel_shape=[1] * 4),
    "it has no kernel_shape": lambda g, x: g.AveragePool(x),
    "p must be positive": lambda g, x: g.LpPool(x, kernel_shape=[2, 2], p=0),
    "the scale or size of axis 2 is out of range": lambda g, x: g.Resize(x, "", [1.0, 1.0, np.nan, 1.0]),
    "the scale or size of axis 3 is out of range": lambda g, x: g.Resize(x, "", "", [1, 2, 4, 2**40]),
    "is too large": lambda g, x: g.Resize(x, "", "", [1, 2, 2**30, 2**30]),
    "it needs a roi with 8 values": lambda g, x: g.Resize(x, "", "", [1, 2, 3, 3], **CROP),
    "the grid must be [1,height,width,2]": lambda g, x: g.GridSample(x, g.input(1, 2, 2, 3)),
    "theta be [batch,2,3]": lambda g, x: g.AffineGrid(g.input(1, 3, 4), [1, 2, 3, 4]),
    "a box's image is out of range": lambda g, x: g.RoiAlign(x, BOXES, g.feed(np.array([1]))),
    "samples must be from 1 to 256": lambda g, x: g.RoiAlign(x, BOXES, [0], sampling_ratio=2**40),
    "its offsets does not fit": lambda g, x: g.DeformConv(x, g.weight(1, 2, 2, 2), g.input(1, 8, 3, 3), offset_group=0),
    "the 9 blocks": lambda g, x: g.Col2Im(g.input(1, 4, 8), [4, 4], [2, 2]),
    "an index is out of range": lambda g, x: g.MaxUnpool(x, g.feed(np.full((1, 2, 4, 4), -1)), kernel_shape=[2, 2]),
    "shape has the value -1": lambda g, x: g.CenterCropPad(x, [-1], axes=[2]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusal_names_the_node_and_the_cause(winnow, cause):
    g = Graph(20)
    message = refusal(winnow, g, REFUSALS[cause](g, g.input(1, 2, 4, 4)))
    assert cause in message
    assert f'node "{g.proto.node[-1].name}"' in message
