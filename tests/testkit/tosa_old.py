"""Writes the main block of a graph in the schema of TOSA 0.80, for which the current tools have no writer."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from tosa_tools import tosa_serializer as serializer

from testkit.dtypes import DTYPES, is_float
from testkit.tensors import Array
from testkit.tosa import Graph, Node, Tensor

OPS = """unknown argmax avg_pool2d conv2d conv3d depthwise_conv2d fully_connected matmul max_pool2d transpose_conv2d
clamp reserved sigmoid tanh add arithmetic_right_shift bitwise_and bitwise_or bitwise_xor intdiv logical_and
logical_left_shift logical_right_shift logical_or logical_xor maximum minimum mul pow sub table abs bitwise_not ceil clz
exp floor log logical_not negate reciprocal rsqrt select equal greater greater_equal reduce_any reduce_all reduce_max
reduce_min reduce_product reduce_sum concat pad reshape reverse slice tile transpose gather scatter resize cast rescale
const identity custom cond_if while_loop fft2d rfft2d erf""".split()  # noqa: SIM905
TABLES = """none pool conv transpose_conv2d pad axis reshape slice tile resize clamp rescale mul arithmetic_right_shift
cond_if while_loop transpose table matmul fully_connected negate custom fft2d""".split()  # noqa: SIM905
TYPES = ["", "bool", "u8", "i4", "i8", "i16", "i32", "i48", "f32", "u16", "f16", "bf16"]


class Table(list[Any]):
    """Fields in the schema's order. An int takes 4 bytes, a bool or np.uint8 one, and None is left out."""


def write(builder: Any, value: Any) -> int:
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    offsets = [None if isinstance(part, int | np.uint8 | None) else write(builder, part) for part in value]
    if not isinstance(value, Table):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    builder.StartObject(len(value))
    for slot, (part, offset) in enumerate(zip(value, offsets, strict=True)):
        if offset is not None:
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        elif part is not None:
            (builder.PrependInt32Slot if type(part) is int else builder.PrependUint8Slot)(slot, int(part), None)
    return int(builder.EndObject())


def ints(values: Any, dtype: type = np.int32) -> Array:
    return np.array(values).astype(dtype)


def number(value: Array) -> tuple[int, Array]:
    """The fields for an integer, and for a float."""
    return 0 if is_float(value.dtype) else int(value[0]), value.astype(np.float32).view(np.uint8)


def lowered(node: Node, known: dict[Tensor, Array]) -> tuple[int, str, Sequence[Any]]:
    """How many inputs stay inputs, and the name and the fields of the table of attributes."""
    op, a, values = node.op, node.attributes, [known.get(tensor, np.zeros(1)) for tensor in node.inputs]
    zero_points = [number(v.ravel())[0] if v.size == 1 else 0 for v in values[-2:]]
    match op:
        case "avg_pool2d":
            accumulator = TYPES.index(a[3].name.lower().replace("int", "i").replace("fp", "f"))
            return 1, "pool", [ints(a[2]), ints(a[0]), ints(a[1]), *zero_points, accumulator]
        case "max_pool2d":
            return 1, "pool", [ints(a[2]), ints(a[0]), ints(a[1])]
        case "conv2d" | "conv3d" | "depthwise_conv2d":
            return 3, "conv", [*map(ints, a[:3]), *zero_points]
        case "transpose_conv2d":
            return 3, op, [ints(a[0]), ints(a[1]), ints(node.outputs[0].shape), *zero_points]
        case "fully_connected" | "matmul" | "negate":
            return len(values) - 2, op, zero_points
        case "pad":
            return 1, op, [ints(values[1]), *number(values[2])]
        case "reshape" | "slice" | "tile":
            return 1, op, [ints(v) for v in values[1:]]
        case "resize":
            return 1, op, [*(ints(v, np.int16) for v in values[1:]), int(a[0])]
        case "clamp":
            low, high = (number(np.frombuffer(bytes(v), DTYPES[node.inputs[0].dtype])) for v in a[:2])
            return 1, op, [low[0], high[0], low[1], high[1]]
        case "rescale":
            twice = a[1] == serializer.RoundingMode.DOUBLE_ROUND
            return 1, op, [*zero_points, ints(values[1]), ints(values[2]), a[0], twice, *a[2:]]
        case "mul":
            return 2, op, zero_points[1:]
        case "table":
            return 1, op, [ints(values[1], np.int16)]
        case "transpose":
            return 1, op, [ints(a[0])]
        case "arithmetic_right_shift" | "fft2d":
            return 2, op, a
    has_axis = op in ("argmax", "concat", "reverse") or op.startswith("reduce_")
    return len(values), "axis" if has_axis else "none", a[:has_axis]


def stored(tensor: Tensor, values: Array) -> Array:
    dtype = tensor.dtype
    if dtype in ("i4", "i48"):
        code = serializer.DType.INT4 if dtype == "i4" else serializer.DType.INT48
        return ints(serializer.TosaSerializer.convertDataToUint8Vec(code, values.ravel()), np.uint8)
    return np.frombuffer((values.astype(np.float32) if dtype == "bf16" else values).tobytes(), np.uint8)


def serialize_old(graph: Graph, minor: int = 80) -> bytes:
    """Inputs of the graph that 0.80 has as attributes stay, and nothing reads them."""
    operators: list[Table] = []
    tensors: dict[Tensor, Array | None] = dict.fromkeys(graph.arguments)
    for node in (node for node in graph.nodes if node.op != "const_shape"):
        count, table, fields = lowered(node, graph.known)
        names = [[tensor.name for tensor in side] for side in (node.inputs[:count], node.outputs)]
        attributes = Table(fields) if table != "none" else None
        operators.append(Table([OPS.index(node.op), np.uint8(TABLES.index(table)), attributes, *names]))
        tensors |= {
            tensor: stored(tensor, graph.known[tensor]) if node.op == "const" else None for tensor in node.outputs
        }
    declared = [Table([t.name, ints(t.shape), TYPES.index(t.dtype), data]) for t, data in tensors.items()]
    ports = [[tensor.name for tensor in side] for side in (graph.arguments, graph.outputs)]
    region = Table(["main", [Table(["main", operators, declared, *ports])]])
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, Table([Table([0, minor, 0, False]), [region]])), b"TOSA")
    return bytes(builder.Output())
