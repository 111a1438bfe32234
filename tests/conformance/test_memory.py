"""Real models keep --max-memory through the command, and still give ONNX Runtime's outputs."""

import re

import numpy as np
import pytest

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
