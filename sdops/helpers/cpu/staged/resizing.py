"""Nearest, linear and cubic resizing along any axes.

A tap is one input element that an output element reads, with its weight. Sizes are known only at
run time, so a small stage first lists each axis's taps, with the portable body's arithmetic.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from sdops.compiler.views import View
from sdops.core.sizes import is_symbolic, larger, same
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.simd.control import loop, vectors, when
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    I64,
    LANES,
    Vector,
    ceil_div,
    floor,
    maximum,
    minimum,
    where,
)
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import UNIT, add_with_epilogue, unravel
from sdops.helpers.cpu.staged.sinks import Operand, Sink
from sdops.helpers.cpu.staged.stages import Stage

_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
# The loop over an output's taps is unrolled, so more would take long to compile.
_MAX_TAPS = 16
# The vector width where the elements are gathered one by one, or a row is short.
_FEW_LANES = 8


class _Sampling(NamedTuple):
    """Where and how one axis is sampled. The names are those of `resize`'s arguments."""

    method: str
    coordinates: str
    rounding: str = "floor"
    # A float, or None if the sizes give the scale.
    scale: Any = None
    cubic_coefficient: Any = None
    # What is done in float32: "nothing", the rounding of the "result", or all the "arithmetic".
    in_float32: str = "nothing"


class _Axis(NamedTuple):
    """One axis of the output, with the input's stride along it and, if it is resized, its taps."""

    size: Any
    stride: Any
    # These have the shape [taps, size]. There are no weights if each output copies one element.
    offsets: Any = None
    weights: Any = None
    # For each tap, whether any output gives it a weight.
    is_used: Any = None


def _position(index: Vector, old: Vector, new: Vector, how: _Sampling) -> Vector:
    """Returns the input position that an output samples, as a float64."""
    coordinates = how.coordinates
    shift = 0.5 * coordinates.startswith("half_pixel")
    if how.in_float32 == "arithmetic":
        ends = (new > 1).astype(I64) if coordinates == "align_corners" else 0
        step = (old - ends).astype(F32) / (new - ends).astype(F32)
        centre = (index.astype(F32) + shift) * step
        return (centre if how.method == "nearest" else centre - shift).astype(F64)
    index, old, new = (each.astype(F64) for each in (index, old, new))
    exact = new if how.scale is None else old * how.scale
    if coordinates == "half_pixel_symmetric":
        index += (exact - new) / 2
    if coordinates == "align_corners":
        position = index * (old - 1) / where(exact > 1, exact - 1, 1)
    else:
        position = (index + shift) * old / exact - shift
    if coordinates == "half_pixel_or_first":
        position = where(new == 1, 0, position)
    if how.in_float32 == "result":
        position = (position + shift).astype(F32).astype(F64) - shift
    return position


def _nearest(position: Vector, rounding: str) -> Vector:
    whole = floor(position)
    if rounding == "floor":
        return whole
    part = position - whole
    rounds_up = {"half_up": part >= 0.5, "half_down": part > 0.5, "ceil": part > 0}[rounding]
    return where(rounds_up, whole + 1, whole)


def _weight(distance: Vector, how: _Sampling) -> Vector:
    """Returns the filter's value at a distance."""
    if how.method == "linear":
        return maximum(1 - distance, 0)
    a, d = how.cubic_coefficient, distance
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
    return where(d < 1, near, where(d < 2, far, 0))


