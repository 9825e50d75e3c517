"""Scripts that maintain the generated files. Run one as `python -m tools.NAME`."""
