"""Tunes models wholly on a GPU, and times them against ncnn's Vulkan back end on the same driver, both in f32.

Exit status: 1 if Winnow failed or gave wrong outputs.
"""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench import options, report
from bench.contestants import Contestant
from bench.race import Entry
from bench.suite import MODES, PEER_TOLERANCE, Row, Settings, race_target, tune
from testkit import paths
from testkit.library import Library, aligned
from testkit.models import TIMED_MODELS
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE, Array, Tensors

MODELS = ["resnet18", "resnet50", "mobilenet_v2"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run.sh gpu", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--models", type=options.names(MODELS), default=MODELS, metavar="A,B", help=f"of {', '.join(MODELS)}")
    options.add_gpu_option(parser)
    options.add_race_options(parser)
    parser.set_defaults(peers=["ncnn"], threads=[options.cpus()], budget="10m")
    return options.parse(parser)


def _winnow(bridge: Path, gpu: str, database: Path | None, path: Path, inputs: Tensors) -> Contestant:
    library = Library(bridge, options.cpus(), database, "vulkan", gpu=gpu)
    runner = library.program(path, [aligned(tensor) for tensor in inputs])
    if strays := [plan.choice for plan in runner.plans if not plan.choice.startswith("vulkan.")]:
        raise RuntimeError(f"{strays[0]} is not on the GPU")
    return Contestant(runner.call, runner.run)


def _convert(path: Path, image: Array, stem: Path) -> Path:
    """By the program in the wheel, whose Python layer would import PyTorch."""
    program = next(file for file in importlib.metadata.files("pnnx") or [] if file.parts == ("pnnx", "pnnx"))
    stem.with_suffix(".onnx").symlink_to(path)
    shape = ",".join(map(str, image.shape))
    words = [str(program.locate()), f"{stem.name}.onnx", f"inputshape=[{shape}]", "fp16=0"]
    subprocess.run(words, cwd=stem.parent, capture_output=True, check=True)
    return stem


def _ncnn(stem: Path, gpu_name: str, image: Array) -> Contestant:
    os.dup2(1, 2)  # it lists the GPU's properties there
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.set_vulkan_device([ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())].index(gpu_name))
    if net.load_param(f"{stem}.ncnn.param") or net.load_model(f"{stem}.ncnn.bin") or not net.opt.use_vulkan_compute:
        raise RuntimeError("the model did not load on the GPU")
    feed = ncnn.Mat(np.ascontiguousarray(image[0])).clone()

    def call() -> Tensors:
        with net.create_extractor() as extractor:
            extractor.input("in0", feed)
            return [np.array(extractor.extract("out0")[1])[np.newaxis]]

    return Contestant(call, call, net)


def _race(settings: Settings, name: str, gpu: str, gpu_name: str) -> Row:
    model, folder, threads = TIMED_MODELS[name], settings.winnow.folder, options.cpus()
    path, inputs = model.locate(), model.make_inputs()
    tuning = tune(settings, name, threads, [*model.target(folder), "--family", "vulkan", "--gpu", gpu])
    load = partial(_winnow, paths.bridge(settings.winnow.path), gpu)
    entries = {
        "tuned": Entry(partial(load, tuning.database, path, inputs), MODEL_TOLERANCE),
        "untuned": Entry(partial(load, None, path, inputs), MODEL_TOLERANCE),
        "ncnn": Entry(partial(_ncnn, _convert(path, inputs[0], folder / name), gpu_name, inputs[0]), PEER_TOLERANCE),
    }
    return race_target(settings, name, threads, tuning, entries, expected_outputs(path, inputs))


def _cells(row: Row) -> list[str]:
    times = report.cells({name: us / 1e3 for name, us in row["median_us"].items()}, [*MODES, "ncnn"], "#.4g")
    return [row["name"], *report.ratio_cells(row, ["ncnn"]), *times, *report.cells(row, ["tune_seconds"], ".0f")]


def main() -> int:
    arguments = _arguments()
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        settings = Settings.of(arguments, Path(folder))
        gpu = options.find_gpu(settings.winnow, arguments.gpu)
        rows = [_race(settings, name, arguments.gpu, gpu["name"]) for name in arguments.models]
    peers = {"ncnn": importlib.metadata.version("ncnn")}
    results = options.describe_race(arguments) | {"gpu": gpu, "peers": peers, "models": rows}
    header = ["model", "ncnn", "tuned, ms", "untuned, ms", "ncnn, ms", "tuning, s"]
    lines = ["# GPU", "", report.gpu_line(gpu), report.method(results), "", report.LEGEND, ""]
    lines += [*report.table(header, map(_cells, rows)), *report.notes(rows)]
    print(json.dumps(results, indent=2) if arguments.json else "\n".join(lines))
    return int(any(mode in row["failures"] for row in rows for mode in MODES))


if __name__ == "__main__":
    sys.exit(main())
