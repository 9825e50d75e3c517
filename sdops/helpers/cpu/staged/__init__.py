"""CPU kernels for neural network ops, which run many ops in a row without returning to Python.

A *lowering* turns one call with known shapes into *stages*. A stage is one kernel launch, split
into *units* of work that threads claim. A *program* is a list of stages that the threads go through
together, so they are woken once for a whole network. An *epilogue* is a formula of elementwise ops
that a stage applies to its results before it stores them.
"""

from sdops.helpers.cpu.staged import (
    convolution,
    creation,
    data_movement,
    indexing,
    normalization,
    pointwise,
    products,
    reductions,
    resizing,
    rows,
    scans,
    transposed_convolution,
    windows,
)

# Importing them registers their lowerings.
__all__ = [
    "convolution",
    "creation",
    "data_movement",
    "indexing",
    "normalization",
    "pointwise",
    "products",
    "reductions",
    "resizing",
    "rows",
    "scans",
    "transposed_convolution",
    "windows",
]
