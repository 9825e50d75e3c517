"""The gradients of every scatter, from the gather that reads what it writes."""

from collections.abc import Callable

from sdops.declarable._gradients import Emit, Tensor, flat, places, shaped_like

_REDUCTIONS = {"mul": "prod", "div": "prod", "max": "max", "min": "min"}


def as_updates(op: Emit, met: Tensor, updates: Tensor) -> Tensor:
    """What a gather read for each update. With none, their shape need not fit the indices'."""
    count = flat(op, op("size", updates))
    return shaped_like(op, op("slice", flat(op, met), [0], count), updates)


def scatter_gradients(
    op: Emit, how: str, grad: Tensor, ref: Tensor, updates: Tensor, read: Callable[..., Tensor]
) -> tuple[Tensor, None, Tensor]:
    """Those of `ref`, the indices and `updates`.

    `read` gathers from an array like `ref` what each update meets, or 0 for one that is skipped.
    """
    if how in ("add", "sub"):
        met = as_updates(op, read(grad), updates)
        return grad, None, met if how == "add" else -met

    # Each element of the result reduces a segment: one element of ref, and then its updates.
    sizes = [op("size", each) for each in (ref, updates)]
    numbers = places(op, ref)
    ids = op("concat", flat(op, numbers), flat(op, as_updates(op, read(numbers), updates))) - 1
    if how == "update":
        last = op("unsorted_segment_max", places(op, ids, 0), ids, sizes[0])
        shares = op("unsorted_segment_sum", flat(op, grad), last, op("size", ids))
    else:
        terms = op("concat", flat(op, ref), flat(op, 1 / updates if how == "div" else updates))
        shares, _ = op(f"unsorted_segment_{_REDUCTIONS[how]}_bp", terms, ids, flat(op, grad))
    parts = op("split_v", shares, op("stack", *sizes))
    by_ref, by_updates = map(shaped_like, (op, op), parts, (ref, updates))
    return by_ref, None, -by_updates / updates / updates if how == "div" else by_updates
