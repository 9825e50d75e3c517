"""The gradient rule that all scatter ops share, built on the gather that matches each scatter."""

from collections.abc import Callable

from sdops.declarable._gradients import Emit, Tensor, flat, places, shaped_like

# The segment reduction that matches each way of combining updates.
_REDUCTIONS = {"mul": "prod", "div": "prod", "max": "max", "min": "min"}


def shaped_like_updates(op: Emit, gathered: Tensor, updates: Tensor) -> Tensor:
    """Reshape the values that a gather read, one for each update, to the shape of `updates`.

    The values are first cut to the number of updates, because empty `updates` need not have a shape
    that matches the indices.
    """
    count = flat(op, op("size", updates))
    return shaped_like(op, op("slice", flat(op, gathered), [0], count), updates)


def scatter_gradients(
    op: Emit, how: str, grad: Tensor, ref: Tensor, updates: Tensor, read: Callable[..., Tensor]
) -> tuple[Tensor, None, Tensor]:
    """Returns a scatter's gradients with respect to `ref`, the indices (None) and `updates`.

    `how` is the scatter's `Combination`. `read` takes an array shaped like `ref` and gathers the
    element that each update is applied to, or 0 for an update that is skipped.
    """
    if how in ("add", "sub"):
        gathered = shaped_like_updates(op, read(grad), updates)
        return grad, None, gathered if how == "add" else -gathered

    # Treat the scatter as a segment reduction, in which each segment is one element of ref followed
    # by the updates to that element.
    sizes = [op("size", each) for each in (ref, updates)]
    numbers = places(op, ref)
    ids = (
        op("concat", flat(op, numbers), flat(op, shaped_like_updates(op, read(numbers), updates)))
        - 1
    )
    if how == "update":
        last = op("unsorted_segment_max", places(op, ids, 0), ids, sizes[0])
        shares = op("unsorted_segment_sum", flat(op, grad), last, op("size", ids))
    else:
        terms = op("concat", flat(op, ref), flat(op, 1 / updates if how == "div" else updates))
        shares, _ = op(f"unsorted_segment_{_REDUCTIONS[how]}_bp", terms, ids, flat(op, grad))
    parts = op("split_v", shares, op("stack", *sizes))
    by_ref, by_updates = map(shaped_like, (op, op), parts, (ref, updates))
    return by_ref, None, -by_updates / updates / updates if how == "div" else by_updates
