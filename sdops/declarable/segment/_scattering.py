"""The portable implementation that all scatters share: combining updates with rows of an array.

`scatter_rows` calls the row-wise scatter ops, such as `scatter_add`, so that their kernels are
used. If no kernel takes the call, those ops run `reduce_and_scatter`. It first reduces the updates
that go to the same row, with the segment ops, so that each row is written once. No result depends
on the order of writes, and only the indexed rows are read.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, may_overlap
from sdops.declarable import _ufuncs
from sdops.declarable._elementwise import widen
from sdops.declarable.math.arithmetic import truncated_quotient
from sdops.registry.calls import execute

# How an update is combined with the old value. "rsub" is `update - old` and "rdiv" is
# `update / old`; `scatter_rows` does not take those two.
Combination: TypeAlias = Literal["update", "add", "sub", "mul", "div", "max", "min", "rsub", "rdiv"]

# If the array has more than this many rows per update, sorting the ids finds duplicates faster than
# marking them in a mask of all the rows.
_MAX_MARKED_ROWS = 128


class _RowGroups(NamedTuple):
    """Updates grouped by the row that they go to.

    `rows` holds the distinct row indices, and update i goes to row `rows[slots[i]]`.
    """

    rows: Array
    slots: Array

    def reduce(self, reduction: str, values: Array) -> Any:
        """Reduce `values`, which has an entry for each update, to an entry for each of `rows`."""
        return execute(f"unsorted_segment_{reduction}", values, self.slots, len(self.rows))


def _group_by_row(ids: Array, size: int, xp: Any) -> _RowGroups | None:
    """Group updates by their `ids`, which index `size` rows. Return None if no id is repeated."""
    if size > _MAX_MARKED_ROWS * len(ids):
        rows, slots = xp.unique(ids, return_inverse=True)
        return None if len(rows) == len(ids) else _RowGroups(rows, slots)
    named = xp.zeros(size, bool)
    named[ids] = True
    rows = xp.flatnonzero(named)
    if len(rows) == len(ids):
        return None
    if len(rows) == size:
        return _RowGroups(rows, ids)
    slot_of_row = xp.empty(size, dtypes.INT32 if len(rows) < 2**31 else dtypes.INT64)
    slot_of_row[rows] = xp.arange(len(rows), dtype=slot_of_row.dtype)
    return _RowGroups(rows, slot_of_row[ids])


def scatter_rows(
    out: Array, ref: Array, ids: Array, updates: Array, how: Combination, xp: Any
) -> None:
    """Fill `out` with `ref`, where row `ids[i]` is combined with `updates[i]`, for each i in turn.

    `updates` is a matrix, and `ref` and `out` are viewed as matrices with as many columns. An id of
    -1 is skipped. `out` must be contiguous, and may share memory with any input.
    """
    if updates.size and int(ids.min()) < 0:
        kept = xp.flatnonzero(ids >= 0)
        ids, updates = ids[kept], updates[kept]
    if updates.size == 0:
        out[...] = ref
        return
    table = out.reshape(-1, updates.shape[1])
    start = table if out is ref else ref.reshape(table.shape)
    if dtypes.is_storage(out.dtype):  # The scatter ops take only numbers.
        table[...], table[ids] = start, updates
        return
    execute("scatter_upd" if how == "update" else f"scatter_{how}", start, ids, updates, out=table)


def reduce_and_scatter(
    out: Array, ref: Array, ids: Array, updates: Array, how: Combination, xp: Any
) -> None:
    """Do the work of `scatter_rows` with array calls and segment ops. No id may be -1."""
    ids, updates = (x.copy() if may_overlap(x, out) else x for x in (ids, updates))
    if out is not ref:
        out[...] = ref
    if updates.size == 0:
        return
    table = out.reshape(-1, updates.shape[1])
    if updates.shape[1] == 1:  # Indexing a vector is several times as fast.
        table, updates = table[:, 0], updates[:, 0]
    groups = _group_by_row(ids, len(table), xp)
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
    """Returns x / y, truncated toward zero for integers."""
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else _ufuncs.divide(xp, x, y)


def _combine(how: Combination, old: Array, update: Array, xp: Any) -> Any:
    """Returns each old value combined with a single update. This may overwrite `old`."""
    if how == "div":
        return _quotient(old, update, xp)
    if how == "rdiv":
        return execute("divide", update, old)  # The op checks the divisors, known only here.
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


def _accumulate(how: Combination, old: Array, updates: Array, groups: _RowGroups, xp: Any) -> Any:
    """Returns each row of `old` combined with all the updates in its group."""
    kind = old.dtype.kind
    if how in ("rsub", "rdiv") or (kind == "c" and how in ("mul", "div")):
        return _apply_sequentially(how, old, updates, groups, xp)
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


def _product(old: Array, factors: Array, groups: _RowGroups, xp: Any) -> Any:
    """Multiply each row of `old` by all the `factors` in its group.

    `old` goes first into the same reduction, because the product of `factors` alone may overflow.
    """
    slots = xp.concatenate([xp.arange(len(old), dtype=groups.slots.dtype), groups.slots])
    return groups._replace(slots=slots).reduce("prod", xp.concatenate([old, factors]))


def _divide_floats(old: Array, divisors: Array, groups: _RowGroups, xp: Any) -> Any:
    """Divide each row of `old` by all the `divisors` in its group, in float64.

    Where the product of the divisors is not a finite normal number, `old` is multiplied by their
    reciprocals instead.
    """
    old, divisors = (x.astype(dtypes.FLOAT64, copy=False) for x in (old, divisors))
    divisor = groups.reduce("prod", divisors)
    normal = xp.isfinite(divisor) & (abs(divisor) >= np.finfo(np.float64).tiny)
    if normal.all():
        return old / divisor
    return xp.where(normal, old / divisor, _product(old, 1 / divisors, groups, xp))


def _divide_integers(old: Array, divisors: Array, groups: _RowGroups, xp: Any) -> Any:
    """Divide each row of `old` by all the integer `divisors` in its group, truncating each time.

    That equals one truncating division by their product. If the product overflows uint64, the
    quotient is 0.
    """

    def magnitude(x: Array) -> Any:
        return (abs(x.astype(dtypes.INT64)) if x.dtype.kind == "i" else x).astype(np.uint64)

    sizes = magnitude(divisors)
    wrapped = groups.reduce("prod", sizes)
    fits = groups.reduce("prod", sizes.astype(dtypes.FLOAT64)) < wrapped + 2.0**63
    quotient = xp.where(fits, magnitude(old) // xp.maximum(wrapped, 1), 0).astype(old.dtype)
    return quotient * xp.sign(old) * groups.reduce("prod", xp.sign(divisors))


def _apply_sequentially(
    how: Combination, old: Array, updates: Array, groups: _RowGroups, xp: Any
) -> Array:
    """Apply each row's first update, then each row's second, and so on, in place in `old`.

    This serves the combinations that no segment reduction can compute.
    """
    order = xp.argsort(groups.slots, kind="stable")
    counts = xp.bincount(groups.slots)
    starts = xp.cumsum(counts) - counts
    live = xp.arange(len(old))
    for turn in range(int(counts.max())):
        live = live[counts[live] > turn]
        old[live] = _combine(how, old[live], updates[order[starts[live] + turn]], xp)
    return old
