"""CUDA helpers for the random samplers, whose results match the CPU's bit for bit.

A `stream` argument is the tuple (seed, stream id, offset). docs/randomness.md is the specification.
"""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT32, FLOAT64, FLOATS, INTEGERS, REALS
from sdops.core.gpu import load_cupy
from sdops.helpers.common import gamma_gradient, random
from sdops.helpers.common.distributions import Parameter, or_default
from sdops.helpers.common.random import CONCENTRATION_LIMIT, StreamId
from sdops.helpers.cuda.launch import WARP, Module, Program, contiguous, new_flag, require_clear
from sdops.registry.catalog import helper

# The number of classes in a tile: the part of a row of logits that one warp takes at a time.
_TILE = 256
# With up to this many classes, one thread makes a draw straight from the row's logits.
_MAX_CLASSES_PER_THREAD = 8
# A draw that searches a tile costs about as much as tabulating this many classes.
_CLASSES_PER_SEARCH = 64

_DIRECT = Program("direct.cu", VALUE=FLOATS)
_TRANSFORMS = Program("transforms.cu", VALUE=REALS)
_INTEGERS = Program("integers.cu", VALUE=INTEGERS)
_BERNOULLI = Program("bernoulli.cu", VALUE=dtypes.BOOL + REALS)
_GAMMA = Program("gamma.cu", VALUE=FLOATS, PARAMETER=FLOATS)
_PROPORTIONS = Program("proportions.cu", VALUE=FLOATS, PARAMETER=("float32", "float64"))
_GAMMA_GRADIENT = Program("gamma_gradient.cu", VALUE=FLOATS)
_POISSON = Program("poisson.cu", VALUE=REALS, RATE=("float32", "float64"))
_MULTINOMIAL = Program("multinomial.cu", VALUE=FLOATS, INDEX=("int32", "int64"), TILE=[_TILE])


