"""Histograms. Each thread counts its own stretch of the data, into tables of its own."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import SuspectInput
from sdops.helpers.common.histogram import Bins
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.control import Cell, loop, spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F64,
    I64,
    LANES,
    Vector,
    constant,
    lane_numbers,
    maximum,
    minimum,
)
from sdops.registry.catalog import helper

_ELEMENTS_PER_THREAD = 2**16
_BATCH = 512
# Neighbouring values go to different copies of a small table, so that none waits for the last.
_COPIES = 4
_MOST_BINS_COPIED = 1024
# Between the tables of two threads, so that they share no cache line.
_GAP = 16


def _stretch(x: Memory, number: Vector, stretches: Vector) -> Memory:
    start = number * x.size // stretches
    return x.part(start, (number + 1) * x.size // stretches - start)


@Kernel
def _find_extremes(work: Work, extremes: Memory, x: Memory) -> None:
    """Each stretch's lowest and highest value. NaN is left for the count to find."""
    for number in work:
        own = _stretch(x, number, extremes.size // 2)
        low, high = (Cell(own[0].splat(4 * LANES)) for _ in range(2))
        for at, lanes in spans(own.size, (4 * LANES, 1)):
            some = own.load(at, lanes)
            low.value, high.value = minimum(some, low.value), maximum(some, high.value)
        extremes[2 * number] = low.value.reduce(minimum)
        extremes[2 * number + 1] = high.value.reduce(maximum)


@Kernel
def _count(
    work: Work, tables: Memory, x: Memory, bins: Bins, count: Vector, copies: Vector
) -> Vector:
    room, places = count * copies + _GAP, Memory.local(_BATCH, I64)
    shifts, last = (lane_numbers() & copies - 1) * count, (count - 1).astype(F64)
    found_nan = Cell(constant(0, BOOL))
    for number in work:
        own, table = _stretch(x, number, tables.size // room), tables.part(number * room, room)
        for start in loop(0, own.size, _BATCH):
            size = minimum(own.size - start, _BATCH)
            for at in loop(0, size, LANES):
                values = own.load_clipped(start + at).astype(F64)
                found_nan.value |= (values != values).any()
                offsets = maximum(values * bins.scale - bins.low, 0)
                places[at] = minimum(offsets / bins.width, last).astype(I64) + shifts
            for at, lanes in spans(size, (8, 1)):
                for lane in range(lanes):
                    table[places[at + lane]] += 1
    return found_nan.value


def _stretches(x: Array, table_size: int = 0) -> int:
    return max(1, min(pool.get_num_threads(), x.size // max(_ELEMENTS_PER_THREAD, table_size)))


def _fill(out: Array, x: Array, bins: Bins) -> None:
    copies, stretches = _COPIES if out.size <= _MOST_BINS_COPIED else 1, _stretches(x, out.size)
    tables = np.zeros((stretches, copies * out.size + _GAP), I64)
    if _count(stretches, 1, target(tables), x, bins, out.size, copies):
        raise SuspectInput
    out[...] = tables[:, :-_GAP].reshape(-1, out.size).sum(axis=0)


@helper("histogram", screens=True)
def _histogram(x: Array, *, bins: int, out: Array) -> None:
    if x.size == 0:
        out[...] = 0
        return
    values, extremes = source(x.ravel("K")), np.empty(2 * _stretches(x), F64)
    _find_extremes(len(extremes) // 2, 1, extremes, values)
    _fill(out, values, Bins.spanning(float(extremes.min()), float(extremes.max()), bins))


@helper("histogram_fixed_width", screens=True)
def _histogram_fixed_width(x: Array, limits: Array, bins: Array, *, out: Array, **_: Any) -> None:
    _fill(out, source(x.ravel("K")), Bins.between(limits, out.size))
