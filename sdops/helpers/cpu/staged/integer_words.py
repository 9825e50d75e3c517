"""The operands of 8-bit products, rearranged into the int32 words that `integer_dots` multiplies.

A word holds neighbouring terms of a dot product. Seen as words, the operands are ordinary matrices
and images, which the kernel for float products walks through and packs.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.views import View
from sdops.core.arrays import Array
from sdops.core.constant import Constant, hold
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, evaluate
from sdops.helpers.cpu.simd import integer_dots
from sdops.helpers.cpu.simd.integer_dots import I16, PAIRS
from sdops.helpers.cpu.simd.vector import I32, LANES, U8, ceil_div
from sdops.helpers.cpu.staged.packing import is_dense

# Two products of a byte and a weight of at most this size add up to an int16.
_SMALL_WEIGHT = 64


def zero_point_of(x: View, zero_point: View | None) -> View:
    """Returns an operand's zero point, which is 0 if it is not given."""
    return zero_point or View.constant(np.zeros((), x.dtype))


def unsigned(formula: Formula, x: View) -> int:
    """Adds the terms that give bytes as uint8, with 128 added to signed ones."""
    term = formula.apply("to_uint8", x)
    return term if x.dtype == U8 else formula.apply("bitwise_xor", term, "128")


def centered(x: View, zero_point: View) -> Formula:
    """Returns the formula of `x - zero_point`, in int16."""
    formula = Formula()
    formula.apply("subtract", *(formula.apply("to_int16", each) for each in (x, zero_point)))
    return formula


def _elements(x: View, zero_point: View, method: str) -> Formula:
    if method == PAIRS:
        return centered(x, zero_point)
    formula = Formula()
    unsigned(formula, x)
    return formula


