"""Random sampling ops. docs/randomness.md specifies the numbers that each one draws."""

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, seeds, shapes
from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all, require_offset
from sdops.declarable._gradients import Emit, Tensor, copy_op_rule, no_gradient
from sdops.declarable.random._parameters import (
    ARRAY_SAMPLER_HINTS,
    SAMPLER_HINTS,
    SEED_HINTS,
    Parameter,
    draws_spec,
    location_and_scale_rule,
    parameter_gradients,
    require_scale,
    standard_draws,
)
from sdops.registry.annotations import Float, Input, IntValue, Seed
from sdops.registry.catalog import added_inputs, argument_hints, batched, declare, traits
from sdops.registry.traits import Trait

_Rate: TypeAlias = Annotated[Spec, Input(dtypes.REALS, alone="output_precision")]
_Bound: TypeAlias = Annotated[Spec, Input(dtypes.REALS, by_value=True, alone="output_dtype")]

_ALPHA_HINTS = dict.fromkeys(("a", "concentration"), "use 'alpha'")
_GAMMA_HINTS = {
    "scale": "use 'beta', which is a rate: the reciprocal of scale",
    "rate": "use 'beta'",
    **_ALPHA_HINTS,
    **ARRAY_SAMPLER_HINTS,
}


def _require_finite_in_dtype(
    name: str, value: float, dtype: DType, *, positive: bool = False
) -> None:
    """Raise unless `value` is finite, and positive if asked, in the working dtype of `dtype`."""
    rounded = float(dtypes.working_dtype(dtype).type(value))
    if not math.isfinite(rounded) or (positive and rounded <= 0):
        rule = "positive and finite" if positive else "finite"
        raise InvalidValueError(f"{name} must be {rule} in {dtype}, got {value}")


