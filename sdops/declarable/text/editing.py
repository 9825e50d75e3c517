"""Ops that measure, change, cut and join strings."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, shown
from sdops.core.spec import Spec
from sdops.declarable._indices import require_in_range
from sdops.declarable._operands import INDEX_DTYPES, distinct_axes
from sdops.declarable.text._strings import (
    Text,
    character_count,
    characters,
    items,
    joined,
    mapped,
    one_string,
    require_one_string,
)
from sdops.registry.annotations import Indices, IntValue
from sdops.registry.catalog import declare

_Unit: TypeAlias = Literal["bytes", "characters"]
_CaseRules: TypeAlias = Literal["ascii", "simple", "full"]
_CASE_DOC = """Each string in {} case.

    The `rules` "ascii" change only those letters. The others read UTF-8 and follow Unicode:
    "simple" changes one character into one, whereas "full" also writes "SS" for a sharp s, and a
    final sigma. Invalid bytes are kept."""


@declare
def string_length(x: Text, *, unit: _Unit = "bytes", dtype: DType = dtypes.INT64) -> Spec:
    """The length of each string, in bytes or in characters of UTF-8."""
    return Spec(x.shape, dtypes.require("dtype", dtype, INDEX_DTYPES))


@string_length.body
def _string_length(x: Array, *, unit: _Unit, dtype: DType) -> Array:
    return mapped(len if unit == "bytes" else character_count, x, dtype)


def _declare_case_change(case: str) -> None:
    of_bytes: Callable[[bytes], bytes] = getattr(bytes, case)
    of_text: Callable[[str], str] = getattr(str, case)

    def simple(character: str) -> str:
        changed = of_text(character)
        # Of the characters that become several, only the dotted capital I has a simple form too.
        return changed if len(changed) == 1 else changed[0] if changed == "i\u0307" else character

    @declare(f"string_{case}", doc=_CASE_DOC.format(case))
    def op(x: Text, *, rules: _CaseRules = "ascii") -> Spec:
        return x

    @op.body
    def body(x: Array, *, rules: _CaseRules) -> Array:
        def change(data: bytes) -> bytes:
            if data.isascii():
                return of_bytes(data)
            text = strings.decode(data)
            return strings.encode(of_text(text) if rules == "full" else "".join(map(simple, text)))

        return mapped(of_bytes if rules == "ascii" else change, x)


_declare_case_change("lower")
_declare_case_change("upper")


@declare
def string_strip(x: Text) -> Spec:
    """Each string without the ASCII whitespace at its ends."""
    return x


@string_strip.body
def _string_strip(x: Array) -> Array:
    return mapped(bytes.strip, x)


@declare
def string_argsort(x: Text) -> Spec:
    """The indices that sort a vector of strings by their bytes. Equal ones keep their order."""
    return Spec(shapes.with_rank("x", x, 1), dtypes.INT64)


@string_argsort.body
def _string_argsort(x: Array) -> Array:
    return x.argsort(kind="stable")


@declare
def substring(x: Text, start: Indices, length: Indices, *, unit: _Unit = "bytes") -> Spec:
    """The part of each string that begins at `start` and is at most `length` long.

    All three broadcast. A negative start counts from the end, and one outside the string is an
    error. A negative length takes all the rest.
    """
    return Spec(shapes.broadcast(x.shape, shapes.broadcast(start.shape, length.shape)), x.dtype)


@substring.body
def _substring(x: Array, start: Array, length: Array, *, unit: _Unit) -> Array:
    def cut(text: bytes, first: int, count: int) -> bytes:
        units: Any = text if unit == "bytes" or text.isascii() else characters(text)
        if abs(first) > len(units):
            raise InvalidValueError(f"start {first} is outside {shown(text)}")
        first += len(units) * (first < 0)
        part = units[first : None if count < 0 else first + count]
        return part if isinstance(part, bytes) else b"".join(part)

    x, start, length = np.broadcast_arrays(x, start, length)
    parts = map(cut, items(x), start.ravel().tolist(), length.ravel().tolist())
    return strings.from_items(parts, x.shape)


@declare
def string_join(*arrays: Text, separator: Text | None = None) -> Spec:
    """The strings at each position of the broadcast `arrays`, joined with `separator` between."""
    require_one_string(separator=separator)
    shape = arrays[0].shape
    for each in arrays[1:]:
        shape = shapes.broadcast(shape, each.shape)
    return Spec(shape, dtypes.STRING)


@string_join.body
def _string_join(*arrays: Array, separator: Array | None, result: Any) -> Array:
    columns = [strings.items_of(np.broadcast_to(each, result.shape)) for each in arrays]
    groups = zip(*columns, strict=True)
    return strings.from_items(joined(groups, one_string(separator)), result.shape)


@declare
def reduce_join(
    x: Text, axes: IntValue | None = None, *, separator: Text | None = None, keep_dims: bool = False
) -> Spec:
    """The strings along `axes`, by default all, joined with `separator` between.

    The axes are joined in the order given, so the first varies fastest. The default order is
    row-major.
    """
    require_one_string(separator=separator)
    if axes is None and not keep_dims:
        return Spec((), x.dtype)
    if x.shape is None or (axes is not None and axes.value is None):
        return Spec((None,) * len(x.shape) if keep_dims and x.shape is not None else None, x.dtype)
    reduced = _joined_axes(len(x.shape), None if axes is None else axes.value)
    sizes = enumerate(x.shape)
    return Spec(
        [1 if at in reduced else n for at, n in sizes if keep_dims or at not in reduced], x.dtype
    )


def _joined_axes(rank: int, axes: Array | None) -> tuple[int, ...]:
    """Returns the axes to join, with the one that varies fastest last."""
    if axes is None:
        return tuple(range(rank))
    return distinct_axes("axes", axes.ravel().tolist(), rank)[::-1]


@reduce_join.body
def _reduce_join(
    x: Array, axes: Array | None, *, separator: Array | None, keep_dims: bool, result: Any
) -> Array:
    reduced = _joined_axes(x.ndim, axes)
    sizes = math.prod(result.shape), math.prod(x.shape[axis] for axis in reduced)
    groups = np.moveaxis(x, reduced, range(-len(reduced), 0)).reshape(sizes).tolist()
    return strings.from_items(joined(groups, one_string(separator)), result.shape)


@declare
def unsorted_segment_join(
    x: Text, ids: Indices, num_segments: IntValue, *, separator: Text | None = None
) -> Spec:
    """Row k joins, in order and with `separator` between, the rows of `x` whose id is k.

    `ids` has the shape of the leading axes of x. An id that is out of range is an error.
    """
    require_one_string(separator=separator)
    count = shapes.size_value("num_segments", num_segments)
    if x.shape is None or ids.shape is None:
        return Spec(None, x.dtype)
    shapes.merge("the shapes of ids and of x's leading axes", ids.shape, x.shape[: len(ids.shape)])
    return Spec((count, *x.shape[len(ids.shape) :]), x.dtype)


@unsorted_segment_join.body
def _unsorted_segment_join(
    x: Array, ids: Array, num_segments: Array, *, separator: Array | None, result: Any
) -> Array:
    require_in_range(np, "ids", ids, result.shape[0])
    width = math.prod(result.shape[1:])
    groups: dict[int, list[bytes]] = {}
    targets = ids.astype(dtypes.INT64).reshape(-1, 1) * width + np.arange(width)
    for target, text in zip(targets.ravel().tolist(), strings.items_of(x), strict=True):
        groups.setdefault(target, []).append(text)
    out: Array = dtypes.zeros(np, result.shape, x.dtype)
    out.reshape(-1)[list(groups)] = strings.from_items(
        joined(groups.values(), one_string(separator))
    )
    return out
