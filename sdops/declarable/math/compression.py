"""Ops that encode the large elements of a gradient in few bits, and that add them back.

An encoding is an int32 vector. Its header holds the number of entries, the number of elements in
the array, the float32 bits of the threshold, and the kind of encoding.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, passed_on
from sdops.declarable._indices import tally
from sdops.registry.annotations import Float, Input
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_Encoded: TypeAlias = Annotated[Spec, Input(("int32",), group=None)]

_HEADER_LENGTH = 4
# The kinds of encoding.
_POSITIONS, _BITMAP = 0, 1
# The elements in each word of a bitmap. Its low half marks full steps and its high half signs.
_WORD_ELEMENTS = 16
_MAX_ELEMENTS = 2**31 - 1
_FLOAT32 = np.finfo(np.float32)


def _require_encodable(x: Spec, threshold: float) -> None:
    if not float(_FLOAT32.tiny) <= threshold <= float(_FLOAT32.max):
        raise InvalidValueError(f"threshold must be a positive, finite float32, got {threshold}")
    if (shapes.element_count(x.shape) or 0) > _MAX_ELEMENTS:
        raise InvalidValueError(f"x may have at most {_MAX_ELEMENTS} elements")


def _with_header(entries: Array, count: int, x: Array, step: np.float32, kind: int, xp: Any) -> Any:
    header = np.array([count, x.size, step.view(np.int32), kind], np.int32)
    return xp.concatenate([xp.asarray(header), entries.astype(dtypes.INT32)])


def _read_header(x: Array, encoded: Array, kind: int) -> tuple[int, np.float32]:
    """Checks that `encoded` is of this kind and for `x`, and returns its count and threshold."""
    if len(encoded) < _HEADER_LENGTH:
        raise InvalidValueError(f"encoded must begin with a header of 4, got {len(encoded)} in all")
    count, size, bits, found = encoded[:_HEADER_LENGTH].tolist()
    if found != kind:
        raise InvalidValueError(f"encoded must be of kind {kind}, got {found}")
    if size != x.size:
        raise InvalidValueError(f"encoded is for {size} elements, but x has {x.size}")
    return count, np.int32(bits).view(np.float32)


def _moved(x: Array, steps: Array, step: np.float32) -> Any:
    """Returns `x` plus `steps` times the threshold. `steps` is flat."""
    wide = widen(x)
    return (wide + steps.reshape(x.shape).astype(wide.dtype) * step).astype(x.dtype, copy=False)


@traits(Trait.DTYPE_SENSITIVE)
@declare(
    outputs=("residual", "encoded"), i_args=["limit"], t_args=["threshold"], data_dependent=True
)
def encode_threshold(x: Float, *, threshold: float, limit: int | None = None) -> tuple[Spec, Spec]:
    """`x` with its large elements moved toward 0 by `threshold`, and a list of those moves.

    An element is large if its magnitude is at least `threshold`, rounded to float32. Only the first
    `limit` of them move, and none if that would be fewer than two. `encoded` is int32: the number
    of moves, the size of x, the threshold's bits and 0, and then the row-major position of each
    element that moved, counted from 1 and with the element's sign.
    """
    _require_encodable(x, threshold)
    if limit is not None and limit < 0:
        raise InvalidValueError(f"limit must not be negative, got {limit}")
    return Spec(x.shape, x.dtype), Spec((None,), dtypes.INT32)


@encode_threshold.body
def _encode_threshold(x: Array, *, threshold: float, limit: int | None, xp: Any) -> Any:
    step, values = np.float32(threshold), widen(x).reshape(-1)
    found = xp.flatnonzero(abs(values) >= step)[:limit]
    found = found if len(found) > 1 else found[:0]
    signs = xp.zeros(x.size, dtypes.INT64)
    signs[found] = xp.where(values[found] < 0, -1, 1)
    entries = (found + 1) * signs[found]
    return _moved(x, -signs, step), _with_header(entries, len(found), x, step, _POSITIONS, xp)


@declare
def decode_threshold(x: Float, encoded: _Encoded) -> Spec:
    """`x` plus what `encode_threshold` took from an array of its size."""
    shapes.with_rank("encoded", encoded, 1)
    return Spec(x.shape, x.dtype)


@decode_threshold.check
def _check_positions(x: Array, encoded: Array, *, xp: Any) -> None:
    count, _ = _read_header(x, encoded, _POSITIONS)
    if not 0 <= count <= len(encoded) - _HEADER_LENGTH:
        raise InvalidValueError(f"encoded has no room for the {count} entries that it declares")
    entries = encoded[_HEADER_LENGTH : _HEADER_LENGTH + count]
    is_valid = (entries != 0) & (entries >= -x.size) & (entries <= x.size)
    require_all(xp, "entries", entries, is_valid, f"from 1 to {x.size} in magnitude")


@decode_threshold.body
def _decode_threshold(x: Array, encoded: Array, *, xp: Any) -> Any:
    count, step = _read_header(x, encoded, _POSITIONS)
    entries = encoded[_HEADER_LENGTH : _HEADER_LENGTH + count].astype(dtypes.INT64)
    up, down = (tally(each[each > 0] - 1, x.size, xp) for each in (entries, -entries))
    return _moved(x, up - down, step)


def _word_count(size: int) -> int:
    return size // _WORD_ELEMENTS + 1


def _bitmap_steps(is_full: Array, is_negative: Array, xp: Any) -> Any:
    """Returns the multiple of the threshold that each element's two bits stand for."""
    return xp.where(is_negative, xp.where(is_full, -1.0, -0.5), is_full)


