"""Gathers and scatters by NumPy's indexing, and the ops whose results have a length that depends on data."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from onnxruntime import InferenceSession

from oracles.case import Case, DType, Oracle, Shape, extremes, narrow, ordinary, plain_and_special, wide
from testkit.dtypes import name_of
from testkit.graphs import Graph
from testkit.tensors import Array

SHAPE = (3, 4, 5)
REDUCIBLE = {"f64", "f32", "f16", "bf16", "bool", *(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64))}
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}

# A form yields attributes, indices, and the row-major places in a tensor of SHAPE that those name.
Form = Callable[[Generator], Iterator[tuple[dict[str, object], Array, Array]]]
PLACES = np.arange(np.prod(SHAPE)).reshape(SHAPE)


def _slices(random: Generator) -> Iterator[tuple[dict[str, object], Array, Array]]:
    shapes: list[tuple[int, Shape]] = [(0, (2, 4)), (1, ()), (-1, (7,)), (1, (0,))]
    for axis, shape in shapes:
        indices = np.asarray(random.integers(-SHAPE[axis], SHAPE[axis], shape))
        yield {"axis": axis}, indices, np.take(PLACES, indices, axis)
    for axis in (1, 2):
        indices = random.integers(0, SHAPE[axis], (3, 6)).astype(np.int32)
        places = np.stack([np.take(part, own, axis - 1) for part, own in zip(PLACES, indices, strict=True)])
        yield {"axis": axis, "batch_dims": 1, "wrap": 0}, indices, places


def _elements(random: Generator) -> Iterator[tuple[dict[str, object], Array, Array]]:
    indices = random.integers(-3, 3, (7, 4, 5))
    yield {}, indices, np.take_along_axis(PLACES, indices, 0)
    indices = random.integers(0, 5, (2, 3, 6)).astype(np.int32)
    yield {"axis": -1, "wrap": 0}, indices, np.take_along_axis(PLACES[:2, :3], indices, -1)


def _tuples(random: Generator) -> Iterator[tuple[dict[str, object], Array, Array]]:
    for depth in (1, 2, 3):
        indices = random.integers(-3, 3, (2, 4, depth))
        yield {}, indices, PLACES[tuple(np.moveaxis(indices, -1, 0))]
    yield {}, np.zeros((2, 0), np.int64), np.stack([PLACES, PLACES])
    indices = random.integers(0, 4, (3, 6, 2)).astype(np.int32)
    yield {"batch_dims": 1, "wrap": 0}, indices, PLACES[np.arange(3)[:, None], indices[..., 0], indices[..., 1]]


def _out_of_range(dtype: DType, attributes: dict[str, object], indices: Array) -> Iterator[Array]:
    limits = np.iinfo(indices.dtype)
    for value in (max(SHAPE), -1 if "wrap" in attributes else -max(SHAPE) - 1, limits.min, limits.max):
        if indices.size and name_of(dtype) == "f32":
            spoilt = indices.copy()
            spoilt.flat[indices.size // 2] = value
            yield spoilt


def _gather(form: Form) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        data = ordinary(dtype, SHAPE, random)
        data.flat[: extremes(dtype).size] = extremes(dtype)
        for attributes, indices, places in form(random):
            yield Case([data, indices], data.ravel()[places], attributes)
            for spoilt in _out_of_range(dtype, attributes, indices):
                yield Case([data, spoilt], None, attributes)

    return cases


def _scattered(data: Array, places: Array, updates: Array, reduction: str) -> Array:
    result = data.copy()
    if reduction == "none":
        result.put(places, updates)
    else:
        REDUCTIONS[reduction].at(result.ravel(), places, updates)
    return result


def _scatter(form: Form) -> Oracle:
    def cases(dtype: DType, random: Generator) -> Iterator[Case]:
        data = ordinary(dtype, SHAPE, random)
        for number, (attributes, indices, places) in enumerate(form(random)):
            *_, updates = plain_and_special(dtype, places.shape, random)
            for reduction in ["none", *(REDUCTIONS if number == 0 and name_of(dtype) in REDUCIBLE else ())]:
                expected = _scattered(data, places, updates, reduction)
                yield Case([data, indices, updates], expected, {**attributes, "reduction": reduction})
            for spoilt in _out_of_range(dtype, attributes, indices):
                yield Case([data, spoilt, updates], None, attributes)

    return cases


def _indexed_copy(dtype: DType, random: Generator) -> Iterator[Case]:
    data, source = ordinary(dtype, SHAPE, random), ordinary(dtype, (3, 7, 5), random)
    targets, origins = np.array([3, 0, -2], np.int32), np.array([6, 6, -7])
    expected = data.copy()
    expected[:, targets] = source[:, origins]
    yield Case([data, targets, source, origins], expected, {"axis": 1})
    yield Case([data, targets, source, origins + 1], None, {"axis": 1})


def _padded(result: Array, shape: Shape) -> Array:
    return np.pad(result, [(0, room - size) for room, size in zip(shape, result.shape, strict=True)]).astype(np.int64)


def _few_values(dtype: DType, shape: Shape, random: Generator) -> Array:
    """With both zeros and NaN among floats."""
    values = extremes(dtype)
    values = np.concatenate([values[wide(values) == 0], values[[0, -1]]])
    return np.asarray(values[random.integers(0, values.size, shape)], dtype)


def _nonzero(dtype: DType, random: Generator) -> Iterator[Case]:
    shapes: list[Shape] = [(), (0, 2), (37,), SHAPE]
    for x in (_few_values(dtype, shape, random) for shape in shapes):
        coordinates = np.argwhere(wide(x)).T
        yield Case([x], (np.array(coordinates.shape[1]), _padded(coordinates, (x.ndim, x.size))))


def _unique(dtype: DType, random: Generator) -> Iterator[Case]:
    tensors = [_few_values(dtype, (40,), random), ordinary(dtype, (40,), random), ordinary(dtype, (0,), random)]
    tensors.append(narrow(random.integers(0, 2, (20, 2, 2)), dtype))  # NumPy keeps slices with NaN apart
    for x, in_order in itertools.product(tensors, (0, 1)):
        _, firsts, inverse, counts = np.unique(wide(x), True, True, True, axis=0 if x.ndim > 1 else None)
        order = np.arange(firsts.size) if in_order else np.argsort(firsts)
        results = (firsts[order], np.argsort(order)[inverse.ravel()], counts[order])
        yield Case([x], (np.array(firsts.size), *(_padded(r, x.shape[:1]) for r in results)), {"sorted": in_order})


def _non_max_suppression(dtype: DType, random: Generator) -> Iterator[Case]:
    """By ONNX Runtime. Boxes and scores lie on a grid, so that there are ties."""
    for centered, limit, least in itertools.product((0, 1), (0, 3, 40), (None, narrow(0.25, dtype))):
        boxes, scores = (narrow(random.integers(0, 9, shape) / 8, dtype) for shape in [(2, 40, 4), (2, 3, 40)])
        overlap, graph = narrow(0.25, dtype), Graph()
        operands = [graph.feed(boxes), graph.feed(scores), limit, overlap, *([] if least is None else [least])]
        model = graph.model(graph.NonMaxSuppression(*operands, center_point_box=centered))
        session = InferenceSession(model.SerializeToString())
        (selected,) = session.run(None, {"x0": boxes, "x1": scores})
        attributes = {"limit": limit, "format": "center" if centered else "corners"}
        yield Case(
            [boxes, scores, overlap, least], (np.array(len(selected)), _padded(selected, (6 * limit, 3))), attributes
        )


ORACLES: dict[str, Oracle] = {
    "gather": _gather(_slices),
    "gather_elements": _gather(_elements),
    "gather_nd": _gather(_tuples),
    "indexed_copy": _indexed_copy,
    "non_max_suppression": _non_max_suppression,
    "nonzero": _nonzero,
    "scatter": _scatter(_slices),
    "scatter_elements": _scatter(_elements),
    "scatter_nd": _scatter(_tuples),
    "unique": _unique,
}
