"""The calls that are timed: for each op, its inputs, sdops's call and NumPy's idioms."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sdops import execute

# NumPy draws from a generator that already exists, even where sdops is given a new seed. To seed a
# generator for each call would cost NumPy 10 us more.
_generator = np.random.Generator(np.random.SFC64(7))
_F32 = np.float32
_LOWEST = np.finfo(_F32).min

Rng = np.random.Generator
Call = Callable[..., Any]


class Work(NamedTuple):
    """One row. Each call takes what `draw` gives for a number of elements, and then a seed."""

    title: str
    draw: Callable[[Rng, int], tuple[Any, ...]]
    ours: Call
    idioms: tuple[Call, ...]
    # Whether the row counts towards the geometric mean, which has each headline op once.
    in_mean: bool = True
    is_seeded: bool = True


def _count_and_parameter(rng: Rng, size: int) -> tuple[Any, ...]:
    return size, float(rng.uniform(1.5, 8))


def _logits_and_count(rng: Rng, size: int) -> tuple[Any, ...]:
    return rng.standard_normal((1, min(size, 100)), _F32), size


def _vector_and_fraction(rng: Rng, size: int) -> tuple[Any, ...]:
    return rng.random(size, _F32), float(rng.uniform(0.5, 0.95))


def _segments(rng: Rng, size: int) -> tuple[Any, ...]:
    count = size // 8 + 2
    return rng.random(size, _F32), rng.integers(count, size=size), count


def _sorted_segments(rng: Rng, size: int) -> tuple[Any, ...]:
    data, ids, _ = _segments(rng, size)
    return data, np.sort(ids)


def _matrices(rng: Rng, size: int) -> tuple[Any, ...]:
    order = 3 if size < 16 and size % 2 else 4
    x = rng.random((max(size // order**2, 1), order, order), _F32)
    return (x + order * np.eye(order, dtype=_F32),)


def _rows_and_axis(rng: Rng, size: int) -> tuple[Any, ...]:
    width = int(size**0.5)
    return rng.random((size // width, width), _F32), int(rng.integers(2))


def _search(logits: Any, count: int, _: Any) -> Any:
    totals = np.exp(logits[0] - logits.max()).cumsum()
    return totals.searchsorted(_generator.random(count, _F32) * totals[-1])[None]


def _mask(x: Any, keep: float, _: Any) -> Any:
    return x * (_generator.random(x.size, _F32) < keep) / keep


def _sum_at(data: Any, ids: Any, count: int, _: Any) -> Any:
    sums = np.zeros(count, _F32)
    np.add.at(sums, ids, data)
    return sums


def _max_at(data: Any, ids: Any, count: int, _: Any) -> Any:
    highest = np.full(count, _LOWEST, _F32)
    np.maximum.at(highest, ids, data)
    return highest


def _softmax(x: Any, axis: int, _: Any) -> Any:
    weights = np.exp(x - x.max(axis, keepdims=True))
    weights /= weights.sum(axis, keepdims=True)
    return weights


_RANDOM = (
    Work(
        "random_gamma",
        _count_and_parameter,
        lambda n, alpha, seed: execute("random_gamma", [n], alpha, seed=seed),
        (
            lambda n, alpha, _: _generator.standard_gamma(alpha, n, _F32),
            lambda n, alpha, _: _generator.standard_gamma(alpha, n),
        ),
    ),
    Work(
        "random_poisson",
        _count_and_parameter,
        lambda n, rate, seed: execute("random_poisson", [n], rate, seed=seed),
        (lambda n, rate, _: _generator.poisson(rate, n),),
    ),
    Work(
        "random_multinomial",
        _logits_and_count,
        lambda logits, n, seed: execute("random_multinomial", logits, n, seed=seed),
        (_search,),
    ),
    Work(
        "dropout",
        _vector_and_fraction,
        lambda x, keep, seed: execute("dropout", x, keep_prob=keep, seed=seed),
        (_mask,),
    ),
)
_OTHERS = (
    Work(
        "dropout_bp",
        _vector_and_fraction,
        lambda x, keep, seed: execute("dropout_bp", x, x, keep_prob=keep, seed=seed),
        (_mask,),
    ),
    Work(
        "segment_sum",
        _sorted_segments,
        lambda data, ids, _: execute("segment_sum", data, ids),
        (
            lambda data, ids, _: np.bincount(ids, data),
            lambda data, ids, _: _sum_at(data, ids, ids[-1] + 1, None),
        ),
    ),
    Work(
        "unsorted_segment_sum",
        _segments,
        lambda data, ids, n, _: execute("unsorted_segment_sum", data, ids, n),
        (lambda data, ids, n, _: np.bincount(ids, data, n), _sum_at),
    ),
    Work(
        "unsorted_segment_max",
        _segments,
        lambda data, ids, n, _: execute("unsorted_segment_max", data, ids, n),
        (_max_at,),
    ),
    Work(
        "matrix_inverse",
        _matrices,
        lambda x, _: execute("matrix_inverse", x),
        (lambda x, _: np.linalg.inv(x),),
    ),
    Work(
        "add, with a Python number",
        _vector_and_fraction,
        lambda x, number, _: execute("add", x, number),
        (lambda x, number, _: x + number,),
        in_mean=False,
    ),
    Work(
        "softmax, with an axis",
        _rows_and_axis,
        lambda x, axis, _: execute("softmax", x, axis=axis),
        (_softmax,),
        in_mean=False,
    ),
    Work(
        "reduce_sum, with an axis",
        _rows_and_axis,
        lambda x, axis, _: execute("reduce_sum", x, axis),
        (lambda x, axis, _: x.sum(axis),),
        in_mean=False,
    ),
)


def all_work() -> Iterator[Work]:
    for work in _RANDOM:
        yield work
        yield work._replace(title=f"{work.title}, no seed", in_mean=False, is_seeded=False)
    yield from _OTHERS
