"""Tunes models on this device, and runs them on NumPy arrays with the kernels that won."""

from winnow._command import export, tune
from winnow._library import Error, version
from winnow._model import Model, Program, TableStatus, TensorInfo

__all__ = ["Error", "Model", "Program", "TableStatus", "TensorInfo", "export", "tune"]
__version__: str = version()
