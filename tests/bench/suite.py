"""What is raced: tunes a model or an op, and enters Winnow and its rivals."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench import contestants
from bench.race import Entry, Race, run_race
from testkit import paths
from testkit.command import CommandError, Winnow
from testkit.models import Model, graph_inputs
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE, Tensors

Row = dict[str, Any]  # as --json prints it

MODES = ("tuned", "untuned")

# Peers may use coarser approximations than Winnow allows itself. The report says where they do.
PEER_TOLERANCE = 1e-2

# M, N and K, by the name that --models takes.
MATMULS = {"matmul": (128, 1536, 384)}


@dataclass(frozen=True)
class Settings:
    winnow: Winnow  # its folder is for scratch files
    peers: Sequence[str]
    rounds: int
    processes: int
    database: Path | None  # None tunes each row from nothing
    tune: bool
    budget: str | None


@dataclass(frozen=True)
class Tuning:
    database: Path
    seconds: float | None = None
    failure: str | None = None


def _tune(settings: Settings, name: str, threads: int, target: Sequence[object]) -> Tuning:
    database = settings.database or settings.winnow.folder / f"{name}-{threads}.db"
    if not settings.tune:
        return Tuning(database)
    print(f"{name}, {threads} thread(s): tuning", file=sys.stderr)
    budget = ["--budget", settings.budget] if settings.budget else []
    start = time.perf_counter()
    try:
        settings.winnow("tune", *target, "--threads", threads, "--db", database, *budget, timeout=None)
    except CommandError as error:
        return Tuning(database, failure=str(error))
    return Tuning(database, time.perf_counter() - start)


def _race(
    settings: Settings, name: str, threads: int, tuning: Tuning, entries: dict[str, Entry], expected: Tensors
) -> tuple[Race, Row]:
    print(f"{name}, {threads} thread(s): timing", file=sys.stderr)
    if tuning.failure:
        del entries["tuned"]
    race = run_race(entries, expected, threads, settings.rounds, settings.processes)
    if tuning.failure:
        race.drop("tuned", tuning.failure)
    medians = {entrant: race.median(entrant) * 1e6 for entrant in race.seconds}
    row = {"name": name, "threads": threads, "tune_seconds": tuning.seconds, "median_us": medians}
    return race, row | {"errors": race.errors, "failures": race.failures}


def _peer_task(model: Model, inputs: Tensors, expected: Tensors, threads: int, folder: Path) -> contestants.PeerTask:
    proto = onnx.load(model.locate())
    ports = graph_inputs(proto.graph)
    if all(node.op_type != "If" for node in proto.graph.node):  # a branch that is not taken may refuse these sizes
        for port, tensor in zip([*ports, *proto.graph.output], [*inputs, *expected], strict=True):
            for dim, size in zip(port.type.tensor_type.shape.dim, tensor.shape, strict=True):
                dim.dim_value = size
    if proto.ir_version >= 4:  # a weight that is listed as an input may be replaced, so peers would not fold it
        del proto.graph.input[:]
        proto.graph.input.extend(ports)
    path = folder / f"{model.name}.onnx"
    onnx.save(proto, path)
    return contestants.PeerTask(
        path,
        {port.name: tensor for port, tensor in zip(ports, inputs, strict=True)},
        {port.name: tensor for port, tensor in zip(proto.graph.output, expected, strict=True)},
        threads,
    )


def race_model(settings: Settings, model: Model, threads: int) -> Row:
    """The ratios are each peer's time divided by Winnow's."""
    path, inputs = model.locate(), model.make_inputs()
    expected = expected_outputs(path, inputs)
    tuning = _tune(settings, model.name, threads, model.target(settings.winnow.folder))
    load = partial(contestants.winnow_model, paths.bridge(settings.winnow.path), threads)
    entries = {
        "tuned": Entry(partial(load, tuning.database, path, inputs), MODEL_TOLERANCE),
        "untuned": Entry(partial(load, None, path, inputs), MODEL_TOLERANCE),
    }
    task = _peer_task(model, inputs, expected, threads, settings.winnow.folder)
    entries |= {peer: Entry(partial(contestants.PEERS[peer].load, task), PEER_TOLERANCE) for peer in settings.peers}
    race, row = _race(settings, model.name, threads, tuning, entries, expected)

    row["ratios"] = {}
    for mode in MODES:
        ratios = {peer: race.ratio(peer, mode) for peer in settings.peers if {peer, mode} <= race.seconds.keys()}
        row["ratios"][mode] = ratios | ({"fastest": min(ratios.values())} if ratios else {})
    return row


def race_matmul(settings: Settings, name: str) -> Row:
    """On one thread, against the same count of operations done at the core's peak rate."""
    m, n, k = MATMULS[name]
    text = f"matmul f32[{m},{k}] f32[{k},{n}]:const"
    random = np.random.default_rng(0)
    inputs = [random.standard_normal((m, k), np.float32), random.standard_normal((k, n), np.float32)]
    expected = [np.matmul(*inputs, dtype=np.float64).astype(np.float32)]
    operations = 2.0 * m * n * k
    tuning = _tune(settings, name, 1, [text])
    bridge = paths.bridge(settings.winnow.path)
    entries = {
        "tuned": Entry(partial(contestants.winnow_problem, bridge, tuning.database, text, inputs), MODEL_TOLERANCE),
        "untuned": Entry(partial(contestants.winnow_problem, bridge, None, text, inputs), MODEL_TOLERANCE),
        "peak": Entry(partial(contestants.peak, bridge, operations), None),
    }
    race, row = _race(settings, name, 1, tuning, entries, expected)
    return row | {
        "problem": text,
        "gflops": {entrant: operations / race.median(entrant) / 1e9 for entrant in race.seconds},
        "share_of_peak": {mode: race.ratio("peak", mode) for mode in MODES if {"peak", mode} <= race.seconds.keys()},
    }
