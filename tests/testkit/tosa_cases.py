"""Cases for each TOSA signature. One graph holds all those of a signature, so the reference model starts once."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from tosa_tools import tosa_serializer as serializer

from testkit.dtypes import DTYPES, float_info, int_range, is_float
from testkit.tensors import Array
from testkit.tosa import IGNORE, PROPAGATE, Graph, Tensor, code_of

Shape = tuple[int, ...]
Types = Sequence[str]

# The error allowed in f32, from the exact result and from the result of the same node on the inputs' sizes.
Bound = Callable[[Array, Array], Array]

U = 2.0**-23
NAN_MODES = (PROPAGATE, IGNORE)


@dataclass(frozen=True)
class Check:
    label: str
    bound: Bound | None  # None asks for the reference model's own values


class Cases(Graph):
    """With `sizes`, the same graph has the absolute values of all floats."""

    def __init__(self, op: str, types: Types, *, draft: bool = False, sizes: bool = False) -> None:
        super().__init__(minor=int(draft))
        self.name, self.types, self.sizes = op, types, sizes
        self.random = np.random.default_rng(zlib.crc32(" ".join([op, *types]).encode()))
        self.checks: list[Check] = []
        self.sums = BUILDERS[op] in (convolution, transpose_conv, matmul, pool, reduction)  # its bounds need the sizes
        BUILDERS[op](self)

    def check(
        self, label: object, inputs: Sequence[Tensor], shape: Shape, *attributes: object, bound: Bound | None = None
    ) -> None:
        """Adds a node of the op as an output of the graph."""
        self.give(self.op(self.name, inputs, self.types[-1], shape, *attributes))
        self.checks.append(Check(str(label), bound if is_float(DTYPES[self.types[-1]]) else None))

    def ints(self, dtype: str, shape: Shape, low: int, high: int) -> Array:
        """From low to high, often at one of the two."""
        values = self.random.integers(low, high, shape, endpoint=True)
        ends = self.random.choice([low, high, min(max(0, low), high)], shape)
        return np.where(self.random.random(shape) < 0.15, ends, values).astype(DTYPES[dtype])

    def values(self, dtype: str, shape: Shape, *, extreme: bool = False) -> Array:
        """Integers of any size. Floats are near 1, or with `extreme` of any size, and at times not finite."""
        kind = DTYPES[dtype]
        if not is_float(kind):
            low, high = int_range(kind)
            return self.ints(dtype, shape, -high if dtype == "i4" else low, high)  # TOSA's i4 has no -8
        values = 2 * self.random.standard_normal(shape)
        if extreme:
            info = float_info(kind)
            special = np.array([np.nan, np.inf, 0, 1, 0.5, 1.5, 2.5, float(info.max), float(info.tiny)])
            wide = 2 ** self.random.uniform(info.minexp, info.maxexp - 1, shape)
            picks = self.random.integers(0, 3, shape)
            values = np.sign(values) * np.choose(picks, [self.random.choice(special, shape), wide, np.abs(values)])
        return np.asarray(np.abs(values) if self.sizes else values).astype(kind)

    def data(self, dtype: str, shape: Shape, *, extreme: bool = False) -> Tensor:
        return self.input(self.values(dtype, shape, extreme=extreme))

    def scalar(self, dtype: str, value: int, *, dynamic: bool = False) -> Tensor:
        return (self.input if dynamic else self.const)(np.array([value]).astype(DTYPES[dtype]))

    def zero_point(self, dtype: str, value: int, *, dynamic: bool = False) -> Tensor:
        """Only i8 may have one that is not 0."""
        return self.scalar(dtype, value if dtype == "i8" else 0, dynamic=dynamic)


def sum_bound(terms: int) -> Bound:
    return lambda _, sizes: terms * U * sizes


# Products and pools


def swept(sizes: Shape, window: Shape, stride: Shape, pad: Shape, dilation: Shape) -> Shape:
    spans = [size + pad[2 * i] + pad[2 * i + 1] - (window[i] - 1) * dilation[i] - 1 for i, size in enumerate(sizes)]
    return tuple(span // step + 1 for span, step in zip(spans, stride, strict=True))


def factors(c: Cases, number: int, x: Shape, weights: Shape, channels: int) -> list[Tensor]:
    """Case 1 has one bias for all channels, and case 2 nothing constant."""
    dynamic, given = number == 2, c.input if number == 2 else c.const
    bias, shape = c.types[2], (1 if number == 1 else channels,)
    reach = {"i32": 2**30, "i48": 2**46}.get(bias)
    return [
        c.data(c.types[0], x),
        given(c.values(c.types[1], weights)),
        given(c.ints(bias, shape, -reach, reach) if reach else c.values(bias, shape)),
        c.zero_point(c.types[0], (-128, 0, 127, 5)[number], dynamic=dynamic),
        c.zero_point(c.types[1], (0, 127, -128, -3)[number], dynamic=dynamic),
    ]


def convolution(c: Cases) -> None:
    depth = c.name == "conv3d"
    sweeps = [  # sizes, window, stride, pad, dilation, input channels, output channels or their multiplier
        ((3, 7, 9), (2, 3, 3), (1, 1, 1), (1, 0, 1, 1, 1, 1), (1, 1, 1), 19, 21, 1),
        ((4, 8, 11), (3, 3, 2), (2, 2, 3), (0, 1, 1, 0, 2, 1), (1, 1, 1), 3, 8, 2),
        ((5, 9, 8), (2, 2, 3), (1, 2, 1), (0, 0, 0, 1, 3, 0), (2, 3, 2), 5, 3, 3),
        ((2, 5, 6), (1, 1, 1), (1, 1, 1), (0, 0, 0, 0, 0, 0), (1, 1, 1), 35, 17, 1),
    ]
    for number, (*lists, inputs, outputs, multiplier) in enumerate(sweeps):
        sizes, window, stride, pad, dilation = (v if depth else v[len(v) // 3 :] for v in lists)
        weights, terms = (outputs, *window, inputs), math.prod(window) * inputs
        if c.name == "depthwise_conv2d":
            weights, terms, outputs = (*window, inputs, multiplier), math.prod(window), inputs * multiplier
        batch = 1 + number % 2
        operands = factors(c, number, (batch, *sizes, inputs), weights, outputs)
        shape = (batch, *swept(sizes, window, stride, pad, dilation), outputs)
        c.check(number, operands, shape, pad, stride, dilation, True, code_of(c.types[5]), bound=sum_bound(terms + 1))


def transpose_conv(c: Cases) -> None:
    sweeps = [  # window, stride, pad
        ((3, 3), (2, 2), (-1, 0, 0, -1)),
        ((2, 3), (3, 1), (1, 2, 0, 3)),
        ((3, 2), (1, 2), (-2, 1, 2, -1)),
        ((2, 2), (2, 2), (0, 0, 0, 0)),
    ]
    for number, (window, stride, pad) in enumerate(sweeps):
        sizes, inputs, outputs = (4, 5), 3 + 5 * number, 18 - 4 * number
        operands = factors(c, number, (2, *sizes, inputs), (outputs, *window, inputs), outputs)
        shape = (2, *((sizes[i] - 1) * stride[i] + pad[2 * i] + pad[2 * i + 1] + window[i] for i in range(2)), outputs)
        bound = sum_bound(math.prod(window) * inputs + 1)
        c.check(number, operands, shape, pad, stride, True, code_of(c.types[5]), bound=bound)


def matmul(c: Cases) -> None:
    for number, (batch, m, k, n) in enumerate([(1, 13, 67, 35), (3, 5, 9, 18), (2, 1, 130, 7), (1, 4, 1, 1)]):
        a, b, dynamic = c.types[0], c.types[1], number == 2
        operands = [
            c.data(a, (batch, m, k)),
            (c.input if number % 2 else c.const)(c.values(b, (batch, k, n))),
            c.zero_point(a, (-128, 0, 127, 5)[number], dynamic=dynamic),
            c.zero_point(b, (0, 127, -128, -3)[number], dynamic=dynamic),
        ]
        c.check(number, operands, (batch, m, n), bound=sum_bound(k))


def pool(c: Cases) -> None:
    sweeps = [  # sizes, window, stride, pad
        ((7, 9), (3, 3), (2, 2), (1, 1, 1, 1)),
        ((6, 8), (2, 3), (1, 2), (1, 0, 2, 1)),
        ((7, 7), (7, 7), (1, 1), (0, 0, 0, 0)),
        ((4, 6), (2, 2), (2, 2), (0, 0, 0, 0)),
    ]
    dtype = c.types[0]
    for number, (sizes, window, stride, pad) in enumerate(sweeps):
        shape = (2, *swept(sizes, window, stride, pad, (1, 1)), 19)
        if c.name == "max_pool2d":
            x = c.data(dtype, (2, *sizes, 19), extreme=number % 2 == 1)
            for mode in NAN_MODES:
                c.check((number, mode), [x], shape, window, stride, pad, mode)
            continue
        zero_points = [c.zero_point(dtype, v[number], dynamic=number == 2) for v in ((0, -128, 9, 127), (0, 20, -7, 0))]
        operands, bound = [c.data(dtype, (2, *sizes, 19)), *zero_points], sum_bound(math.prod(window) + 1)
        c.check(number, operands, shape, window, stride, pad, code_of(c.types[3]), bound=bound)


def fft(c: Cases) -> None:
    for number, shape in enumerate([(2, 8, 16), (1, 1, 64), (3, 32, 2), (1, 1, 1)]):
        parts = [c.values("f32", shape) for _ in range(len(c.types) - 2)]
        total = (
            np.abs(np.array(parts, np.float64)).sum(axis=(0, 2, 3)).reshape(-1, 1, 1) * U * math.log2(2 * parts[0].size)
        )
        result = shape if c.name == "fft2d" else (*shape[:2], shape[2] // 2 + 1)
        outputs = [c.tensor("f32", result) for _ in range(2)]
        attributes = [number % 2 == 0, False] if c.name == "fft2d" else [False]
        c.add(c.name, [c.input(part) for part in parts], outputs, *attributes)
        c.give(*outputs)
        c.checks += [Check(f"{number} {part}", fixed_bound(total)) for part in ("real", "imaginary")]


def fixed_bound(allowed: Array) -> Bound:
    return lambda _exact, _sizes: allowed


def resize(c: Cases) -> None:
    source, target = c.types
    modes = [serializer.ResizeMode.NEAREST, serializer.ResizeMode.BILINEAR]
    modes = modes if is_float(DTYPES[source]) else [modes[source != target]]
    geometries = [  # scale, offset, border
        ((4, 2, 4, 2), (-1, -1), (1, 1)),
        ((3, 1, 1, 2), (0, 0), (0, 0)),
        ((8, 3, 16, 5), (2, -7), (-6, -3)),
        ((2048, 1024, 2048, 2048), (-512, 1024), (512, -1024)),
    ]
    for number, (scale, offset, border) in enumerate(geometries):
        sizes = [((n - 1) * scale[2 * i] - offset[i] + border[i]) // scale[2 * i + 1] + 1 for i, n in enumerate((5, 7))]
        x = c.values(source, (2, 5, 7, 19))
        operands = [c.input(x), c.shape(scale), c.shape(offset), c.shape(border)]
        for mode in modes:
            allowed = fixed_bound(20 * U * np.abs(x.astype(np.float64)).max())
            c.check((number, mode), operands, (2, *sizes, 19), mode, bound=allowed if mode.name == "BILINEAR" else None)


# Elementwise ops

SHAPES: list[Shape] = [(2, 3, 67), (300,), (), (2, 1, 2, 3, 1, 2)]
BROADCASTS: list[tuple[Shape, Shape]] = [
    ((3, 131), (3, 131)),
    ((2, 1, 37), (1, 5, 1)),
    ((1, 1), (4, 70)),
    ((), ()),
    ((2, 1, 2, 3, 1, 2), (1, 2, 2, 1, 3, 2)),
]

# The error allowed in a function's result y, given its input x.
FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "exp": lambda x, y: (3 + 2 * x) * U * y,
    "sigmoid": lambda x, y: 2 * (1 + x) * U * y,
    "tanh": lambda x, y: np.maximum(4 * (3 + 2 * x) * U * y, U / 2),
    "log": lambda _, y: np.maximum(5 * U * y, U / 2),
    "erf": lambda _, y: 5 * U * y,
    "reciprocal": lambda _, y: U * y,
    "rsqrt": lambda _, y: 2 * U * y,
    "sin": lambda x, y: U * (6 * y + x),
    "cos": lambda x, y: U * (6 * y + x),
}


def function_bound(op: str, x: Array) -> Bound | None:
    return (lambda y, _: FUNCTIONS[op](np.abs(x.astype(np.float64)), np.abs(y))) if op in FUNCTIONS else None


def unary(c: Cases) -> None:
    dtype = c.types[0]
    for number, shape in enumerate(SHAPES):
        x = c.values(dtype, shape, extreme=number == 1)
        if dtype == "i32" and c.name != "bitwise_not":  # of every length, and abs has no result for the lowest
            x = np.asarray(np.maximum(x, -(2**31) + 1) >> c.ints(dtype, shape, 0, 31))
        c.check(number, [c.input(x)], shape, bound=function_bound(c.name, x))


def negate(c: Cases) -> None:
    dtype = c.types[0]
    for number, (before, after) in enumerate([(0, 0), (-128, 127), (127, -128), (5, -9)]):
        x = c.values(dtype, SHAPES[number], extreme=True)
        x = np.asarray(np.maximum(x, -(2**31) + 1)) if dtype == "i32" else x
        zero_points = [c.zero_point(dtype, value, dynamic=number == 3) for value in (before, after)]
        c.check(number, [c.input(x), *zero_points], x.shape)


def clamp(c: Cases) -> None:
    dtype = c.types[0]
    kind = DTYPES[dtype]
    widest = (-np.inf, np.inf) if is_float(kind) else int_range(kind)
    for limits in [(0, 6), (-100, -1.25), (3, 3), widest]:
        x = c.data(dtype, (3, 67), extreme=True)
        low, high = (list(np.array(limit).astype(kind).tobytes()) for limit in limits)
        for mode in NAN_MODES:
            c.check((limits, mode), [x], x.shape, low, high, mode)


def binary_operands(c: Cases, shapes: tuple[Shape, Shape], extreme: bool) -> list[Array]:
    """TOSA gives no result for a sum that overflows, a division by 0, a long shift or a power of a negative base."""
    dtype = c.types[0]
    a, b = (c.values(dtype, shape, extreme=extreme) for shape in shapes)
    if c.name in ("add", "sub") and dtype == "i32":
        a, b = (c.ints(dtype, shape, -(2**30), 2**30 - 1) for shape in shapes)
    elif c.name == "intdiv":
        b = b >> c.ints(dtype, b.shape, 0, 30)
        b = np.where((b == 0) | (b == -1), 1, b).astype(np.int32)
    elif c.name.endswith("shift"):
        b = c.ints(dtype, b.shape, 0, 8 * a.itemsize - 1)
    elif c.name == "pow":
        a, b = (c.values(dtype, shape) for shape in shapes)
        a = (np.abs(a) + 0.01).astype(a.dtype)
    elif c.types[-1] == "bool" and a.shape == b.shape:
        b = np.where(c.random.random(b.shape) < 0.3, a, b).astype(a.dtype)
    return [np.asarray(a), np.asarray(b)]


def power_bound(y: Array, _: Array) -> Array:
    return np.asarray((3 + 2 * np.abs(np.log(y))) * U * y)


def binary(c: Cases) -> None:
    options = {"maximum": NAN_MODES, "minimum": NAN_MODES, "arithmetic_right_shift": (False, True)}
    for number, shapes in enumerate(BROADCASTS):
        a, b = binary_operands(c, shapes, extreme=number < 2)
        operands = [c.input(a), (c.const if number == 1 else c.input)(b)]
        operands += [c.scalar("i8", 0)] if c.name == "mul" else []
        for option in [[option] for option in options.get(c.name, [])] or [[]]:
            bound = power_bound if c.name == "pow" else None
            c.check((number, option), operands, np.broadcast_shapes(*shapes), *option, bound=bound)
    for shift in (1, 15, 31, 32, 63) if c.name == "mul" and c.types[0] == "i32" else ():
        reach = min(math.isqrt(2 ** (30 + shift)), 2**31 - 1)
        operands = [c.input(c.ints("i32", shape, -reach, reach)) for shape in ((5, 67), (1, 67))]
        c.check(f"shift {shift}", [*operands, c.scalar("i8", shift, dynamic=shift == 15)], (5, 67))


def select(c: Cases) -> None:
    for number, (first, second) in enumerate(BROADCASTS):
        operands = [c.data("bool", second), *(c.data(c.types[0], shape, extreme=True) for shape in (first, second))]
        c.check(number, operands, np.broadcast_shapes(first, second))


def table(c: Cases) -> None:
    dtype = c.types[0]
    for number, shape in enumerate(SHAPES):
        entries = c.values(dtype, (256,)) if dtype == "i8" else c.ints(dtype, (513,), -(2**14), 2**14 - 1)
        entries += 2**14 if dtype == "i16" and number == 1 else 0
        c.check(number, [c.data(dtype, shape), (c.input if number == 0 else c.const)(entries)], shape)


def cast(c: Cases) -> None:
    source, target = (DTYPES[name] for name in c.types)
    for number, shape in enumerate([*SHAPES, (700,)]):
        x = c.values(c.types[0], shape, extreme=number == 1)
        if number == 4 and source.itemsize > 1:  # halves, and the ends of narrower dtypes
            x = c.random.integers(-40, 40, shape) / 2 + c.random.choice([0, 128, -128, 448, 32768, -32768], shape)
            x = x.astype(np.int32).astype(source) if source.kind == "i" else x.astype(source)
        if is_float(source) and not is_float(target):  # NaN has no integer
            x = np.where(np.isnan(x), 0, x).astype(source)
        c.check(number, [c.input(x)], shape)


def rescale(c: Cases) -> None:
    source, target = c.types[0], c.types[-1]
    modes = serializer.RoundingMode
    narrow = {source, target} <= {"i8", "i16"}
    roundings = [(False, modes.SINGLE_ROUND)]
    roundings += [(True, modes.SINGLE_ROUND), (True, modes.DOUBLE_ROUND)] if source != "i48" else []
    for scale32, rounding in roundings:
        for number, signs in enumerate([(False, False)] * 3 + [(True, False), (False, True)] * narrow):
            shape, per_channel, dynamic = (2, 9, 37) if number != 2 else (130,), number % 2 == 0, number == 2
            operands = rescale_operands(c, shape, shape[-1] if per_channel else 1, scale32, dynamic)
            for dtype, unsigned, value in zip(
                (source, target), signs, (-100 + 50 * number, 127 - 60 * number), strict=True
            ):
                zero_point = -32768 * (number % 2) if dtype == "i16" and unsigned else value if dtype == "i8" else 0
                operands.append(c.scalar(dtype, zero_point, dynamic=dynamic))
            c.check((scale32, rounding, number), operands, shape, scale32, rounding, per_channel, *signs)


def rescale_operands(c: Cases, shape: Shape, channels: int, scale32: bool, dynamic: bool) -> list[Tensor]:
    """Results are about as wide as their dtype, but never overflow an i32. Powers of two give ties."""
    source, target = c.types[0], c.types[-1]
    width, bits = 31 if scale32 else 15, int(source[1:]) - (source == "i32")
    lowest = max(bits + width - 29, bits + 2 if scale32 else 2)
    shifts = np.clip(bits + width - int(target[1:]) + c.random.integers(-1, 5, channels), lowest, 62)
    multipliers = c.ints("i32", (channels,), 2 ** (width - 1), 2**width - 1)
    x = c.ints(source, shape, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if source in ("i32", "i48"):  # values just short of a tie tell the roundings apart
        step = 2 ** np.maximum(shifts - width, 0)
        x = np.where(c.random.random(shape) < 0.5, x // 2 // step * step - c.random.integers(0, 2, shape), x)
    given = c.input if dynamic else c.const
    return [
        c.input(x.astype(DTYPES[source])),
        given(multipliers.astype(np.int32 if scale32 else np.int16)),
        given(shifts.astype(np.int8)),
    ]


# Reductions


def reduction(c: Cases) -> None:
    dtype = c.types[0]
    ordering = c.name in ("argmax", "reduce_max", "reduce_min")
    for number, (shape, axis) in enumerate(
        [((3, 4, 67), 2), ((5, 3, 37), 0), ((2, 9, 35), 1), ((70,), 0), ((3, 1), 1)]
    ):
        x, terms, bound = c.values(dtype, shape, extreme=ordering and number < 3), shape[axis], None
        if dtype == "bool":
            x = (c.random.random(shape) < 0.7 / terms) == (c.name == "reduce_any")
        elif c.name == "reduce_sum":
            x, bound = c.ints(dtype, shape, -(2**24), 2**24) if dtype == "i32" else x, sum_bound(terms)
        elif c.name == "reduce_product":
            x, bound = (np.sign(x) * c.random.uniform(0.8, 1.25, shape)).astype(x.dtype), sum_bound(terms)
        result = shape[:axis] + (() if c.name == "argmax" else (1,)) + shape[axis + 1 :]
        operands = [c.input(x)]
        for option in [[mode] for mode in NAN_MODES] if ordering else [[]]:
            c.check((number, option), operands, result, axis, *option, bound=bound)


# Data movement


def concat(c: Cases) -> None:
    for axis, lengths in [(0, [2, 1]), (1, [3]), (2, [5, 1, 37, 2] * 4)]:
        base = (2, 3, 4)
        parts = [c.data(c.types[0], (*base[:axis], n, *base[axis + 1 :]), extreme=True) for n in lengths]
        c.check(axis, parts, (*base[:axis], sum(lengths), *base[axis + 1 :]), axis)


def pad(c: Cases) -> None:
    for number, pads in enumerate([(0, 1, 2, 0, 3, 4), (0, 0, 0, 0, 0, 0), (0, 0, 1, 1, 0, 0)]):
        x, value = c.data(c.types[0], (2, 3, 19), extreme=True), c.scalar(c.types[0], -3, dynamic=number == 2)
        c.check(
            number, [x, c.shape(pads), value], tuple(n + sum(pads[2 * i : 2 * i + 2]) for i, n in enumerate(x.shape))
        )


def rearrangement(c: Cases) -> None:
    x = c.data(c.types[0], (2, 3, 5, 19), extreme=True)
    if c.name == "reshape":
        for shape in [(570,), (19, 1, 30), (1, 5, 3, 2, 19, 1)]:
            c.check(shape, [x, c.shape(shape)], shape)
        c.check("rank 0", [c.data(c.types[0], (1, 1)), c.shape([])], ())
    for axis in range(4) if c.name == "reverse" else ():
        c.check(axis, [x], x.shape, axis)
    for start, size in [((1, 0, 2, 3), (1, 3, 2, 16)), ((0, 0, 0, 0), x.shape)] if c.name == "slice" else ():
        c.check(start, [x, c.shape(start), c.shape(size)], size)
    for times in [(1, 1, 1, 1), (2, 1, 3, 2), (2, 2, 2, 2)] if c.name == "tile" else ():
        c.check(times, [x, c.shape(times)], tuple(n * t for n, t in zip(x.shape, times, strict=True)))
    for order in [(0, 3, 1, 2), (3, 2, 1, 0), (1, 0, 2, 3), (0, 1, 2, 3)] if c.name == "transpose" else ():
        c.check(order, [x], tuple(x.shape[axis] for axis in order), order)


def rows(c: Cases) -> None:
    dtype = c.types[0]
    for number, (batch, count, picked, channels) in enumerate([(2, 7, 5, 37), (3, 40, 40, 1), (1, 1, 1, 4)]):
        x, given = c.data(dtype, (batch, count, channels), extreme=True), c.const if number == 1 else c.input
        if c.name == "gather":
            c.check(number, [x, given(c.ints("i32", (batch, picked), 0, count - 1))], (batch, picked, channels))
            continue
        indices = np.array([c.random.permutation(count)[:picked] for _ in range(batch)], np.int32)
        c.check(number, [x, given(indices), c.data(dtype, (batch, picked, channels), extreme=True)], x.shape)


def storage(c: Cases) -> None:
    """Odd counts leave half a byte of i4 over."""
    for number, shape in enumerate(SHAPES):
        values = c.values(c.types[0], (3, 67) if number == 0 else shape, extreme=True)
        if c.name == "identity":
            c.check(number, [c.input(values)], values.shape)
        else:
            c.give(c.const(values))
            c.checks.append(Check(str(number), None))


def variable(c: Cases) -> None:
    """Reads the initial value of one variable, and what was written to another."""
    dtype, shape = c.types[0], (3, 19)
    first, second = (c.tensor(dtype, shape, data=c.values(dtype, shape), variable=True) for _ in range(2))
    c.add("identity", [c.data(dtype, shape, extreme=True)], [second])
    c.give(c.like("identity", [first]), c.like("identity", [second]))
    c.checks += [Check("initial", None), Check("written", None)]


BUILDERS: dict[str, Callable[[Cases], None]] = {
    op: builder
    for builder, ops in {
        convolution: "conv2d conv3d depthwise_conv2d",
        transpose_conv: "transpose_conv2d",
        pool: "avg_pool2d max_pool2d",
        fft: "fft2d rfft2d",
        unary: "abs bitwise_not ceil clz floor logical_not " + " ".join(FUNCTIONS),
        binary: "add sub mul intdiv pow maximum minimum equal greater greater_equal bitwise_and bitwise_or bitwise_xor "
        "logical_and logical_or logical_xor arithmetic_right_shift logical_left_shift logical_right_shift",
        reduction: "argmax reduce_all reduce_any reduce_max reduce_min reduce_product reduce_sum",
        rearrangement: "reshape reverse slice tile transpose",
        rows: "gather scatter",
        storage: "const identity",
        variable: "variable variable_read variable_write",
        **{own: own.__name__ for own in (matmul, resize, negate, clamp, select, table, cast, rescale, concat, pad)},
    }.items()
    for op in ops.split()
}
