"""The engine of every scatter: combining rows of updates with the rows that they name.

`scatter_rows` hands the work to the ops that scatter by rows, and so to their kernels. What those
decline comes back to `reduce_and_scatter`. It reduces duplicates first, by the segment ops, so that
each row is written once. No result depends on the order of writes, and only named rows are read.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, may_overlap
from sdops.declarable._elementwise import widen
from sdops.declarable.math.arithmetic import truncated_quotient
from sdops.registry.calls import execute

# The last two are `update - old` and `update / old`, which are not for `scatter_rows`.
Combination: TypeAlias = Literal["update", "add", "sub", "mul", "div", "max", "min", "rsub", "rdiv"]

# With more rows than this for each update, sorting the updates beats marking the rows.
_MAX_MARKED_ROWS = 128


class _Groups(NamedTuple):
    """The distinct rows that updates go to, and for each update, which of them."""

    rows: Array
    slots: Array

    def reduce(self, reduction: str, values: Array) -> Any:
        return execute(f"unsorted_segment_{reduction}", values, self.slots, len(self.rows))


def _group(ids: Array, size: int, xp: Any) -> _Groups | None:
    """None if there are no duplicates."""
    if size > _MAX_MARKED_ROWS * len(ids):
        rows, slots = xp.unique(ids, return_inverse=True)
        return None if len(rows) == len(ids) else _Groups(rows, slots)
    named = xp.zeros(size, bool)
    named[ids] = True
    rows = xp.flatnonzero(named)
    if len(rows) == len(ids):
        return None
    if len(rows) == size:
        return _Groups(rows, ids)
    slot_of_row = xp.empty(size, dtypes.INT32 if len(rows) < 2**31 else dtypes.INT64)
    slot_of_row[rows] = xp.arange(len(rows), dtype=slot_of_row.dtype)
    return _Groups(rows, slot_of_row[ids])


def scatter_rows(
    out: Array, ref: Array, ids: Array, updates: Array, how: Combination, xp: Any
) -> None:
    """Fill `out` with `ref`, where row `ids[i]` is combined with `updates[i]`, for each i in turn.

    A row is as long as those of the matrix `updates`, and an id of -1 is skipped. `out` is
    contiguous, and may be the very memory of any input.
    """
    if updates.size and int(ids.min()) < 0:
        kept = xp.flatnonzero(ids >= 0)
        ids, updates = ids[kept], updates[kept]
    if updates.size == 0:
        out[...] = ref
        return
    table = out.reshape(-1, updates.shape[1])
    start = table if out is ref else ref.reshape(table.shape)
    execute("scatter_upd" if how == "update" else f"scatter_{how}", start, ids, updates, out=table)


def reduce_and_scatter(
    out: Array, ref: Array, ids: Array, updates: Array, how: Combination, xp: Any
) -> None:
    """`scatter_rows` in array calls. No id may be -1."""
    ids, updates = (x.copy() if may_overlap(x, out) else x for x in (ids, updates))
    if out is not ref:
        out[...] = ref
    if updates.size == 0:
        return
    table = out.reshape(-1, updates.shape[1])
    if updates.shape[1] == 1:  # Indexing a vector is several times as fast.
        table, updates = table[:, 0], updates[:, 0]
    groups = _group(ids, len(table), xp)
    if groups is None and how == "update":
        table[ids] = updates
    elif groups is None:
        table[ids] = _combine(how, widen(table.take(ids, 0)), widen(updates), xp)
    elif how == "update":
        table[groups.rows] = updates.take(groups.reduce("max", xp.arange(len(ids))), 0)
    else:
        old = widen(table.take(groups.rows, 0))
        table[groups.rows] = _accumulate(how, old, widen(updates), groups, xp)


def _quotient(x: Array, y: Array, xp: Any) -> Any:
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else x / y


def _combine(how: Combination, old: Array, update: Array, xp: Any) -> Any:
    """One step. It may overwrite `old`."""
    if how == "div":
        return _quotient(old, update, xp)
    if how == "rdiv":
        return execute("divide", update, old)  # Only now can its divisors be checked.
    if how == "rsub":
        return update - old
    functions: dict[str, Callable[..., Any]] = {
        "add": xp.add,
        "sub": xp.bitwise_xor if old.dtype.kind == "b" else xp.subtract,
        "mul": xp.multiply,
        "max": xp.maximum,
        "min": xp.minimum,
    }
    return functions[how](old, update, out=old)


def _accumulate(how: Combination, old: Array, updates: Array, groups: _Groups, xp: Any) -> Any:
    kind = old.dtype.kind
    if how in ("rsub", "rdiv") or (kind == "c" and how in ("mul", "div")):
        return _step_by_step(how, old, updates, groups, xp)
    if how == "div":
        return (_divide_floats if kind == "f" else _divide_integers)(old, updates, groups, xp)
    if kind == "b":
        flags = updates.astype(np.uint8)
        reduction = {"add": "max", "mul": "min", "sub": "sum"}.get(how, how)
        return _combine(how, old, groups.reduce(reduction, flags) % 2 == 1, xp)
    if how == "mul":
        return _product(old, updates, groups, xp)
    if kind == "c":
        parts = xp.ascontiguousarray(updates[..., None]).view(updates.real.dtype)
        return _combine(how, old, groups.reduce("sum", parts).view(old.dtype)[..., 0], xp)
    return _combine(how, old, groups.reduce("sum" if how in ("add", "sub") else how, updates), xp)


def _product(old: Array, factors: Array, groups: _Groups, xp: Any) -> Any:
    """`old` is one of the factors, since the product of the others alone may overflow."""
    slots = xp.concatenate([xp.arange(len(old), dtype=groups.slots.dtype), groups.slots])
    return groups._replace(slots=slots).reduce("prod", xp.concatenate([old, factors]))


def _divide_floats(old: Array, divisors: Array, groups: _Groups, xp: Any) -> Any:
    old, divisors = (x.astype(dtypes.FLOAT64, copy=False) for x in (old, divisors))
    divisor = groups.reduce("prod", divisors)
    normal = xp.isfinite(divisor) & (abs(divisor) >= np.finfo(np.float64).tiny)
    if normal.all():
        return old / divisor
    return xp.where(normal, old / divisor, _product(old, 1 / divisors, groups, xp))


def _divide_integers(old: Array, divisors: Array, groups: _Groups, xp: Any) -> Any:
    """Truncating after each division is the same as dividing by the product, if it fits."""

    def magnitude(x: Array) -> Any:
        return (abs(x.astype(dtypes.INT64)) if x.dtype.kind == "i" else x).astype(np.uint64)

    sizes = magnitude(divisors)
    wrapped = groups.reduce("prod", sizes)
    fits = groups.reduce("prod", sizes.astype(dtypes.FLOAT64)) < wrapped + 2.0**63
    quotient = xp.where(fits, magnitude(old) // xp.maximum(wrapped, 1), 0).astype(old.dtype)
    return quotient * xp.sign(old) * groups.reduce("prod", xp.sign(divisors))


def _step_by_step(how: Combination, old: Array, updates: Array, groups: _Groups, xp: Any) -> Array:
    """For what no reduction says: each row's first update, then each row's second, and so on."""
    order = xp.argsort(groups.slots, kind="stable")
    counts = xp.bincount(groups.slots)
    starts = xp.cumsum(counts) - counts
    live = xp.arange(len(old))
    for turn in range(int(counts.max())):
        live = live[counts[live] > turn]
        old[live] = _combine(how, old[live], updates[order[starts[live] + turn]], xp)
    return old
