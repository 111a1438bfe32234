"""Real models keep --max-memory through the command, and still give ONNX Runtime's outputs."""

import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from testkit.models import MODELS, SMALL_MODELS
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE, model_error


def runner(winnow, model, threads):
    """Gives a function that runs the model under a limit, checks its outputs, and returns the report's memory."""
    path, inputs = model.locate(), model.make_inputs()
    expected = expected_outputs(path, inputs)
    words = ["run", path, "--untuned", "--threads", threads, "--output-dir", "out"]
    for index, tensor in enumerate(inputs):
        np.save(winnow.folder / f"input_{index}.npy", tensor)
        words += ["--input", f"input_{index}.npy"]

    def run(limit=None):
        memory = winnow.json(*words, *(["--max-memory", limit] if limit else []))["memory"]
        outputs = [np.load(winnow.folder / f"out/output_{index}.npy") for index in range(len(expected))]
        assert model_error(outputs, expected) <= MODEL_TOLERANCE
        assert memory["limit_bytes"] == limit
        assert not limit or memory["packed_bytes"] + memory["scratch_bytes"] <= limit
        return memory

    return run, words


@pytest.mark.parametrize(
    ("name", "threads", "shares"), [("resnet18", 1, [1.25, 0.5]), ("resnet18", 2, [1.0]), ("minilm_16", 2, [0.25])]
)
def test_a_limit_near_or_below_the_weights_needs_no_reference(winnow, name, threads, shares):
    run, _ = runner(winnow, MODELS[name], threads)
    for share in shares:
        memory = run(int(share * MODELS[name].locate().stat().st_size))
        assert memory["leaner_plans"] > 0
        assert memory["reference_plans"] == 0


@pytest.mark.parametrize("name", ["silero_16k", "silero_8k"])
def test_branches_that_a_run_binds_keep_the_limit(winnow, shared, name):
    run, _ = runner(winnow, SMALL_MODELS[name], 1)
    usual = run()
    assert usual["leaner_plans"] == 0
    assert run((usual["packed_bytes"] + usual["scratch_bytes"]) * 9 // 10)["leaner_plans"] > 0


def test_the_least_limit_is_told_and_comes_with_a_warning(winnow, shared):
    run, words = runner(winnow, MODELS["mnist"], 1)
    least = int(re.search(r"need at least (\d+)", winnow(*words, "--max-memory", 1, status=2).stderr)[1])
    assert run(least)["reference_plans"] > 0
    result = winnow(*words, "--max-memory", least)
    assert "far slower" in result.stderr
    assert re.search(r"^memory .* packed weights, .* scratch, .* arena$", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("target", ["mnist", "matmul f32[16,256] f32[256,256]:const"])
def test_bench_keeps_and_reports_the_limit(winnow, shared, target):
    words = ["bench", MODELS[target].locate() if target in MODELS else target, "--untuned", "--time", "10ms"]
    usual = winnow.json(*words)["memory"]
    limit = usual["packed_bytes"] + usual["scratch_bytes"] - 1
    memory = winnow.json(*words, "--max-memory", limit)["memory"]
    assert memory["packed_bytes"] + memory["scratch_bytes"] <= limit
    assert memory["leaner_plans"] + memory["reference_plans"] > 0


def write_layers(path, widths):
    """Products with rows left open, and no two of one shape. Returns the bytes of the weights."""
    random = np.random.default_rng(0)
    weights = [random.uniform(-0.1, 0.1, shape).astype(np.float32) for shape in itertools.pairwise(widths)]
    graph = helper.make_graph(
        [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(len(weights))],
        "layers",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["rows", widths[0]])],
        [helper.make_tensor_value_info(f"x{len(weights)}", TensorProto.FLOAT, ["rows", widths[-1]])],
        [numpy_helper.from_array(weight, f"w{i}") for i, weight in enumerate(weights)],
    )
    onnx.save(helper.make_model(graph), path)
    return sum(weight.nbytes for weight in weights)


def test_a_tuned_lineup_keeps_the_limit_where_none_is_set(winnow):
    limit = write_layers(winnow.folder / "layers.onnx", [128, 144, 160, 128, 160, 144, 128]) * 2 // 3
    winnow("tune", "layers.onnx", "--dim", "rows=1,24", "--threads", 1, "--max-memory", limit)
    for rows in (1, 24):
        for options in ([], ["--max-memory", limit]):
            report = winnow.json(
                "bench", "layers.onnx", "--dim", f"rows={rows}", "--threads", 1, "--time", "1ms", *options
            )
            memory = report["memory"]
            assert memory["packed_bytes"] + memory["scratch_bytes"] <= limit
            assert memory["leaner_plans"] == memory["reference_plans"] == 0
            assert report["sources"]["winner"] == 6


def test_tuning_for_a_limit_that_cannot_be_kept_tells_the_least(winnow):
    write_layers(winnow.folder / "layers.onnx", [32, 48])
    result = winnow("tune", "layers.onnx", "--dim", "rows=8", "--threads", 1, "--max-memory", 64, status=2)
    assert "need at least" in result.stderr
