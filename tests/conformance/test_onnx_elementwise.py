"""Elementwise ops in the dtypes and forms that the node tests lack."""

import numpy as np
import pytest

from testkit.graphs import Graph, check, refusal

WHOLE = np.arange(-20, 21, dtype=np.int64)

FORMS = {
    "div-truncates": lambda g, x: g.Div(x, np.array(-3)),
    "mod-floors": lambda g, x: g.Mod(x, np.array(-7)),
    "pow-of-float-exponent": lambda g, x: g.Pow(x, g.feed(np.array([[4.0], [5.0]], np.float32))),
    "clip-constant": lambda g, x: g.Clip(x, np.array(-3), np.array(5)),
    "clip-bound-beyond-f32": lambda g, x: g.Sub(g.Clip(x, np.array(2**40 + 1)), np.array(2**40)),
    "clip-at-run-time": lambda g, x: g.Clip(x, g.feed(np.array(4)), g.feed(np.array(-2))),
}


@pytest.mark.parametrize("form", FORMS)
def test_integer_form_matches_onnx_runtime(winnow, form):
    graph = Graph()
    check(winnow, graph, FORMS[form](graph, graph.feed(WHOLE)))


@pytest.mark.parametrize("op", ["Add", "Div", "Less", "Max", "Clip"])
def test_inputs_of_different_dtypes_are_not_promoted(winnow, op):
    graph = Graph()
    message = refusal(winnow, graph, getattr(graph, op)(graph.input(4), np.array(2)))
    assert "input 1 is i64, but must be f32 like input 0" in message
