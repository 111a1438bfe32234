"""Writes small TOSA graphs with Arm's serializer, and runs them on Arm's reference model."""

import contextlib
import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tosa_tools import tosa_serializer as serializer

from testkit.dtypes import DTYPES, DType, is_float, name_of
from testkit.library import Library, Runner, aligned
from testkit.tensors import Array, Tensors

REFERENCE_MODEL = Path(serializer.__file__).parents[1] / "bin/tosa_reference_model"

PROPAGATE, IGNORE = serializer.NanPropagationMode.PROPAGATE, serializer.NanPropagationMode.IGNORE


def code_of(dtype: str) -> Any:
    """The serializer's name for a dtype."""
    spelled = dtype.replace("i", "int") if dtype[0] == "i" else "fp" + dtype[1:] if dtype[0] == "f" else dtype
    return getattr(serializer.DType, spelled.upper())


TOSA_DTYPES = ("bool", "i4", "i8", "i16", "i32", "i48", "f16", "f32", "bf16", "f8e4m3", "f8e5m2")
_NAMES = {code_of(name): name for name in TOSA_DTYPES}


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Node:
    op: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Sequence[Any]


class Graph:
    """Nodes go to the main region, or within `body` to one of that name."""

    def __init__(self, minor: int = 0, **options: Any) -> None:
        self._writer = serializer.TosaSerializer("", targetMinor=minor, targetDraft=minor > 0, **options)
        self._block = self._writer.currRegion.currBasicBlock
        self._numbers = itertools.count()
        self.inputs: Tensors = []
        self.outputs: list[Tensor] = []
        self.nodes: list[Node] = []
        self.arguments: list[Tensor] = []  # one for each of the inputs
        self.known: dict[Tensor, Array] = {}  # the values of inputs and constants

    def tensor(self, dtype: str, shape: Sequence[int], name: str = "", **options: Any) -> Tensor:
        name = name or f"t{next(self._numbers)}"
        self._block.addTensor(name, list(shape), code_of(dtype), **options)
        return Tensor(name, dtype, tuple(shape))

    def argument(self, dtype: str, shape: Sequence[int]) -> Tensor:
        """An input of the current block."""
        tensor = self.tensor(dtype, shape)
        self._block.addInput(tensor.name)
        return tensor

    def input(self, values: Array) -> Tensor:
        self.inputs.append(values)
        self.arguments.append(self.argument(name_of(values.dtype), values.shape))
        self.known[self.arguments[-1]] = values
        return self.arguments[-1]

    def const(self, values: Array) -> Tensor:
        tensor = self.tensor(name_of(values.dtype), values.shape, data=values)
        self.known[tensor] = values
        self.add("const", [], [tensor])
        return tensor

    def shape(self, values: Sequence[int]) -> Tensor:
        tensor = Tensor(f"t{next(self._numbers)}", "i64", (len(values),))
        self.known[tensor] = np.array(values, np.int64)
        self._block.addShape(tensor.name, len(values), self.known[tensor])
        self.add("const_shape", [], [tensor])
        return tensor

    def add(self, op: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], *attributes: object) -> None:
        """The attributes are all of the op's, in the order of the schema."""
        code, table = getattr(serializer.Op, op.upper()), serializer.TosaSerializerAttribute()
        table.setAttribute(code, *attributes)
        self.nodes.append(Node(op, inputs, outputs, attributes))
        self._block.addOperator(code, [t.name for t in inputs], [t.name for t in outputs], table)

    def op(self, op: str, inputs: Sequence[Tensor], dtype: str, shape: Sequence[int], *attributes: object) -> Tensor:
        """A node with one output."""
        result = self.tensor(dtype, shape)
        self.add(op, inputs, [result], *attributes)
        return result

    def like(self, op: str, inputs: Sequence[Tensor], *attributes: object) -> Tensor:
        """A node whose output is like its first input."""
        return self.op(op, inputs, inputs[0].dtype, inputs[0].shape, *attributes)

    def give(self, *tensors: Tensor) -> None:
        """Makes these outputs of the current block."""
        for tensor in tensors:
            self._block.addOutput(tensor.name)
        self.outputs += tensors if self._block.name == "main" else []

    @contextlib.contextmanager
    def body(self, name: str, *, own_region: bool = True) -> Iterator[None]:
        outer = self._writer.currRegion, self._block
        if own_region:
            self._writer.startRegion(name)
        self._writer.currRegion.addBasicBlock(name)
        self._block = self._writer.currRegion.currBasicBlock
        yield
        self._writer.currRegion, self._block = outer

    def serialize(self) -> bytes:
        return bytes(self._writer.serialize())

    def save(self, folder: Path) -> Path:
        return save(self.serialize(), folder)

    def program(self, library: Library, folder: Path) -> Runner:
        return library.program(self.save(folder), [aligned(tensor) for tensor in self.inputs])

    def expected(self, folder: Path, *, precise: bool = False) -> Tensors:
        return run_reference(self.save(folder), self.inputs, folder, precise=precise)


