"""Tunes models at batch 1 and at a larger batch, and compares their times per image.

Exit status: 1 if Winnow failed or gave wrong outputs.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from bench import contestants, options, report
from bench.contestants import Contestant
from bench.options import count, counts, names
from bench.race import Entry, run_race
from bench.suite import Row, Settings, tune
from testkit import paths
from testkit.graphs import input_options
from testkit.models import TIMED_MODELS, graph_inputs
from testkit.oracle import expected_outputs
from testkit.tensors import MODEL_TOLERANCE, Tensors

# Those whose graphs take any batch.
MODELS = ["resnet18", "resnet50", "mobilenet_v2", "minilm_16", "minilm_128", "yunet_dynamic", "magika"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run.sh batches", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--models", type=names(MODELS), default=MODELS, metavar="A,B", help=f"of {', '.join(MODELS)}; all by default")
    add("--batch", type=count, default=10, metavar="N", help="10 by default")
    add("--threads", type=counts, default=[1], metavar="N,N", help="1 by default")
    options.add_race_options(parser)
    parser.set_defaults(peers=[])
    return options.parse(parser)


def _with_any_batch(source: Path, target: Path) -> Path:
    proto = onnx.load(source)
    for port in [*graph_inputs(proto.graph), *proto.graph.output]:
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    del proto.graph.value_info[:]
    onnx.save(proto, target)
    return target


def _per_image(bridge: Path, threads: int, database: Path, path: Path, inputs: Tensors) -> Contestant:
    """Of a batch of copies. Its outputs are those of the last."""
    whole, batch = contestants.winnow_model(bridge, threads, database, path, inputs), len(inputs[0])

    def outputs() -> Tensors:
        return [tensor[-len(tensor) // batch :] for tensor in whole.outputs()]

    return dataclasses.replace(whole, outputs=outputs, share=1 / batch)


def _race(settings: Settings, name: str, batch: int, threads: int) -> Row:
    model, folder = TIMED_MODELS[name], settings.winnow.folder
    path, one = _with_any_batch(model.locate(), folder / f"{name}.onnx"), model.make_inputs()
    entries, failures = {}, {}
    for entrant, size in (("alone", 1), ("batched", batch)):
        inputs = [np.repeat(tensor, size, axis=0) for tensor in one]
        tuning = tune(settings, f"{name}-{size}", threads, [path, *input_options(folder, inputs)])
        load = partial(_per_image, paths.bridge(settings.winnow.path), threads, tuning.database, path, inputs)
        if tuning.failure:
            failures[entrant] = tuning.failure
        else:
            entries[entrant] = Entry(load, MODEL_TOLERANCE)
    race = run_race(entries, expected_outputs(model.locate(), one), threads, settings.rounds, settings.processes)
    return {
        "name": name,
        "threads": threads,
        "median_ms": {entrant: race.median(entrant) * 1e3 for entrant in race.seconds},
        "ratio": race.ratio("batched", "alone") if len(race.seconds) == 2 else None,
        "errors": race.errors,
        "failures": failures | race.failures,
    }


def _cells(row: Row) -> list[str]:
    times = report.cells(row["median_ms"], ["alone", "batched"], "#.4g")
    return [row["name"], str(row["threads"]), *times, *report.cells(row, ["ratio"], ".2f")]


def main() -> int:
    arguments = _arguments()
    present = [name for name in arguments.models if TIMED_MODELS[name].locate().is_file()]
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        settings = Settings.of(arguments, Path(folder))
        rows = [_race(settings, name, arguments.batch, threads) for threads in arguments.threads for name in present]
    results = options.describe_race(arguments) | {"batch": arguments.batch, "models": rows}
    header = ["model", "threads", "batch 1, ms", f"batch {arguments.batch}, ms per image", "the second over the first"]
    lines = ["# Batches", "", report.method(results), "", *report.table(header, map(_cells, rows)), *report.notes(rows)]
    print(json.dumps(results, indent=2) if arguments.json else "\n".join(lines))
    return int(any(row["failures"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
