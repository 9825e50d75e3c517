"""Mappings for ONNX's sequence ops and optional ops.

A sequence becomes one of our lists. An optional becomes the value that it holds, or None if it is
empty, so its presence must be known at import.
"""

from dataclasses import replace
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.core.spec import Spec
from sdops.importers.onnx.control_flow import branch, loop
from sdops.importers.onnx.formulas import (
    as_index,
    move_axis,
    rank_of,
    ravel,
    require,
    scalar,
    size_of,
    slice_axis,
    take,
)
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

rename("SequenceLength", "size_list", dtype=dtypes.INT64)


def _length(entries: Value) -> Value:
    """Returns the number of entries in a list, as an int64 scalar."""
    return entries.emit("size_list", entries, dtype=dtypes.INT64)


def _append(entries: Value, x: Value) -> Value:
    """Returns the list `entries` with `x` added at the end."""
    return x.emit("write_list", entries, x, _length(entries), expand=True)


def _checked_position(position: Value, entries: Value, *, past_end: bool = False) -> Value:
    """Returns `position` counted from the front of the list, with a run-time check of its range.

    A negative position counts from the end. With `past_end`, the length of the list is a valid
    position too.
    """
    position, length = scalar(as_index(position)), _length(entries)
    fits = (position >= -length) & (position < length + int(past_end))
    message = "position {} is out of range for a sequence of length {}"
    counted = position.emit("select", position < 0, position + length, position)
    return require(fits, counted, message, position, length)


def _append_tail(head: Value, entries: Value, start: Value) -> Value:
    """Returns the list `head` followed by `entries[start:]`."""

    def step(iteration: Value, state: list[Value]) -> list[Value]:
        return [_append(state[0], head.emit("read_list", entries, start + iteration))]

    return loop(head.emit, _length(entries) - start, [head], step)[0][0]


@maps("SequenceEmpty")
def _empty(node: SourceNode, *, dtype: int = 1) -> Value:
    return node.emit("create_list", dtype=read_dtype(dtype))


@maps("SequenceConstruct")
def _construct(node: SourceNode, *inputs: Value) -> Value:
    entries = node.emit("create_list", dtype=inputs[0].dtype)
    for position, each in enumerate(inputs):
        entries = node.emit("write_list", entries, each, position)
    return entries


@maps("SequenceAt")
def _at(node: SourceNode, entries: Value, position: Value) -> Value:
    position = scalar(as_index(position))
    if position.known is None or position.known < 0:
        position = _checked_position(position, entries)
    return node.emit("read_list", entries, position)


@maps("SequenceInsert")
def _insert(node: SourceNode, entries: Value, x: Value, position: Value | None = None) -> Value:
    if position is None:
        return _append(entries, x)
    position = _checked_position(position, entries, past_end=True)
    return _append_tail(_append(node.emit("resize_list", entries, position), x), entries, position)


@maps("SequenceErase")
def _erase(node: SourceNode, entries: Value, position: Value | None = None) -> Value:
    position = _checked_position(position or node.emit.constant(-1), entries)
    return _append_tail(node.emit("resize_list", entries, position), entries, position + 1)


@maps("SplitToSequence")
def _split(
    node: SourceNode, x: Value, split: Value | None = None, *, axis: int, keepdims: int
) -> Value:
    emit, size = node.emit, size_of(x, axis)
    if split is None and not keepdims:
        return emit("unstack_list", emit("create_list", dtype=x.dtype), x, axis=axis)
    split = emit.constant(1) if split is None else as_index(split)

    def equal_parts() -> list[Value]:
        """Returns the starts and ends of the parts, when `split` is the size of every part."""
        starts = emit("range", 0, size, scalar(split))
        return [starts, starts + scalar(split)]

    def listed_parts() -> list[Value]:
        """Returns the starts and ends of the parts, when `split` lists their sizes."""
        fits = emit("equals", emit("reduce_sum", split), size) & emit("reduce_all", split >= 0)
        sizes = require(fits, ravel(split), "split {} does not add up to {}", split, size)
        return [emit("cumsum", sizes, exclusive=True), emit("cumsum", sizes)]

    starts, ends = branch(emit("equals", rank_of(split), 0), equal_parts, listed_parts)

    def step(iteration: Value, state: list[Value]) -> list[Value]:
        part = slice_axis(x, axis, take(starts, 0, iteration), take(ends, 0, iteration))
        return [_append(state[0], part)]

    return loop(emit, size_of(starts, 0), [emit("create_list", dtype=x.dtype)], step)[0][0]


@maps("ConcatFromSequence")
def _concat(node: SourceNode, entries: Value, *, axis: int, new_axis: int) -> Value:
    emit = node.emit
    if new_axis:
        return move_axis(emit("stack_list", entries), 0, axis)

    def step(iteration: Value, _: list[Value]) -> list[Value]:
        return [move_axis(emit("read_list", entries, iteration), axis, 0)]

    (axis_first,) = loop(emit, _length(entries), [], step)[1] if axis else [entries]
    return move_axis(emit("concat_list", axis_first), 0, axis)


@maps("Optional")
def _optional(node: SourceNode, x: Value | None = None, *, type: Any = None) -> list[Value | None]:
    return [x]


@maps("OptionalHasElement")
def _has_element(node: SourceNode, x: Value | None = None) -> Value:
    present = node.emit.constant(x is not None)
    if x is None:
        return present
    # The result depends on `x`, so that the run fails if `x` is not fed or its node is refused.
    return replace(node.emit.with_outputs(2, "identity_n", x, present)[1], spec=Spec((), "bool"))


@maps("OptionalGetElement")
def _get_element(node: SourceNode, x: Value | None) -> Value:
    if x is None:
        raise UnsupportedError("the optional is empty")
    return x
