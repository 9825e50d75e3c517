"""Samplers of further distributions, whose parameters are arrays and have NumPy's names.

Each result has the shape `shape + broadcast(parameters)`. docs/randomness.md specifies the draws.
"""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable.random._parameters import (
    ARRAY_SAMPLER_HINTS,
    Parameter,
    draws_spec,
    location_and_scale_rule,
    parameter_gradients,
    require_scale,
    standard_draws,
)
from sdops.registry.annotations import Input, IntValue, Seed
from sdops.registry.catalog import argument_hints, declare

_Bound: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, alone="output_dtype")]


@argument_hints(loc="use 'mean'", scale="use 'sigma'", **ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_lognormal(
    shape: IntValue,
    mean: Parameter | None = None,
    sigma: Parameter | None = None,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Draws whose logarithms are normal, with `mean` (default 0) and `sigma` >= 0 (default 1).

    The result has shape `shape + broadcast(mean, sigma)`, and by default their dtype.
    """
    return draws_spec(shape, offset, dtype, mean, sigma)


@random_lognormal.check
def _check_lognormal(
    shape: Array, mean: Array | None, sigma: Array | None, *, xp: Any, result: Spec, **_: Any
) -> None:
    require_scale(xp, "sigma", sigma, result.dtype)


@random_lognormal.gradient
def _lognormal_rule(
    op: Emit, grad: Tensor, shape: Tensor, *parameters: Any, result: Tensor, **arguments: Any
) -> Any:
    normals = op("log", standard_draws(op, "random_lognormal", result, arguments))
    return parameter_gradients(op, [grad * result, grad * result * normals], parameters)


def _declare_location_and_scale(name: str, density: str) -> None:
    """Declares a sampler of `loc + scale * z`, where z has the given density."""

    def sampler(
        shape: IntValue,
        loc: Parameter | None = None,
        scale: Parameter | None = None,
        *,
        dtype: DType | None = None,
        seed: Seed | None = None,
        offset: int = 0,
    ) -> Spec:
        return draws_spec(shape, offset, dtype, loc, scale)

    def check(shape: Array, loc: Any, scale: Any, *, xp: Any, result: Spec, **_: Any) -> None:
        require_scale(xp, "scale", scale, result.dtype)

    sampler.__doc__ = f"""{name.capitalize()} draws: `loc + scale * z`, for z of density {density}.

    `loc` defaults to 0, and `scale` >= 0 to 1. The result has shape
    `shape + broadcast(loc, scale)`, and by default their dtype.
    """
    op = argument_hints(**ARRAY_SAMPLER_HINTS)(declare(f"random_{name}", random=True)(sampler))
    op.check(check)
    op.gradient(location_and_scale_rule(op.name))


_declare_location_and_scale("laplace", "exp(-abs(z)) / 2")
_declare_location_and_scale("gumbel", "exp(-z - exp(-z))")
_declare_location_and_scale("logistic", "exp(-z) / (1 + exp(-z))^2")


@argument_hints(concentration="use 'a'", **ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_weibull(
    shape: IntValue,
    a: Parameter,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Weibull draws of scale 1: exponential draws to the power `1 / a`, or 0 where `a` is 0.

    `a` must not be negative. The result has shape `shape + a.shape`, and by default a's dtype.
    """
    return draws_spec(shape, offset, dtype, a)


@random_weibull.check
def _check_weibull(shape: Array, a: Array, *, xp: Any, result: Spec, **_: Any) -> None:
    require_scale(xp, "a", a, result.dtype)


@argument_hints(**ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_student_t(
    shape: IntValue,
    df: Parameter,
    *,
    dtype: DType | None = None,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Draws from Student's t distribution with `df` > 0 degrees of freedom.

    The result has shape `shape + df.shape`, and by default df's dtype. An infinite `df` gives NaN.
    """
    return draws_spec(shape, offset, dtype, df)


@random_student_t.check
def _check_student_t(shape: Array, df: Array, *, xp: Any, result: Spec, **_: Any) -> None:
    rounded = df.astype(dtypes.working_dtype(result.dtype), copy=False)
    rule = "positive" if rounded is df else f"positive in {rounded.dtype}"
    require_all(xp, "df", df, ~(rounded <= 0), rule)


@argument_hints(probs="use 'p'", **ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_geometric(
    shape: IntValue,
    p: Parameter,
    *,
    dtype: DType = dtypes.INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """The number of trials up to and including the first success, whose chance `p` is in (0, 1].

    The result has shape `shape + p.shape`, and is int32 or int64. A draw too large to represent
    becomes the largest integer of that dtype.
    """
    return draws_spec(shape, offset, dtype, p, allowed=("int32", "int64"))


@random_geometric.check
def _check_geometric(shape: Array, p: Array, *, xp: Any, **_: Any) -> None:
    require_all(xp, "p", p, (p > 0) & (p <= 1), "in (0, 1]")


@argument_hints(**ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_integers(
    shape: IntValue,
    low: _Bound,
    high: _Bound,
    *,
    dtype: DType = dtypes.INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Uniform integers from `low` to `high`, both included, so that they can span a whole dtype.

    The result has shape `shape + broadcast(low, high)`. The bounds must have the integer `dtype`.
    """
    draws = draws_spec(shape, offset, dtype, low, high, allowed=dtypes.INTEGERS)
    dtypes.require("low", low.dtype, (dtypes.name_of(draws.dtype),))
    return draws


@random_integers.check
def _check_integers(shape: Array, low: Array, high: Array, *, xp: Any, **_: Any) -> None:
    lows, highs = xp.broadcast_arrays(low, high)
    if (is_reversed := lows > highs).any():
        got = f"{lows[is_reversed][0]} and {highs[is_reversed][0]}"
        raise InvalidValueError(f"low must not exceed high, got {got}")
