"""What the platforms' backends share: formulas, and the lowerings that need no kernel of their own.

A *lowering* turns one call with known shapes into *stages*, each of which is one kernel launch. A
*program* is a list of stages that runs as one call. A *formula* is a chain of elementwise ops. An
*epilogue* is a formula that a stage applies to its results before it stores them.
"""

from sdops.helpers.common.staged import creation, data_movement, indexing, normalization

# Importing them registers their lowerings.
__all__ = ["creation", "data_movement", "indexing", "normalization"]
