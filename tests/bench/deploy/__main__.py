"""Measures what a deployed program pays: calls, loading, memory and size."""

import argparse
import json
import multiprocessing
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

from bench import options, report
from bench.deploy import calls, loading
from testkit import paths, programs
from testkit.command import Winnow
from testkit.models import TIMED_MODELS

KEYWORD_SPOTTER = paths.SHARED / "models/tflite/kws_ref_model.tflite"
PARTS = ["calls", "loading", "sizes"]


def _cache_hits(bridge: Path, libraries: Path) -> dict[str, float]:
    """In a process that loads oneDNN's own C++ library, and gives it one thread."""
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(libraries), OMP_NUM_THREADS="1"):
        pool = multiprocessing.get_context("spawn").Pool(1)
    with pool:
        return pool.apply(calls.cache_hits, (bridge, libraries))


def _loading(winnow: Winnow, budget: str) -> dict[str, float]:
    model, database = TIMED_MODELS["resnet18"], winnow.folder / "resnet18.db"
    path, inputs = model.locate(), model.make_inputs()
    winnow("tune", path, "--threads", 1, "--db", database, "--budget", budget)
    ours, weights = partial(loading.winnow, paths.bridge(winnow.path), path, inputs), path.stat().st_size
    limit = int(weights * 1.1)
    return {"ResNet-18: weights, MiB": weights / 2**20} | loading.measure(
        {
            "ONNX Runtime": partial(loading.onnxruntime, path, inputs),
            "untuned": partial(ours, None, 0),
            "tuned": partial(ours, database, 0),
            "tuned, with a limit of 1.1 times the weights": partial(ours, database, limit),
        }
    )


def _sizes(winnow: Winnow) -> dict[str, float]:
    library = programs.libraries(winnow.path) / "libwinnow.so"
    found = {"`libwinnow.so`, stripped, MB": programs.stripped_size(library, winnow.folder) / 1e6}
    if KEYWORD_SPOTTER.is_file():
        winnow("tune", KEYWORD_SPOTTER, "--threads", 1)
        winnow("export", KEYWORD_SPOTTER, "-o", "table.c", "--only-used")
        program = programs.with_built_in_table(winnow, "table.c")
        sizes = programs.section_sizes(program)
        found |= {f"keyword spotter: `{name}`, kB": sizes[name] / 1e3 for name in (".text", ".rodata", ".eh_frame")}
        found["keyword spotter: the stripped program, kB"] = programs.stripped_size(program, winnow.folder) / 1e3
    return found


def main() -> None:
    parser = argparse.ArgumentParser("tests/bench/run.sh deploy", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "--parts",
        type=options.names(PARTS),
        default=PARTS,
        metavar="A,B",
        help=f"of {', '.join(PARTS)}; all by default",
    )
    add("--libraries", type=Path, metavar="DIR", help="the folder of oneDNN 3; conda-forge's by default")
    add("--budget", default="2m", metavar="TIME", help="passed to winnow tune; 2m by default")
    parser.set_defaults(threads=[1])
    arguments = options.parse(parser)
    bridge = paths.bridge(arguments.program)
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory(prefix="winnow-bench-") as folder:
        winnow = Winnow(arguments.program, Path(folder))
        if "calls" in arguments.parts:
            figures |= calls.plan_overheads(bridge) | _cache_hits(bridge, arguments.libraries)
            figures |= calls.table_opening(bridge, winnow.folder)
        if "loading" in arguments.parts:
            figures |= _loading(winnow, arguments.budget)
        if "sizes" in arguments.parts:
            figures |= _sizes(winnow)
    rows = [[name, f"{value:.3g}"] for name, value in figures.items()]
    print(json.dumps(figures, indent=2) if arguments.json else "\n".join(report.table([options.cpu_name(), ""], rows)))


if __name__ == "__main__":
    main()
