"""Winnow's dtypes as NumPy's. The narrow ones come from ml_dtypes; i3 and i48 are wider integers with a label."""

from typing import Any

import ml_dtypes
import numpy as np

from testkit.tensors import Array

DType = np.dtype[Any]

_TYPES: dict[str, Any] = {
    "f32": np.float32,
    "f64": np.float64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f6e2m3": ml_dtypes.float6_e2m3fn,
    "f6e3m2": ml_dtypes.float6_e3m2fn,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "bool": np.bool_,
    **{f"i{bits}": getattr(np if bits >= 8 else ml_dtypes, f"int{bits}") for bits in (2, 4, 8, 16, 32, 64)},
    **{f"u{bits}": getattr(np if bits >= 8 else ml_dtypes, f"uint{bits}") for bits in (2, 4, 8, 16, 32, 64)},
}
_NAMES = {np.dtype(kind): name for name, kind in _TYPES.items()}

DTYPES: dict[str, DType] = {name: dtype for dtype, name in _NAMES.items()} | {
    "i3": np.dtype(np.int8, metadata={"name": "i3"}),
    "i48": np.dtype(np.int64, metadata={"name": "i48"}),
}


def name_of(dtype: DType) -> str:
    return str(dtype.metadata["name"]) if dtype.metadata else _NAMES[dtype]


def is_float(dtype: DType) -> bool:
    return name_of(dtype).startswith(("f", "bf"))


def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(dtype)


def int_range(dtype: DType) -> tuple[int, int]:
    """The lowest and the highest value of an integer dtype or bool."""
    name = name_of(dtype)
    bits = 1 if name == "bool" else int(name[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if name[0] == "i" else (0, 2**bits - 1)


def held(tensor: Array) -> Array:
    """Extends the signs of i2 and i4 where they lie: ml_dtypes leaves the high bits 0."""
    if name_of(tensor.dtype) in ("i2", "i4") and tensor.flags.writeable:
        tensor.view(np.int8)[...] = tensor.astype(np.int8)
    return tensor


def numbers(tensor: Array) -> Array:
    """The same values in a dtype that NumPy can compare and print."""
    if is_float(tensor.dtype):
        return tensor.astype(np.float64)
    return tensor if tensor.dtype.kind in "iub" else tensor.astype(np.int8)
