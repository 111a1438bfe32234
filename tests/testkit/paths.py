"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Other people's models and data, which are never copied into the project. The folder may be missing.
SHARED = ROOT.parent / "shared"

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "winnow"


def program() -> Path:
    """The winnow command under test."""
    return Path(os.environ.get("WINNOW") or ROOT / "build/bin/winnow").absolute()


def bridge(command: Path) -> Path:
    """The shared object from the same build as a winnow command."""
    return command.parents[1] / "lib/libwinnow-bridge.so"
