"""The floats that C has no type for, against ml_dtypes: every code, and the values at and beside every tie."""

import numpy as np
import pytest

from testkit import paths
from testkit.dtypes import DTYPES, float_info, is_float, numbers
from testkit.graphs import Graph, run_options
from testkit.library import Library
from testkit.problems import assert_matches, run

NARROW = [name for name, dtype in DTYPES.items() if is_float(dtype) and dtype.itemsize < 4]


@pytest.fixture(params=["portable", "simd"])
def library(winnow_path, request):
    with Library(paths.bridge(winnow_path), family=request.param) as library, np.errstate(all="ignore"):
        yield library


def all_codes(dtype):
    return np.arange(2 ** float_info(dtype).bits).astype(f"u{dtype.itemsize}").view(dtype)


@pytest.mark.parametrize("name", NARROW)
def test_every_code_widens_to_its_value(library, name):
    codes = all_codes(DTYPES[name])
    (result,) = run(library, "cast", codes, out="f32")
    assert_matches(result, codes.astype(np.float32), name)
    numeric = ~np.isnan(result)
    assert (np.signbit(result) == np.signbit(codes.astype(np.float32)))[numeric].all()


# f8e8m0 has no fraction whose last bit could be even; ONNX's node tests cover its roundings.
@pytest.mark.parametrize("name", [name for name in NARROW if name != "f8e8m0"])
def test_narrowing_rounds_to_nearest_even(library, name):
    values = np.unique(numbers(all_codes(DTYPES[name])))
    values = values[np.isfinite(values)]
    past_the_ends = 2 * values[[0, -1]] - values[[1, -2]]
    values = np.sort(np.concatenate([values, past_the_ends]))
    ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    beside = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    inputs = np.concatenate([values.astype(np.float32), ties, *beside, np.float32([np.inf, -np.inf, 1e-45, -0.0])])
    assert_matches(run(library, "cast", inputs, out=name)[0], inputs.astype(DTYPES[name]), name)


def test_an_f64_or_an_integer_just_past_a_tie_is_not_rounded_twice(library):
    assert run(library, "cast", np.array([1 + 2**-11 + 2**-40]), out="f16")[0] == 1 + 2**-10
    assert run(library, "cast", np.array([2**60 + 2**36 + 1]), out="f32")[0] == 2**60 + 2**37
    assert run(library, "cast", np.array([2**63 + 2**55 + 1], np.uint64), out="bf16")[0].astype(float) == 2**63 + 2**56


@pytest.mark.parametrize("name", ["f16", "bf16", "f8e4m3", "f8e5m2", "u64", "i4", "u2"])
def test_tensor_files_carry_the_dtype_through_a_run(winnow, name):
    tensor = np.array([[0, 1, 3], [2, 1, 0] if name[0] == "u" else [-2, -1, -8]]).astype(DTYPES[name])
    graph = Graph(opset=25)
    path = graph.save(winnow.folder, graph.Transpose(graph.feed(tensor)))
    winnow(*run_options(winnow.folder, path, graph.inputs))
    written = np.load(winnow.folder / "out/output_0.npy")
    assert_matches(written.view(tensor.dtype), tensor.T, name)
