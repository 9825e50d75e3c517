"""Samplers that call the ops in random.py, and so have the same reproducibility guarantees.

A `keyed_` op takes its seed as an input, so that a graph can compute it.
"""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes, seeds, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor, copy_op_rule, no_gradient
from sdops.declarable._operands import as_vector
from sdops.declarable.random import random
from sdops.declarable.random._parameters import SAMPLER_HINTS
from sdops.registry.annotations import Float, IntValue, Real, Seed
from sdops.registry.calls import execute
from sdops.registry.catalog import argument_hints, declare, traits
from sdops.registry.traits import Trait

# A truncated normal draw is rejected if its magnitude is this or more.
_TRUNCATION = 2


def _device(xp: Any) -> str:
    return "cpu" if xp is np else "cuda"


@argument_hints(**SAMPLER_HINTS)
@declare(random=True)
def random_truncated_normal(
    shape: IntValue, *, dtype: DType = dtypes.FLOAT32, seed: Seed | None = None, offset: int = 0
) -> Spec:
    """Standard normal draws, each drawn again until its magnitude is below 2."""
    draws: Spec = random.random_normal.shape_function(shape, dtype=dtype, offset=offset)
    return draws


@random_truncated_normal.body
def _truncated_normal(shape: Array, *, dtype: DType, seed: int, offset: int, xp: Any) -> Any:
    sizes = shape.reshape(-1).tolist()

    def attempt(number: int) -> Any:
        """Draw a whole flat array of normals, from a seed derived for this attempt's number."""
        attempt_seed = seeds.derive(seed, f"truncated normal {number}")
        options: dict[str, Any] = {
            "dtype": dtypes.working_dtype(dtype),
            "offset": offset,
            "device": _device(xp),
        }
        return execute("random_normal", [math.prod(sizes)], seed=attempt_seed, **options)

    draws, attempts = attempt(0), 1
    rejected = xp.flatnonzero(xp.abs(draws) >= _TRUNCATION)
    while len(rejected):
        draws[rejected] = attempt(attempts)[rejected]
        rejected, attempts = rejected[xp.abs(draws[rejected]) >= _TRUNCATION], attempts + 1
    return draws.astype(dtype, copy=False).reshape(sizes)


def _seed_from_key(key: Array) -> int:
    """Derive a seed from the integers in `key`, each taken modulo 2^64."""
    return seeds.derive(0, f"key {' '.join(str(each % 2**64) for each in key.ravel().tolist())}")


def _keyed_output_spec(name: str, shape: Spec, parameter: Spec, dtype: DType) -> Spec:
    """Check that `shape` ends in the shape of `parameter`, and return the output's Spec."""
    sizes = shapes.shape_value("shape", as_vector(shape))
    if sizes is not None and parameter.shape is not None:
        ending = sizes[max(len(sizes) - len(parameter.shape), 0) :]
        shapes.merge(f"the end of shape and the shape of {name}", ending, parameter.shape)
    return Spec(sizes, dtype)


def _sample_shape(shape: Array, parameter: Array) -> Array:
    """Returns `shape` without the trailing sizes that belong to the axes of `parameter`."""
    return shape.reshape(-1)[: shape.size - parameter.ndim]


@traits(Trait.RANDOM_BY_KEY)
@declare
def keyed_gamma(shape: IntValue, key: IntValue, alpha: Float) -> Spec:
    """`random_gamma`, seeded by the integers in `key`.

    `shape` is that of the whole result, and must end in alpha's.
    """
    return _keyed_output_spec("alpha", shape, alpha, alpha.dtype)


@keyed_gamma.body
def _keyed_gamma(shape: Array, key: Array, alpha: Array) -> Any:
    return execute("random_gamma", _sample_shape(shape, alpha), alpha, seed=_seed_from_key(key))


@traits(Trait.RANDOM_BY_KEY)
@declare
def keyed_poisson(
    shape: IntValue, key: IntValue, rate: Real, *, dtype: DType | None = None
) -> Spec:
    """`random_poisson`, seeded by the integers in `key`.

    `shape` is that of the whole result, and must end in rate's.
    """
    dtype = dtypes.require("dtype", rate.dtype if dtype is None else dtype, dtypes.REALS)
    return _keyed_output_spec("rate", shape, rate, dtype)


@keyed_poisson.body
def _keyed_poisson(shape: Array, key: Array, rate: Array, *, dtype: DType | None) -> Any:
    return execute(
        "random_poisson", _sample_shape(shape, rate), rate, dtype=dtype, seed=_seed_from_key(key)
    )


@traits(Trait.RANDOM_BY_KEY)
@declare
def keyed_multinomial(
    logits: Float, num_samples: IntValue, key: IntValue, *, dtype: DType = dtypes.INT64
) -> Spec:
    """`random_multinomial`, seeded by the integers in `key`."""
    draws: Spec = random.random_multinomial.shape_function(logits, num_samples, dtype=dtype)
    return draws


@keyed_multinomial.body
def _keyed_multinomial(logits: Array, num_samples: Array, key: Array, *, dtype: DType) -> Any:
    return execute("random_multinomial", logits, num_samples, dtype=dtype, seed=_seed_from_key(key))


@traits(Trait.RANDOM_BY_KEY)
@declare
def keyed_shuffle(x: Spec, key: IntValue) -> Spec:
    """`random_shuffle`, seeded by the integers in `key`."""
    return x


@keyed_shuffle.body
def _keyed_shuffle(x: Array, key: Array) -> Any:
    return execute("random_shuffle", x, seed=_seed_from_key(key))


@keyed_gamma.gradient
def _keyed_gamma_rule(op: Emit, grad: Tensor, *inputs: Tensor, result: Tensor) -> Any:
    alpha = inputs[-1]
    return None, None, op("sum_as", grad * op("random_gamma_grad", alpha, result), alpha)


keyed_poisson.gradient(no_gradient)
keyed_shuffle.gradient(copy_op_rule("keyed_shuffle"))
