"""Saving a kernel the copy of a batch of matrices that is transposed or broadcast."""

from sdops.core.arrays import Array


def as_stored(x: Array) -> tuple[Array, bool]:
    """Returns the view of `x` that needs least copying, and whether its matrices are transposed.

    A batch axis along which `x` is broadcast is left with a size of 1.
    """
    if x.flags.c_contiguous or x.ndim < 2:
        return x, False
    x = x[tuple(slice(None if stride else 1) for stride in x.strides[:-2])]
    is_transposed = not x.flags.c_contiguous and x.strides[-2] == x.itemsize
    return x.mT if is_transposed else x, is_transposed
