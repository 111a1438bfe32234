"""The models on which Winnow is checked and timed. Each is made or fetched on first use, and cached."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from testkit import paths
from testkit.tensors import Tensors

SHARED_MODELS = paths.SHARED / "models/onnx"


@dataclass(frozen=True)
class Model:
    """A model file with one set of inputs."""

    name: str
    locate: Callable[[], Path]
    make_inputs: Callable[[], Tensors]
    dims: Mapping[str, int] = field(default_factory=dict)  # the symbolic dimensions, as those inputs bind them
    shared: bool = False  # it lies in the shared folder, which may be missing

    @property
    def dim_options(self) -> list[str]:
        return [word for name, size in self.dims.items() for word in ("--dim", f"{name}={size}")]


def graph_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def stored_tensors(data_set: Path, kind: str) -> Tensors:
    """The "input" or "output" tensors in a test_data_set_N folder."""
    count = len(list(data_set.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(data_set / f"{kind}_{index}.pb")) for index in range(count)]


def _script(name: str, argument: str) -> Path:
    words = [str(paths.ROOT / "scripts" / name), argument]
    return Path(subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.rstrip("\n"))


def _export(name: str) -> Path:
    recipe = [paths.ROOT / "tests/testkit/export.py", paths.ROOT / "tests/requirements/export.txt"]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in recipe)).hexdigest()[:12]
    path = paths.CACHE / "exported" / f"{name}-{digest}.onnx"
    if not path.is_file():
        python = _script("venv.sh", "export") / "bin/python"
        print(f"Exporting {name}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            words = [str(python), "-m", "testkit.export", name, str(partial.absolute())]
            subprocess.run(words, cwd=paths.ROOT / "tests", stdout=subprocess.DEVNULL, check=True)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def _classifier(name: str, source: str) -> Model:
    def image() -> Tensors:
        return [np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)]

    return Model(name, lambda: _export(source), image)


def _minilm(tokens: int) -> Model:
    def sentence() -> Tensors:
        position = np.arange(tokens).reshape(1, tokens)
        words = np.random.default_rng(0).integers(1000, 30000, (1, tokens))
        attended = position < tokens - tokens // 8  # the rest is padding, so the mask has work to do
        second_segment = position >= tokens // 2
        return [tensor.astype(np.int64) for tensor in (words, attended, second_segment)]

    dims = {"batch_size": 1, "sequence_length": tokens}
    return Model(f"minilm_{tokens}", lambda: _script("download.sh", "Xenova/all-MiniLM-L6-v2"), sentence, dims)


def _shared(name: str, dims: Mapping[str, int], make_inputs: Callable[[], Tensors] | None = None) -> Model:
    def first_stored() -> Tensors:
        return stored_tensors(SHARED_MODELS / name / "test_data_set_0", "input")

    return Model(name, lambda: SHARED_MODELS / name / "model.onnx", make_inputs or first_stored, dims, shared=True)


def _pixels_320() -> Tensors:
    return [np.random.default_rng(0).integers(0, 256, (1, 3, 320, 320)).astype(np.float32)]


MODELS = {
    model.name: model
    for model in (
        _classifier("resnet18", "resnet18.a1_in1k"),
        _classifier("resnet50", "resnet50.a1_in1k"),
        _classifier("mobilenet_v2", "mobilenet_v2"),
        _minilm(16),
        _minilm(128),
        _shared("mnist", {}),
        _shared("ultraface", {}),
        _shared("vittrack", {}),
        _shared("yunet_dynamic", {"batch": 1, "height": 320, "width": 320}, _pixels_320),
        _shared("magika", {"unk__214": 1}),
    )
}
