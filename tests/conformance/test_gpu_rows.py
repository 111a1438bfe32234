"""Each row of the table of shader capabilities has its vulkan variant, for each of its options and dtypes.

The variant must give PyTorch's result, and pass the tuner's thorough check on the same problem. tests/gpu/run.sh runs
this once for each driver, with validation on.
"""

import os

import numpy as np
import pytest

from shader_cases import ROWS, jobs_of
from testkit import coverage, paths
from testkit.library import Library

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("shared")]

# Any other row is met by the one variant that is named after the op of its problems.
VARIANTS = {
    "conv2d": "conv2d_direct",
    "conv2d_int8_weights": "quant_conv2d_direct",
    "conv2d_int4_weights": "quant_conv2d_tiled",
    "conv2d_im2col": "conv2d_im2col",
    "conv2d_winograd_2x2": "conv2d_winograd:tile=2",
    "conv2d_winograd_8x8": "conv2d_winograd:tile=6",
    "transpose_conv2d": "transpose_conv2d_direct",
    "transpose_conv2d_gemm": "transpose_conv2d_overlap",
    "depthwise_transpose_conv2d": "transpose_conv2d_depthwise",
    "norm": "{op}:lanes=1",
    "norm_workgroup": "{op}:workgroup=64,lanes=16",
    "matmul_strided": "matmul_direct",
    "matmul_tiled": "matmul_tiled",
    "attention_fused": "attention_blocks",
    "attention_decode_kv_cache": "attention_decode",
    "attention_prefill_blockwise": "attention_blocks",
    "gated_delta_rule_prefill_subgroup": "gated_delta_rule_subgroup",
    "gated_delta_rule_decode_subgroup": "gated_delta_rule_subgroup",
    "matmul_coopmat": "matmul_coopmat*",
    "matmul_coopmat_quant_weights": "quant_matmul_coopmat",
    "matmul_tiled_quant_weights": "quant_matmul_tiled",
    "quant_weight_prepare": "quant_matmul_direct",
    **{f"gemv_int{bits}": "quant_matmul_gemv" for bits in (2, 3, 4, 8)},
    **{f"gemv_int{bits}_subgroup": "quant_matmul_gemv_subgroup" for bits in (2, 3, 4, 8)},
    "dynamic_w8a8_matmul": "dynamic_quant_matmul_coopmat",
    "dynamic_w4a8_matmul": "dynamic_quant_matmul_coopmat",
}

# These rows multiply in f16 whatever their operands are, which only fast numerics allow.
HALVED = {"matmul_coopmat", "matmul_coopmat_quant_weights"}


def needs_matrices(row):
    return row["needs"] == "coopmat"


def test_the_table_has_all_its_rows():
    assert len(ROWS) == 67
    assert VARIANTS.keys() <= {row["capability"] for row in ROWS}
    assert os.environ["WINNOW_GPU_VALIDATE"] == "1"


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, id=row["capability"], marks=[pytest.mark.matrices] * needs_matrices(row)) for row in ROWS],
)
def test_row_has_a_shader_that_passes_the_check(winnow_path, row):
    jobs, halved = list(jobs_of(row)), row["capability"] in HALVED
    ops = {job.op for job in jobs}
    pins = {op: "vulkan." + VARIANTS.get(row["capability"], "{op}").format(op=op) for op in ops}
    pins |= dict.fromkeys(ops & {"gather"}, "vulkan.gather")  # an option of the strided matmul
    numerics = "fast" if halved else "standard"
    with Library(paths.bridge(winnow_path), numerics=numerics, pins=[*{*pins.values()}]) as library:
        for job in jobs:
            with np.errstate(all="ignore"):
                runner = coverage.check_job(library, job, pins[job.op].split(":")[0].rstrip("*"), halved)
            assert runner.plans[0].source == "override"
            runner.check()
