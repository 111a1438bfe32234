"""Walks the tables of what Winnow must cover: a row is met by problems that give the right answer in each family."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from testkit import paths
from testkit.dtypes import DType, is_float, numbers
from testkit.library import Library, Runner, aligned
from testkit.problems import assert_matches, problem_text
from testkit.tensors import Array

CPU_FAMILIES = ("portable", "simd", "openmp")

# These compute nothing. Their plans are made of copies, and a copy of scattered elements gains nothing from vectors.
MOVEMENT = {"concat", "copy", "fill", "from_blocks", "indexed_copy", "slice", "to_blocks", "transpose"}


def table(name: str) -> list[dict[str, str]]:
    """The rows of a table; none where the shared folder is missing."""
    path = paths.SHARED / "coverage" / name
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t")) if path.exists() else []


@dataclass(frozen=True)
class Job:
    op: str
    inputs: Sequence[Array | None]
    expected: Sequence[Array]
    attributes: Mapping[str, object] = field(default_factory=dict)
    ulps: float = 0  # as assert_matches takes them
    scale: Array | float = 0
    constants: bool = False  # the inputs after the first


@contextmanager
def family_libraries(winnow_path: Path) -> Iterator[dict[str, Library]]:
    with ExitStack() as stack, np.errstate(all="ignore"):
        yield {
            family: stack.enter_context(
                Library(paths.bridge(winnow_path), 2 if family == "openmp" else 1, family=family)
            )
            for family in CPU_FAMILIES
        }


def check_job(library: Library, job: Job, choice_start: str, halved: bool = False) -> Runner:
    """With `halved`, the factors may have been rounded to f16."""
    inputs = [aligned(x) if x is not None and x.flags.c_contiguous else x for x in job.inputs]
    text = problem_text(job.op, inputs, job.attributes, job.constants)
    runner = library.plan(text, inputs)
    choice = runner.plans[0].choice
    assert choice.startswith(choice_start), f"{text} has no {choice_start} variant, and ran {choice}"
    for result, expected in zip(runner.run(), job.expected, strict=True):
        assert_matches(result, expected, f"{text} by {choice}", job.ulps * (2**9 if halved else 1), job.scale)
    return runner


def check(libraries: Mapping[str, Library], job: Job) -> None:
    for family, library in libraries.items():
        check_job(library, job, "" if job.op in MOVEMENT else family)


def to_torch(tensor: Array) -> Any:
    import torch

    if tensor.dtype.name == "bfloat16":
        return torch.tensor(tensor.astype(np.float32)).bfloat16()
    return torch.tensor(tensor.copy())


def from_torch(tensor: Any) -> Array:
    name = str(tensor.dtype).removeprefix("torch.")
    return np.asarray((tensor.float() if name == "bfloat16" else tensor).numpy()).astype(name, order="C")


def in_f64(tensor: Array) -> Any:
    """For PyTorch: floats are widened, so that the oracle's own rounding does not count."""
    return to_torch(numbers(tensor))


def rounded(tensor: Any, dtype: DType) -> Array:
    """A result of PyTorch's or NumPy's, with floats rounded to a dtype."""
    result = np.asarray(tensor, order="C")
    return result.astype(dtype) if is_float(result.dtype) else result
