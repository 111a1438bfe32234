"""What a model should give, according to ONNX Runtime."""

from pathlib import Path

import onnxruntime

from testkit.tensors import Tensors


def expected_outputs(path: Path, inputs: Tensors) -> Tensors:
    """Runs the graph as it is written, with none of ONNX Runtime's own rewriting."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return list(
        session.run(None, {port.name: tensor for port, tensor in zip(session.get_inputs(), inputs, strict=True)})
    )
