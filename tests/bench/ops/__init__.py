"""Single ops against oneDNN and OpenBLAS."""