def _as_words(x: View, count: int) -> View | None:
    """Returns the words of a view's last axis, each of `count` elements, if they are in place."""
    *outer, last = x.strides
    steps = [step for size, step in zip(x.shape, outer, strict=False) if not same(size, 1)]
    if not same(last, 1) or not all(same(each % count, 0) for each in (x.offset, *steps)):
        return None
    strides = (*(each // count for each in outer), 1)
    return View(x.buffer, I32, (*x.shape[:-1], x.shape[-1] // count), strides, x.offset // count)


def to_words(stages: Stages, x: View, zero_point: View, method: str) -> View:
    """Returns the last axis of x as words.

    Pairs have the zero point subtracted, and bytes are made unsigned. Any room that remains in the
    last word stands for the value 0.
    """
    count, dtype = (2, I16) if method == PAIRS else (4, U8)
    axis, length = len(x.shape) - 1, ceil_div(x.shape[-1], count)
    is_whole = same(x.shape[-1] % count, 0)
    if not is_whole or x.dtype != U8 or method == PAIRS or x.buffer.contents is not None:
        order = [*range(axis + 1)] if same(x.strides[-1], 1) else x.order()
        if not (is_whole or is_symbolic(length)) and length * count <= LANES:
            order = [axis, *range(axis)]  # Whole planes are quicker to fill than such short rows.
        elements = View.new((*x.shape[:-1], length * count), dtype, order)
        if not is_whole:
            blank = Formula.of("positive", View.constant(np.zeros((), I16)))
            last = elements.part(axis, length * count - (count - 1), count - 1)
            stages.evaluate_into(
                last, blank if method == PAIRS else _elements(zero_point, zero_point, method)
            )
        stages.evaluate_into(elements.part(axis, 0, x.shape[-1]), _elements(x, zero_point, method))
        x = elements
    if words := _as_words(x, count):
        return words
    formula, word = Formula(), None
    shape, strides = (*x.shape[:-1], length), (*x.strides[:-1], x.strides[-1] * count)
    for at in range(count):
        part = formula.apply("to_int32", x.as_bits().restrided(shape, strides, at * x.strides[-1]))
        part = formula.apply("left_shift", part, str(at * 32 // count))
        word = part if word is None else formula.apply("bitwise_or", word, part)
    return evaluate(stages, formula, shape, I32)


def padding_word(stages: Stages, zero_point: View, method: str) -> View | None:
    """Returns the word of a left operand that stands for zeros, or None if that is 0."""
    if method == PAIRS:
        return None
    if zero_point.value is not None:
        byte = int(zero_point.value.item()) + 128 * (zero_point.dtype != U8)
        return View.constant(np.full(4, byte, U8).view(I32).reshape(()))
    formula = Formula()
    formula.apply("multiply", formula.apply("to_int32", unsigned(formula, zero_point)), "16843009")
    return evaluate(stages, formula, (), I32)


class Weights(NamedTuple):
    """The right operand of a product, as words along its second last axis."""

    method: str
    words: View
    # For bytes, the sum of each column less its zero point. Pairs need no such corrections.
    sums: Array | None = None
    # For bytes, each column's zero point among the signed bytes, unless all of them are 0.
    zero_points: Array | None = None


def prepare_weights(stages: Stages, b: View, zero_point: View, *, allows_bytes: bool) -> Weights:
    """Returns a right operand as words. Constants are rearranged once, for all plans.

    With `allows_bytes`, all the axes before the last must be summed over.
    """
    if not (b.is_constant and zero_point.is_constant):
        zeros = zero_point.broadcast(b.shape).swapped()
        return Weights(PAIRS, to_words(stages, b.swapped(), zeros, PAIRS).swapped())
    zero, owner = zero_point.value, b.buffer.contents
    assert zero is not None
    shape, strides, offset = tuple(map(int, b.shape)), tuple(map(int, b.strides)), int(b.offset)
    key = __name__, shape, strides, offset, zero.shape, zero.tobytes(), allows_bytes
    layouts: dict[Any, Any] = owner.layouts if isinstance(owner, Constant) else {}
    if key not in layouts:
        value = b.value
        assert value is not None
        method, words, *corrections = _constant_words(value, zero, allows_bytes)
        layouts[key] = method, (held := hold(words)), *corrections
        if (
            isinstance(owner, Constant)
            and not offset
            and is_dense(shape, strides, math.prod(owner.shape))
        ):
            # The View is made anew, since one that led back to the Constant would keep it alive.
            place = View(None, b.dtype, shape, strides)  # type: ignore[arg-type]
            owner.release(partial(_rebuild, held, method, zero, place, owner.shape, owner.strides))
    method, held, *corrections = layouts[key]
    return Weights(method, View.constant(held), *corrections)


def _constant_words(b: Array, zero: Array, allows_bytes: bool) -> tuple[Any, ...]:
    """Returns the fields of Weights for a constant, with an array in place of the View."""
    method = PAIRS
    if allows_bytes and all(size == 1 for size in zero.shape[:-1]):
        signed = (b ^ np.uint8(128)).view(np.int8) if b.dtype == U8 else b
        is_small = signed.min() >= -_SMALL_WEIGHT and signed.max() <= _SMALL_WEIGHT
        method = integer_dots.best_method(is_small=bool(is_small))
    if method == PAIRS:
        return method, _interleaved(b.astype(I16) - zero.astype(I16))
    zeros = zero.astype(I32).reshape(-1) - np.int32(128 * (b.dtype == U8))
    words = _interleaved(signed)
    # The zeros that fill a last word count too, since the left operand's row sums include them.
    depth = np.int32(4 * words.size // b.shape[-1])
    sums = signed.sum(tuple(range(b.ndim - 1)), I32) - zeros * depth
    return method, words, sums, zeros if zeros.any() else None


def _interleaved(b: Array) -> Array:
    """Returns the words of an array's second last axis, with zeros to fill the last of them."""
    *outer, depth, columns = b.shape
    count = 4 // b.itemsize
    words = np.zeros((*outer, ceil_div(depth, count), columns), I32)
    for rows, places in _row_pairs(b, words):
        places[...] = rows
    return words


def _row_pairs(b: Array, words: Array) -> Any:
    """Yields every second or fourth row of an array, with the places of those rows in its words."""
    count = 4 // b.itemsize
    parts = words.view(b.dtype).reshape(*words.shape, count)
    for at in range(count):
        rows = b[..., at::count, :]
        yield rows, parts[..., : rows.shape[-2], :, at]


def _rebuild(
    held: Array | Constant, method: str, zero: Array, place: View, shape: Any, strides: Any
) -> Array:
    """Returns the array, of this shape and these strides, whose view `place` gave the words."""
    elements = np.empty(place.shape, I16 if method == PAIRS else np.int8)
    for rows, places in _row_pairs(elements, held.array if isinstance(held, Constant) else held):
        rows[...] = places
    offset = zero if method == PAIRS else np.int16(128 * (place.dtype == U8))
    array: Array = np.ndarray(shape, place.dtype, np.empty(place.size, U8), strides=strides)
    place.within(array)[...] = elements + offset
    return array
