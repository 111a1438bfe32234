"""The onnx package's own node tests: each passes or is refused by name, and none gives a wrong answer."""

import pytest

from testkit import onnx_nodes, paths
from testkit.library import Library


@pytest.fixture
def library(winnow_path):
    with Library(paths.bridge(winnow_path)) as library:
        yield library


@pytest.mark.parametrize("name", onnx_nodes.cases())
def test_node_passes_or_is_refused(library, tmp_path, name):
    if refusal := onnx_nodes.check(library, name, tmp_path):
        pytest.skip(refusal)
