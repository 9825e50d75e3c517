"""The ops whose outputs are strided views of their first input, on every platform."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from sdops.compiler.views import View
from sdops.core.shapes import slice_span
from sdops.core.spec import Spec
from sdops.declarable.array.indexing import subscript_of
from sdops.registry.binding import Call
from sdops.registry.op import Op

_Views = Sequence[View | None]
# A step of up to this size cannot make a stride overflow.
_MODEST_STEP = 2**8


def _reshape(x: View, _: Any, *, shapes: Any, **__: Any) -> _Views:
    return [x.reshaped(shapes[0])]


def _unchanged(x: View, **_: Any) -> _Views:
    return [x]


def _transpose(x: View, permutation: View | None, *, conjugate: bool, shapes: Any) -> _Views:
    axes = range(len(x.shape))[::-1] if permutation is None else permutation.ints()
    return [None if conjugate and x.dtype.kind == "c" else x.transposed(axes)]


def _broadcast_to(x: View, _: View, *, shapes: Any) -> _Views:
    return [x.broadcast(shapes[0])]


def _stepped(x: View, axis: int, entry: slice) -> View:
    """Returns a slice of one axis."""
    start, length = slice_span(x.shape[axis], entry)
    x, strides = x.part(axis, start, length), list(x.strides)
    # A step that is longer than the axis could overflow a kernel's 64-bit words.
    strides[axis] *= entry.step if abs(entry.step) <= _MODEST_STEP or length > 1 else 1
    return x.restrided(x.shape, strides)


def sliced(x: View, begin: View, end: View, strides: View | None, **masks: int) -> View:
    """Returns the part of x that `strided_slice` gives."""
    steps = [1] * begin.size if strides is None else strides.ints()
    subscript, axis = subscript_of(begin.ints(), end.ints(), steps, **masks), 0
    skipped = len(x.shape) - sum(each is not None and each is not ... for each in subscript)
    for entry in subscript:
        if entry is ...:
            axis += skipped
        elif isinstance(entry, slice):
            x, axis = _stepped(x, axis, entry), axis + 1
        elif entry is None:
            x, axis = x.with_axis(axis), axis + 1
        else:
            x = x.at(axis, entry + x.shape[axis] if entry < 0 else entry)
    return x


def _strided_slice(x: View, *bounds: Any, shapes: Any, **masks: Any) -> _Views:
    return [sliced(x, *bounds, **masks).reshaped(shapes[0])]


def _slice(x: View, begin: View, _: View, *, shapes: Any) -> _Views:
    for axis, (start, size) in enumerate(zip(begin.ints(), shapes[0], strict=True)):
        x = x.part(axis, start, size)
    return [x]


def _reverse(x: View, axes: View | None, *, shapes: Any) -> _Views:
    rank = len(x.shape)
    for axis in range(rank) if axes is None else {each % rank for each in axes.ints()}:
        x = _stepped(x, axis, slice(None, None, -1))
    return [x]


def _split(x: View, *operands: View | None, shapes: Any, count: Any) -> _Views:
    axis = 0 if operands[-1] is None else operands[-1].ints()[0] % len(x.shape)
    sizes = [shape[axis] for shape in shapes]
    starts = itertools.accumulate(sizes, initial=0)
    return [x.part(axis, start, size) for size, start in zip(sizes, starts, strict=False)]


def _unstack(x: View, *, axis: int, shapes: Any, count: Any) -> _Views:
    return [x.at(axis % len(x.shape), index) for index in range(len(shapes))]


VIEW_OPS: dict[str, Callable[..., _Views]] = {
    **dict.fromkeys(("reshape", "expand_dims", "squeeze"), _reshape),
    **dict.fromkeys(("split", "split_v"), _split),
    "broadcast_to": _broadcast_to,
    "ensure_shape": _unchanged,
    "reverse": _reverse,
    "slice": _slice,
    "strided_slice": _strided_slice,
    "transpose": _transpose,
    "unstack": _unstack,
}


def output_views(op: Op, call: Call, specs: Sequence[Spec]) -> list[View] | None:
    """Returns the outputs of one of `VIEW_OPS`, or None if its input's strides force a copy.

    The call's inputs are Views, and `specs` are the Specs of its outputs.
    """
    views = call.apply(VIEW_OPS[op.name], shapes=[each.shape for each in specs])
    return None if None in views else views