@argument_hints(**_GAMMA_HINTS)
@declare(random=True, i_args=["seed"], d_args=["dtype"])
def random_gamma(
    shape: IntValue,
    alpha: Parameter,
    beta: Parameter | None = None,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Gamma draws with shape `alpha` and rate `beta` (default 1), so with mean alpha / beta.

    The result has shape `shape + broadcast(alpha, beta)`, and by default alpha's dtype. A draw too
    small to represent becomes the smallest normal number, never 0.
    """
    return draws_spec(shape, offset, dtype, alpha, beta)


@argument_hints(**_GAMMA_HINTS)
@declare(random=True, i_args=["seed"], d_args=["dtype"])
def random_log_gamma(
    shape: IntValue,
    alpha: Parameter,
    beta: Parameter | None = None,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """The logarithms of gamma draws, which stay accurate where the draws themselves underflow.

    The inputs and the result's shape and dtype are as for `random_gamma`, but the two ops draw
    independent numbers. A result too low to represent becomes the lowest finite number.
    """
    return draws_spec(shape, offset, dtype, alpha, beta)


@argument_hints(
    a="use 'alpha'",
    b="use 'beta'",
    concentration1="use 'alpha'",
    concentration0="use 'beta'",
    **ARRAY_SAMPLER_HINTS,
)
@declare(random=True, i_args=["seed"], d_args=["dtype"])
def random_beta(
    shape: IntValue,
    alpha: Parameter,
    beta: Parameter,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Beta draws, with mean alpha / (alpha + beta). Both must be positive and below 2^64.

    The result has shape `shape + broadcast(alpha, beta)`, and by default alpha's dtype. A draw is
    never 0 or 1: it is at least the smallest normal number, or 2^-24 in float16.
    """
    return draws_spec(shape, offset, dtype, alpha, beta)


@batched(-1)
@argument_hints(**_ALPHA_HINTS, **ARRAY_SAMPLER_HINTS)
@declare(random=True, i_args=["seed"], d_args=["dtype"])
def random_dirichlet(
    shape: IntValue,
    alpha: Parameter,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Dirichlet draws, whose concentrations and proportions lie along the last axis.

    `alpha` must be positive and below 2^64. The result has shape `shape + alpha.shape`, and by
    default alpha's dtype. A proportion is at least the smallest normal number, or 2^-24 in float16.
    """
    shapes.require_min_rank("alpha", alpha, 1)
    return draws_spec(shape, offset, dtype, alpha)


def _make_parameter_check(limit: float, bound: str) -> Callable[..., None]:
    """Returns a value check that `alpha` and `beta` lie in (0, limit) in the working dtype.

    `bound` describes the limit in the error message.
    """

    def check(shape: Array, *parameters: Array | None, xp: Any, result: Spec, **_: Any) -> None:
        working = dtypes.working_dtype(result.dtype)
        for name, values in zip(("alpha", "beta"), parameters, strict=False):
            if values is not None:
                rounded = values.astype(working, copy=False)
                rule = f"positive and {bound}{'' if rounded is values else f' in {working}'}"
                require_all(xp, name, values, (rounded > 0) & (rounded < limit), rule)

    return check


for _op in (random_gamma, random_log_gamma):
    _op.check(_make_parameter_check(math.inf, "finite"))
for _op in (random_beta, random_dirichlet):
    _op.check(_make_parameter_check(2.0**64, "below 2^64"))


@batched()
@declare
def random_gamma_grad(alpha: Float, sample: Float) -> Spec:
    """The derivative by `alpha` of a gamma draw of rate 1, with the draw's quantile held fixed.

    This is the implicit reparameterisation gradient. The inputs broadcast. It is 0 where `sample`
    is 0, and NaN unless `alpha` is positive, `sample` is not negative and both are finite.
    """
    return Spec(shapes.broadcast(alpha.shape, sample.shape), alpha.dtype)


@random_gamma.gradient
def _gamma_rule(
    op: Emit, grad: Tensor, shape: Tensor, alpha: Tensor, beta: Any, *, result: Tensor, **_: Any
) -> Any:
    working = dtypes.working_dtype(result.dtype)
    grad, draws, concentration, rate = (
        1 if x is None else op("cast", x, dtype=working) for x in (grad, result, alpha, beta)
    )
    by_alpha = op("random_gamma_grad", concentration, draws * rate)
    return parameter_gradients(op, [grad * by_alpha / rate, -grad * draws / rate], [alpha, beta])


@random_log_gamma.gradient
def _log_gamma_rule(
    op: Emit, grad: Tensor, shape: Tensor, alpha: Tensor, beta: Any, *, result: Tensor, **_: Any
) -> Any:
    grad, logs, concentration = (op("to_double", x) for x in (grad, result, alpha))
    rate = 1 if beta is None else op("to_double", beta)
    logs = logs if beta is None else logs + op("log", rate)
    draws = op("exp", logs)
    # Near 0, where a draw may underflow, its quantile is draw**alpha / gamma(alpha + 1).
    near_zero = (op("digamma", concentration + 1) - logs) / concentration
    by_alpha = op(
        "select", logs < -40, near_zero, op("random_gamma_grad", concentration, draws) / draws
    )
    return parameter_gradients(op, [grad * by_alpha, -grad / rate], [alpha, beta])


@argument_hints(lam="use 'rate'", mu="use 'rate'", **ARRAY_SAMPLER_HINTS)
@declare(random=True, i_args=["seed"], d_args=["dtype"])
def random_poisson(
    shape: IntValue,
    rate: _Rate,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Poisson draws, exact at every finite `rate` >= 0.

    The result has shape `shape + rate.shape`, and by default rate's dtype. An integer dtype must
    have room for the draws: `rate + 10 * sqrt(rate) + 20` may not pass its maximum.
    """
    return draws_spec(shape, offset, dtype, rate, allowed=dtypes.REALS)


@random_poisson.check
def _check_poisson(shape: Array, rate: Array, *, xp: Any, result: Spec, **_: Any) -> None:
    if rate.size == 0:
        return
    highest = float(rate.max())
    if not (rate.min() >= 0 and highest < math.inf):
        require_all(xp, "rate", rate, (rate >= 0) & xp.isfinite(rate), "finite and not negative")
    if dtypes.is_integer(result.dtype):
        limit = highest_poisson_rate(result.dtype)
        if highest > limit:
            valid = rate.astype(dtypes.FLOAT64) <= limit
            require_all(xp, "rate", rate, valid, f"at most {limit:.6g} for {result.dtype} draws")


@argument_hints(
    **dict.fromkeys(("p", "probs", "pvals"), "use 'logits', the logarithms of the probabilities"),
    **dict.fromkeys(("n", "size"), "use 'num_samples'; the result holds class indices, not counts"),
    replace="use 'replacement'",
    **SEED_HINTS,
)
@declare(synonyms=["multinomial"], random=True, i_args=["batch_axis", "dtype"], d_args=["dtype"])
def random_multinomial(
    logits: Float,
    num_samples: IntValue,
    *,
    batch_axis: int = 0,
    replacement: bool = True,
    dtype: DType = dtypes.INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Class indices drawn from the softmax of each row of `logits`.

    [batch, classes] gives [batch, num_samples]; with `batch_axis=1`, [classes, batch] gives
    [num_samples, batch]. A class with logit -inf is never drawn. A row with NaN, +inf or nothing
    but -inf is an error.

    Without `replacement`, each draw is from the classes that are left, so a row must have at least
    `num_samples` finite logits.
    """
    require_offset(offset)
    dtypes.require("dtype", dtype, ("int32", "int64"))
    sizes = list(shapes.with_rank("logits", logits, 2))
    class_axis = 1 - shapes.normalize_axis(batch_axis, 2, "batch_axis")
    classes, batch = sizes[class_axis], sizes[1 - class_axis]
    sizes[class_axis] = shapes.size_value("num_samples", num_samples)
    if classes == 0 and batch and sizes[class_axis]:
        raise InvalidValueError(f"logits has no classes to draw from: shape {logits.shape}")
    draws = sizes[class_axis]
    if not replacement and batch and classes is not None and (draws or 0) > classes:
        raise InvalidValueError(f"cannot draw {draws} of {classes} classes without replacement")
    if classes is not None and classes > 1 << (8 * dtype.itemsize - 1):
        raise InvalidValueError(f"{classes} classes do not fit {dtype}")
    return Spec(tuple(sizes), dtype)


@random_multinomial.check
def _check_multinomial(
    logits: Array, num_samples: Array, *, batch_axis: int, replacement: bool, xp: Any, **_: Any
) -> None:
    if logits.size == 0:
        return
    class_axis, line = (0, "column") if batch_axis % 2 else (1, "row")
    highest = logits.max(axis=class_axis)
    if not xp.isfinite(highest).all():
        row = int(xp.argmin(xp.isfinite(highest)))
        fault = {"nan": "NaN", "inf": "+inf", "-inf": "nothing but -inf"}[str(float(highest[row]))]
        raise InvalidValueError(f"{line} {row} of logits has {fault}")
    if not replacement:
        counts, draws = xp.isfinite(logits).sum(axis=class_axis), int(num_samples)
        if int(counts.min()) < draws:
            row = int(xp.argmax(counts < draws))
            raise InvalidValueError(
                f"cannot draw {draws} classes without replacement: {line} {row} of logits has "
                f"only {int(counts[row])} above -inf"
            )


@added_inputs("low", "high")
@argument_hints(
    **dict.fromkeys(("minval", "loc"), "use 'min'"),
    maxval="use 'max'",
    scale="use 'max', which is min + scale",
    **SAMPLER_HINTS,
)
@declare(random=True, i_args=["dtype"], t_args=["min", "max"], d_args=["dtype"])
def randomuniform(
    shape: IntValue,
    min: _Bound | None = None,
    max: _Bound | None = None,
    *,
    low: Parameter | None = None,
    high: Parameter | None = None,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Uniform draws on [min, max), of floats or integers.

    The bounds are scalars of the output's dtype, and default to 0 and 1; integers need `max`. The
    dtype defaults to that of the bounds, or float32.

    For float32 and float64 draws, the arrays `low` and `high` may take the bounds' place, and may
    be equal. The result then has shape `shape + broadcast(low, high)`. For arrays of integer
    bounds, see `random_integers`.
    """
    if low is not None or high is not None:
        if min is not None or max is not None:
            raise InvalidTypeError("the bounds are min and max, or low and high, but not a mix")
        return draws_spec(shape, offset, dtype, low, high, allowed=("float32", "float64"))
    bounds = {name: bound for name, bound in (("min", min), ("max", max)) if bound is not None}
    if dtype is None:
        dtype = next((bound.dtype for bound in bounds.values()), dtypes.FLOAT32)
    draws = draws_spec(shape, offset, dtype, allowed=dtypes.REALS)
    for name, bound in bounds.items():
        shapes.with_rank(name, bound, 0)
        dtypes.require(name, bound.dtype, (dtypes.name_of(dtype),))
    if max is None and dtypes.is_integer(dtype):
        raise InvalidTypeError(f"{dtype} draws need max")
    known = {name: bound.value for name, bound in bounds.items()}
    start, stop = known.get("min", 0), known.get("max", 1)
    if start is not None and stop is not None and not -math.inf < start < stop < math.inf:
        raise InvalidValueError(
            f"min and max must be finite with min < max, got {start} and {stop}"
        )
    return draws


@randomuniform.check
def _check_uniform(*inputs: Any, low: Any, high: Any, xp: Any, result: Spec, **_: Any) -> None:
    if low is not None or high is not None:
        start = 0 if low is None else low.astype(result.dtype)
        spans = xp.asarray((1 if high is None else high.astype(result.dtype)) - start)
        valid = (spans >= 0) & (spans < math.inf)
        require_all(xp, "(high - low)", spans, valid, "finite and not negative")


@added_inputs("loc", "scale")
@argument_hints(std="use 'stddev'", **SAMPLER_HINTS)
@declare(synonyms=["randomnormal"], random=True, t_args=["mean", "stddev"], d_args=["dtype"])
def random_normal(
    shape: IntValue,
    *,
    loc: Parameter | None = None,
    scale: Parameter | None = None,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DType = dtypes.FLOAT32,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Normal draws.

    The arrays `loc` and `scale` may take the place of the numbers `mean` and `stddev`. The result
    then has shape `shape + broadcast(loc, scale)`.
    """
    draws = draws_spec(shape, offset, dtype, loc, scale)
    if mean != 0:
        _require_one_of("mean", "loc", loc)
        _require_finite_in_dtype("mean", mean, dtype)
    if stddev != 1:
        _require_one_of("stddev", "scale", scale)
        _require_finite_in_dtype("stddev", stddev, dtype)
    if stddev < 0:
        raise InvalidValueError(f"stddev must not be negative, got {stddev}")
    return draws


@added_inputs("scale")
@argument_hints(lam="use 'rate'", lambd="use 'rate'", **SAMPLER_HINTS)
@declare(random=True, t_args=["rate"], d_args=["dtype"])
def random_exponential(
    shape: IntValue,
    *,
    scale: Parameter | None = None,
    rate: float = 1.0,
    dtype: DType = dtypes.FLOAT32,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Exponential draws with mean 1 / rate.

    A draw too large to represent becomes the largest finite number.

    The array `scale`, which is the mean, may take the place of `rate`. The result then has shape
    `shape + scale.shape`, and a draw too large to represent is inf.
    """
    draws = draws_spec(shape, offset, dtype, scale)
    if rate != 1:
        _require_one_of("rate", "scale", scale)
        _require_finite_in_dtype("rate", rate, dtype, positive=True)
    return draws


def _require_one_of(argument: str, name: str, given: Spec | None) -> None:
    """Raises if an input is given, for a call that has set the argument that it replaces."""
    if given is not None:
        raise InvalidTypeError(f"{name} takes the place of {argument}, so give only one of them")


def _check_scale(shape: Array, *, scale: Array | None, xp: Any, result: Spec, **_: Any) -> None:
    require_scale(xp, "scale", scale, result.dtype)


random_normal.check(_check_scale)
random_exponential.check(_check_scale)


@argument_hints(
    probs="use 'p'", logits="use 'p', which is the sigmoid of the logit", **SAMPLER_HINTS
)
@declare(random=True, t_args=["p"], d_args=["dtype"])
def random_bernoulli(
    shape: IntValue,
    *,
    p: float = 0.5,
    dtype: DType = dtypes.FLOAT32,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """1 with probability `p`, and otherwise 0."""
    if not 0 <= p <= 1:
        raise InvalidValueError(f"p must be in [0, 1], got {p}")
    return draws_spec(shape, offset, dtype, allowed=dtypes.BOOL + dtypes.REALS)


@batched(0)
@argument_hints(**SEED_HINTS)
@declare(random=True)
def random_shuffle(x: Spec, *, seed: Seed | None = None, offset: int = 0) -> Spec:
    """`x` in a uniformly random order along axis 0. A scalar is unchanged."""
    require_offset(offset)
    return x


@randomuniform.gradient
def _uniform_rule(
    op: Emit, grad: Tensor, shape: Tensor, *bounds: Any, low: Any, high: Any, **arguments: Any
) -> Any:
    fractions = standard_draws(op, "randomuniform", grad, arguments)
    return parameter_gradients(
        op, [grad * (1 - fractions), grad * fractions] * 2, [*bounds, low, high]
    )


@random_exponential.gradient
def _exponential_rule(op: Emit, grad: Tensor, shape: Tensor, *, scale: Any, **named: Any) -> Any:
    by_scale = grad * standard_draws(op, "random_exponential", grad, named)
    return parameter_gradients(op, [by_scale], [scale])


random_normal.gradient(location_and_scale_rule("random_normal"))
random_poisson.gradient(no_gradient)
random_shuffle.gradient(copy_op_rule("random_shuffle"))


@traits(Trait.WRITES_STATE)
@declare(stateful=True, i_args=["seed"])
def set_seed(value: IntValue | None = None, *, seed: Seed | None = None) -> Spec:
    """Reset the default generator, which seeds calls that have no seed. Gives a float32 0.

    The seed is the argument `seed`, or failing that the scalar input. All 64 bits count.
    """
    if value is not None:
        shapes.with_rank("value", value, 0)
    elif seed is None:
        raise InvalidTypeError("a seed is needed, as the input or as the argument 'seed'")
    return Spec((), dtypes.FLOAT32)


@set_seed.body
def _set_seed(value: Array, *, seed: int | None, xp: Any) -> Any:
    seeds.set_seed(int(value) if seed is None else seed)
    return xp.zeros((), dtypes.FLOAT32)


@declare(stateful=True)
def get_seed() -> Spec:
    """The seed that was last set or, if none was, the one taken from the operating system."""
    return Spec((), dtypes.INT64)


@get_seed.body
def _get_seed(*, xp: Any) -> Any:
    return xp.asarray(seeds.get_seed(), dtypes.INT64)
