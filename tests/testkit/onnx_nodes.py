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


def run(library: Library, case: NodeCase, folder: Path) -> list[Tensors] | str:
    """The outputs for each data set, or the message with which Winnow refuses the test."""
    path = folder / "model.onnx"
    path.write_bytes(case.model)
    fed = [inputs if all(map(_is_tensor, inputs)) else [] for inputs, _ in case.data_sets]
    try:
        return [library.program(path, [aligned(np.asarray(tensor)) for tensor in inputs]).run() for inputs in fed]
    except LibraryError as error:
        return str(error).removeprefix(f"{path}: ")


def assert_close(outputs: Tensors, expected: list[Any], rtol: float, atol: float) -> None:
    """As onnx's own runner compares, which gives bfloat16 two steps."""
    for output, wanted in zip(outputs, map(np.asarray, expected), strict=True):
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
        if is_float(wanted.dtype):
            relative = max(rtol, 2 * float(float_info(wanted.dtype).eps)) if wanted.dtype == "bfloat16" else rtol
            np.testing.assert_allclose(numbers(output), numbers(wanted), rtol=relative, atol=atol)
        else:
            np.testing.assert_array_equal(numbers(output), numbers(wanted))


def ops_of(graph: onnx.GraphProto) -> set[str]:
    """Those in its bodies too, as in "Add" and "ai.onnx.ml.Binarizer"."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in graph.node}.union(*map(ops_of, bodies))