def save(model: bytes, folder: Path) -> Path:
    """Each call writes a new file, since one that is open must not change."""
    handle, name = tempfile.mkstemp(".tosa", dir=folder)
    with os.fdopen(handle, "wb") as file:
        file.write(model)
    return Path(name)


def main_block(model: Path) -> Any:
    reader = serializer.TosaSerializer("")
    reader.loadTosaFlatbuffer(str(model))
    return reader.regions[0].basicBlocks[0]


def random_inputs(model: Path) -> Tensors:
    """Normal values, which for i8 have a deviation of 30."""
    block, random = main_block(model), np.random.default_rng(0)
    declared = [
        (block.getTensorByName(name).shape, DTYPES[_NAMES[block.getTensorByName(name).dtype]]) for name in block.inputs
    ]
    return [
        (random.standard_normal(shape) * (1 if is_float(dtype) else 30)).clip(-128, 127).astype(dtype)
        for shape, dtype in declared
    ]


def run_reference(model: Path, inputs: Tensors, folder: Path, *, precise: bool = False) -> Tensors:
    """With `precise`, floats are computed and given in f64. The model's Python binding lacks that, and most dtypes."""
    block = main_block(model)
    work = Path(tempfile.mkdtemp(dir=folder))
    test: dict[str, Any] = {
        "tosa_file": os.path.relpath(model.resolve(), work.resolve()),
        "ifm_name": list(block.inputs),
        "ofm_name": list(block.outputs),
        "ifm_file": [f"input_{index}.npy" for index in range(len(inputs))],
        "ofm_file": [f"output_{index}.npy" for index in range(len(block.outputs))],
    }
    for name, tensor in zip(test["ifm_file"], inputs, strict=True):
        np.save(work / name, _stored(tensor))
    (work / "test.json").write_text(json.dumps(test))
    words = [str(REFERENCE_MODEL), "--test_desc", str(work / "test.json"), "--precise_mode", str(int(precise))]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ValueError(result.stdout + result.stderr)
    dtypes = [DTYPES[_NAMES[block.getTensorByName(name).dtype]] for name in test["ofm_name"]]
    outputs = [np.load(work / name) for name in test["ofm_file"]]
    return [_adopted(tensor, dtype, precise) for tensor, dtype in zip(outputs, dtypes, strict=True)]


def _stored(tensor: Array) -> Array:
    """As the reference model wants it in a .npy file."""
    name = name_of(tensor.dtype)
    if name in ("i4", "i48"):
        return np.array(tensor.tolist(), np.int8 if name == "i4" else np.int64)
    return tensor.view(np.uint8) if name == "f8e5m2" else tensor


def _adopted(tensor: Array, dtype: DType, precise: bool) -> Array:
    if precise and is_float(dtype):
        return tensor
    return tensor.view(dtype) if is_float(dtype) else tensor.astype(dtype)
