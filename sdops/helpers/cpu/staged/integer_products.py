"""Matrix products and convolutions of 8-bit integers, on the kernel of the float ones.

Bytes are multiplied as they are. The epilogue then takes out what their zero points added:
`sum((a - p) * (b - q)) = sum(a * b) - p * sum(b - q) - q * sum(a)`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.core.windows import Window, channels_last
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.vector import I32
from sdops.helpers.cpu.staged import convolution, integer_depthwise, products
from sdops.helpers.cpu.staged.hoisting_sink import HoistingSink
from sdops.helpers.cpu.staged.integer_words import (
    Weights,
    padding_word,
    prepare_weights,
    to_words,
    unsigned,
    zero_point_of,
)
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue
from sdops.helpers.cpu.staged.stages import Stage

_Make = Callable[[Any], Stage]
_FOUR_ONES = 0x01010101


def _add_stage(
    stages: Stages, make: _Make, epilogue: Formula, out: View, order: Sequence[int]
) -> View:
    return add_with_epilogue(
        stages, lambda sink: make(HoistingSink.of(sink)), epilogue, out, order, head_dtype=I32
    )


def _multiply(
    stages: Stages,
    prepare: Callable[[View], _Make],
    weights: Weights,
    zero_point: View,
    epilogue: Formula,
    shape: Sequence[int],
    order: Sequence[int],
) -> View:
    """Adds the stages of a product, whose columns are the last axis in `order`.

    `prepare` takes the words of a right operand, and `zero_point` is that of the left one.
    """
    out, axis = View.new(shape, epilogue.dtype or I32, order), order[-1] % len(shape)

    def by_column(vector: Any) -> View:
        return View.constant(vector.reshape(-1, *[1] * (len(shape) - 1 - axis)))

    exact = Formula.of(HEAD)
    if weights.sums is not None:
        zero = exact.apply("to_int32", unsigned(exact, zero_point))
        total = exact.apply("subtract", 0, exact.apply("multiply", zero, by_column(weights.sums)))
    if weights.zero_points is not None:
        # The sum of each row is its product with a column of ones.
        ones = View.constant(np.full((*weights.words.shape[:-1], 1), _FOUR_ONES, I32))
        sums = View.new((*shape[:axis], 1, *shape[axis + 1 :]), I32, order)
        _add_stage(stages, prepare(ones), Formula.of(HEAD), sums, order)
        excess = exact.apply("multiply", sums, by_column(weights.zero_points))
        exact.apply("subtract", total, excess)
    return _add_stage(stages, prepare(weights.words), epilogue.with_head(exact), out, order)


@lowers("integer_matmul", takes_epilogue=True, casts=True)
def _integer_matmul(
    stages: Stages,
    a: View,
    b: View,
    a_zero_point: View | None,
    b_zero_point: View | None,
    *,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a batched product, unless its right operand is a vector."""
    if len(b.shape) == 1:
        return None
    a_zero, b_zero = zero_point_of(a, a_zero_point), zero_point_of(b, b_zero_point)
    is_by_row = all(same(size, 1) for size in a_zero.shape[-1:])
    weights = prepare_weights(stages, b, b_zero, allows_bytes=is_by_row and len(b.shape) == 2)
    left, batch = to_words(stages, a, a_zero, weights.method), result.shape[:-2]
    if len(a.shape) == 1:  # It is one row, and the result has no axis for that.
        left, batch = left.with_axis(0), result.shape[:-1]

    def prepare(right: View) -> _Make:
        return products.prepare_matmul(stages, left, right, batch, weights.method)

    order = range(len(result.shape))
    return _multiply(stages, prepare, weights, a_zero, epilogue, result.shape, order)


@lowers("integer_conv", takes_epilogue=True, casts=True)
def _integer_conv(
    stages: Stages,
    x: View,
    weights: View,
    x_zero_point: View | None,
    weights_zero_point: View | None,
    *,
    channels_first: bool,
    groups: int | None,
    result: Any,
    epilogue: Formula,
    **geometry: Any,
) -> View | None:
    """Lowers a convolution to a matrix product or, if it is depthwise, to a sliding window."""
    *kernel, each, filters = map(int, weights.shape)
    order = channels_last(len(x.shape), channels_first)
    x, groups = x.transposed(order), int(x.shape[order[-1]]) // each
    x_zero, zero = zero_point_of(x, x_zero_point), zero_point_of(weights, weights_zero_point)
    slides = Window(tuple(kernel), **geometry).slides(x.shape[1:-1])
    if math.prod(kernel) > products.MAX_RUNS:
        return None
    if each == 1 and groups == filters and len(kernel) <= 2:
        make = integer_depthwise.sliding(stages, x, x_zero, weights, zero, slides)
        out = View.new(result.shape, epilogue.dtype or I32, order)
        return _add_stage(stages, make, epilogue, out, order)

    # Each group would need row sums of its own, unless the weights' zero points add nothing.
    middle = 128 * (zero.dtype.kind == "u")
    allows_bytes = groups == 1 or (zero.value is not None and bool((zero.value == middle).all()))
    right = prepare_weights(stages, weights, zero, allows_bytes=allows_bytes)
    step = x.strides[-1]
    split = x.restrided((*x.shape[:-1], groups, each), (*x.strides[:-1], step * each, step))
    words = to_words(stages, split, x_zero, right.method)
    shape = (*x.shape[:-1], groups * words.shape[-1])
    image = words.reshaped(shape) or contiguous(stages, words).reshaped(shape)
    assert image is not None
    fill = padding_word(stages, x_zero, right.method)
    left = convolution.windows_of(stages, image, slides, words.shape[-1], fill)

    def prepare(matrices: View) -> _Make:
        columns = matrices.shape[-1]
        return convolution.prepare_groups(stages, left, matrices, groups, columns, right.method)

    return _multiply(stages, prepare, right, x_zero, epilogue, result.shape, order)
