"""Winnow's plan for one problem."""

from pathlib import Path

from bench.contestants import Contestant
from bench.ops.repeated import repeated
from testkit.library import Library, aligned
from testkit.tensors import Tensors


def load(bridge: Path, database: Path | None, text: str, inputs: Tensors) -> Contestant:
    runner = Library(bridge, 1, database).plan(text, [aligned(tensor) for tensor in inputs])
    return repeated(bridge, runner.call.func, runner.call.args, runner.run, runner)
