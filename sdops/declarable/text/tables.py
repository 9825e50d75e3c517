"""Ops that look values up in a table by key."""

import itertools
import weakref
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.spec import Spec
from sdops.declarable._elementwise import widen
from sdops.declarable.array.shape import require_broadcastable
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_Key: TypeAlias = Annotated[Spec, Input(dtypes.STRINGS + dtypes.REALS)]
_Value: TypeAlias = Annotated[Spec, Input(group="V")]
# Gives the position among the keys of each element of an array, or -1.
_Index: TypeAlias = Callable[[Array], Array]

# The indexes of constant keys, by the array's id. An entry is removed when its array is freed.
_indexes: dict[int, _Index] = {}


@traits(Trait.STORAGE_DTYPES, Trait.DTYPE_SENSITIVE)
@declare
def lookup(
    x: _Key, keys: _Key, values: _Value | None = None, default: _Value | None = None
) -> Spec:
    """`values[i]` for each element of `x` that equals `keys[i]`, and `default` for the others.

    `keys` is a vector of strings or numbers. Of equal keys the last counts, and NaN matches NaN.
    `values` may have further axes. Without `values`, the output is i itself, as int64, and
    `default` is -1 unless given. With `values`, it is 0 or the empty string unless given. `default`
    broadcasts to the output. A graph builds its table for constant keys once.
    """
    length = shapes.with_rank("keys", keys, 1)
    if values is None:
        values = Spec(length, dtypes.INT64)
        if default is not None:
            dtypes.require("without values, default", default.dtype, ("int64",))
    shapes.require_min_rank("values", values, 1)
    shapes.merge("the lengths of keys and values", length, values.shape and values.shape[:1])
    shape = shapes.join(x.shape, values.shape and values.shape[1:])
    if default is not None:
        require_broadcastable(default.shape, shape)
    return Spec(shape, values.dtype)


@lookup.body
def _lookup(
    x: Array, keys: Array, values: Array | None, default: Array | None, *, xp: Any, result: Any
) -> Any:
    at = _index_of(keys, xp)(x) if keys.size else xp.full(x.shape, -1, dtypes.INT64)
    if values is None:
        return at if default is None else xp.where(at < 0, default, at)
    found = xp.empty(result.shape, result.dtype)
    found[...] = dtypes.zero(result.dtype) if default is None else default
    found[at >= 0] = values[at[at >= 0]]
    return found


def _index_of(keys: Array, xp: Any) -> _Index:
    """Returns the index of `keys`, which is kept if they cannot change."""
    if (index := _indexes.get(id(keys))) is None:
        index = _hashed(keys) if keys.dtype == dtypes.STRING else _sorted(keys, xp)
        if _is_constant(keys):
            _indexes[id(keys)] = index
            weakref.finalize(keys, _indexes.pop, id(keys), None).atexit = False
    return index


def _is_constant(array: Any) -> bool:
    """True for a read-only host array that is no view of a writable one."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        if array.base is None or isinstance(array.base, bytes):
            return True
        array = array.base
    return False


def _hashed(keys: Array) -> _Index:
    find = dict(zip(strings.items_of(keys), itertools.count())).get

    def index(x: Array) -> Array:
        found = map(find, strings.items_of(x), itertools.repeat(-1))
        return np.fromiter(found, dtypes.INT64, x.size).reshape(x.shape)

    return index


def _sorted(keys: Array, xp: Any) -> _Index:
    keys = widen(keys)
    is_nan = keys != keys
    order = xp.flatnonzero(~is_nan)
    order = order[xp.argsort(keys[order], kind="stable")]
    ordered = keys[order]
    nan_position = xp.where(is_nan, xp.arange(len(keys)), -1).max()

    def index(x: Array) -> Any:
        flat = widen(x).ravel()
        found = xp.where(flat != flat, nan_position, -1).astype(dtypes.INT64, copy=False)
        if len(order):
            at = xp.searchsorted(ordered, flat, "right") - 1
            found = xp.where(ordered[at] == flat, order[at], found)
        return found.reshape(x.shape)

    return index
