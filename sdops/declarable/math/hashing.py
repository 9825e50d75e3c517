"""Hashes of arrays."""

from sdops.core import dtypes
from sdops.core.spec import Spec
from sdops.registry.annotations import Real
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait


@traits(Trait.DTYPE_SENSITIVE)
@declare
def hashcode(x: Real) -> Spec:
    """An int64 hash of the elements of `x` in row-major order. Its shape plays no part.

    Each element becomes an integer v: an integer's value, a float64's bits, or another float's
    float32 bits as a signed integer. Each block of 32 is hashed by `r = 31 * r + v`, which starts
    from r = 1 and wraps. The blocks' hashes are hashed in the same way until one is left. An empty
    x gives 1. The hash is not cryptographic.
    """
    return Spec((), dtypes.INT64)
