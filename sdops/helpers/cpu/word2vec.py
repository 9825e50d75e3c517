"""The CPU helpers for `skipgram` and `cbow`, word2vec's training steps.

The examples of a batch must be applied in order, so one thread runs them all, and prefetches the
table rows that the next examples will need.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.word2vec import Batch, prepare_cbow, prepare_skipgram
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


def _prefetch(batch: Batch, example: Vector, span: Vector, depth: Vector) -> None:
    """Prefetches the rows of the next example, and the noise table entries of the one after.

    Each example has `span` words in `batch.bags`, and `depth` tree nodes in `batch.paths`.
    """

    def fetch(table: Memory, row: Vector) -> None:
        # A row may begin anywhere in a cache line, and so reach into one more.
        line = table.per_cache_line
        for at in loop(0, minimum(batch.width, 512) + line - 1, line):
            table.prefetch(row * batch.width + at)

    following, later = (minimum(example + step, batch.rates.size - 1) for step in (1, 2))
    count = minimum(batch.negatives, _MAX_PREFETCHED_ROWS)
    for at in loop(0, minimum(span, _MAX_PREFETCHED_ROWS)):
        fetch(batch.vectors, maximum(batch.bags[following * span + at], 0))
    for at in loop(0, minimum(depth, _MAX_PREFETCHED_ROWS)):
        fetch(batch.nodes, maximum(batch.paths[following * depth + at], 0))
    with when(count > 0):
        fetch(batch.contexts, batch.positives[following])
    for state, place in _negative_samples(batch, following, count):
        fetch(batch.contexts, _noise_word(batch, state, place))
    for _, place in _negative_samples(batch, later, count):
        batch.noise_words.prefetch(place)


class _Example:
    """The mean of the vectors that one example trains, and the update accumulated for it."""

    def __init__(
        self, batch: Batch, number: Vector, span: Vector, mean: Memory, update: Memory
    ) -> None:
        self._batch, self._rate, self._mean, self._update = batch, batch.rates[number], mean, update
        self._bag = number * span, (number + 1) * span
        for at in self._columns():
            # Only a sum that starts from -0 leaves the sign of a lone zero as it is.
            mean[at] = full(-0.0, mean.dtype, _PARTIAL_SUMS)
            update[at] = full(0, update.dtype, _PARTIAL_SUMS)
        count = Cell(constant(0, I64))
        for vector in self._members(batch.bags):
            count.value += 1
            for at in self._columns():
                mean[at] = mean.load(at, _PARTIAL_SUMS) + vector.load_clipped(at, 0, _PARTIAL_SUMS)
        with when(count.value > 1):
            for at in self._columns():
                mean[at] = mean.load(at, _PARTIAL_SUMS) / count.value.astype(mean.dtype)

    def _members(self, words: Memory, are_used: Vector | None = None) -> Iterator[Memory]:
        """Yields the vectors of this example's `words`, and then any inference vector."""
        batch = self._batch
        for at in loop(*self._bag):
            with when(words[at] >= 0 if are_used is None else are_used & (words[at] >= 0)):
                yield batch.vectors.part(words[at] * batch.width, batch.width)
        with when(batch.frozen):
            yield batch.inferred

    def _columns(self) -> Iterator[Vector]:
        return loop(0, self._batch.width, _PARTIAL_SUMS)

    def step(self, table: Memory, number: Vector, label: Vector, *, saturates: bool) -> None:
        """Takes one step of logistic regression between the mean and row `number` of `table`.

        The row is updated at once, unless the batch is frozen. The mean's update waits for
        `finish`. For a dot product beyond the sigmoid table's range of -6 to 6, the prediction is 0
        or 1 if `saturates`, and otherwise the step is skipped.
        """
        batch, mean, update = self._batch, self._mean, self._update
        row, sums = (
            table.part(number * batch.width, batch.width),
            Cell(full(0, table.dtype, _PARTIAL_SUMS)),
        )
        for at in self._columns():
            v, w = mean.load(at, _PARTIAL_SUMS), row.load_clipped(at, 0, _PARTIAL_SUMS)
            sums.value = fma(v, w, sums.value)
        dot = sums.value.reduce(Vector.__add__).astype(F64)
        inside, size = (dot >= -6) & (dot < 6), batch.sigmoids.size
        with when(inside | (abs(dot) > 6) if saturates else inside):
            place = ((where(inside, dot, 0) + 6) * size.astype(F64) / 12).astype(I64)
            sigmoid = batch.sigmoids[minimum(place, size - 1)]
            predicted = where(inside, sigmoid, (dot > 0).astype(sigmoid.dtype))
            scale = (label.astype(sigmoid.dtype) - predicted) * self._rate
            for at in self._columns():
                v, w = mean.load(at, _PARTIAL_SUMS), row.load_clipped(at, 0, _PARTIAL_SUMS)
                update[at] = fma(scale, w, update.load(at, _PARTIAL_SUMS))
                with when(~batch.frozen):
                    row.store_clipped(at, fma(scale, v, w))

    def finish(self) -> None:
        """Adds the accumulated update to each vector that is trained."""
        for vector in self._members(self._batch.trained, ~self._batch.frozen):
            for at in self._columns():
                v = vector.load_clipped(at, 0, _PARTIAL_SUMS)
                vector.store_clipped(at, v + self._update.load(at, _PARTIAL_SUMS))


@Kernel
def _train(work: Work, batch: Batch, mean: Memory, update: Memory) -> None:
    """Trains on each example in turn, by hierarchical softmax and then by negative sampling."""
    span, depth = (each.size // batch.rates.size for each in (batch.bags, batch.paths))
    for number in work:
        _prefetch(batch, number, span, depth)
        example = _Example(batch, number, span, mean, update)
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


def _run(batch: Batch | None) -> None:
    if batch:
        flat = Batch._make(target(x) if isinstance(x, np.ndarray) else x for x in batch)
        examples, length = batch.rates.size, batch.width + _PARTIAL_SUMS
        mean, update = (scratch(length, batch.rates.dtype) for _ in range(2))
        _train(examples, examples, flat, mean, update)


@helper("skipgram", in_place=True)
def _skipgram(*inputs: Array, negatives: int, out: tuple[Array, ...], **_: Any) -> None:
    _run(prepare_skipgram(inputs, out, negatives, np))


@helper("cbow", in_place=True)
def _cbow(
    *inputs: Array, negatives: int, train_words: bool, out: tuple[Array, ...], **_: Any
) -> None:
    _run(prepare_cbow(inputs, out, negatives, train_words, np))
