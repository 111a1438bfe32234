"""OpenBLAS through its Fortran interface, whose matrices are the transposes of ours."""

import ctypes
from ctypes import c_char, c_float, c_int, pointer
from pathlib import Path

import numpy as np

from bench.contestants import Contestant
from bench.ops.cases import Matmul
from bench.ops.repeated import repeated
from testkit.library import aligned
from testkit.tensors import Array, Tensors

LIBRARY = "libopenblas.so.0"


def load(bridge: Path, folder: Path, case: Matmul, inputs: Tensors, like: Array) -> Contestant:
    c = ctypes.CDLL(str(folder / LIBRARY))
    tensors = [aligned(tensor) for tensor in (*inputs, np.zeros_like(like))]
    a, b, result = (tensor.ctypes.data for tensor in tensors)
    m, n, k, step = (pointer(c_int(size)) for size in (case.m, case.n, case.k, 1))
    plain, one, zero = pointer(c_char(b"N")), pointer(c_float(1)), pointer(c_float(0))
    if case.m == 1:
        function, arguments = c.sgemv_, [plain, n, k, one, b, n, a, step, zero, result, step]
    else:
        function, arguments = c.sgemm_, [plain, plain, n, m, k, one, b, n, a, k, zero, result, n]
    return repeated(bridge, function, arguments, lambda: tensors[2:], c)
