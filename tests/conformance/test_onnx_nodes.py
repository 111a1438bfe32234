"""The onnx package's own node tests: each passes or is refused by name, and docs/onnx.md has the right counts."""

import functools
import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from testkit import onnx_nodes, paths
from testkit.library import Library
from testkit.onnx_nodes import assert_close

CASES = onnx_nodes.cases()
PAGE = (paths.ROOT / "docs/onnx.md").read_text()
LISTED = {
    op for row in re.findall(r"^\|.*?\|(.*?)\|", PAGE.split("\n## ")[1], re.M) for op in re.findall(r"`(\S+)`", row)
}

# Tests whose expected value contradicts the specification, and a runtime that gives what Winnow gives.
CONTRADICTED = {
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": ReferenceEvaluator,
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": onnxruntime.InferenceSession,
}

# Tests whose tolerance is below the rounding of their own dtype, and the absolute one that they are held to instead.
# Whether one meets its own is a matter of rounding order, so none counts as passed.
TOO_TIGHT = {
    r"test_dft(_axis|_inverse|_rfft)?(_opset19)?": 1e-6,
    r"test_attention_4d_causal_fp16_expanded": 2**-11,
}


def entry_for(name, table):
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, name)), None)


def is_left_out(name, model):
    """Whether it is a test of strings, sequences, optionals, training or random numbers."""
    ports = [port.type for port in (*model.graph.input, *model.graph.output)]
    if any(not port.HasField("tensor_type") or port.tensor_type.elem_type == onnx.TensorProto.STRING for port in ports):
        return True
    return any(
        re.search("^Sequence|Optional|training|^Random|Bernoulli", word)
        for word in [name, *onnx_nodes.ops_of(model.graph)]
    )


def judge(name, results):
    case = CASES[name]
    model = onnx.load_from_string(case.model)
    unlisted = onnx_nodes.ops_of(model.graph) - LISTED
    if isinstance(results, str):
        assert all(op in results for op in unlisted), results
        if is_left_out(name, model):
            assert unlisted or re.search("string|no tensor|training", results), results
            return "left out"
        assert unlisted, f"its ops are all listed as supported, but: {results}"
        return "refused"
    assert not unlisted
    for (inputs, expected), outputs in zip(case.data_sets, results, strict=True):
        if any(op.startswith(("Random", "Bernoulli")) for op in onnx_nodes.ops_of(model.graph)):
            assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in expected]
        elif runtime := entry_for(name, CONTRADICTED):
            feeds = {port.name: tensor for port, tensor in zip(model.graph.input, inputs, strict=True)}
            assert_close(outputs, runtime(case.model).run(None, feeds), case.rtol, 1e-6)
            with pytest.raises(AssertionError):
                assert_close(outputs, expected, case.rtol, case.atol)
        else:
            assert_close(outputs, expected, case.rtol, entry_for(name, TOO_TIGHT) or case.atol)
    if is_left_out(name, model):
        return "left out"
    return "contradicted" if entry_for(name, CONTRADICTED) else "too tight" if entry_for(name, TOO_TIGHT) else "passed"


@pytest.fixture(scope="module")
def outcome(winnow_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")

    @functools.cache
    def of(name):
        with Library(paths.bridge(winnow_path)) as library, np.errstate(all="ignore"):
            return judge(name, onnx_nodes.run(library, CASES[name], folder))

    return of


@pytest.mark.parametrize("name", CASES)
def test_node_passes_or_is_refused_by_name(outcome, name):
    assert outcome(name) in {"passed", "refused", "left out", "contradicted", "too tight"}


def test_nine_in_ten_pass_and_the_docs_have_the_counts(outcome):
    counts = Counter(map(outcome, CASES))
    assert counts["passed"] >= 0.9 * (len(CASES) - counts["left out"])
    documented = re.findall(r"^\| ([a-z ]+) \| ([\d,]+) \|", PAGE, re.M)
    assert {name: int(count.replace(",", "")) for name, count in documented} == counts


def test_the_ops_that_are_not_listed_are_all_refused_in_one_message(winnow):
    schemas = {(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()}
    for domain in {domain for domain, _ in schemas}:
        ops = sorted(op for own, op in schemas if own == domain)
        nodes = [onnx.helper.make_node(op, [], [f"{op}{copy}"], domain=domain) for op in ops for copy in range(2)]
        opsets = [onnx.helper.make_opsetid("", onnx.defs.onnx_opset_version()), onnx.helper.make_opsetid(domain, 1)]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(nodes, "all", [], []), opset_imports=opsets[: 1 + bool(domain)]
        )
        onnx.save(model, winnow.folder / "model.onnx")
        if others := sorted({f"{domain}.{op}".lstrip(".") for op in ops} - LISTED):
            message = winnow("workload", winnow.folder / "model.onnx", status=2).stderr
            assert re.search(r"unsupported ops?: (.*?);", message)[1].split(", ") == others
