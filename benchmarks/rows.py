"""The work that is timed.

A row names a kind of work and builds its inputs. `checks` and each module of `libraries` have a
function named after that kind, which takes those inputs by name.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
_Inputs: TypeAlias = dict[str, Any]
_Work: TypeAlias = tuple[str, Callable[[], _Inputs]]

_SIZE = 4_000_000


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    kind: str
    build: Callable[[], _Inputs]
    target: float | None
    """The least speed-up that is wanted."""
    against: str | None = None
    """The library that the speed-up is over; by default, the fastest peer."""


def _generator(stream: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(stream))


def _uniform(shape: Shape, low: float, high: float, dtype: str, stream: int = 0) -> Array:
    values: Array = _generator(stream).random(shape, np.dtype(dtype))
    values *= high - low
    values += low
    return values


def _draws(kind: str, size: int = _SIZE, dtype: str = "float32", **parameters: Any) -> _Work:
    """A parameter given as (low, high) has a different value for each draw."""

    def build() -> _Inputs:
        return {"size": size, "dtype": dtype} | {
            name: _uniform((size,), value[0], value[1], dtype)
            if isinstance(value, tuple)
            else np.array(value, dtype)
            for name, value in parameters.items()
        }

    return kind, build


def _multinomial(batch: int, classes: int, draws: int) -> _Work:
    return "multinomial", lambda: {
        "logits": 2 * _generator().standard_normal((batch, classes), np.float32),
        "draws": draws,
    }


def _shuffle(*shape: int) -> _Work:
    return "shuffle", lambda: {"x": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)}


def _dropout(
    kind: str, shape: Shape = (_SIZE,), noise_shape: Shape | None = None, dtype: str = "float32"
) -> _Work:
    return kind, lambda: {
        "x": _uniform(shape, 1, 2, dtype),
        "keep_prob": 0.9,
        "noise_shape": noise_shape,
    }


def _segments(
    reduction: str,
    shape: Shape = (500_000, 64),
    count: int = 50_000,
    *,
    is_sorted: bool,
    dtype: str = "float32",
    skewed: bool = False,
    backward: bool = False,
) -> _Work:
    def build() -> _Inputs:
        ids = _generator(1).integers(count, size=shape[0], dtype=np.int32)
        if skewed:
            ids[_generator(2).random(len(ids)) < 0.5] = count // 3
        if is_sorted:
            ids.sort()
            ids[-1] = count - 1
        # Products of values near 1 neither overflow nor become subnormal.
        middle = 1 if reduction == "prod" else 0
        inputs = {
            "reduction": reduction,
            "data": _uniform(shape, middle - 0.5, middle + 0.5, dtype),
            "ids": ids,
            "count": count,
            "is_sorted": is_sorted,
        }
        if backward:
            inputs["grad"] = _uniform((count, *shape[1:]), 1, 2, dtype, stream=3)
        return inputs

    return "segment_bp" if backward else "segment", build


def _matrices(kind: str, batch: int, size: int, dtype: str = "float32") -> _Work:
    """Diagonally dominant, so well conditioned, with rows shuffled, so in need of pivoting."""

    def build() -> _Inputs:
        x = _uniform((batch, size, size), -1 / size, 1 / size, dtype)
        columns = _generator(1).permuted(np.tile(np.arange(size), (batch, 1)), axis=1)
        x[np.arange(batch)[:, None], np.arange(size), columns] += 2
        return {"x": x[0] if batch == 1 else x}

    return kind, build


def _small_work(kind: str, batch: int, size: int, dtype: str) -> _Work:
    """A system has one right-hand side, and a product is of square matrices."""

    def build() -> _Inputs:
        a = _matrices(kind, batch, size, dtype)[1]()["x"]
        if kind == "cholesky":
            return {"x": a @ a.mT}
        b = _uniform((batch, size, size if kind == "matmul" else 1), -1, 1, dtype, 2)
        return {"a": np.tril(a @ a.mT) if kind == "triangular_solve" else a, "b": b}

    return kind, build


def _gamma_gradient() -> _Work:
    def build() -> _Inputs:
        alpha = _uniform((_SIZE // 4,), 0.1, 10, "float32")
        return {"alpha": alpha, "sample": _generator(1).standard_gamma(alpha, dtype=np.float32)}

    return "gamma_grad", build


def _dirichlet(size: int, classes: int) -> _Work:
    return "dirichlet", lambda: {"size": size, "alpha": _uniform((classes,), 0.1, 3, "float32")}


def _binomial(size: int, count: int, p: float | None = None) -> _Work:
    """Without `p`, each draw has its own count, up to `count`, and its own probability."""
    return "binomial", lambda: {
        "size": size,
        "count": np.array(count) if p else _generator(1).integers(1, count, size, endpoint=True),
        "p": np.array(p) if p else _uniform((size,), 0.01, 0.99, "float64"),
    }


def _negative_binomial(successes: Any, p: Any) -> _Work:
    return _draws("negative_binomial", 1_000_000, "float64", successes=successes, p=p)


def _counts(size: int, count: int, classes: int) -> _Work:
    return "multinomial_counts", lambda: {
        "size": size,
        "count": count,
        "p": _generator().dirichlet(np.full(classes, 2)),
    }


def _distinct(batch: int, classes: int, draws: int) -> _Work:
    return "distinct_draws", _multinomial(batch, classes, draws)[1]


def _tokens(batch: int, scale: float, top_k: int) -> _Work:
    return "tokens", lambda: {
        "logits": scale * _generator().standard_normal((batch, 50_257), np.float32),
        "temperature": 0.8,
        "top_k": top_k,
        "top_p": 0.9,
    }


def _ordering(kind: str) -> _Work:
    return kind, lambda: {"x": _uniform((10**6,), -1, 1, "float32")}


def _per_segment(reduction: str, name: str, shape: Shape, count: int) -> list[Row]:
    """Softmax, logsumexp or argmax, with sorted ids and with unsorted ones."""
    sizes = f"{' x '.join(f'{size:,}' for size in shape)} into {count:,}"
    return [
        _row(
            f"{op}-{name}",
            f"{op}, {sizes}",
            ("segment_peak", _segments(reduction, shape, count, is_sorted=is_sorted)[1]),
        )
        for op, is_sorted in (
            (f"segment_{reduction}", True),
            (f"unsorted_segment_{reduction}", False),
        )
    ]


def _scatter(how: str, shape: Shape, count: int, *, zipf: bool = False) -> _Work:
    def build() -> _Inputs:
        random = _generator(1)
        indices = (
            random.zipf(1.2, count) % shape[0] if zipf else random.integers(shape[0], size=count)
        )
        # Libraries disagree on which of several replacements wins.
        indices = random.permutation(shape[0])[:count] if how == "upd" else indices
        ref, updates = (_uniform((n, *shape[1:]), 1, 2, "float32", n) for n in (shape[0], count))
        return {"how": how, "ref": ref, "indices": indices, "updates": updates}

    return "scatter", build


def _histogram(bins: int) -> _Work:
    return "histogram", lambda: {"x": _generator().standard_normal(_SIZE, np.float32), "bins": bins}


def _suppression(count: int, most: int) -> _Work:
    def build() -> _Inputs:
        corners = _uniform((count, 2), 0, 1, "float32")
        boxes = np.hstack([corners, corners + _uniform((count, 2), 0.05, 0.2, "float32", 1)])
        return {"boxes": boxes, "scores": _uniform((count,), 0, 1, "float32", 2), "most": most}

    return "suppression", build


def _skipgram(words: int, width: int, pairs: int) -> _Work:
    return "skipgram", lambda: {
        "vectors": _uniform((words, width), -0.1, 0.1, "float32"),
        "pairs": _generator(1).integers(words, size=(2, pairs), dtype=np.int32),
    }


def _row(name: str, title: str, work: _Work, target: float | None = 1) -> Row:
    return Row(name, title, *work, target)


def _both_orders(name: str, title: str, *shapes: Any, **options: Any) -> list[Row]:
    return [
        _row(
            f"{op}-{name}",
            f"{op}, {title}",
            _segments("sum", *shapes, is_sorted=is_sorted, **options),
        )
        for op, is_sorted in (("segment_sum", True), ("unsorted_segment_sum", False))
    ]


def _gradient(reduction: str, *, is_sorted: bool) -> Row:
    op = f"{'' if is_sorted else 'unsorted_'}segment_{reduction}_bp"
    work = _segments(reduction, is_sorted=is_sorted, backward=True)
    return _row(op, f"{op}, {_USUAL}", work)


def _batch(kind: str, batch: int, size: int, target: float = 1, dtype: str = "float32") -> Row:
    name, title = f"{size}x{size}", f"{'one' if batch == 1 else f'{batch:,} of'} {size}x{size}"
    if dtype == "float64":
        name, title = f"f64-{name}", f"{title} float64"
    work = _matrices if kind in ("inverse", "lu", "determinant") else _small_work
    return _row(f"{kind}-{name}", f"{kind}, {title}", work(kind, batch, size, dtype), target)


_USUAL = "500,000 x 64 into 50,000"
_gamma = partial(_draws, "gamma")
_poisson = partial(_draws, "poisson")
_sorted = partial(_segments, is_sorted=True)
_unsorted = partial(_segments, is_sorted=False)


def _headline(times: int) -> tuple[Row, ...]:
    """With `times` as many draws, rows and matrices."""
    size, shape, count = times * _SIZE, (times * 500_000, 64), times * 50_000
    millions, usual = f"{size // 10**6}M", f"{shape[0]:,} x 64 into {count:,}"
    draws, different = f"{millions} draws", f"{millions} different"
    return (
        _row("gamma-2.5", f"gamma, {draws}, shape 2.5", _gamma(size, alpha=2.5), 7),
        _row("gamma-0.3", f"gamma, {draws}, shape 0.3", _gamma(size, alpha=0.3), 7),
        _row(
            "gamma-varied",
            f"gamma, {different} shapes in 0.1..10",
            _gamma(size, alpha=(0.1, 10)),
            8,
        ),
        _row("poisson-4", f"Poisson, {draws}, rate 4", _poisson(size, rate=4), 8),
        _row("poisson-1000", f"Poisson, {draws}, rate 1000", _poisson(size, rate=1000), 6),
        _row(
            "poisson-varied",
            f"Poisson, {different} rates in 0.1..50",
            _poisson(size, rate=(0.1, 50)),
            6,
        ),
        _row(
            "multinomial-classes",
            f"multinomial, {times * 64:,} x 50,257 logits, 1 draw each",
            _multinomial(times * 64, 50_257, 1),
            4,
        ),
        _row(
            "multinomial-draws",
            f"multinomial, {times * 128:,} x 1,000 logits, 2,000 draws each",
            _multinomial(times * 128, 1000, 2000),
            5,
        ),
        _row(
            f"dropout_bp-{millions}",
            f"dropout_bp, {millions} values",
            _dropout("dropout_bp", (size,)),
            8,
        ),
        _row("segment_sum-64", f"segment_sum, {usual}", _sorted("sum", shape, count), 1.5),
        *(
            _row(
                f"unsorted_segment_{reduction}-64",
                f"unsorted_segment_{reduction}, {usual}",
                _unsorted(reduction, shape, count),
                target,
            )
            for reduction, target in (("sum", 1.5), ("max", 2))
        ),
        _row(
            "unsorted_segment_sum-scalars",
            f"unsorted_segment_sum, {8 * times}M scalars into {times * 1000:,}",
            _unsorted("sum", (2 * size,), times * 1000),
            2,
        ),
        _batch("inverse", times * 200_000, 4, 6),
        _batch("inverse", times * 10_000, 16, 3),
        _batch("inverse", times * 500, 64, 1.5),
        _batch("inverse", times, 1024, 1, "float64"),
    )


# By the start of a row's name: the target on a GPU, and what it is measured against.
_GPU_TARGETS = {
    ("gamma", "poisson", "multinomial", "inverse-4x4", "inverse-16x16"): (2, None),
    ("dropout_bp", "segment_sum"): (0.8, "floor"),
    ("unsorted_segment_sum",): (2, "torch_deterministic"),
    ("",): (None, None),
}


def _on_gpu(row: Row) -> Row:
    target, against = next(
        wanted for starts, wanted in _GPU_TARGETS.items() if row.name.startswith(starts)
    )
    return replace(row, name=f"gpu-{row.name}", target=target, against=against)


HEADLINE = _headline(1)
ON_GPU = tuple(map(_on_gpu, _headline(16)))

_FURTHER = (
    _row("gamma-1", "gamma, 4M draws, shape 1", _gamma(alpha=1)),
    _row("gamma-50", "gamma, 4M draws, shape 50", _gamma(alpha=50)),
    _row("gamma-f64", "gamma, 4M draws, shape 2.5, float64", _gamma(alpha=2.5, dtype="float64")),
    _row("poisson-0.5", "Poisson, 4M draws, rate 0.5", _poisson(rate=0.5)),
    _row("poisson-30", "Poisson, 4M draws, rate 30", _poisson(rate=30)),
    _row("poisson-1e7", "Poisson, 4M draws, rate 1e7", _poisson(rate=1e7)),
    _row("poisson-f64", "Poisson, 4M draws, rate 4, float64", _poisson(rate=4, dtype="float64")),
    _row("normal", "normal, 4M draws", _draws("normal")),
    _row("uniform", "uniform, 4M draws", _draws("uniform")),
    _row("exponential", "exponential, 4M draws", _draws("exponential")),
    _row("bernoulli", "Bernoulli, 4M draws, p 0.3", _draws("bernoulli", p=0.3)),
    _row("shuffle-scalars", "shuffle, 1M values", _shuffle(1_000_000)),
    _row("shuffle-rows", "shuffle, 100,000 x 64", _shuffle(100_000, 64)),
    _row("dropout-4M", "dropout, 4M values", _dropout("dropout")),
    _row(
        "dropout-noise",
        "dropout, 250 x 125 x 128, noise shape 250 x 1 x 128",
        _dropout("dropout", (250, 125, 128), (250, 1, 128)),
    ),
    _row(
        "dropout_bp-f64", "dropout_bp, 4M values, float64", _dropout("dropout_bp", dtype="float64")
    ),
    *_both_orders("72", "500,000 x 72 into 50,000", (500_000, 72)),
    *_both_orders("3", "4M x 3 into 50,000", (_SIZE, 3)),
    *_both_orders(
        "f64", "250,000 x 64 into 25,000, float64", (250_000, 64), 25_000, dtype="float64"
    ),
    *_both_orders("skewed", f"{_USUAL}, half the rows in one", skewed=True),
    *_both_orders("few", "500,000 x 64 into 4", (500_000, 64), 4),
    *_both_orders("many", "8M scalars into 4M", (8_000_000,), _SIZE),
    *_both_orders("sparse", "100,000 x 4 into 10M", (100_000, 4), 10_000_000),
    *(_gradient(reduction, is_sorted=True) for reduction in ("sum", "mean", "max", "prod")),
    *(_gradient(reduction, is_sorted=False) for reduction in ("sum", "max")),
    _batch("inverse", 100_000, 5),
    _batch("inverse", 15_000, 13),
    _batch("inverse", 2000, 32),
    _batch("inverse", 200, 100),
    _batch("inverse", 16, 256),
    _batch("inverse", 200_000, 4, dtype="float64"),
    _batch("inverse", 10_000, 16, dtype="float64"),
    _batch("lu", 200_000, 4),
    _batch("lu", 10_000, 16),
    _batch("lu", 500, 64),
    _batch("determinant", 200_000, 4),
    _batch("determinant", 10_000, 16),
    _batch("determinant", 500, 64),
    *(
        _batch(kind, 100_000, size, target, dtype)
        for kind, target in (("solve", 3), ("cholesky", 3), ("matmul", 1.5))
        for dtype in ("float32", "float64")
        for size in (4, 8, 16)
    ),
    _batch("triangular_solve", 100_000, 8),
)

_FURTHER_KERNELS = (
    _row("log_gamma", "log gamma, 4M draws, shape 0.001", _draws("log_gamma", alpha=0.001)),
    _row("beta-2-5", "beta, 4M draws, shapes 2 and 5", _draws("beta", alpha=2, beta=5)),
    _row("beta-small", "beta, 4M draws, shapes 0.001", _draws("beta", alpha=0.001, beta=0.001)),
    _row("dirichlet-narrow", "Dirichlet, 1M draws of 4", _dirichlet(1_000_000, 4)),
    _row("dirichlet-wide", "Dirichlet, 4,000 draws of 1,000", _dirichlet(4000, 1000)),
    _row("binomial-varied", "binomial, 1M different n to 1,000 and p", _binomial(10**6, 1000), 4),
    _row("binomial-low", "binomial, 1M draws, n 10, p 0.3", _binomial(10**6, 10, 0.3), 2),
    _row("binomial-high", "binomial, 1M draws, n 1,000, p 0.3", _binomial(10**6, 1000, 0.3), 2),
    _row(
        "negative_binomial-one",
        "negative binomial, 1M draws, n 5, p 0.3",
        _negative_binomial(5, 0.3),
        2,
    ),
    _row(
        "negative_binomial-varied",
        "negative binomial, 1M different n and p",
        _negative_binomial((0.5, 20), (0.1, 0.9)),
        2,
    ),
    _row("counts-narrow", "multinomial counts, 250,000 of 100 in 4", _counts(250_000, 100, 4), 2),
    _row("counts-wide", "multinomial counts, 1,000 of 500 in 1,000", _counts(1000, 500, 1000), 2),
    _row("gamma_grad", "gamma's gradient, 1M different shapes in 0.1..10", _gamma_gradient()),
    _row("distinct-few", "no replacement, 10 of 50,257, 64 times", _distinct(64, 50_257, 10)),
    _row("distinct-all", "no replacement, 1,000 of 1,000, 512 times", _distinct(512, 1000, 1000)),
    _row("distinct-one", "no replacement, 100,000 of 1M", _distinct(1, 1_000_000, 100_000)),
    _row("tokens-k-p", "sample_tokens, 32 x 50,257, k 50, p 0.9", _tokens(32, 2, 50), 2),
    _row("tokens-p", "sample_tokens, 32 x 50,257 flat logits, p 0.9", _tokens(32, 0.1, 0), 2),
    _row("tokens-one", "sample_tokens, 1 x 50,257, k 50, p 0.9", _tokens(1, 2, 50)),
    _row("sort", "sort, 1M values", _ordering("sort"), 1),
    _row("argsort", "argsort, 1M values", _ordering("argsort"), 1),
    *_per_segment("softmax", "heads", (1_000_000, 8), 100_000),
    *_per_segment("softmax", "scalars", (_SIZE,), 200_000),
    *_per_segment("logsumexp", "64", (250_000, 64), 25_000),
    *_per_segment("argmax", "64", (250_000, 64), 25_000),
    _row(
        "scatter_add-rows",
        "scatter_add, 250,000 x 64 into 100,000",
        _scatter("add", (100_000, 64), 250_000),
    ),
    _row(
        "scatter_add-zipf",
        "scatter_add, 250,000 x 64 into 100,000, Zipf indices",
        _scatter("add", (100_000, 64), 250_000, zipf=True),
    ),
    _row("scatter_add-scalars", "scatter_add, 4M into 1M", _scatter("add", (10**6,), _SIZE)),
    _row("scatter_add-crowded", "scatter_add, 4M into 1,000", _scatter("add", (1000,), _SIZE)),
    _row("scatter_max", "scatter_max, 4M into 1,000", _scatter("max", (1000,), _SIZE)),
    _row(
        "scatter_upd",
        "scatter_upd, 50,000 x 64 into 200,000",
        _scatter("upd", (200_000, 64), 50_000),
    ),
    _row("histogram", "histogram, 4M values, 100 bins", _histogram(100)),
    _row("suppression-few", "suppression, at most 100 of 100,000", _suppression(100_000, 100)),
    _row("suppression-all", "suppression, all that stay of 10,000", _suppression(10_000, 10_000)),
    _row("hashcode", "hashcode, 4M values", ("hashcode", _shuffle(_SIZE)[1]), None),
    _row(
        "skipgram",
        "skipgram, 50,000 pairs, 5 negatives, 100,000 x 100 in place",
        _skipgram(100_000, 100, 50_000),
        None,
    ),
)


def _method(name: str, method: str, *parameters: Any, target: float = 2) -> Row:
    """A call of a Generator's method. A parameter given as (low, high) differs for each draw."""

    def build() -> _Inputs:
        given = [
            _uniform((_SIZE,), x[0], x[1], "f8") if type(x) is tuple else x for x in parameters
        ]
        return {"method": method, "parameters": given, "size": _SIZE}

    shown = ", ".join("{}..{}".format(*x) if type(x) is tuple else str(x) for x in parameters)
    return Row(f"rng-{name}", f"{method}({shown}), 4M draws", "generator", build, target)


