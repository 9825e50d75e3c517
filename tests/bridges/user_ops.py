"""Ops of a user's own, for the tests of both bridges."""

from typing import Annotated

import numpy as np

import sdops
from sdops import Input, Spec

Float = Annotated[Spec, Input(("float32", "float64"))]


@sdops.declare(t_args=["power"])
def bridged_power(x: Float, *, power: float = 3.0) -> Spec:
    return Spec(x.shape, x.dtype)


@sdops.helper(bridged_power)
def _power(x, *, power):
    return x**power


@bridged_power.gradient
def _power_rule(op, grad, x, *, power):
    return grad * power * op("bridged_power", x, power=power - 1)


@sdops.composite(random=True)
def bridged_two_masks(op, x: Float, *, seed: int | None = None):
    """The second mask has a seed of its own."""
    once = op("dropout", x, keep_prob=0.5, seed=seed)
    return op("dropout", once, keep_prob=0.5, seed=None if seed is None else seed ^ 1)


@sdops.composite
def bridged_mean_square(op, x: Float):
    """Cannot be traced without its size."""
    return x * x / float(x.shape[0])


@sdops.declare
def bridged_wrong_rule(x: Float) -> Spec:
    return x


sdops.helper(bridged_wrong_rule)(lambda x: x + 1)
bridged_wrong_rule.gradient(lambda op, grad, x: op("tile", grad, op("shape_of", x)))


@sdops.declare
def bridged_wide(x: Float, ids: Annotated[Spec, Input(("int64",), group=None)]) -> Spec:
    """Takes and gives dtypes that JAX lacks by default."""
    return Spec(x.shape, "float64")


sdops.helper(bridged_wide)(lambda x, ids: x.astype(np.float64) * ids)
bridged_wide.gradient(lambda op, grad, x, ids: op("to_float32", grad * op("to_double", ids)))

# The address of each array that `bridged_copy` was given.
ADDRESSES = []


@sdops.declare
def bridged_copy(x: Spec) -> Spec:
    return x


@sdops.helper(bridged_copy)
def _copy(x, *, out):
    ADDRESSES[:] = x.ctypes.data, out.ctypes.data
    out[...] = x
