"""`skipgram`. Members run in order, so on one thread, which fetches the rows of those to come."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.word2vec import Batch, prepare
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    U64,
    Vector,
    constant,
    fma,
    full,
    maximum,
    minimum,
    where,
)
from sdops.registry.catalog import helper

# A dot product is this many running sums, as in a GPU's warp, so that the bits are the same.
_SUMS = 32
_MOST_PREFETCHED_ROWS = 32


def _draws(batch: Batch, member: Vector, count: Vector) -> Iterator[tuple[Vector, Vector]]:
    """Each state of a member's generator, and the place in the table that it picks."""
    state = Cell(constant(0, U64))
    with when(count > 0):
        state.value = batch.seeds[member].view(U64)
    for _ in loop(0, count):
        state.value = state.value * 25214903917 + 11
        yield state.value, ((state.value >> 16) % batch.noise_words.size.view(U64)).view(I64)


def _noise_word(batch: Batch, state: Vector, place: Vector) -> Any:
    entry = batch.noise_words[place].astype(F64)
    word = Cell(entry.astype(I64))
    with when(~((entry >= 0) & (entry < batch.words.astype(F64))), rarely=True):
        word.value = (state % (batch.words - 1).view(U64)).view(I64) + 1
    return word.value


def _prefetch(batch: Batch, member: Vector, depth: Vector) -> None:
    """The rows of the next member, and the table entries of the one after."""

    def fetch(table: Memory, row: Vector) -> None:
        # A row may begin anywhere in a cache line, and so reach into one more.
        line = table.per_cache_line
        for at in loop(0, minimum(batch.width, 512) + line - 1, line):
            table.prefetch(row * batch.width + at)

    following, later = (minimum(member + step, batch.rates.size - 1) for step in (1, 2))
    count = minimum(batch.negatives, _MOST_PREFETCHED_ROWS)
    fetch(batch.vectors, batch.targets[following])
    for at in loop(0, minimum(depth, _MOST_PREFETCHED_ROWS)):
        fetch(batch.nodes, maximum(batch.paths[following * depth + at], 0))
    with when(count > 0):
        fetch(batch.contexts, batch.positives[following])
    for state, place in _draws(batch, following, count):
        fetch(batch.contexts, _noise_word(batch, state, place))
    for _, place in _draws(batch, later, count):
        batch.noise_words.prefetch(place)


class _Member:
    """A vector in training, and the change that it gathers."""

    def __init__(self, batch: Batch, number: Vector, change: Memory) -> None:
        self._batch, self._rate, self._change = batch, batch.rates[number], change
        self._vector = batch.vectors.part(batch.targets[number] * batch.width, batch.width)
        for at in self._columns():
            change[at] = full(0, change.dtype, _SUMS)

    def _columns(self) -> Iterator[Vector]:
        return loop(0, self._batch.width, _SUMS)

    def step(self, table: Memory, number: Vector, label: Vector, *, saturates: bool) -> None:
        batch, vector, change = self._batch, self._vector, self._change
        row, sums = table.part(number * batch.width, batch.width), Cell(full(0, table.dtype, _SUMS))
        for at in self._columns():
            v, w = (each.load_clipped(at, 0, _SUMS) for each in (vector, row))
            sums.value = fma(v, w, sums.value)
        dot = sums.value.reduce(Vector.__add__).astype(F64)
        inside, size = (dot >= -6) & (dot < 6), batch.sigmoids.size
        with when(inside | (abs(dot) > 6) if saturates else inside):
            place = ((where(inside, dot, 0) + 6) * size.astype(F64) / 12).astype(I64)
            sigmoid = batch.sigmoids[minimum(place, size - 1)]
            predicted = where(inside, sigmoid, (dot > 0).astype(sigmoid.dtype))
            scale = (label.astype(sigmoid.dtype) - predicted) * self._rate
            for at in self._columns():
                v, w = (each.load_clipped(at, 0, _SUMS) for each in (vector, row))
                change[at] = fma(scale, w, change.load(at, _SUMS))
                with when(~batch.frozen):
                    row.store_clipped(at, fma(scale, v, w))

    def finish(self) -> None:
        for at in self._columns():
            v = self._vector.load_clipped(at, 0, _SUMS)
            self._vector.store_clipped(at, v + self._change.load(at, _SUMS))


@Kernel
def _train(work: Work, batch: Batch, change: Memory) -> None:
    depth = batch.paths.size // batch.rates.size
    for number in work:
        _prefetch(batch, number, depth)
        member = _Member(batch, number, change)
        for at in loop(number * depth, (number + 1) * depth):
            with when(batch.paths[at].view(U64) < batch.words.view(U64)):
                member.step(batch.nodes, batch.paths[at], 1 - batch.codes[at], saturates=False)
        with when(batch.negatives > 0):
            positive = batch.positives[number]
            member.step(batch.contexts, positive, constant(1, I64), saturates=True)
            for state, place in _draws(batch, number, batch.negatives):
                word = _noise_word(batch, state, place)
                with when(word != positive):
                    member.step(batch.contexts, word, constant(0, I64), saturates=True)
        member.finish()


@helper("skipgram", in_place=True)
def _skipgram(*inputs: Array, negatives: int, out: tuple[Array, ...], **_: Any) -> None:
    if batch := prepare(inputs, out, negatives, np):
        flat = Batch._make(target(x) if isinstance(x, np.ndarray) else x for x in batch)
        members, change = batch.rates.size, scratch(batch.width + _SUMS, batch.rates.dtype)
        _train(members, members, flat, change)
