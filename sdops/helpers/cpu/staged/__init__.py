"""Kernels for the ops of neural networks, which run many in a row without returning to Python.

A lowering turns one call, on Views of known shapes, into stages of a Program. The threads then go
through all the stages together, and so are woken once for a whole network.
"""

from sdops.helpers.cpu.staged import data_movement, pointwise, products, rows, windows

# Importing them registers their lowerings.
__all__ = ["data_movement", "pointwise", "products", "rows", "windows"]