_GENERATOR = (
    _method("gamma-2.5", "gamma", 2.5, 2.0, target=3),
    _method("gamma-0.3", "gamma", 0.3, 2.0, target=3),
    _method("gamma-varied", "gamma", (0.1, 10), 2.0, target=3),
    _method("poisson-4", "poisson", 4.0, target=3),
    _method("poisson-1000", "poisson", 1000.0, target=3),
    _method("poisson-varied", "poisson", (0.1, 50), target=3),
    _method("normal", "normal", (-1, 1), (1, 2)),
    _method("lognormal", "lognormal", 1.0, 0.5),
    *(_method(name, name, 1.0, 2.0) for name in ("laplace", "gumbel", "logistic")),
    _method("weibull", "weibull", 1.5),
    _method("standard_t", "standard_t", 10.0),
    _method("chisquare", "chisquare", 5.0),
    _method("geometric", "geometric", 0.1),
    _method("integers", "integers", 0, 1000),
)

_TINY = (
    _row("tiny-gamma", "gamma, 100 draws", _gamma(100, alpha=2.5), None),
    _row("tiny-dropout", "dropout, 100 values", _dropout("dropout", (100,)), None),
    _row("tiny-segment_sum", "segment_sum, 100 scalars into 10", _sorted("sum", (100,), 10), None),
    _row("tiny-inverse", "inverse, one 10x10", _matrices("inverse", 1, 10), None),
)

TABLES = {
    "Headline": HEADLINE,
    "Other sizes, dtypes and ops": _FURTHER,
    "Further kernels": _FURTHER_KERNELS,
    "The Generator, in float64 and int64": _GENERATOR,
    "Call overhead": _TINY,
    "On a GPU": ON_GPU,
}
ROWS = {row.name: row for table in TABLES.values() for row in table}


def select(prefixes: Sequence[str], *, headline: bool = False, gpu: bool = False) -> list[Row]:
    """The rows whose names start with any of `prefixes`, or all if there are none."""
    on_cpu = HEADLINE if headline else [row for row in ROWS.values() if row not in ON_GPU]
    rows = ON_GPU if gpu else on_cpu
    for prefix in prefixes:
        if not any(row.name.startswith(prefix) for row in rows):
            raise ValueError(f"no row's name starts with {prefix!r}; --list shows the names")
    return [row for row in rows if row.name.startswith(tuple(prefixes) or "")]
