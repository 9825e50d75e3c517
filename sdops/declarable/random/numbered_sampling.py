"""The samplers' numbered forms, in which a shape or a single number may have any rank."""

import math
from typing import Any

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import as_scalar, flattened
from sdops.declarable.random import random
from sdops.registry.catalog import numbered_form
from sdops.registry.op import Op


def _sizes(op: Emit, shape: Any) -> Any:
    return flattened(op, shape) if hasattr(shape, "spec") and (shape.spec.rank or 0) > 1 else shape


def _number(op: Emit, x: Any) -> Any:
    return as_scalar(op, x) if hasattr(x, "spec") and x.spec.rank else x


def _accept_any_shape(sampler: Op) -> None:
    @numbered_form(sampler, **sampler.numbered)
    def translation(op: Emit, shape: Tensor) -> Any:
        """`shape` may have any rank."""
        return op(sampler.name, _sizes(op, shape))


for _sampler in (random.random_normal, random.random_exponential, random.random_bernoulli):
    _accept_any_shape(_sampler)


@numbered_form(random.random_gamma, **random.random_gamma.numbered)
def _gamma_by_number(op: Emit, shape: Tensor, alpha: Tensor, beta: Tensor | None = None) -> Any:
    """`shape` may have any rank."""
    return op("random_gamma", _sizes(op, shape), alpha, beta)


@numbered_form(random.random_poisson, **random.random_poisson.numbered)
def _poisson_by_number(op: Emit, shape: Tensor, rate: Tensor) -> Any:
    """`shape` may have any rank."""
    return op("random_poisson", _sizes(op, shape), rate)


@numbered_form(random.random_multinomial, **random.random_multinomial.numbered)
def _multinomial_by_number(op: Emit, logits: Tensor, num_samples: Tensor) -> Any:
    """`num_samples` may be any array of one element."""
    return op("random_multinomial", logits, _number(op, num_samples))


@numbered_form(random.set_seed, **random.set_seed.numbered)
def _set_seed_by_number(op: Emit, value: Tensor | None = None) -> Any:
    """`value` may be any array of one element."""
    return op("set_seed", _number(op, value))


@numbered_form(random.randomuniform, i_args=["dtype"], t_args=["start", "stop"], d_args=["dtype"])
def _uniform_by_number(
    op: Emit,
    shape: Tensor,
    min: Tensor | None = None,
    max: Tensor | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    dtype: DType | None = None,
) -> Any:
    """`shape` and the one-element bounds may have any rank.

    `start` and `stop` stand for absent bounds, and are truncated for integer draws.
    """

    def bound(given: Tensor | None, number: float | None) -> Any:
        if given is not None or number is None:
            return _number(op, given)
        is_whole = dtype is not None and dtypes.is_integer(dtype) and math.isfinite(number)
        return int(number) if is_whole else number

    return op("randomuniform", _sizes(op, shape), bound(min, start), bound(max, stop), dtype=dtype)
