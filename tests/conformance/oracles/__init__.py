"""What each op should compute, by NumPy or PyTorch. An oracle yields problems of one dtype with their results."""

import importlib
import pkgutil

from oracles.case import Oracle

ORACLES: dict[str, Oracle] = {
    op: oracle
    for module in pkgutil.iter_modules(__path__)
    for op, oracle in getattr(importlib.import_module(f"oracles.{module.name}"), "ORACLES", {}).items()
}
