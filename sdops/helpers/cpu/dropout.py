"""CPU helpers for the dropout ops, which draw the mask and apply it in one pass."""

from collections.abc import Callable
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.dropout import Rule, register_dropout
from sdops.helpers.cpu import masks
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import U8, Vector, minimum, where

# The number of elements in one work unit of `_drop_by_mask`.
_TILE = 2048
_MIN_SIZE_TO_LENGTHEN_RUNS = 2**16


def _formula(keep_prob: Vector, rule: Rule | None, dtype: DType) -> Callable[..., Vector]:
    """Returns the function that gives the results, from a mask of the kept elements and from x."""
    if rule is None:
        divisor = keep_prob.astype(dtype)
        return lambda kept, x: where(kept, x / divisor, 0)
    scale, shift, dropped = (each.astype(dtype) for each in rule)
    return lambda kept, x: where(kept, x * scale + shift, dropped)


@Kernel
def _drop_elements(
    work: Work, out: Memory, x: Memory, stream: Stream, keep_prob: Vector, rule: Rule | None
) -> None:
    """Applies dropout with an independent draw for each element, without storing the mask."""
    mask, apply = masks.Mask(stream, keep_prob), _formula(keep_prob, rule, x.dtype)
    for unit in work:
        for position, kept, clipped in mask.generate(unit, out.size):
            if clipped:
                out.store_clipped(position, apply(kept, x.load_clipped(position, lanes=kept.lanes)))
            else:
                out[position] = apply(kept, x.load(position, kept.lanes))


@Kernel
def _drop_by_mask(
    work: Work, out: Memory, x: Memory, mask: Broadcast, keep_prob: Vector, rule: Rule | None
) -> None:
    """Applies dropout with a stored mask that is broadcast to the shape of `x`."""
    apply = _formula(keep_prob, rule, x.dtype)
    for first, last in work.runs():
        start = first * _TILE
        count = minimum(last * _TILE, out.size) - start
        for done, source, length, repeated in mask.runs(start, count):
            for at, lanes in spans(length):
                position = start + done + at
                kept = mask.values[source] if repeated else mask.values.load(source + at, lanes)
                out[position] = apply(kept != 0, x.load(position, lanes))


def _drop(
    out: Array,
    x: Array,
    rule: Rule | None,
    noise_shape: tuple[int, ...] | None,
    keep_prob: float,
    stream_fields: tuple[int, int, int],
    xp: Any,
) -> None:
    """Writes the dropout of `x` to `out`. This is the CPU's function for `register_dropout`."""
    seed, stream_id, offset = stream_fields
    stream = Stream.of(stream_id, seed, offset)
    if keep_prob < 1 and noise_shape is None:
        units = masks.unit_count(x.size, offset)
        _drop_elements(units, masks.GRAIN, out, x, stream, keep_prob, rule)
    else:
        kept = xp.empty(noise_shape or (), U8)
        masks.draw_mask(kept, stream, keep_prob)
        mask, tiles = Broadcast.of(kept, x.shape), -(-x.size // _TILE)
        if x.size >= _MIN_SIZE_TO_LENGTHEN_RUNS:
            mask = mask.with_longer_runs()
        _drop_by_mask(tiles, 64, out, x, mask, keep_prob, rule)


register_dropout("cpu", _drop)
