"""Exports MobileNetV2 to TOSA with ExecuTorch's Arm back end: python -m testkit.export_tosa f32|int8 FILE."""

import sys
from pathlib import Path

import torch
from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from testkit.export import IMAGE, seeded_mobilenet_v2


def export(precision: str, path: str) -> None:
    """The int8 graph takes and gives int8: the conversions from and to f32 stay outside it."""
    torch.manual_seed(0)
    with torch.no_grad():
        model = seeded_mobilenet_v2()
    spec = TosaCompileSpec("TOSA-1.0+INT" if precision == "int8" else "TOSA-1.0+FP")
    example = (torch.randn(IMAGE),)
    program = torch.export.export(model, example)
    if precision == "int8":
        quantizer = TOSAQuantizer(spec)
        quantizer.set_global(get_symmetric_quantization_config(is_per_channel=True))
        observed = prepare_pt2e(program.module(check_guards=False), quantizer)
        observed(*example)
        program = torch.export.export(convert_pt2e(observed), example)
    edge = to_edge_transform_and_lower(
        program, partitioner=[TOSAPartitioner(spec)], compile_config=EdgeCompileConfig(_check_ir_validity=False)
    )
    (whole,) = get_lowered_backend_modules(edge.exported_program().graph_module)
    Path(path).write_bytes(whole.processed_bytes)


if __name__ == "__main__":
    export(sys.argv[1], sys.argv[2])
