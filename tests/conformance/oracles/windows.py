"""Sliding windows over channels-last images."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from oracles.case import Shape
from testkit.tensors import Array

Geometry = Mapping[str, Shape]  # the attributes stride, pad and dilation

# Window sizes, each with a geometry. Whatever has two axes or four sides differs between them somewhere.
WINDOWS: list[tuple[Shape, Geometry]] = [
    ((1, 1), {}),
    ((3, 3), {}),
    ((3, 3), {"pad": (1, 1, 1, 1)}),
    ((3, 3), {"stride": (2, 2), "pad": (0, 0, 1, 1)}),
    ((2, 5), {"stride": (3, 2), "pad": (1, 2, 0, 3)}),
    ((3, 2), {"dilation": (2, 3), "pad": (2, 1, 1, 0)}),
    ((4, 3), {"stride": (1, 2), "dilation": (1, 2), "pad": (3, 0, 2, 1)}),
    ((7, 9), {}),
]

IMAGE = (2, 7, 9)  # batch, height and width


def padded(x: Array, pad: Shape, value: float) -> Array:
    top, left, bottom, right = pad
    return np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=np.array(value, x.dtype))


def patches(x: Array, window: Shape, geometry: Geometry, outside: float) -> Array:
    """Indexed by batch, output row, output column, channel, window row and window column."""
    stride, dilation = geometry.get("stride", (1, 1)), geometry.get("dilation", (1, 1))
    reach = tuple((size - 1) * step + 1 for size, step in zip(window, dilation, strict=True))
    rows = sliding_window_view(padded(x, geometry.get("pad", (0, 0, 0, 0)), outside), reach[0], axis=1)
    every = sliding_window_view(rows, reach[1], axis=2)
    return every[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def to_torch(x: Array) -> torch.Tensor:
    """Channels first, in f64 unless that would lose bits."""
    return torch.from_numpy(np.moveaxis(x if x.dtype == np.int64 else x.astype(np.float64), -1, 1).copy())


def from_torch(x: torch.Tensor) -> Array:
    return np.moveaxis(x.numpy(), 1, -1)
