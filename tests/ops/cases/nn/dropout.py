import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.ops.cases.random.random import PLACES, place_errors
from tests.random import specification

ALPHA = {"a": 0.886, "b": 0.779, "s": -1.7580993408}
ONES = np.ones((4, 30), np.float32)


def dropout_case(op, **numbers):
    forward = op.removesuffix("_bp")
    arity = 1 if op == forward else 2

    def call(x, *noise_shape, **arguments):
        """A gradient's x is zeros, which must not stop it."""
        inputs = (np.zeros_like(x), x)[-arity:]
        return Call(*inputs, *noise_shape, **{"keep_prob": 0.7, "seed": 5, **numbers, **arguments})

    def samples(make):
        for place in PLACES:
            yield call(make(19), **place)
        for shape in [(), (0,), (2, 0, 3), (1,), (3, 91)]:
            yield call(make(*shape), offset=3)
        for keep_prob in (1, 0.25, 1e-300):
            yield call(make(41), keep_prob=keep_prob)
        for noise in ([], [1], [5], [4, 1], [3, 1, 1], [3, 1, 5], [1, 4, 5], [3, 4, 1], [3, 4, 5]):
            yield call(make(3, 4, 5), np.array(noise, np.int32), offset=2**35 - 3)
        yield call(make(5, 37), [5, 1])
        yield call(make(3, 37), [37], offset=2**63 - 6)
        yield call(make(0, 3), [1, 3])
        yield call(make(2, 3), training=False, seed=None)
        yield call(make(2, 3), [3], training=False)
        info = dtypes.finfo(make.dtype)
        special = [np.inf, -np.inf, np.nan, 0, info.max, info.min, info.smallest_subnormal]
        yield call(make.array(special * 5))

    errors = [
        *(
            (call(ONES, keep_prob=p, training=training), rf"must be in \(0, 1\], got {p}")
            for p in (0.0, -0.5, 1.5, np.nan)
            for training in (True, False)
        ),
        *(
            (call(ONES, noise), r"noise_shape .* does not broadcast to x's shape")
            for noise in ([4], [2, 30], [1, 4, 30], [0])
        ),
        *place_errors(*[ONES] * arity, keep_prob=0.5, **numbers),
        *((call(ONES, **{name: None}), f"missing argument '{name}'") for name in numbers),
        (call(ONES, keep_prob=None), "missing argument 'keep_prob'"),
        (call(ONES, [-1, 30]), "negative size"),
        (call(ONES.astype(np.int32)), "x must be a float, got int32"),
    ]
    if op != forward:
        errors += [
            (call(ONES, seed=None), "the forward call's seed is needed"),
            (Call(ONES, ONES[0], keep_prob=0.5, seed=1, **numbers), "the shapes of x and grad"),
        ]
    numbered = Call(*call(ONES).inputs, [30], t_args=[0.7, *numbers.values()], i_args=[5])
    return Case(
        op,
        getattr(specification, op),
        samples,
        errors,
        numbered=[(numbered, call(ONES, [30]))],
        gradient_of=None if op == forward else forward,
    )


CASES = [
    dropout_case("dropout"),
    dropout_case("dropout_bp"),
    dropout_case("alpha_dropout", **ALPHA),
    dropout_case("alpha_dropout_bp", **ALPHA),
]
