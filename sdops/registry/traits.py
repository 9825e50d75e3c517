"""What an op declares about itself, for shape inference, the passes and the kernels to rely on."""

from enum import Flag, auto


class Trait(Flag):
    """A fact about an op. Give it with the decorator `catalog.traits`, and test it with `in`."""

    NONE = 0
    # It computes nothing. Each output element is a copy of an element of an input, or padding.
    MOVES = auto()
    _STRIDED = auto()
    # Each output can be a strided view of the first input.
    VIEW = MOVES | _STRIDED
    # If the output has the first input's shape and dtype, it is equal to that input.
    NO_OP_IF_SAME_SPEC = auto()
    _PASSES_THROUGH = auto()
    # The outputs are the inputs.
    IDENTITY = MOVES | _PASSES_THROUGH
    # The result depends on the inputs' shapes and dtypes, and not on their elements.
    READS_ONLY_SHAPES = auto()
    # The result depends on the bits or the range of a float dtype, so float32 cannot stand in for
    # a 16-bit float.
    DTYPE_SENSITIVE = auto()
    # It converts floats to the argument `dtype`, and need not round them to 16 bits.
    CHANGES_PRECISION = auto()