@traits(Trait.DTYPE_SENSITIVE)
@declare(outputs=("residual", "encoded", "count"), t_args=["threshold"])
def encode_bitmap(x: Float, *, threshold: float) -> tuple[Spec, Spec, Spec]:
    """`x` with its large elements moved toward 0, two bits for each element, and how many moved.

    An element of magnitude `threshold` or more, rounded to float32, moves by that much. Any other
    at or below `-threshold / 2` moves by half of it. `encoded` is int32: the size n of x twice, the
    threshold's bits and 1, and then `n // 16 + 1` words. Bit i of word k marks a full move of
    element `16 * k + i` in row-major order, and bit `16 + i` marks a move from below 0.
    """
    _require_encodable(x, threshold)
    size = shapes.element_count(x.shape)
    length = None if size is None else _HEADER_LENGTH + _word_count(size)
    return Spec(x.shape, x.dtype), Spec((length,), dtypes.INT32), Spec((), dtypes.INT32)


@encode_bitmap.body
def _encode_bitmap(x: Array, *, threshold: float, xp: Any) -> Any:
    step, values = np.float32(threshold), widen(x).reshape(-1)
    is_full, is_negative = abs(values) >= step, values <= -step / 2
    bits = xp.zeros(_word_count(x.size) * _WORD_ELEMENTS, dtypes.INT64)
    bits[: x.size] = is_full + (is_negative.astype(dtypes.INT64) << _WORD_ELEMENTS)
    words = (bits.reshape(-1, _WORD_ELEMENTS) << xp.arange(_WORD_ELEMENTS)).sum(1)
    return (
        _moved(x, -_bitmap_steps(is_full, is_negative, xp), step),
        _with_header(words, x.size, x, step, _BITMAP, xp),
        (is_full | is_negative).sum().astype(dtypes.INT32),
    )


@declare
def decode_bitmap(x: Float, encoded: _Encoded) -> Spec:
    """`x` plus what `encode_bitmap` took from an array of its size."""
    shapes.with_rank("encoded", encoded, 1)
    return Spec(x.shape, x.dtype)


@decode_bitmap.check
def _check_bitmap(x: Array, encoded: Array) -> None:
    _read_header(x, encoded, _BITMAP)
    if len(encoded) != (length := _HEADER_LENGTH + _word_count(x.size)):
        raise InvalidValueError(f"encoded must have length {length}, got {len(encoded)}")


@decode_bitmap.body
def _decode_bitmap(x: Array, encoded: Array, *, xp: Any) -> Any:
    _, step = _read_header(x, encoded, _BITMAP)
    words = encoded[_HEADER_LENGTH:, None].astype(dtypes.INT64)
    bits = (words >> xp.arange(_WORD_ELEMENTS)).reshape(-1)[: x.size]
    is_full, is_negative = bits & 1 != 0, bits >> _WORD_ELEMENTS & 1 != 0
    return _moved(x, _bitmap_steps(is_full, is_negative, xp), step)


@encode_threshold.gradient
@encode_bitmap.gradient
def _residual_rule(op: Emit, grads: Any, x: Tensor, **_: Any) -> Tensor:
    return grads[0]


decode_threshold.gradient(passed_on)
decode_bitmap.gradient(passed_on)
