"""Each TFLite builtin gives what LiteRT's reference kernels give: the same bits, where its result is not of floats."""

import re

import pytest

from testkit import paths, tflite
from testkit.graphs import assert_close
from testkit.library import Library, aligned
from tflite_cases import CASES, TESTED_APART, Maker

# Its reference kernel leaves the last channel out of each window, unlike TensorFlow and LiteRT's usual kernel.
RESOLVERS = {"LOCAL_RESPONSE_NORMALIZATION": "BUILTIN_WITHOUT_DEFAULT_DELEGATES"}

FORMS = sorted({(case.builtin, form) for case in CASES for form in case.forms})


def expectation(case, form, seed, span=(-1, 1)):
    maker = Maker(form, seed, span)
    content = tflite.pack(tflite.model_of(case.graph(maker)))
    inputs = list(maker.fed.values())
    return content, inputs, tflite.Reference(content, RESOLVERS.get(case.builtin, "BUILTIN_REF")).run(inputs)


def output_span(case, seed):
    """Calibrates a quantised form by the float one."""
    values = expectation(case, "float32", seed)[2][0]
    return (float(values.min()), float(values.max())) if values.dtype.kind == "f" else (-1, 1)


@pytest.mark.parametrize(("builtin", "form"), FORMS)
def test_builtin_matches_litert(winnow_path, tmp_path, builtin, form):
    cases = [case for case in CASES if case.builtin == builtin and form in case.forms]
    quantized = form in ("int8", "uint8")
    results = set()
    with Library(paths.bridge(winnow_path)) as library:
        for index, case in enumerate(cases):
            for seed in range(4 if quantized else 1):
                span = output_span(case, seed) if quantized and "QUANTIZE" not in builtin else (-1, 1)
                content, inputs, expected = expectation(case, form, seed, span)
                results.update(expected[0].ravel().tolist())
                path = tmp_path / f"{index}_{seed}.tflite"
                path.write_bytes(content)
                assert_close(library.program(path, [aligned(tensor) for tensor in inputs]).run(), expected)
    assert len(results) > 10 or not quantized or expected[0].dtype != form, "the results are degenerate"


def test_the_manual_lists_the_builtins_that_are_tested():
    text = (paths.ROOT / "docs/tflite.md").read_text()
    rows = [line.split("|") for line in text.split("## Operators")[1].split("\n## ")[0].splitlines() if "| `" in line]
    listed = {name for row in rows for name in re.findall(r"`(\w+)`", "".join(row[2:4]))}
    in_int8 = {name for row in rows for name in re.findall(r"`(\w+)`", row[2])}
    assert listed == {builtin for builtin, _ in FORMS} | TESTED_APART
    assert in_int8 - TESTED_APART <= {builtin for builtin, form in FORMS if form in ("int8", "hybrid")}
