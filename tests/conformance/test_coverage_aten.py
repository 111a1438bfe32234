"""Each aten:: row of ExecuTorch's table, against PyTorch's operator, with NaN, infinities and integer extremes."""

import functools
import itertools

import numpy as np
import pytest
import torch

from oracles.case import extremes, ordinary
from testkit import coverage
from testkit.coverage import Job, from_torch, in_f64, rounded, to_torch
from testkit.dtypes import DTYPES, is_float, name_of, numbers
from testkit.library import ERROR_DATA, LibraryError
from testkit.problems import run

aten = torch.ops.aten

FLOATS = [DTYPES[name] for name in ("f32", "f64", "f16", "bf16")]
INTEGERS = [DTYPES[name] for name in ("u8", "i8", "i16", "i32", "i64")]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, DTYPES["bool"]]
SHAPE = (4, 9, 40)


def values(dtype, shape=SHAPE, share=0.3, seed=0):
    """Ordinary values, with a share of extreme ones."""
    random = np.random.default_rng(seed)
    special = extremes(dtype)
    picked = special[random.integers(0, len(special), shape)]
    return np.where(random.random(shape) < share, picked, ordinary(dtype, shape, random)).astype(dtype)


def exactly(op, operator, inputs, attributes=None):
    """For an op whose results must be PyTorch's own."""
    return Job(op, inputs, [from_torch(operator(*map(to_torch, inputs)))], attributes or {})


def nearly(op, operator, x, attributes=None, ulps=8, scale=0):
    """For one that rounds along the way: PyTorch gives the dtype, and the values in f64."""
    dtype = from_torch(operator(to_torch(x))).dtype
    given = x if is_float(x.dtype) else x.astype(dtype)
    return Job(op, [x], [rounded(operator(in_f64(given)), dtype)], attributes or {}, ulps, scale)


def pairs(dtypes=NUMBERS):
    """Every pair of dtypes, with both sides broadcast."""
    for a, b in itertools.product(dtypes, repeat=2):
        yield values(a, (4, 1, 40)), values(b, (9, 40), seed=1)


def sums(op):
    for a, b in pairs():
        yield exactly(op, getattr(aten, op), [a, b])
    for dtype in NUMBERS:
        # A power of two scales exactly, so it does not matter whether PyTorch fuses the multiplication.
        a, b = values(dtype, share=0 if is_float(dtype) else 0.3), values(dtype, SHAPE[1:], 0, seed=1)
        yield exactly(op, functools.partial(getattr(aten, op), alpha=4), [a, b], {"alpha": 4})


def safe_divisor(b):
    """PyTorch fails on an integer 0, and crashes where the quotient overflows."""
    return b if is_float(b.dtype) else np.where(np.isin(b, [0, -1]), 3, b).astype(b.dtype)


def div_mode():
    for mode, dtype in itertools.product(["trunc", "floor"], NUMBERS):
        a, b = values(dtype), safe_divisor(values(dtype, SHAPE[1:], seed=1))
        operator = functools.partial(aten.div, rounding_mode=mode)
        if dtype.itemsize == 2 and is_float(dtype):  # PyTorch rounds to 16 bits on the way, and Winnow only at the end
            wide = operator(to_torch(a).float(), to_torch(b).float())
            yield Job("div", [a, b], [rounded(wide, dtype)], {"rounding": mode})
        else:
            yield exactly("div", operator, [a, b], {"rounding": mode})
    yield exactly("div", functools.partial(aten.div, rounding_mode=None), [values(INTEGERS[3]), values(INTEGERS[2])])


def softmax():
    for dtype, dim in itertools.product(FLOATS, [0, 1, -1]):
        x = values(dtype, (24, 18, 40), share=0.003)
        operator = functools.partial(aten._softmax, dim=dim, half_to_float=False)
        yield nearly("softmax", operator, x, {"axis": dim}, scale=1)


