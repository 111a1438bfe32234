"""The onnx package's own node tests: each passes or is refused for a stated reason, and none gives a wrong answer."""

import functools
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from testkit import paths
from testkit.graphs import run_options, written_outputs

DTYPES = {np.dtype(name) for name in ["f4", "f8", "i1", "u1", "i2", "i4", "i8", "?"]}

# The inputs that must be constant, which the tests pass as inputs of the model.
PARAMETERS = {
    **dict.fromkeys(["ConstantOfShape", "Range"], 0),
    **dict.fromkeys(["CumSum", "Dropout", "Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze"], 1),
    **dict.fromkeys(["ScatterND", "Tile", "Unsqueeze", "Upsample"], 1),
}

# Why a model of supported ops may be refused. Any other refusal is a failure.
LIMITS = [
    r"element type .*is not supported",
    r"is no tensor",
    r"opset [1-6] is not supported",
    r"training_mode is not supported",
    r"only 1 or 2 spatial dimensions",
    r"\(MaxPool\): its output 1",
    r"\(Resize\): (mode=cubic|antialias|coordinate_transformation_mode=tf_crop_and_resize) is not supported",
    r"\(ScatterND\): reduction=",
    r"remainder of floats",
    r"depends on the data of a run",
]


def documented_ops():
    section = (paths.ROOT / "docs" / "models.md").read_text().partition("## Ops")[2].partition("\n## ")[0]
    return {op for row in re.findall(r"^\|.*?\|(.*?)\|", section, re.MULTILINE) for op in re.findall(r"`(\w+)`", row)}


@functools.cache
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return {case.name: case for case in collect_testcases(None)}


def ops_of(case):
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in case.model.graph.node}


def as_arrays(values):
    return [numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


def is_plain(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype in DTYPES


def with_constant_parameters(model, inputs):
    names = set()
    for node in model.graph.node:
        names.update(node.input[1 if node.op_type.startswith("Reduce") else PARAMETERS.get(node.op_type, 99) :])
    frozen, kept = onnx.ModelProto(), []
    frozen.CopyFrom(model)
    for port, tensor in zip(model.graph.input, inputs, strict=True):
        if port.name in names:
            frozen.graph.initializer.append(numpy_helper.from_array(np.asarray(tensor), port.name))
        else:
            kept.append(tensor)
    return frozen, kept


SUPPORTED = documented_ops()
RUNNABLE = [name for name, case in cases().items() if ops_of(case) <= SUPPORTED]


@pytest.mark.parametrize("name", RUNNABLE)
def test_node_passes_or_meets_a_stated_limit(winnow, name):
    case = cases()[name]
    inputs, expected = map(as_arrays, case.data_sets[0])
    model, inputs = with_constant_parameters(case.model, inputs) if all(map(is_plain, inputs)) else (case.model, [])
    onnx.save(model, winnow.folder / "model.onnx")
    result = winnow(*run_options(winnow.folder, winnow.folder / "model.onnx", inputs), status=None)
    if result.returncode != 0:
        assert result.returncode == 2, result.stderr
        assert re.search("|".join(LIMITS), result.stderr), result.stderr
        return
    for output, wanted in zip(written_outputs(winnow.folder), expected, strict=True):
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(output, wanted, rtol=case.rtol, atol=max(case.atol, 1e-6))
        else:
            np.testing.assert_array_equal(output, wanted)


def test_every_documented_op_has_a_node_test():
    assert set().union(*(ops_of(cases()[name]) for name in RUNNABLE)) == SUPPORTED


def test_all_other_ops_are_refused_in_one_message(winnow):
    others = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - SUPPORTED
    nodes = [onnx.helper.make_node(op, [], [f"{op}{copy}"]) for op in sorted(others | SUPPORTED) for copy in range(2)]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "all", [], [])), winnow.folder / "model.onnx")
    message = winnow("workload", winnow.folder / "model.onnx", status=2).stderr
    assert re.search(r"unsupported ops: (.*?);", message)[1].split(", ") == sorted(others)
