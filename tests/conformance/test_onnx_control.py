"""Branches, loops, local functions, random numbers and shapes that depend on data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper

from testkit import paths
from testkit.graphs import Graph, assert_close, check, input_options, refusal, run_options, written_outputs
from testkit.library import ERROR_DATA, Library, LibraryError, aligned
from testkit.oracle import expected_outputs

TYPES = {"f": onnx.TensorProto.FLOAT, "i": onnx.TensorProto.INT64, "b": onnx.TensorProto.BOOL}


def body(g, inputs, outputs, write, shapes=None):
    """Moves the nodes that `write` adds into a graph. `inputs` and `outputs` have a letter of TYPES for each."""
    start = len(g.proto.node)
    # Names come from the count of nodes, so a body takes one for its inputs, and leaves a filler for each of its own.
    g.Identity(0)
    names = [f"in{start}_{index}" for index in range(len(inputs))]
    results = write(*names)
    results = [g.Identity(name) for name in ([results] if isinstance(results, str) else results)]
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in g.proto.node[start + 1 :]]
    for index, node in enumerate(g.proto.node[start + 1 :]):
        node.CopyFrom(helper.make_node("Constant", [], [f"unused{len(g.proto.node)}_{index}"], value_int=0))
    nodes = [node for node in nodes if not node.output[0].startswith("unused")]
    scalars = [[] if kind != "f" else None for kind in inputs]
    return helper.make_graph(
        nodes,
        "body",
        [helper.make_tensor_value_info(*port) for port in zip(names, map(TYPES.get, inputs), scalars, strict=True)],
        [
            helper.make_tensor_value_info(*port)
            for port in zip(results, map(TYPES.get, outputs), shapes or [None] * len(outputs), strict=True)
        ],
    )


def either(g, condition, then, otherwise, kinds="f"):
    branches = {"then_branch": body(g, "", kinds, then), "else_branch": body(g, "", kinds, otherwise)}
    return g.If(condition, outputs=len(kinds), **branches)


def scalar(value):
    return np.array(value)


@pytest.fixture
def library(winnow_path):
    with Library(paths.bridge(winnow_path)) as library:
        yield library


# If


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_branches_read_outer_values_and_differ_in_shape(winnow, outer, inner):
    g = Graph()
    x, a, b = g.Exp(g.input(4, 6)), g.feed(scalar(outer)), g.feed(np.array([inner]))
    w = g.Transpose(g.weight(5, 6))
    y, z = either(
        g,
        a,
        lambda: [either(g, b, lambda: g.MatMul(x, w), lambda: g.Slice(x, [-1], [-99], [1], [-2])), x],
        lambda: [g.Concat(x, x, axis=0), w],
        "ff",
    )
    check(winnow, g, [g.Relu(y), z, g.Transpose(x)])


def test_branch_on_a_shape_is_folded_and_fuses_across(winnow):
    g = Graph()
    x = g.MatMul(g.input(3, 8), g.weight(8, 8))
    y = either(g, g.Equal(g.Size(x), 24), lambda: g.Relu(x), lambda: g.Reshape(x, [7]))
    assert check(winnow, g, y) == {"matmul": 1}


def test_invalid_branch_is_an_error_only_when_taken(winnow):
    g = Graph()
    x, shape = g.input(2, 3), g.Add([7], g.Sub(g.Shape(g.input(1)), 1))
    y = either(g, g.feed(scalar(False)), lambda: g.Reshape(x, shape), lambda: g.Neg(x))
    path = g.save(winnow.folder, y)
    g.inputs[2] = scalar(True)
    message = refusal(winnow, g, y)
    assert "(Reshape): the shape [2,3] cannot be reshaped to [7]" in message
    winnow(*run_options(winnow.folder, path, [*g.inputs[:2], scalar(False)]))
    assert_close(written_outputs(winnow.folder), [-g.inputs[0]])


BAD_CONSTANTS = {
    "div": lambda g: g.Div([4], [0]),
    "gather": lambda g: g.Gather([4, 5], [2]),
    "scatternd": lambda g: g.ScatterND([4, 5], [[2]], [1]),
}


@pytest.mark.parametrize("op", BAD_CONSTANTS)
def test_bad_constant_in_a_branch_fails_only_the_runs_that_take_it(library, tmp_path, op):
    g = Graph()
    y = either(g, g.feed(scalar(False)), lambda: BAD_CONSTANTS[op](g), lambda: g.Neg([7]), "i")
    taken = aligned(scalar(False))
    program = library.program(g.save(tmp_path, y), [taken])
    for _ in range(2):
        taken[...] = False
        assert program.run() == [-7]
        taken[...] = True
        with pytest.raises(LibraryError, match=f'node "{op}') as failure:
            program.run()
        assert failure.value.status == ERROR_DATA


def test_condition_must_be_one_element(winnow):
    g = Graph()
    x = g.input(2)
    y = either(g, g.Less(x, 0.0), lambda: x, lambda: x)
    assert f'node "{y[:-2]}": its condition has 2 elements' in refusal(winnow, g, y)


def test_body_may_read_what_comes_later_in_the_file(winnow):
    g = Graph()
    x = g.Exp(g.input(3))
    y = either(g, g.feed(scalar(True)), lambda: g.Neg(x), lambda: x)
    g.proto.node.reverse()
    check(winnow, g, y)


def test_branches_nest_deeply(winnow):
    g = Graph()
    x, condition = g.input(3), g.feed(scalar(True))

    def nest(level):
        return g.Neg(either(g, condition, lambda: nest(level - 1), lambda: x)) if level else g.Exp(x)

    check(winnow, g, nest(12))


# Loop


def recurrence(g, trips, condition, threshold=1e9):
    w, x = g.weight(6, 6), g.input(2, 6)

    def step(i, _, state, total):
        state = g.Tanh(g.Add(g.MatMul(state, w), x))
        total = g.Add(total, g.Cast(i, to=TYPES["f"]))
        return [g.Less(total, threshold), state, total, g.Transpose(state), i]

    loop = body(g, "ibff", "bfffi", step, [None, None, None, [6, 2], []])
    return g.Loop(trips, condition, x, 0.0, body=loop, outputs=4)


@pytest.mark.parametrize("trips", [0, 1, 70])
@pytest.mark.parametrize("constant", [False, True])
def test_loop_carries_and_gathers_and_counts_each_iteration(winnow, trips, constant):
    g = Graph()
    assert check(winnow, g, recurrence(g, trips if constant else g.feed(scalar(trips)), ""))["matmul"] == trips


@pytest.mark.parametrize(("trips", "start", "iterations"), [("", True, 6), (4, True, 4), (9, False, 0)])
def test_loop_ends_on_its_condition(winnow, trips, start, iterations):
    g = Graph()
    assert check(winnow, g, recurrence(g, trips, g.feed(scalar(start)), threshold=12.0))["matmul"] == iterations


def test_carried_values_may_swap_and_grow(winnow):
    g = Graph()
    row = g.input(1, 3)
    loop = body(g, "ibfff", "bfff", lambda _, go, a, b, rows: [go, b, g.Neg(a), g.Concat(rows, a, axis=0)])
    empty = np.zeros((0, 3), np.float32)
    check(winnow, g, g.Loop(50, "", row, g.weight(1, 3), empty, body=loop, outputs=3))


def test_loops_nest_with_branches_and_slices_by_the_counter(winnow):
    g = Graph()
    x = g.input(5, 4)

    def outer(i, go, total):
        def inner(j, go, sums):
            part = g.ReduceSum(g.Slice(x, [0], g.Unsqueeze(g.Add(j, 1), [0])), [0], keepdims=0)
            return [go, either(g, g.Equal(g.Mod(j, 2), 0), lambda: g.Add(sums, part), lambda: g.Mul(sums, part))]

        total = g.Loop(i, "", total, body=body(g, "ibf", "bf", inner))
        return [go, total, total]

    check(winnow, g, g.Loop(5, "", g.input(4), body=body(g, "ibf", "bff", outer), outputs=2))


def test_loop_past_the_limit_names_its_node(winnow):
    g = Graph()
    outputs = recurrence(g, 10, "")
    options = run_options(winnow.folder, g.save(winnow.folder, outputs), g.inputs)
    message = winnow(*options, "--loop-limit", 9, status=2).stderr
    assert f'node "{outputs[0][:-2]}": the loop went past the limit of 9 iterations' in message
    assert "--loop-limit" in message
    winnow(*options, "--loop-limit", 10)
    assert "not a whole number above 0" in winnow(*options, "--loop-limit", 0, status=2).stderr


def test_endless_loop_meets_the_default_limit(winnow):
    g = Graph()
    y = g.Loop("", "", g.input(1), body=body(g, "ibf", "bf", lambda _, go, x: [go, x]))
    assert "limit of 1000000 iterations" in refusal(winnow, g, y)


def test_gathered_output_must_keep_its_shape(winnow):
    g = Graph()
    x = g.input(4)
    y = g.Loop(3, "", body=body(g, "ib", "bf", lambda i, go: [go, g.Slice(x, [0], g.Unsqueeze(i, [0]))]))
    assert "changed from f32[0] to f32[1]" in refusal(winnow, g, y)


def test_index_out_of_range_in_a_body_names_its_node(winnow):
    g = Graph()
    x = g.input(4)
    y = g.Loop(5, "", body=body(g, "ib", "bf", lambda i, go: [go, g.Gather(x, i)]))
    assert 'node "gather1"' in refusal(winnow, g, y)


# Scan


def running_sum(g):
    return body(g, "fff", "fff", lambda total, a, b: [g.Add(total, g.Mul(a, b)), total, g.Sub(a, b)])


@pytest.mark.parametrize(
    "attributes",
    [
        {"scan_input_axes": [0, 2]},
        {"scan_input_axes": [-3, -1], "scan_input_directions": [1, 0], "scan_output_axes": [2, -2]},
        {"scan_input_axes": [0, 2], "scan_output_directions": [1, 0], "scan_output_axes": [1, 0]},
    ],
)
def test_scan_takes_axes_and_directions(winnow, attributes):
    g = Graph()
    inputs = [g.input(2, 3), g.input(5, 2, 3), g.input(2, 3, 5)]
    check(winnow, g, g.Scan(*inputs, body=running_sum(g), num_scan_inputs=2, outputs=3, **attributes))


def test_scan_is_not_held_to_the_loop_limit_but_to_equal_lengths(winnow):
    g = Graph()
    inputs = [g.input(3), g.feed(g.weight(9, 3), ["a", 3]), g.feed(g.weight(9, 3), ["b", 3])]
    path = g.save(winnow.folder, g.Scan(*inputs, body=running_sum(g), num_scan_inputs=2, outputs=3))
    winnow(*run_options(winnow.folder, path, g.inputs), "--loop-limit", 2)
    message = winnow(*run_options(winnow.folder, path, [*g.inputs[:2], g.weight(8, 3)]), status=2).stderr
    assert "(Scan): its inputs have 9 and 8 steps" in message


# Local functions


def function(name, inputs, outputs, nodes, **defaults):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    made = helper.make_function("local", name, inputs, outputs, nodes, opsets)
    made.attribute_proto.extend(helper.make_attribute(*item) for item in defaults.items())
    return made


def referring(node, name, source):
    node.attribute.append(onnx.AttributeProto(name=name, ref_attr_name=source, type=onnx.AttributeProto.FLOAT))
    return node


def save_with(winnow, g, outputs, functions):
    model = g.model(outputs)
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.functions.extend(functions)
    onnx.save(model, winnow.folder / "model.onnx")
    return winnow.folder / "model.onnx"


def test_functions_nest_and_take_attributes_defaults_and_absent_inputs(winnow):
    leak = referring(helper.make_node("LeakyRelu", ["x"], ["t"]), "alpha", "slope")
    inner = function("Inner", ["x", "low"], ["y"], [leak, helper.make_node("Clip", ["t", "low"], ["y"])], slope=0.25)
    call = referring(helper.make_node("Inner", ["x"], ["t"], domain="local"), "slope", "gain")
    outer = function("Outer", ["x"], ["y", "t"], [call, helper.make_node("Exp", ["t"], ["y"])], gain=3.0)
    g = Graph()
    x = g.input(9)
    outputs = [g.Inner(x, domain="local"), g.Inner(x, -0.1, slope=0.5, domain="local"), g.Outer(x, domain="local")]
    outputs += g.Outer(x, gain=2.0, domain="local", outputs=2)
    winnow(*run_options(winnow.folder, save_with(winnow, g, outputs, [outer, inner]), g.inputs))
    a, b, c, d = (np.where(g.inputs[0] < 0, g.inputs[0] * slope, g.inputs[0]) for slope in (0.25, 0.5, 3, 2))
    assert_close(written_outputs(winnow.folder), [a, np.maximum(b, -0.1), np.exp(c), np.exp(d), d])


def calling(name, *callees):
    nodes = [helper.make_node(op, [f"t{i}"], [f"t{i + 1}"], domain="local") for i, op in enumerate(callees)]
    return function(name, ["t0"], [f"t{len(callees)}"], nodes)


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([calling("F0", "F1"), calling("F1", "F0")], "the function F0 calls itself"),
        ([calling("F0", "F1"), calling("F1", "Twist")], "unsupported op: local.Twist;"),
        ([*(calling(f"F{i}", f"F{i + 1}") for i in range(40)), calling("F40")], "nest more than 32 deep"),
        ([*(calling(f"F{i}", *[f"F{i + 1}"] * 9) for i in range(20)), calling("F20")], "too large"),
    ],
)
def test_bad_functions_are_refused(winnow, functions, cause):
    g = Graph()
    path = save_with(winnow, g, g.F0(g.input(3), domain="local"), functions)
    assert cause in winnow("workload", path, status=2).stderr


# Shapes from data, and the commands


def test_one_program_follows_changing_shapes(library, tmp_path):
    g = Graph()
    x = g.Exp(g.input(40, 8))
    rows = g.Slice(x, g.feed(np.array([0])), g.feed(np.array([1])))
    path = g.save(tmp_path, [g.MatMul(rows, g.Transpose(g.weight(16, 8))), x, g.Shape(rows)])
    inputs = [aligned(tensor) for tensor in g.inputs]
    program = library.program(path, inputs)
    for start, end in [*((0, end) for end in range(41)), (3, 9), (0, 1), (3, 9)]:
        inputs[1][0], inputs[2][0] = start, end
        assert_close(program.run(), expected_outputs(path, inputs))


def test_lengths_from_data_within_a_loop(winnow):
    g = Graph()
    x = g.input(6, 20)

    def step(i, go, kept):
        row = g.Gather(x, i)
        positive = g.Gather(row, g.Squeeze(g.NonZero(g.Greater(row, 0.0)), [0]))
        distinct, _, _, counts = g.Unique(g.Floor(g.Mul(positive, 5.0)), outputs=4)
        return [go, g.Concat(kept, g.Mul(distinct, g.Cast(counts, to=TYPES["f"])), axis=0), g.Size(positive)]

    check(winnow, g, g.Loop(6, "", g.weight(1), body=body(g, "ibf", "bfi", step), outputs=2))


def test_commands_cover_the_branch_that_the_input_takes(winnow):
    g = Graph()
    x = g.input(8, 32)
    path = g.save(winnow.folder, either(g, g.feed(scalar(False)), lambda: g.Exp(x), lambda: g.Softmax(x)))
    options = [path, *input_options(winnow.folder, g.inputs)]
    assert not winnow("workload", *options).stderr
    assert winnow.json("verify", *options)["checked"] > 0
    assert winnow.json("tune", *options, "--threads", 1)["targets"][0]["outputs_match"]
    rows = winnow.json("explain", *options, "--threads", 1)
    assert [(row["problem"].split()[0], row["source"]) for row in rows] == [("softmax", "winner")]
    assert winnow.json("bench", *options, "--threads", 1, "--time", "10ms")["sources"]["winner"] == 1

    made_up = winnow("workload", path)
    assert "exp f32" in made_up.stdout
    assert "pass --input" in made_up.stderr


def test_failure_on_made_up_inputs_asks_for_real_ones(winnow):
    g = Graph()
    path = g.save(winnow.folder, g.Reshape(g.input(6), g.feed(np.array([2, 3]))))
    message = winnow("tune", path, status=2).stderr
    assert "pass --input" in message
    assert "[6] cannot be reshaped to [1,1]" in message
    assert not (winnow.folder / "winnow.db").exists()


# Random numbers


def test_random_numbers_have_their_distribution_and_are_new_each_time(library, tmp_path):
    g = Graph()
    x = g.input(100, 200)
    draws = g.Loop(2, "", body=body(g, "ib", "bf", lambda _, go: [go, g.RandomUniform(shape=[20000])]))
    normals = [g.RandomNormalLike(x, mean=3.0, scale=0.5), g.RandomNormal(shape=[20000], dtype=11)]
    seeded = [g.RandomUniformLike(x, low=-2.0, high=6.0, seed=7.0) for _ in range(2)]
    program = library.program(g.save(tmp_path, [draws, *normals, *seeded]), [aligned(g.inputs[0])])
    first, second = program.run(), program.run()
    moments = [(0.5, 12**-0.5), (3, 0.5), (0, 1), (2, 8 * 12**-0.5)]
    for values, (mean, deviation) in zip(first, moments, strict=False):
        assert abs(values.mean() - mean) < 0.03 * deviation
        assert abs(values.std() - deviation) < 0.03 * deviation
    assert first[2].dtype == np.float64
    np.testing.assert_array_equal(first[3], first[4])
    streams = [values.ravel() for run in (first, second) for values in (*run[0], *run[1:4])]
    assert np.abs(np.corrcoef(streams) - np.eye(len(streams))).max() < 0.04
    program.reset()
    assert_close(program.run(), first)


# Old opsets


def test_old_opset_is_read_where_its_meaning_is_unchanged(winnow):
    g = Graph(5)
    path = g.save(winnow.folder, g.Relu(g.input(3), consumed_inputs=[0]))
    winnow(*run_options(winnow.folder, path, g.inputs))
    assert_close(written_outputs(winnow.folder), [np.maximum(g.inputs[0], 0)])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda g, x: g.PRelu(x, g.weight(2)), "PRelu of opset 6 is not supported"),
        (lambda g, x: g.Add(x, g.weight(2), broadcast=1, axis=0), "the attribute axis is not supported"),
    ],
)
def test_old_meaning_is_refused_by_name(winnow, write, cause):
    g = Graph(6)
    assert cause in refusal(winnow, g, write(g, g.input(2, 2)))
