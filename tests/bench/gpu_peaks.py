"""Checks the two targets for a real GPU: an f16 matmul against cuBLAS, and a 4-bit GEMV against a copy.

Each is tuned. Then the winners and their rivals are timed in turns by the GPU's own clock, on data that is already
there. cuBLAS and the copy come from PyTorch. Without CUDA there is no ratio for the matmul, and the copy is Winnow's.

Exit status: 1 if a target is missed. A software driver is held to none.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from bench import options, report
from testkit.command import Winnow

Timer = Callable[[], float]  # gives the seconds of one call

BLOCK = 32
CUDA_CALLS = 20


@dataclass(frozen=True)
class Check:
    name: str
    problem: str
    work: float  # of one call, in operations or bytes; the rival does as much
    unit: str
    rival: str
    target: float


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run.sh gpu-peaks", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "--size", type=options.count, default=4096, metavar="N", help="of the matmul; the GEMV's is 4N; 4096 by default"
    )
    add("--rounds", type=options.count, default=7, metavar="N", help="7 by default")
    add("--budget", default="3m", metavar="TIME", help="passed to each winnow tune; 3m by default")
    options.add_gpu_option(parser)
    parser.set_defaults(threads=[1])
    arguments = options.parse(parser)
    if arguments.size % BLOCK:
        parser.error(f"--size must be a multiple of {BLOCK}")
    return arguments


def _tuned(winnow: Winnow, problem: str, arguments: argparse.Namespace) -> tuple[str, Timer]:
    def tune(*more: object) -> Any:
        words = [problem, "--family", "vulkan", "--gpu", arguments.gpu, "--budget", arguments.budget, *more]
        result = winnow.json("tune", *words, timeout=None)["results"][0]
        if result["tuned_us"] is None:
            sys.exit(f"{problem} has no winner within --budget {arguments.budget}")
        return result

    choice = tune("--exhaustive")["choice"]
    return choice, lambda: float(tune("--pin", choice, "--again", "--db", "pinned.db")["tuned_us"]) / 1e6


def _on_cuda(call: Callable[[], object]) -> Timer:
    def seconds() -> float:
        call()
        marks = [torch.Event("cuda", enable_timing=True) for _ in range(CUDA_CALLS + 1)]
        marks[0].record()
        for mark in marks[1:]:
            call()
            mark.record()
        torch.cuda.synchronize()
        return float(statistics.median(map(torch.Event.elapsed_time, marks, marks[1:]))) / 1e3

    return seconds


def _cuda_rivals(device: str, size: int, copied: int) -> tuple[Timer, Timer]:
    a, b, product = torch.randn(3, size, size, dtype=torch.float16, device=device)
    source, target = torch.zeros(2, copied // 4, dtype=torch.float32, device=device)
    return _on_cuda(lambda: torch.matmul(a, b, out=product)), _on_cuda(lambda: target.copy_(source))


def _race(check: Check, choice: str, own: Timer, rival: Timer | None, rounds: int) -> dict[str, Any]:
    timers = [own, rival] if rival else [own]
    times = [{timer: timer() for timer in random.sample(timers, len(timers))} for _ in range(rounds)]
    rates = [check.work / statistics.median(row[timer] for row in times) / 1e9 for timer in timers]
    figures = {"rate": rates[0], "rival_rate": None, "ratio": None}
    if rival:
        figures |= {"rival_rate": rates[1], "ratio": statistics.median(row[rival] / row[own] for row in times)}
    return vars(check) | {"choice": choice} | figures


def _measure(winnow: Winnow, gpu: dict[str, Any], arguments: argparse.Namespace) -> list[dict[str, Any]]:
    n, wide = arguments.size, 4 * arguments.size
    weight_bytes = wide * wide // 2 + wide * wide // BLOCK * 2
    gemv = (
        f"quant_matmul f16[1,{wide}] i4[{wide},{wide}]:const none none f16[{wide},{wide // BLOCK}]:const block={BLOCK}"
    )
    checks = [
        Check("f16 matmul", f"matmul f16[{n},{n}] f16[{n},{n}]", 2.0 * n**3, "GFLOP/s", "cuBLAS", 0.5),
        Check("4-bit GEMV", gemv, weight_bytes, "GB/s", "copy", 0.7),
    ]
    copied = weight_bytes // 2  # a copy reads its bytes, and writes them
    twins = [i for i in range(torch.cuda.device_count()) if torch.cuda.get_device_name(i) == gpu["name"]]
    rivals: tuple[Timer | None, Timer]
    if twins:
        torch.cuda.set_device(twins[0])
        rivals = _cuda_rivals(f"cuda:{twins[0]}", n, copied)
    else:
        rivals = None, _tuned(winnow, f"copy f32[{copied // 4}]", arguments)[1]
    return [
        _race(check, *_tuned(winnow, check.problem, arguments), rival, arguments.rounds)
        for check, rival in zip(checks, rivals, strict=True)
    ]


def _cells(row: dict[str, Any]) -> list[str]:
    rates, shares = report.cells(row, ["rate", "rival_rate"], "#.4g"), report.cells(row, ["ratio", "target"], ".0%")
    return [f"{row['name']}, {row['unit']}", row["choice"], rates[0], row["rival"], rates[1], *shares]


def main() -> int:
    arguments = _arguments()
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        winnow = Winnow(arguments.program, Path(folder))
        gpu = options.find_gpu(winnow, arguments.gpu)
        rows = _measure(winnow, gpu, arguments)
    header = ["work", "winner", "Winnow", "rival", "its rate", "share", "target"]
    lines = ["# GPU peaks", "", report.gpu_line(gpu), "", *report.table(header, map(_cells, rows))]
    print(json.dumps({"gpu": gpu, "checks": rows}, indent=2) if arguments.json else "\n".join(lines))
    return int(gpu["kind"] != "software" and any(row["ratio"] and row["ratio"] < row["target"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
