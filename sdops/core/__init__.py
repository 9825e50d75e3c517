"""Errors, dtypes, shapes and seeds, which every other package of sdops builds on."""
