"""Runs the node tests that come with the onnx package."""

import functools
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from testkit import paths
from testkit.dtypes import float_info, is_float, numbers
from testkit.library import Library, LibraryError, aligned
from testkit.tensors import Tensors


@dataclass(frozen=True)
class NodeCase:
    model: bytes
    data_sets: list[tuple[list[Any], list[Any]]]
    rtol: float
    atol: float


def _arrays(values: Any) -> list[Any]:
    return [numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


@functools.cache
def cases() -> dict[str, NodeCase]:
    """The package computes them from its reference implementation, which is slow, so they are cached."""
    path = paths.CACHE / f"onnx-{onnx.__version__}-node-tests.pickle"
    if not path.exists():
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            collected: list[Any] = collect_testcases(None)
        made = {
            case.name: NodeCase(
                case.model.SerializeToString(),
                [(_arrays(inputs), _arrays(outputs)) for inputs, outputs in case.data_sets],
                case.rtol,
                case.atol,
            )
            for case in collected
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(made))
        path.with_suffix(".part").rename(path)
    loaded: dict[str, NodeCase] = pickle.loads(path.read_bytes())
    return loaded


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OUS"


def _compare(outputs: Tensors, expected: list[Any], case: NodeCase) -> None:
    """With the tolerances of onnx's own runner, which gives bfloat16 two steps."""
    for output, wanted in zip(outputs, map(np.asarray, expected), strict=True):
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
        if is_float(wanted.dtype):
            rtol = max(case.rtol, 2 * float(float_info(wanted.dtype).eps)) if wanted.dtype == "bfloat16" else case.rtol
            np.testing.assert_allclose(numbers(output), numbers(wanted), rtol=rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(numbers(output), numbers(wanted))


def check(library: Library, name: str, folder: Path) -> str | None:
    """Gives the message if Winnow refuses the test, and fails if it gives a wrong answer."""
    case = cases()[name]
    for index, (inputs, expected) in enumerate(case.data_sets):
        fed = inputs if all(map(_is_tensor, inputs)) else []
        path = folder / f"model_{index}.onnx"
        path.write_bytes(case.model)
        try:
            outputs = library.program(path, [aligned(np.asarray(tensor)) for tensor in fed]).run()
        except LibraryError as error:
            return str(error).removeprefix(f"{path}: ")
        _compare(outputs, expected, case)
    return None
