"""What the conformance tests and the benchmark share: the command, the library, the models and the oracle."""

import os

# Otherwise ONNX Runtime and the hub's client report their use to their makers. Each reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
