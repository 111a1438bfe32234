"""The benchmarks of the tuner itself. Each part is a module with `measure` and `markdown`."""