def to_copy():
    for source, target in itertools.product(ALL, repeat=2):
        x = values(source)
        if is_float(source) and target.kind in "iu":  # beyond the target's range, PyTorch's result is undefined
            x = np.where((numbers(x) > -1) & (numbers(x) < 127), x, np.zeros_like(x))
        kind = to_torch(np.zeros(1, target)).dtype
        yield exactly("cast", functools.partial(aten._to_copy, dtype=kind), [x], {"out": name_of(target)})


def bmm():
    for dtype in NUMBERS:
        share = 0.002 if is_float(dtype) else 0.3
        a, b = values(dtype, (3, 17, 33), share), values(dtype, (3, 33, 21), share, seed=1)
        if is_float(dtype):
            a, b = (np.where(np.abs(numbers(x)) > 20, x * dtype.type(np.inf), x) for x in (a, b))
            scale = aten.bmm(in_f64(a).abs(), in_f64(b).abs()).numpy()
            yield Job("matmul", [a, b], [rounded(aten.bmm(in_f64(a), in_f64(b)), dtype)], ulps=8, scale=scale)
        else:  # narrow integers give their whole sums, which a cast wraps to PyTorch's result
            sums = DTYPES["i48" if dtype == np.int16 else "i64" if dtype == np.int64 else "i32"]
            whole = aten.bmm(to_torch(a.astype(sums)), to_torch(b.astype(sums))).numpy().astype(sums)
            yield Job("matmul", [a, b], [whole])
            wrapped = from_torch(aten.bmm(to_torch(a), to_torch(b)))
            yield Job("cast", [whole], [wrapped], {"out": name_of(dtype)})


def cat():
    for dtype in ALL:
        parts = [values(dtype, shape) for shape in [(4, 3, 5), (0,), (4, 0, 5), (4, 8, 5)]]
        yield exactly("concat", lambda *tensors: aten.cat(tensors, -2), parts, {"axis": -2})


def embedding():
    for dtype, index in itertools.product(ALL, [np.int32, np.int64]):
        indices = np.random.default_rng(0).integers(0, 50, (7, 90)).astype(index)
        yield exactly("gather", aten.embedding, [values(dtype, (50, 24)), indices], {"wrap": 0})


def full():
    for dtype in ALL:
        for value in extremes(dtype)[[0, -1]]:
            operator = lambda scalar: aten.full([3, 5], scalar.item(), dtype=scalar.dtype)  # noqa: E731
            yield exactly("fill", operator, [np.asarray(value)], {"shape": (3, 5)})


def gelu():
    for dtype, approximate in itertools.product(FLOATS, ["none", "tanh"]):
        operator = functools.partial(aten.gelu, approximate=approximate)
        x = values(dtype)
        x[numbers(x) == np.finfo(np.float64).max] = 1  # PyTorch overflows on the way
        yield nearly("gelu", operator, x, {"approximate": approximate}, ulps=4, scale=4)


def hardtanh():
    for dtype in NUMBERS:
        yield exactly("clamp", lambda x: aten.hardtanh(x, 1, 6), [values(dtype)], {"min": 1, "max": 6})


def max_pool():
    for dtype, ceil_mode in itertools.product(NUMBERS, [False, True]):
        x = values(dtype, (2, 12, 15, 10), share=0.1)
        # PyTorch would keep a narrow integer's indices in that type.
        wide = in_f64(x) if is_float(dtype) else to_torch(x).long()
        results = aten.max_pool2d_with_indices(wide.permute(0, 3, 1, 2), [3, 2], [2, 3], [1, 1], [2, 1], ceil_mode)
        pad = (1, 1, 2, 1) if ceil_mode else (1, 1, 1, 1)
        attributes = {"window": (3, 2), "stride": (2, 3), "dilation": (2, 1), "pad": pad}
        maxima, indices = (from_torch(y.permute(0, 2, 3, 1)) for y in results)
        yield Job("max_pool2d_with_indices", [x], [maxima.astype(dtype), indices], attributes)


