"""The dropout family: one pass that draws the mask as it goes."""

from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import working_dtype
from sdops.helpers.cpu import masks
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream, StreamId
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I64, LANES, U8, Vector, constant, minimum, where
from sdops.registry.catalog import helper

_TILE = 2048


class _Divide(NamedTuple):
    keep_prob: Any

    def apply(self, kept: Vector, x: Vector) -> Vector:
        return where(kept, x / self.keep_prob, 0)


class _Affine(NamedTuple):
    scale: Any
    shift: Any
    dropped: Any

    def apply(self, kept: Vector, x: Vector) -> Vector:
        return where(kept, x * self.scale + self.shift, self.dropped)


@Kernel
def _drop_elements(
    work: Work, out: Memory, x: Memory, mask: masks.Mask, rule: _Divide | _Affine
) -> None:
    for unit in work:
        for position, kept in mask.halves(unit):
            out.store_clipped(
                position, rule.apply(kept, x.load_clipped(position, lanes=kept.lanes))
            )


@Kernel
def _drop_by_mask(
    work: Work, out: Memory, x: Memory, mask: Broadcast, rule: _Divide | _Affine
) -> None:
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
    stream_id: StreamId,
    rule: _Divide | _Affine,
    x: Array,
    noise_shape: Array | None,
    *,
    keep_prob: float,
    training: bool,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    if not training:
        np.copyto(out, x)
        return
    stream = Stream.of(stream_id, seed, offset)
    rule = type(rule)(*map(working_dtype(x.dtype).type, rule))
    if keep_prob < 1 and (noise_shape is None or noise_shape.prod() == x.size):
        mask = masks.Mask.of(stream, keep_prob)
        _drop_elements(mask.units(x.size), masks.GRAIN, target(out), source(x), mask, rule)
    else:
        kept = np.empty(() if noise_shape is None else noise_shape.tolist(), U8)
        masks.draw_mask(kept, stream, keep_prob)
        tiles = -(-x.size // _TILE)
        _drop_by_mask(tiles, 64, target(out), source(x), Broadcast.of(kept, x.shape), rule)


@helper("dropout", in_place=True)
def _dropout(x: Array, noise_shape: Array | None, *, out: Array, **options: Any) -> None:
    _drop(StreamId.DROPOUT, _Divide(options["keep_prob"]), x, noise_shape, out=out, **options)


@helper("dropout_bp", in_place=True)
def _dropout_bp(
    x: Array, grad: Array, noise_shape: Array | None, *, out: Array, **options: Any
) -> None:
    _dropout(grad, noise_shape, out=out, **options)


@helper("alpha_dropout", in_place=True)
def _alpha_dropout(
    x: Array, noise_shape: Array | None, *, a: float, b: float, s: float, out: Array, **options: Any
) -> None:
    _drop(StreamId.ALPHA_DROPOUT, _Affine(a, b, a * s + b), x, noise_shape, out=out, **options)


@helper("alpha_dropout_bp", in_place=True)
def _alpha_dropout_bp(
    x: Array,
    grad: Array,
    noise_shape: Array | None,
    *,
    a: float,
    b: float,
    s: float,
    out: Array,
    **options: Any,
) -> None:
    # Adding -0.0 changes nothing, not even the sign of a zero.
    _drop(StreamId.ALPHA_DROPOUT, _Affine(a, -0.0, 0), grad, noise_shape, out=out, **options)
