from dataclasses import replace

import numpy as np

from tests.ops.backward import backward_case, by_unit_steps
from tests.ops.case import Call, Case, Maker

MAKE = Maker("float32")
X, GRAD = MAKE(1, 2, 3, 2), MAKE(1, 2, 6, 6)


def upsample(x, factors, channels_first=False):
    for axis, factor in enumerate(np.broadcast_to(factors, x.ndim - 2), 1 + channels_first):
        x = x.repeat(factor, axis)
    return x


UPSAMPLE = Case(
    "upsample",
    reference=upsample,
    samples=lambda make: [
        Call(make(2, 2, 3, 2), factors=(3, 1)),
        Call(make(1, 2, 1, 2, 2), factors=2, channels_first=True),
        Call(make(1, 0, 2), factors=2),
    ],
    dtypes=("float32", "float64", "uint8"),
    errors=[
        (Call(X, factors=0), "factors must be at least 1"),
        (Call(X, factors=(1, 2, 3)), "factors must have one entry or one for each of 2 axes"),
    ],
)

CASES = [
    replace(
        UPSAMPLE,
        numbered=[
            (
                Call(X, i_args=[2, 3, 1]),
                Call(X, factors=(2, 3), channels_first=True),
                "upsampling2d",
            ),
            (Call(X[None], i_args=[1, 2, 3]), Call(X[None], factors=(1, 2, 3)), "upsampling3d"),
        ],
    ),
    replace(
        backward_case(UPSAMPLE, by_unit_steps(upsample), dtypes=("float32", "float64", "float16")),
        numbered=[(Call(X, GRAD, i_args=[1]), Call(X, GRAD, factors=(2, 3), channels_first=True))],
    ),
]
