"""The references are the specified streams, under the seeds that these ops derive."""

import itertools

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.ops.cases.random.random import at_its_quantiles
from tests.random import specification

KEY = np.array([7, -1])
SEED = specification.derive(0, f"key 7 {2**64 - 1}")


def truncated_normal(shape, dtype, seed, offset=0):
    def draw(index):
        for attempt in itertools.count():
            own = specification.derive(seed, f"truncated normal {attempt}")
            z = specification.random_normal([], dtype=working, seed=own, offset=offset + index)
            if abs(z) < 2:
                return z
        return None

    working = dtypes.working_dtype(dtype)
    return np.array([*map(draw, range(int(np.prod(shape))))]).astype(dtype).reshape(shape)


def ending_in_parameter(sampler):
    def reference(shape, key, parameter, **arguments):
        return sampler(shape[: len(shape) - parameter.ndim], parameter, **arguments, seed=SEED)

    return reference


def parameter_samples(make):
    for shape, own in [([5, 2], [2]), ([3], []), ([2], [2]), ([0, 2], [2])]:
        yield Call(np.array(shape), KEY, make(*own, low=1, high=9))


def parameter_errors(name):
    return [
        (Call([2, 3], KEY, [1.0, 2.0]), f"the end of shape and the shape of {name} must match"),
        (Call([2], KEY, -1.0), f"{name} must be .*, got -1"),
    ]


CASES = [
    Case(
        "random_truncated_normal",
        truncated_normal,
        lambda make: [
            Call(shape, dtype=make.dtype, seed=3, offset=5) for shape in ([], [0], [2, 40])
        ],
        errors=[(Call([2], dtype="int32"), "a float"), (Call([2], offset=-1), "offset must not")],
        dtypes=dtypes.FLOATS,
    ),
    Case(
        "keyed_gamma",
        ending_in_parameter(specification.random_gamma),
        parameter_samples,
        parameter_errors("alpha"),
        differenced=at_its_quantiles("keyed_gamma"),
        dtypes=["float32", "float64"],
    ),
    Case(
        "keyed_poisson",
        ending_in_parameter(specification.random_poisson),
        parameter_samples,
        parameter_errors("rate"),
        dtypes=["float32", "int64"],
    ),
    Case(
        "keyed_multinomial",
        lambda logits, count, key: specification.random_multinomial(logits, count, seed=SEED),
        lambda make: [Call(make(2, 5), count, KEY) for count in (9, 0)],
        errors=[(Call([[np.nan]], 1, KEY), "row 0 of logits has NaN")],
    ),
    Case(
        "keyed_shuffle",
        lambda x, key: specification.random_shuffle(x, seed=SEED),
        lambda make: [Call(make(*shape), KEY) for shape in [(9, 2), (), (0,)]],
        errors=[(Call([1, 2], np.float32(1)), "key must be an integer")],
    ),
]
