"""Real models give ONNX Runtime's outputs: tuned and untuned, on one thread and on two."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from testkit import paths
from testkit.command import Winnow
from testkit.library import Library
from testkit.models import MODELS, stored_tensors
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE, model_error

every_model = pytest.mark.parametrize("model", MODELS, indirect=True)
every_setting = pytest.mark.parametrize(
    ("tuned", "threads"),
    [(False, 1), (False, 2), (True, 1), (True, 2)],
    ids=["untuned-1", "untuned-2", "tuned-1", "tuned-2"],
)

ENDING_IN_SOFTMAX = ["magika", "ultraface"]


@pytest.fixture
def model(request):
    model = MODELS[request.param]
    if model.shared:
        request.getfixturevalue("shared")
    return model


@pytest.fixture(scope="module")
def setting(winnow_path, tmp_path_factory):
    """Gives the options that run a model in a setting, and tunes it on first use. All models share one database."""
    winnow = Winnow(winnow_path, tmp_path_factory.mktemp("tuned"))
    database = winnow.folder / "models.db"

    @functools.cache
    def options(name, tuned, threads):
        if not tuned:
            return ["--untuned", "--threads", threads]
        words = ["--db", database, "--threads", threads]
        winnow("tune", MODELS[name].locate(), *MODELS[name].dim_options, *words, "--budget", "10m", timeout=None)
        return words

    return options


@functools.cache
def oracle(name):
    return expected_outputs(MODELS[name].locate(), MODELS[name].make_inputs())


def input_options(folder, inputs):
    files = [folder / f"input_{index}.npy" for index in range(len(inputs))]
    for file, tensor in zip(files, inputs, strict=True):
        np.save(file, tensor)
    return [word for file in files for word in ("--input", file)]


def run(winnow, path, options):
    """Gives the outputs and the report."""
    folder = Path(tempfile.mkdtemp(dir=winnow.folder))
    report = winnow.json("run", path, *options, "--output-dir", folder)
    return [np.load(folder / f"output_{index}.npy") for index in range(len(list(folder.iterdir())))], report


def logits_of(graph):
    """The names of the tensors that a softmax turns into outputs, whether it is one node or exp(x - max) / sum."""
    maker = {name: node for node in graph.node for name in node.output}

    def before(name, *ops):
        for op in ops:
            if name not in maker or maker[name].op_type != op:
                return None
            name = maker[name].input[0]
        return name

    found = (before(output.name, "Softmax") or before(output.name, "Div", "Exp", "Sub") for output in graph.output)
    return [name for name in found if name]


@every_model
def test_expected_outputs_are_not_degenerate(model):
    """Otherwise a comparison could not fail: the outputs must be of a sane size, vary, and depend on the inputs."""
    values = np.concatenate([tensor.ravel() for tensor in oracle(model.name)])
    largest = np.abs(values).max()
    assert 0.1 < largest < 1e5
    assert values.std() > 100 * MODEL_TOLERANCE * largest
    reversed_inputs = [np.flip(tensor).copy() for tensor in model.make_inputs()]
    assert model_error(expected_outputs(model.locate(), reversed_inputs), oracle(model.name)) > 100 * MODEL_TOLERANCE
    assert bool(logits_of(onnx.load(model.locate()).graph)) == (model.name in ENDING_IN_SOFTMAX)


@every_setting
@every_model
def test_outputs_match_onnx_runtime(winnow, setting, model, tuned, threads):
    options = [*input_options(winnow.folder, model.make_inputs()), *setting(model.name, tuned, threads)]
    outputs, report = run(winnow, model.locate(), options)
    assert model_error(outputs, oracle(model.name)) <= MODEL_TOLERANCE

    sources = {source for source, count in report["sources"].items() if count}
    assert sources - {"reference"} == ({"winner"} if tuned else {"default"})
    assert report["families"].get("simd", 0) + report["families"].get("openmp", 0) > 0
    assert threads > 1 or not report["families"].get("openmp")


@every_setting
@pytest.mark.parametrize("model", ENDING_IN_SOFTMAX, indirect=True)
def test_logits_match_onnx_runtime(winnow, setting, model, tuned, threads):
    """A confident softmax hides almost any error before it."""
    proto, path, inputs = onnx.load(model.locate()), winnow.folder / "logits.onnx", model.make_inputs()
    logits = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in logits_of(proto.graph)]
    del proto.graph.output[:]
    proto.graph.output.extend(logits)
    onnx.save(proto, path)
    outputs, _ = run(winnow, path, [*input_options(winnow.folder, inputs), *setting(model.name, tuned, threads)])
    assert model_error(outputs, expected_outputs(path, inputs)) <= MODEL_TOLERANCE


@every_setting
@pytest.mark.parametrize("model", [name for name, model in MODELS.items() if model.shared], indirect=True)
def test_outputs_match_the_stored_ones(winnow, setting, model, tuned, threads):
    data_sets = sorted(model.locate().parent.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        inputs = [word for file in sorted(data_set.glob("input_*.pb")) for word in ("--input", file)]
        outputs, _ = run(winnow, model.locate(), [*inputs, *setting(model.name, tuned, threads)])
        assert model_error(outputs, stored_tensors(data_set, "output")) <= MODEL_TOLERANCE, data_set


@every_model
def test_c_interface_runs_the_winners_and_keeps_nothing_between_runs(winnow_path, setting, model):
    database, inputs = setting(model.name, True, 2)[1], model.make_inputs()
    buffers = [np.flip(tensor).copy() for tensor in inputs]
    with Library(paths.bridge(winnow_path), 2, database) as library:
        program = library.program(model.locate(), buffers)
        program.run()
        for buffer, tensor in zip(buffers, inputs, strict=True):
            buffer[...] = tensor
        assert model_error(program.run(), oracle(model.name)) <= MODEL_TOLERANCE
    assert {plan.source for plan in program.plans} - {"reference"} == {"winner"}


@pytest.mark.parametrize("model", ["resnet50"], indirect=True)
def test_different_variants_win_different_shapes(winnow, setting, model):
    rows = winnow.json("explain", model.locate(), *setting(model.name, True, 1))
    convolutions = [row for row in rows if row["problem"].startswith("conv2d ")]
    assert {row["source"] for row in convolutions} == {"winner"}
    assert len({row["choice"].partition(":")[0] for row in convolutions}) > 1


@pytest.mark.parametrize("model", ["resnet50"], indirect=True)
def test_second_tuning_finds_nothing_to_do(winnow, setting, model):
    report = winnow.json("tune", model.locate(), *setting(model.name, True, 1))
    assert report["tuned"] == 0
    assert report["current"] == report["problems"] > 0