def _draw_floats(kernel: str, out: Array, stream: tuple[int, int, int], *parameters: Any) -> None:
    """Fills `out` by a kernel of direct.cu, passing the parameters in the working dtype."""
    reals = map(dtypes.working_dtype(out.dtype).type, parameters)
    _DIRECT(VALUE=out.dtype).launch(kernel, out.size // 4 + 2, out, out.size, *stream, *reals)


def draw_transformed(
    out: Array, stream_id: StreamId, seed: int, offset: int, a: Parameter, b: Parameter = 0.0
) -> None:
    """Fills `out` from the distribution that has this stream, with the parameters `a` and `b`."""

    def fields(parameter: Parameter) -> tuple[Any, ...]:
        """Returns the members of a Parameter of transforms.cu."""
        if isinstance(parameter, float):
            return None, 0, 0, np.float64(parameter)
        name = dtypes.name_of(parameter.dtype)
        code = FLOATS.index(name) if name in FLOATS else 0
        return *cyclic_values(parameter, out.shape, load_cupy()), code, np.float64(0)

    target, invalid = (out, out.size, seed, stream_id, offset), new_flag()
    module = _TRANSFORMS(VALUE=out.dtype)
    module.launch("draw_transformed", out.size // 4 + 2, *target, *fields(a), *fields(b), invalid)
    require_clear(invalid)


@helper("randomuniform", "cuda", screens=True)
def _uniform(
    shape: Array, *bounds: Any, low: Any, high: Any, seed: int, offset: int, out: Array, **_: Any
) -> None:
    if low is not None or high is not None:
        bounds = or_default(low, 0.0), or_default(high, 1.0)
        draw_transformed(out, StreamId.UNIFORM, seed, offset, *bounds)
        return
    stream = seed, StreamId.UNIFORM, offset
    constants = random.uniform_constants(bounds[0], bounds[1], out.dtype)
    if dtypes.is_integer(out.dtype):
        module = _INTEGERS(VALUE=out.dtype)
        module.launch("draw_integers", out.size, out, out.size, *stream, *constants)
    else:
        _draw_floats("draw_uniform", out, stream, *constants)


@helper("random_normal", "cuda", screens=True)
def _normal(shape: Array, *, loc: Any, scale: Any, out: Array, **named: Any) -> None:
    seed, offset, mean, stddev = (named[each] for each in ("seed", "offset", "mean", "stddev"))
    if loc is None and scale is None:
        _draw_floats("draw_normal", out, (seed, StreamId.NORMAL, offset), mean, stddev)
    else:
        parameters = or_default(loc, mean), or_default(scale, stddev)
        draw_transformed(out, StreamId.NORMAL, seed, offset, *parameters)


@helper("random_exponential", "cuda", screens=True)
def _exponential(
    shape: Array, *, scale: Any, rate: float, seed: int, offset: int, out: Array, **_: Any
) -> None:
    if scale is None:
        stream = seed, StreamId.EXPONENTIAL, offset
        _draw_floats("draw_exponential", out, stream, rate, dtypes.finfo(out.dtype).max)
    else:
        draw_transformed(out, StreamId.EXPONENTIAL, seed, offset, scale)


def mask_arguments(stream: tuple[int, int, int], probability: float) -> tuple[Any, ...]:
    """Returns the kernel arguments for a random mask that is true with the given probability."""
    whole, fraction = random.mask_threshold(probability)
    return *stream, np.uint32(whole), fraction


def draw_mask(out: Array, stream: tuple[int, int, int], probability: float) -> None:
    """Sets each element of `out` to 1 with the given probability, and otherwise to 0."""
    mask = mask_arguments(stream, probability)
    _BERNOULLI(VALUE=out.dtype).launch("draw_mask", out.size // 8 + 2, out, out.size, *mask)


@helper("random_bernoulli", "cuda")
def _bernoulli(shape: Array, *, p: float, seed: int, offset: int, out: Array, **_: Any) -> None:
    draw_mask(out, (seed, StreamId.BERNOULLI, offset), p)


def cyclic_values(parameter: Array | None, shape: tuple[int, ...], xp: Any) -> tuple[Any, int]:
    """Returns contiguous values and their count, such that element i uses `values[i % count]`.

    Repeating the values end to end broadcasts `parameter` to `shape`. An absent parameter gives
    (None, 0).
    """
    if parameter is None:
        return None, 0
    if math.prod(shape[len(shape) - parameter.ndim :]) != parameter.size > 1:
        parameter = xp.broadcast_to(parameter, shape[len(shape) - parameter.ndim :])
    return contiguous(parameter), parameter.size


def _register_gamma(name: str, stream_id: StreamId, *, logarithm: bool) -> None:
    """Registers the helper for gamma draws or, if `logarithm` is true, for their logarithms."""

    @helper(name, "cuda", screens=True)
    def sample(
        shape: Array,
        alpha: Array,
        beta: Array | None,
        *,
        seed: int,
        offset: int,
        out: Array,
        xp: Any,
        **_: Any,
    ) -> None:
        parameters = *cyclic_values(alpha, out.shape, xp), *cyclic_values(beta, out.shape, xp)
        lowest = random.lowest_log_gamma_draw if logarithm else random.smallest_gamma_draw
        target, invalid = (out, lowest(out.dtype), logarithm, out.size), new_flag()
        _GAMMA(VALUE=out.dtype, PARAMETER=alpha.dtype).launch(
            "draw_gamma", out.size // 2 + 1, *target, seed, stream_id, offset, *parameters, invalid
        )
        require_clear(invalid)


_register_gamma("random_gamma", StreamId.GAMMA, logarithm=False)
_register_gamma("random_log_gamma", StreamId.LOG_GAMMA, logarithm=True)


def _gamma_parts(
    alphas: dict[StreamId, Array], seed: int, offset: int, out: Array, xp: Any
) -> tuple[Module, Any]:
    """Draws one gamma variate per element of `out` from each stream, for beta and Dirichlet.

    Returns the loaded proportions.cu and an array of shape (2, streams, out.size). Each draw is
    kept in two parts, as `body * exp(-depth)`, so that a tiny draw does not underflow. Index 0 of
    the array holds the bodies, and index 1 the depths, in units of 2**64.
    """
    real, invalid = dtypes.working_dtype(out.dtype), new_flag()
    parts, limit = xp.empty((2, len(alphas), out.size), real), real.type(CONCENTRATION_LIMIT)
    for at, (stream_id, given) in enumerate(alphas.items()):
        alpha = given.astype(dtypes.working_dtype(given.dtype), copy=False)
        module = _PROPORTIONS(VALUE=out.dtype, PARAMETER=alpha.dtype)
        target = parts[0, at], parts[1, at], limit, out.size, seed, stream_id, offset
        parameters = *cyclic_values(alpha, out.shape, xp), None, 0
        module.launch("draw_parts", out.size // 2 + 1, *target, *parameters, invalid)
    require_clear(invalid)
    return module, parts


@helper("random_beta", "cuda", screens=True)
def _beta(
    shape: Array,
    alpha: Array,
    beta: Array,
    *,
    seed: int,
    offset: int,
    out: Array,
    xp: Any,
    **_: Any,
) -> None:
    alphas = {StreamId.BETA: alpha, StreamId.BETA_REST: beta}
    module, parts = _gamma_parts(alphas, seed, offset, out, xp)
    bounds = random.proportion_bounds(out.dtype)
    module.launch("divide_pairs", out.size, out, out.size, *parts, *bounds)


@helper("random_dirichlet", "cuda", screens=True)
def _dirichlet(
    shape: Array, alpha: Array, *, seed: int, offset: int, out: Array, xp: Any, **_: Any
) -> None:
    module, parts = _gamma_parts({StreamId.DIRICHLET: alpha}, seed, offset, out, xp)
    rows, width = out.size // out.shape[-1], out.shape[-1]
    tiny = random.proportion_bounds(out.dtype)[0]
    module.launch("divide_rows", rows * WARP // 2, out, rows, width, *parts, tiny)


@helper("random_gamma_grad", "cuda")
def _gamma_grad(alpha: Array, sample: Array, *, out: Array, xp: Any) -> None:
    plan = gamma_gradient.PLANS[out.dtype == FLOAT64]
    inputs = *cyclic_values(alpha, out.shape, xp), *cyclic_values(sample, out.shape, xp)
    table = xp.asarray(gamma_gradient.expansion(plan))
    module = _GAMMA_GRADIENT(VALUE=out.dtype)
    module.launch("differentiate", out.size, out, out.size, *inputs, *plan, table)


@helper("random_poisson", "cuda")
def _poisson(
    shape: Array, rate: Array, *, seed: int, offset: int, out: Array, xp: Any, **_: Any
) -> None:
    """Draws from a table for a scalar rate that is low enough, and otherwise element by element."""
    rates = contiguous(rate if rate.dtype == FLOAT32 else rate.astype(FLOAT64, copy=False))
    module = _POISSON(VALUE=out.dtype, RATE=rates.dtype)
    target = out, out.size, seed, StreamId.POISSON, offset
    if rate.ndim == 0 and (scalar_rate := rates.item()) <= random.HIGHEST_TABULATED_RATE:
        lowest, thresholds, guide = random.poisson_table(scalar_rate)
        table = lowest, xp.asarray(thresholds), xp.asarray(guide), 33 - len(guide).bit_length()
        module.launch("draw_from_table", out.size // 4 + 2, *target, *table)
    else:
        factorials = xp.asarray(random.INVERSE_FACTORIALS)
        module.launch("draw_per_element", out.size, *target, rates, rates.size, factorials)


def _argsort_rows(keys: Array, ties: Array | None, xp: Any) -> Any:
    """Returns the stable argsort of each row of `keys`, with equal keys ordered by `ties`."""
    if ties is None:
        return xp.argsort(keys, axis=1, kind="stable")
    order = _argsort_rows(ties, None, xp)
    return xp.take_along_axis(order, _argsort_rows(xp.take_along_axis(keys, order, 1), None, xp), 1)


@helper("random_multinomial", "cuda", screens=True)
def _multinomial(
    logits: Array,
    num_samples: Array,
    *,
    batch_axis: int,
    replacement: bool,
    seed: int,
    offset: int,
    out: Array,
    xp: Any,
    **_: Any,
) -> None:
    """Draws classes from each row of logits.

    Without replacement, the classes are sorted by logit plus Gumbel noise. With replacement, each
    draw searches the row's cumulative weights, by the kernel that suits the number of classes and
    draws.
    """
    by_row = contiguous(logits.T if batch_axis % 2 else logits)
    (rows, classes), count = by_row.shape, int(num_samples)
    strides = (1, rows) if batch_axis % 2 else (count, 1)
    draws, source = (
        (out, count, *strides, seed, StreamId.MULTINOMIAL, offset),
        (by_row, rows, classes),
    )
    launch, invalid = _MULTINOMIAL(VALUE=logits.dtype, INDEX=out.dtype).launch, new_flag()
    if not replacement:
        keys = xp.empty(by_row.shape, np.uint64)
        ties = xp.empty_like(keys) if logits.dtype == FLOAT64 else None
        noise = strides[0], seed, StreamId.WITHOUT_REPLACEMENT, offset
        launch("make_gumbel_keys", rows * -(-classes // 4), keys, ties, *noise, *source, invalid)
        order = contiguous(_argsort_rows(keys, ties, xp))
        launch("take_first", out.size, out, count, *strides, order, *source, invalid)
        require_clear(invalid)
        return
    if classes <= _MAX_CLASSES_PER_THREAD:
        launch("draw_from_short_rows", out.size, *draws, *source, invalid)
        require_clear(invalid)
        return

    tiles, real = -(-classes // _TILE), dtypes.working_dtype(logits.dtype)
    tile_peaks, peaks = xp.empty((rows, tiles), real), xp.empty(rows, real)
    totals = xp.empty((rows, tiles), np.int64)
    table = xp.empty((rows, classes), np.int64) if count * _CLASSES_PER_SEARCH > classes else None
    launch("find_tile_peaks", totals.size * WARP, tile_peaks, *source)
    launch("find_row_peaks", rows * WARP, peaks, tile_peaks, rows, tiles, invalid)
    launch("sum_tiles", totals.size * WARP, totals, table, peaks, *source)
    launch("accumulate_tiles", rows * WARP, totals, rows, tiles)
    if table is None:
        launch("draw_from_tiles", out.size * WARP, *draws, totals, peaks, *source)
    else:
        launch("draw_from_table", out.size, *draws, totals, table, rows, classes)
    require_clear(invalid)


@helper("random_shuffle", "cuda")
def _shuffle(x: Array, *, seed: int, offset: int, xp: Any) -> Any:
    """Returns `x` with its first axis permuted, by sorting on a random 64-bit key for each row."""
    if x.size <= 1:
        return x
    keys = xp.empty(len(x), np.uint64)
    module = _INTEGERS(VALUE=keys.dtype)
    module.launch("draw_keys", keys.size, keys, keys.size, seed, StreamId.SHUFFLE, offset)
    return xp.take(x, xp.argsort(keys, kind="stable"), axis=0)
