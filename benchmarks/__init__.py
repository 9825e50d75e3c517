"""Times sdops beside other libraries. `python -m benchmarks --help` has the options."""
