"""The CPU helper for `skipgram`, word2vec's training step.

The examples of a batch must be applied in order, so one thread runs them all, and prefetches the
table rows that the next examples will need.
"""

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

# A dot product uses this many partial sums, as a GPU warp does, so that both give the same bits.
_PARTIAL_SUMS = 32
_MAX_PREFETCHED_ROWS = 32


def _negative_samples(
    batch: Batch, example: Vector, count: Vector
) -> Iterator[tuple[Vector, Vector]]:
    """Yields (generator state, index in the noise table) for `count` negative samples.

    The generator is word2vec's linear congruential one, started from the example's seed.
    """
    state = Cell(constant(0, U64))
    with when(count > 0):
        state.value = batch.seeds[example].view(U64)
    for _ in loop(0, count):
        state.value = state.value * 25214903917 + 11
        yield state.value, ((state.value >> 16) % batch.noise_words.size.view(U64)).view(I64)


def _noise_word(batch: Batch, state: Vector, place: Vector) -> Any:
    """Returns the word at `place` in the noise table.

    If that entry is not in the vocabulary, the word is derived from the generator's `state`
    instead.
    """
    entry = batch.noise_words[place].astype(F64)
    word = Cell(entry.astype(I64))
    with when(~((entry >= 0) & (entry < batch.words.astype(F64))), rarely=True):
        word.value = (state % (batch.words - 1).view(U64)).view(I64) + 1
    return word.value


def _prefetch(batch: Batch, example: Vector, depth: Vector) -> None:
    """Prefetches the rows of the next example, and the noise table entries of the one after.

    `depth` is the number of tree nodes that `batch.paths` lists for each example.
    """

    def fetch(table: Memory, row: Vector) -> None:
        # A row may begin anywhere in a cache line, and so reach into one more.
        line = table.per_cache_line
        for at in loop(0, minimum(batch.width, 512) + line - 1, line):
            table.prefetch(row * batch.width + at)

    following, later = (minimum(example + step, batch.rates.size - 1) for step in (1, 2))
    count = minimum(batch.negatives, _MAX_PREFETCHED_ROWS)
    fetch(batch.vectors, batch.targets[following])
    for at in loop(0, minimum(depth, _MAX_PREFETCHED_ROWS)):
        fetch(batch.nodes, maximum(batch.paths[following * depth + at], 0))
    with when(count > 0):
        fetch(batch.contexts, batch.positives[following])
    for state, place in _negative_samples(batch, following, count):
        fetch(batch.contexts, _noise_word(batch, state, place))
    for _, place in _negative_samples(batch, later, count):
        batch.noise_words.prefetch(place)


class _Example:
    """The word vector that one example trains, and the update that is accumulated for it."""

    def __init__(self, batch: Batch, number: Vector, update: Memory) -> None:
        self._batch, self._rate, self._update = batch, batch.rates[number], update
        self._vector = batch.vectors.part(batch.targets[number] * batch.width, batch.width)
        for at in self._columns():
            update[at] = full(0, update.dtype, _PARTIAL_SUMS)

    def _columns(self) -> Iterator[Vector]:
        return loop(0, self._batch.width, _PARTIAL_SUMS)

    def step(self, table: Memory, number: Vector, label: Vector, *, saturates: bool) -> None:
        """Takes one step of logistic regression between the vector and row `number` of `table`.

        The row is updated at once, unless the batch is frozen. The vector's update waits for
        `finish`. For a dot product beyond the sigmoid table's range of -6 to 6, the prediction is 0
        or 1 if `saturates`, and otherwise the step is skipped.
        """
        batch, vector, update = self._batch, self._vector, self._update
        row, sums = (
            table.part(number * batch.width, batch.width),
            Cell(full(0, table.dtype, _PARTIAL_SUMS)),
        )
        for at in self._columns():
            v, w = (each.load_clipped(at, 0, _PARTIAL_SUMS) for each in (vector, row))
            sums.value = fma(v, w, sums.value)
        dot = sums.value.reduce(Vector.__add__).astype(F64)
        inside, size = (dot >= -6) & (dot < 6), batch.sigmoids.size
        with when(inside | (abs(dot) > 6) if saturates else inside):
            place = ((where(inside, dot, 0) + 6) * size.astype(F64) / 12).astype(I64)
            sigmoid = batch.sigmoids[minimum(place, size - 1)]
            predicted = where(inside, sigmoid, (dot > 0).astype(sigmoid.dtype))
            scale = (label.astype(sigmoid.dtype) - predicted) * self._rate
            for at in self._columns():
                v, w = (each.load_clipped(at, 0, _PARTIAL_SUMS) for each in (vector, row))
                update[at] = fma(scale, w, update.load(at, _PARTIAL_SUMS))
                with when(~batch.frozen):
                    row.store_clipped(at, fma(scale, v, w))

    def finish(self) -> None:
        """Adds the accumulated update to the word vector."""
        for at in self._columns():
            v = self._vector.load_clipped(at, 0, _PARTIAL_SUMS)
            self._vector.store_clipped(at, v + self._update.load(at, _PARTIAL_SUMS))


@Kernel
def _train(work: Work, batch: Batch, update: Memory) -> None:
    """Trains on each example in turn, by hierarchical softmax and then by negative sampling."""
    depth = batch.paths.size // batch.rates.size
    for number in work:
        _prefetch(batch, number, depth)
        example = _Example(batch, number, update)
        for at in loop(number * depth, (number + 1) * depth):
            with when(batch.paths[at].view(U64) < batch.words.view(U64)):
                example.step(batch.nodes, batch.paths[at], 1 - batch.codes[at], saturates=False)
        with when(batch.negatives > 0):
            positive = batch.positives[number]
            example.step(batch.contexts, positive, constant(1, I64), saturates=True)
            for state, place in _negative_samples(batch, number, batch.negatives):
                word = _noise_word(batch, state, place)
                with when(word != positive):
                    example.step(batch.contexts, word, constant(0, I64), saturates=True)
        example.finish()


@helper("skipgram", in_place=True)
def _skipgram(*inputs: Array, negatives: int, out: tuple[Array, ...], **_: Any) -> None:
    if batch := prepare(inputs, out, negatives, np):
        flat = Batch._make(target(x) if isinstance(x, np.ndarray) else x for x in batch)
        examples, update = batch.rates.size, scratch(batch.width + _PARTIAL_SUMS, batch.rates.dtype)
        _train(examples, examples, flat, update)
