"""Gives weights to a model that is published without them: python -m testkit.seeded SOURCE FILE."""

import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.random import Generator
from onnx import helper, numpy_helper

from testkit.tensors import Array


def _run_node(node: onnx.NodeProto, opsets: Any, values: dict[str, Array]) -> Array:
    feeds = {name: values[name] for name in node.input}
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)
        for name, tensor in feeds.items()
    ]
    graph = helper.make_graph([node], "node", ports, [onnx.ValueInfoProto(name=node.output[0])])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    model = helper.make_model(graph, opset_imports=opsets, ir_version=7)
    result: Array = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]
    return result


def _seed(node: onnx.NodeProto, index: int, shape: tuple[int, ...], random: Generator) -> Array:
    """Most units stay active, since a random network otherwise amplifies rounding errors."""
    if node.op_type in ("Conv", "Gemm") and index == 1:
        weights = random.random(shape, np.float32)
        weights -= 0.5
        return weights
    if node.op_type == "Mul" or (node.op_type == "BatchNormalization" and index in (1, 4)):
        return random.uniform(0.6, 1.2, shape).astype(np.float32)
    return random.normal(0.1, 0.2, shape).astype(np.float32)


def _fill_weights(graph: onnx.GraphProto, random: Generator) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    """Gives the nodes that compute, and a value for each of their constant inputs."""
    constants: dict[str, Array] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: tensor.shape for name, tensor in constants.items() if tensor.dtype.kind == "f"}
    nodes, weights = [], {}
    for node in graph.node:
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = tuple(constants[node.input[0]])
        elif node.op_type == "Reshape" and node.input[0] in shapes:
            shapes[node.output[0]] = tuple(constants[node.input[1]])
        elif node.op_type == "Unsqueeze" and node.input[0] in shapes:
            shapes[node.output[0]] = np.expand_dims(
                np.empty(shapes[node.input[0]]), tuple(node.attribute[0].ints)
            ).shape
        else:
            nodes.append(node)
            for index, name in enumerate(node.input):
                if name in shapes or name in constants:
                    weights[name] = _seed(node, index, shapes[name], random) if name in shapes else constants[name]
    return nodes, weights


def seeded(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each layer's weights are scaled to give an RMS of 1. The input of a final softmax becomes an output too."""
    random = np.random.default_rng(0)
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    image = next(port for port in graph.input if port.name not in stored)
    nodes, weights = _fill_weights(graph, random)
    shape = [dim.dim_value for dim in image.type.tensor_type.shape.dim]
    values = {**weights, image.name: random.standard_normal(shape, np.float32)}
    for node in nodes:
        result = _run_node(node, model.opset_import, values)
        if node.op_type in ("Conv", "Gemm"):
            weights[node.input[1]] /= np.sqrt(np.mean(result**2))
            result = _run_node(node, model.opset_import, values)
        rms = np.sqrt(np.mean(result**2))
        if node.op_type != "Softmax" and not 0.1 < rms < 10:
            raise ValueError(f"{node.output[0]} has an RMS of {rms:.3g}")
        values[node.output[0]] = result
    outputs = list(graph.output)
    if nodes[-1].op_type == "Softmax":
        outputs.append(helper.make_tensor_value_info(nodes[-1].input[0], onnx.TensorProto.FLOAT, None))
    made = helper.make_model(
        helper.make_graph(nodes, graph.name, [image], outputs), opset_imports=model.opset_import, ir_version=7
    )
    made.graph.initializer.extend(numpy_helper.from_array(tensor, name) for name, tensor in weights.items())
    return made


if __name__ == "__main__":
    onnx.save(seeded(onnx.load(sys.argv[1])), sys.argv[2], format="protobuf")
