"""The CUDA helper for `random_beta_grad`, which runs the shared formulas on CuPy's arrays."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT64
from sdops.helpers.common.beta_gradient import Primitives, State, Step, derivative
from sdops.registry.catalog import helper


@helper("random_beta_grad", "cuda")
def _beta_grad(*inputs: Array | None, out: Array, xp: Any) -> None:
    def iterate(step: Step, state: State, active: Any, limit: int) -> State:
        for number in range(1, limit + 1):
            if not active.any():
                break
            following, goes_on = step(number, state)
            state = tuple(xp.where(active, *pair) for pair in zip(following, state, strict=True))
            active = active & goes_on
        return state

    a, b, x, *given_y = (
        xp.broadcast_to(each.astype(FLOAT64), out.shape).ravel()
        for each in inputs
        if each is not None
    )
    y = given_y[0] if given_y else 1 - x
    slopes = derivative(Primitives(xp.where, xp.log, xp.log1p, iterate), a, b, x, y)
    out[...] = slopes.reshape(out.shape)
