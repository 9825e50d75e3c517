"""The `random_crop` op."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import flattened
from sdops.declarable.random._parameters import SEED_HINTS
from sdops.registry.annotations import IntValue, Seed
from sdops.registry.catalog import argument_hints, numbered_form
from sdops.registry.composite import composite


def _require_fit(x: Tensor, shape: Tensor) -> None:
    """Raises if a block of this shape is known not to fit in `x`."""
    sizes = shapes.shape_value("shape", shape.spec)
    if sizes is None or x.shape is None:
        return
    got = f"got {format_shape(sizes)} for x of shape {format_shape(x.shape)}"
    if len(sizes) != len(x.shape):
        raise InvalidValueError(f"shape needs a size for each axis of x, {got}")
    for size, length in zip(sizes, x.shape, strict=True):
        if size is not None and length is not None and size > length:
            raise InvalidValueError(f"shape must fit in x, {got}")


@argument_hints(size="use 'shape'", **SEED_HINTS)
@composite(random=True, i_args=["seed"])
def random_crop(
    op: Emit, x: Spec, shape: IntValue, *, seed: Seed | None = None, offset: int = 0
) -> Any:
    """A block of `x` with this `shape`, at a position that is uniformly random along every axis.

    `shape` has a size for each axis. To keep an axis whole, give its full size. All the members of
    a batch are cropped at the same position.
    """
    _require_fit(x, shape)
    room = op("shape_of", x) - op("cast", shape, dtype=dtypes.INT64)
    begin = op("random_integers", [], 0, room, seed=seed, offset=offset)
    return op("slice", x, begin, shape)


@numbered_form(random_crop, **random_crop.numbered)
def _crop_by_number(op: Emit, x: Tensor, shape: Tensor) -> Any:
    """`shape` may have any rank."""
    return op("random_crop", x, flattened(op, shape))
