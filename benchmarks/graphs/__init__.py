"""The benchmark of the executor."""
