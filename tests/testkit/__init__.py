"""What the conformance tests and the benchmark share: the command, the library, the models and the oracle."""
