"""CPU kernels for neural network ops, which run many ops in a row without returning to Python.

`sdops.helpers.common.staged` explains lowerings, stages and programs. Here a stage is split into
*units* of work that threads claim. The threads go through a program's stages together, so they are
woken once for a whole network.
"""

from sdops.helpers.cpu.staged import (
    convolution,
    dynamic_quantization,
    integer_products,
    losses,
    nbits_products,
    pointwise,
    pooling_gradients,
    products,
    reductions,
    resizing,
    rows,
    scans,
    scatters,
    transposed_convolution,
    trees,
    weight_gradients,
    windows,
)

# Importing them registers their lowerings.
__all__ = [
    "convolution",
    "dynamic_quantization",
    "integer_products",
    "losses",
    "nbits_products",
    "pointwise",
    "pooling_gradients",
    "products",
    "reductions",
    "resizing",
    "rows",
    "scans",
    "scatters",
    "transposed_convolution",
    "trees",
    "weight_gradients",
    "windows",
]
