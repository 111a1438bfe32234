"""The time and memory from a model's file to its first result, each in a fresh process."""

import multiprocessing
import random
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from testkit.library import Library, aligned
from testkit.tensors import Tensors

ROUNDS = 15

# Readies a runtime, and returns what loads the model, which returns what runs it.
Loader = Callable[[], Callable[[], Callable[[], object]]]


def winnow(
    bridge: Path, path: Path, inputs: Tensors, database: Path | None, limit: int
) -> Callable[[], Callable[[], object]]:
    buffers = list(map(aligned, inputs))
    Library(bridge)
    return lambda: Library(bridge, 1, database, max_memory=limit).program(path, buffers).run


def onnxruntime(path: Path, inputs: Tensors) -> Callable[[], Callable[[], object]]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1

    def load() -> Callable[[], object]:
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        feeds = {port.name: tensor for port, tensor in zip(session.get_inputs(), inputs, strict=True)}
        return lambda: session.run(None, feeds)

    return load


def _mebibytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def _once(loader: Loader) -> tuple[float, float]:
    load = loader()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from what is resident
    before, start = _mebibytes("VmRSS"), time.perf_counter()
    run = load()
    seconds = time.perf_counter() - start
    run()
    return seconds * 1e3, _mebibytes("VmHWM") - before


def measure(loaders: Mapping[str, Loader]) -> dict[str, float]:
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in loaders}
    for _ in range(ROUNDS):
        for name, loader in random.sample(list(loaders.items()), len(loaders)):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                samples[name].append(pool.apply(_once, (loader,)))
    found = {}
    for name, values in samples.items():
        times, peaks = zip(*values, strict=True)
        found[f"ResNet-18, {name}: loading, ms"] = statistics.median(times)
        found[f"ResNet-18, {name}: loading at best, ms"] = min(times)
        found[f"ResNet-18, {name}: peak, MiB"] = statistics.median(peaks)
    return found