def _list_taps(_: Vector, __: Vector, axis: _Axis, old: Vector, how: _Sampling) -> None:
    """Fills in an axis's taps."""
    count = _TAPS[how.method]

    def offset(index: Vector) -> Any:
        return minimum(maximum(index, 0), (old - 1).astype(F64)).astype(I64) * axis.stride

    for tap in range(count if count > 1 else 0):
        axis.is_used[tap] = 0
    for at in loop(0, axis.size):
        position = _position(at, old, axis.size, how)
        if count == 1:
            axis.offsets[at] = offset(_nearest(position, how.rounding))
            continue
        first = -floor(count // 2 - position)
        distances = [abs(first + tap - position) for tap in range(count)]
        if how.in_float32 == "arithmetic":
            distances = [each.astype(F32).astype(F64) for each in distances]
        weights = [_weight(each, how) for each in distances]
        total, heaviest = reduce(operator.add, weights), _nearest(position, "half_down")
        for tap, weight in enumerate(weights):
            # 0 * NaN is NaN, so a tap of weight 0 reads an element that counts anyway.
            axis.offsets[tap * axis.size + at] = offset(where(weight == 0, heaviest, first + tap))
            axis.weights[tap * axis.size + at] = weight / total
            with when(weight != 0):
                axis.is_used[tap] = 1


class _Tap(NamedTuple):
    offset: Vector
    weight: Any = None
    is_used: Any = None


def _taps_at(axis: _Axis, taps: int, at: Vector, count: Vector | None, lanes: int) -> list[_Tap]:
    """Returns the taps of `lanes` outputs, or of the first `count` of them, from `at` on."""
    if axis.offsets is None:
        return [_Tap(at * axis.stride)]
    if axis.weights is None:
        return [_Tap(axis.offsets.load_first(at, count, lanes))]
    return [
        _Tap(
            axis.offsets.load_first(tap * axis.size + at, count, lanes),
            axis.weights.load_first(tap * axis.size + at, count, lanes),
            axis.is_used[tap] != 0,
        )
        for tap in range(taps)
    ]


def _blend(load: Any, axes: Sequence[list[_Tap]], offset: Any = 0) -> Vector:
    """Returns the weighted sum of `load(offset)` over the taps of all the axes."""
    if not axes:
        value: Vector = load(offset)
        return value
    terms = []
    for tap in axes[0]:
        term = _blend(load, axes[1:], tap.offset + offset)
        # An unused tap must not turn an infinity into NaN. Adding -0 changes nothing.
        terms.append(term if tap.weight is None else where(tap.is_used, term * tap.weight, -0.0))
    return reduce(operator.add, terms)


def _resample(
    first: Vector,
    stop: Vector,
    sink: Sink,
    x: Operand,
    axes: Any,
    unit_rows: Vector,
    *,
    taps: int,
    lanes: int,
) -> None:
    """Computes the output, whose axes are in memory order. A unit of work is a few rows."""
    *outer, down, across = axes
    blocks = ceil_div(down.size, unit_rows)
    for unit in loop(first, stop):
        *position, block = unravel(unit, [*(each.size for each in outer), blocks][1:])
        shared = [_taps_at(a, taps, at, None, 1) for a, at in zip(outer, position, strict=True)]
        for at in loop(block * unit_rows, minimum((block + 1) * unit_rows, down.size)):
            row = sink.row(unit // blocks * down.size + at)
            own = [*shared, _taps_at(down, taps, at, None, 1)]
            for column, count in vectors(0, across.size, lanes):
                if across.offsets is None:
                    value = _blend(lambda start: x.load(start, column, count, lanes), own)
                else:
                    gathered = _taps_at(across, taps, column, count, lanes)
                    value = _blend(x.memory.gather, [*own, gathered])
                row.put(column, count, value)


def _lower(
    stages: Stages, x: View, samplings: Mapping[int, _Sampling], result: Any, epilogue: Formula
) -> View | None:
    """Lowers a resize of the axes that are keys of `samplings`. It keeps x's memory order."""
    resized = {
        axis: how
        for axis, how in samplings.items()
        if not (same(x.shape[axis], result.shape[axis]) and how.scale in (None, 1))
    }
    taps = max((_TAPS[how.method] for how in resized.values()), default=1)
    has_dtype = x.dtype == result.dtype and (taps == 1 or x.dtype in FLOATS)
    if not (has_dtype and x.shape) or taps ** len(resized) > _MAX_TAPS:
        return None
    order = x.order()
    long = [axis for axis in order if not same(x.shape[axis], 1)]
    if long and long[-1] not in resized:  # Channels stay last even if the image is one pixel.
        order.sort(key=long[-1].__eq__)
    else:
        order.sort(key=lambda axis: not same(result.shape[axis], 1))
    if (last := order[-1]) in resized and len(resized) > 1:
        # Gathering along the innermost axis is slow, so each input row is gathered only once.
        shape = (*x.shape[:last], result.shape[last], *x.shape[last + 1 :])
        wide = View.new(shape, x.dtype, order)
        x = _add_pass(stages, x, {last: resized.pop(last)}, wide, order, Formula.of(HEAD))
    return _add_pass(stages, x, resized, View.new(result.shape, x.dtype, order), order, epilogue)


def _add_pass(
    stages: Stages,
    x: View,
    resized: Mapping[int, _Sampling],
    out: View,
    order: Sequence[int],
    epilogue: Formula,
) -> View:
    """Adds the stages that resample x into `out`, whose axes are laid out in `order`."""
    taps = max((_TAPS[how.method] for how in resized.values()), default=1)
    axes = [_Axis(1, 0)] * (len(order) == 1)
    for number in order:
        axis = _Axis(out.shape[number], x.strides[number])
        if number in resized:
            shape = taps, axis.size
            axis = axis._replace(offsets=View.new(shape, I64))
            if taps > 1:
                axis = axis._replace(
                    weights=View.new(shape, x.dtype), is_used=View.new((taps,), I64)
                )
            stages.append(Stage(_list_taps, 1, (axis, x.shape[number], resized[number])))
        axes.append(axis)
    *outer, down, across = axes
    is_short = not is_symbolic(across.size) and across.size < LANES
    fixed = {"taps": taps, "lanes": _FEW_LANES if across.offsets or is_short else LANES}
    unit_rows = larger(UNIT // larger(across.size, 1), 1)
    units = math.prod(each.size for each in outer) * ceil_div(down.size, unit_rows)
    arguments = Operand.of(x, (), across.stride), tuple(axes), unit_rows

    def make(sink: Sink) -> Stage:
        return Stage(_resample, units, (sink, *arguments), fixed)

    return add_with_epilogue(stages, make, epilogue, out, order)


@lowers("resize", takes_epilogue=True)
def _resize(
    stages: Stages,
    x: View,
    size: View | None,
    *,
    scales: Any,
    region: View | None,
    axes: Sequence[int] | None,
    method: str,
    result: Any,
    epilogue: Formula,
    **options: Any,
) -> View | None:
    """Lowers a resize with no region, whose filter is neither widened nor cut at the edges."""
    is_plain = method == "nearest" or not (options["antialias"] or options["exclude_outside"])
    if region or method not in _TAPS or not is_plain:
        return None
    rank, count = len(x.shape), (size or scales).size
    if axes is None:
        axes = range(rank) if count == rank else range(rank - 1 - count, rank - 1)
    how = _Sampling(method, options["coordinates"])
    if method == "nearest":
        precision = "result" if scales and scales.dtype == F32 else "nothing"
        how = how._replace(rounding=options["rounding"], in_float32=precision)
    elif method == "cubic":
        how = how._replace(cubic_coefficient=float(options["cubic_coefficient"]))
    factors = map(float, scales.value) if scales else [None] * count
    samplings = {at % rank: how._replace(scale=s) for at, s in zip(axes, factors, strict=True)}
    return _lower(stages, x, samplings, result, epilogue)


def _image_lowering(method: str) -> Any:
    """Returns the lowering of an op that resizes [..., height, width, channels]."""

    def lower(
        stages: Stages, x: View, _: View, *, result: Any, epilogue: Formula, **flags: Any
    ) -> View | None:
        how = _Sampling(method, "asymmetric", in_float32="arithmetic")
        if flags["align_corners"]:
            how = how._replace(coordinates="align_corners", rounding="half_up")
        elif flags["half_pixel_centers"]:
            how = how._replace(coordinates="half_pixel")
        rank = len(x.shape)
        return _lower(stages, x, {rank - 3: how, rank - 2: how}, result, epilogue)

    return lower


lowers("resize_bilinear", takes_epilogue=True)(_image_lowering("linear"))
lowers("resize_nearest_neighbor", takes_epilogue=True)(_image_lowering("nearest"))
