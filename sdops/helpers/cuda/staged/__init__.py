"""The CUDA kernels that graphs compile to, which also serve single calls of the same ops.

`sdops.helpers.common.staged` explains lowerings, stages and programs. Here a stage is a call of
cuBLAS, or the launch of a kernel whose source is generated. That source depends on dtypes, ranks
and formulas, and never on a size.
"""

from sdops.helpers.cuda.staged import convolution, pooling, products, reductions, rows

# Importing them registers their lowerings.
__all__ = ["convolution", "pooling", "products", "reductions", "rows"]
