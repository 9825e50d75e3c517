"""CPU helpers for the dropout ops, which draw the mask and apply it in one pass."""

from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.dtypes import working_dtype
from sdops.helpers.common.dropout import Rule, register_dropout
from sdops.helpers.cpu import masks
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I64, LANES, U8, Vector, constant, minimum, where

# The number of elements in one work unit of `_drop_by_mask`.
_TILE = 2048


class _Divide(NamedTuple):
    """Plain dropout: a kept element is divided by `keep_prob`, and a dropped one becomes 0."""

    keep_prob: Any

    def apply(self, kept: Vector, x: Vector) -> Vector:
        return where(kept, x / self.keep_prob, 0)


class _Affine(NamedTuple):
    """Alpha dropout: a kept x becomes `x * scale + shift`, and a dropped one becomes `dropped`."""

    scale: Any
    shift: Any
    dropped: Any

    def apply(self, kept: Vector, x: Vector) -> Vector:
        return where(kept, x * self.scale + self.shift, self.dropped)


@Kernel
def _drop_elements(
    work: Work, out: Memory, x: Memory, mask: masks.Mask, rule: _Divide | _Affine
) -> None:
    """Applies dropout with an independent draw for each element, without storing the mask."""
    for unit in work:
        for position, kept in mask.generate(unit):
            out.store_clipped(
                position, rule.apply(kept, x.load_clipped(position, lanes=kept.lanes))
            )


@Kernel
def _drop_by_mask(
    work: Work, out: Memory, x: Memory, mask: Broadcast, rule: _Divide | _Affine
) -> None:
    """Applies dropout with a stored mask that is broadcast to the shape of `x`."""
    kept = Memory.local(_TILE + LANES, U8)
    for unit in work:
        start = unit * _TILE
        count = minimum(out.size - start, _TILE)
        mask.read(kept, constant(0, I64), start, count)
        for at in loop(0, count, LANES):
            out.store_clipped(
                start + at, rule.apply(kept.load(at) != 0, x.load_clipped(start + at))
            )


def _drop(
    out: Array,
    x: Array,
    rule: Rule,
    noise_shape: tuple[int, ...] | None,
    keep_prob: float,
    stream_fields: tuple[int, int, int],
    xp: Any,
) -> None:
    """Writes the dropout of `x` to `out`. This is the CPU's function for `register_dropout`."""
    seed, stream_id, offset = stream_fields
    stream = Stream.of(stream_id, seed, offset)
    scale, shift, dropped = map(working_dtype(x.dtype).type, rule[1:])
    kernel_rule = _Divide(scale) if rule.divides else _Affine(scale, shift, dropped)
    if keep_prob < 1 and noise_shape is None:
        mask = masks.Mask.of(stream, keep_prob)
        _drop_elements(mask.units(x.size), masks.GRAIN, target(out), source(x), mask, kernel_rule)
    else:
        kept = xp.empty(noise_shape or (), U8)
        masks.draw_mask(kept, stream, keep_prob)
        tiles = -(-x.size // _TILE)
        _drop_by_mask(tiles, 64, target(out), source(x), Broadcast.of(kept, x.shape), kernel_rule)


register_dropout("cpu", _drop)
