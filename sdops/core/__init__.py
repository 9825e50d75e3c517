"""Errors, dtypes, shapes and seeds: what every other layer builds on."""
