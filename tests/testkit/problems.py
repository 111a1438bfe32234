"""Runs one problem on tensors, and compares results."""

from collections.abc import Mapping, Sequence

import numpy as np

from testkit.dtypes import float_info, is_float, name_of, numbers
from testkit.library import Library, aligned
from testkit.tensors import Array, Tensors


def commas(values: object) -> str:
    return ",".join(map(str, values)) if isinstance(values, tuple | list) else str(values)


def strides(tensor: Array) -> str:
    return commas([stride // tensor.itemsize for stride in tensor.strides])


def operand_text(tensor: Array | None, constant: bool = False) -> str:
    if tensor is None:
        return "none"
    text = f"{name_of(tensor.dtype)}[{commas(tensor.shape)}]"
    return text + ("" if tensor.flags.c_contiguous else f":strides={strides(tensor)}") + (":const" if constant else "")


def problem_text(
    op: str, inputs: Sequence[Array | None], attributes: Mapping[str, object], constants: bool = False
) -> str:
    """With `constants`, the inputs after the first are constant."""
    operands = [operand_text(tensor, constants and index > 0) for index, tensor in enumerate(inputs)]
    return " ".join([op, *operands, *(f"{name}={commas(value)}" for name, value in attributes.items())])


def run(library: Library, op: str, *inputs: Array | None, **attributes: object) -> Tensors:
    """The outputs of the plan that dispatch gives."""
    copies = [None if tensor is None else aligned(np.asarray(tensor)) for tensor in inputs]
    return library.plan(problem_text(op, copies, attributes), copies).run()


def assert_matches(result: Array, expected: Array, text: str, ulps: float = 0, scale: Array | float = 0) -> None:
    """An element may be off by ulps * epsilon * (its own size + scale).

    For a float narrower than f32, epsilon is that of f32, and the element may then round either way.
    """
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), text
    got, wanted = numbers(result), numbers(expected)
    right = got == wanted
    if is_float(expected.dtype):
        right |= np.isnan(got) & np.isnan(wanted)
        if ulps:
            own = float_info(expected.dtype)
            info = own if expected.itemsize >= 4 else np.finfo(np.float32)
            size = np.abs(wanted)
            allowed = ulps * (info.eps * size + info.eps * np.where(np.isfinite(scale), scale, 0) + info.tiny)
            if info is not own:
                allowed = allowed + np.maximum(float(own.eps) * size, float(own.smallest_subnormal))
            right |= np.isfinite(wanted) & (np.abs(got - wanted) <= allowed)
    wrong = [tuple(map(int, index)) for index in np.argwhere(~np.asarray(right))[:5]]
    assert not wrong, f"{text}: " + "; ".join(f"{got[at]} at {at}, not {wanted[at]}" for at in wrong)
