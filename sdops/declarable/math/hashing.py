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

    An integer counts by its value, a float64 by its bits, and another float by its float32 bits as
    a signed integer. Blocks of 32 are each folded from r = 1 by `r = 31 * r + v`, which wraps, and
    so are the blocks' results until one is left. An empty x gives 1. It is not cryptographic.
    """
    return Spec((), dtypes.INT64)
