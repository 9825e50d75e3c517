"""The op that marks an array as a list of dicts."""

from typing import Annotated, Any

from sdops.core import dtypes
from sdops.registry.annotations import Input
from sdops.registry.composite import composite


@composite
def zip_map(
    op: Any,
    x: Annotated[Any, Input(dtypes.REALS)],
    keys: Annotated[Any, Input(("int64", *dtypes.STRINGS), group=None)],
) -> Any:
    """`x` itself, which has a column for each of `keys`.

    If `keys` is a constant, a graph's run gives this result as a list with a dict for each row.
    Other nodes read it as the array.
    """
    return op("identity", x)