def mean():
    for dtype, dims in itertools.product(NUMBERS, [[0], [-1], [0, 2]]):
        x = values(dtype, (6, 40, 70), share=0)
        if is_float(dtype):
            x[[0, 1, 2], [3, 4, 5], [7, 8, 9]] = [np.nan, np.inf, -np.inf]
        for out in [dtype, FLOATS[0]] if is_float(dtype) else FLOATS[:2]:
            expected = aten.mean(in_f64(x), dims, True, dtype=torch.float64)
            scale = np.abs(x.astype(np.float64)).mean(tuple(dims), keepdims=True)
            yield Job("reduce_mean", [x], [rounded(expected, out)], {"axes": dims, "out": name_of(out)}, 8, scale)


def moved(op, operator, attributes=None):
    return (exactly(op, operator, [values(dtype)], attributes) for dtype in ALL)


def split():
    for index, (start, end) in enumerate([(0, 2), (2, 2), (2, 9)]):
        attributes = {"start": (0, start), "end": (4, end)}
        yield from moved("slice", lambda x, i=index: aten.split_with_sizes_copy(x, [2, 0, 7], 1)[i], attributes)


def view_copy():
    for dtype in ALL:
        x = values(dtype)
        yield Job("copy", [x.reshape(18, 80)], [from_torch(aten.view_copy(to_torch(x), [-1, 80]))])


def where():
    for a, b in pairs(ALL):
        yield exactly("select", aten.where, [values(DTYPES["bool"], (4, 9, 1)), a, b])


JOBS = {
    "_softmax.out": softmax,
    "_to_copy.out": to_copy,
    "add.out": lambda: sums("add"),
    "bmm.out": bmm,
    "cat.out": cat,
    "clone.out": lambda: moved("copy", aten.clone),
    "div.out": lambda: (exactly("div", aten.div, [a, b]) for a, b in pairs()),
    "div.out_mode": div_mode,
    "embedding.out": embedding,
    "full.out": full,
    "gelu.out": gelu,
    "hardtanh.out": hardtanh,
    "max_pool2d_with_indices.out": max_pool,
    "mean.out": mean,
    "mul.out": lambda: (exactly("mul", aten.mul, [a, b]) for a, b in pairs(ALL)),
    "permute_copy.out": lambda: moved("transpose", lambda x: aten.permute_copy(x, [2, 0, 1]), {"perm": (2, 0, 1)}),
    "sigmoid.out": lambda: (nearly("sigmoid", aten.sigmoid, values(dtype)) for dtype in ALL),
    "slice_copy.Tensor_out": lambda: moved(
        "slice", lambda x: aten.slice_copy(x, 1, -7, 100, 2), {"start": (0, -7), "end": (4, 100), "step": (1, 2)}
    ),
    "split_with_sizes_copy.out": split,
    "sub.out": lambda: sums("sub"),
    "tanh.out": lambda: (nearly("tanh", aten.tanh, values(dtype)) for dtype in ALL),
    "view_copy.out": view_copy,
    "where.self_out": where,
}


@pytest.fixture
def libraries(winnow_path):
    with coverage.family_libraries(winnow_path) as libraries:
        yield libraries


@pytest.mark.usefixtures("shared")
def test_every_row_has_jobs():
    operators = [row["operator"] for row in coverage.table("executorch_ops.tsv")]
    assert sorted(name.removeprefix("aten::") for name in operators if name.startswith("aten::")) == sorted(JOBS)


@pytest.mark.parametrize("operator", JOBS)
def test_row_agrees_with_pytorch_in_each_family(libraries, operator):
    jobs = list(JOBS[operator]())
    assert jobs
    for job in jobs:
        coverage.check(libraries, job)


@pytest.mark.parametrize("index", [-1, 50])
def test_an_embedding_index_out_of_range_is_an_error(libraries, index):
    for library in libraries.values():
        with pytest.raises(LibraryError, match="out of range") as failure:
            run(library, "gather", values(FLOATS[0], (50, 24)), np.array([3] * 700 + [index]), wrap=0)
        assert failure.value.status == ERROR_DATA
