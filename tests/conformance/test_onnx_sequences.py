"""Recurrent layers against ONNX Runtime, and Einsum and Fourier transforms against NumPy, beyond the node tests."""

import numpy as np
import pytest

from testkit import paths
from testkit.graphs import Graph, assert_close, check, refusal
from testkit.library import Library

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
HARD = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4, 0.6]}


def layer(graph, op, lengths=(5, 2, 4, 1), **attributes):
    ways, size, count = 2, 19, 19 * GATES[op]
    weights = [graph.weight(ways, count, 6), graph.weight(ways, count, size) / 4, graph.weight(ways, 2 * count)]
    inputs = [graph.input(5, 4, 6), *weights, graph.feed(np.int32(lengths)), graph.input(ways, 4, size)]
    if op == "LSTM":
        inputs += [graph.input(ways, 4, size), graph.weight(ways, 3 * size)]
    outputs = 3 if op == "LSTM" else 2
    return getattr(graph, op)(*inputs, outputs=outputs, hidden_size=size, direction="bidirectional", **attributes)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {}),
        ("RNN", {"activations": ["Relu", "Tanh"], "clip": 0.9}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.7, "activations": ["HardSigmoid", "Relu", "HardSigmoid", "Tanh"], **HARD}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"clip": 0.7, "activations": ["HardSigmoid", "Relu", "Relu", "HardSigmoid", "Tanh", "Tanh"], **HARD}),
    ],
)
def test_recurrent_layer_matches_with_every_input(winnow, op, attributes):
    graph = Graph()
    ops = check(winnow, graph, layer(graph, op, **attributes))
    assert ops[op.lower()] == 2


def test_a_length_past_the_sequence_names_the_node(winnow):
    graph = Graph()
    message = refusal(winnow, graph, layer(graph, "GRU", lengths=(1, 6, 1, 1)))
    assert 'node "gru0"' in message
    assert "longer than the sequence" in message


def test_an_activation_that_is_not_supported_is_named(winnow):
    graph = Graph()
    assert "Softsign" in refusal(winnow, graph, layer(graph, "RNN", activations=["Tanh", "Softsign"]))


def outputs_of(winnow_path, folder, graph, output):
    with Library(paths.bridge(winnow_path)) as library:
        return library.program(graph.save(folder, output), graph.inputs).run()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 8), (2, 3, 7, 8)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 6)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,j", [(3,), (4,)]),
        ("ba,Ac", [(2, 3), (4, 5)]),
        ("iij,jkk->ik", [(3, 3, 4), (4, 2, 2)]),
        ("ii", [(4, 4)]),
        ("abc,cbd->d", [(2, 3, 4), (4, 1, 5)]),
        ("ij,ij,j->i", [(1, 3), (4, 3), (3,)]),
        (" i ... j , j -> ... i", [(2, 3, 4, 5), (5,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_matches_numpy(winnow_path, tmp_path, equation, shapes):
    graph = Graph()
    outputs = outputs_of(
        winnow_path, tmp_path, graph, graph.Einsum(*(graph.input(*s) for s in shapes), equation=equation)
    )
    assert_close(outputs, [np.asarray(np.einsum(equation, *graph.inputs), np.float32)])


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("ij", "fewer terms"),
        ("ij,jk,k", "one term for each input"),
        ("ijk,jk", "has 2 dimensions, but its term has 3"),
        ("ij,jk->ii", "each once"),
        ("ij,jk->z", "output of their labels"),
        ("ij,kj", "different sizes"),
        ("ii,jk", "different sizes"),
        ("i1,jk", "neither a letter"),
    ],
)
def test_a_bad_equation_is_refused(winnow, equation, cause):
    graph = Graph()
    assert cause in refusal(winnow, graph, graph.Einsum(graph.input(2, 3), graph.input(3, 4), equation=equation))


def paired(values):
    return np.stack([values.real, values.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [1, 6, 15, 22, 400])
@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_dft_of_any_length_matches_numpy(winnow_path, tmp_path, length, inverse, onesided):
    graph = Graph(opset=20)
    real_input = onesided and not inverse
    output = graph.DFT(graph.input(3, 9, 2, 1 if real_input else 2), length, 1, inverse=inverse, onesided=onesided)
    x = graph.inputs[0].astype(np.float64)
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    result = transform(x[..., 0] if real_input else x[..., 0] + 1j * x[..., 1], length, 1)
    expected = paired(result)[..., : 1 if inverse and onesided else 2]
    assert_close(outputs_of(winnow_path, tmp_path, graph, output), [expected])


@pytest.mark.parametrize("onesided", [0, 1])
def test_stft_takes_a_signal_as_pytorch_writes_it(winnow, onesided):
    graph = Graph()
    check(winnow, graph, graph.STFT(graph.input(2, 70), 5, graph.weight(20), 20, onesided=onesided))
