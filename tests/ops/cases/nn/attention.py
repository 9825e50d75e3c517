import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case, Maker

DTYPES = ("float16", "float32", "float64")
MASK = np.array([[True, False, True], [False, True, True]])


def weights(q, k, mask=None, scaled=True):
    scores = np.einsum("...fk,...fq->...kq", k, q) / (np.sqrt(k.shape[-2]) if scaled else 1)
    kept = 1 if mask is None else np.expand_dims(mask, (1, -1) if q.ndim == 4 else -1)
    return np.exp(scores) * kept / (np.exp(scores) * kept).sum(-2, keepdims=True)


def attention(q, k, v, mask=None, scaled=True):
    return v @ weights(q, k, mask, scaled)


def multi_head(q, k, v, wq, wk, wv, wo, mask=None, scaled=True):
    heads = [
        attention(a @ q, b @ k, c @ v, mask, scaled) for a, b, c in zip(wq, wk, wv, strict=True)
    ]
    return wo.T @ np.concatenate(heads, 1)


def in_double(function):
    def reference(*inputs, **named):
        wide = [x if x.dtype == bool else x.astype(float) for x in inputs]
        return function(*wide, **named).astype(inputs[0].dtype)

    return reference


def arrays(make, *shapes):
    return [make(*shape, low=-1, high=1) for shape in shapes]


def samples(make):
    yield Call(*arrays(make, (2, 4, 2), (2, 4, 3), (2, 1, 3)), scaled=False)
    yield Call(*arrays(make, (2, 2, 2, 1), (2, 2, 2, 3), (2, 2, 2, 3)), MASK)
    yield Call(*arrays(make, (0, 2, 1), (0, 2, 3), (0, 2, 3)))


def multi_head_samples(make):
    for batch, mask in ((2, [MASK]), (0, [])):
        inputs = (batch, 2, 1), (batch, 3, 3), (batch, 1, 3)
        # The weights stay ordinary when extreme values are planted. With huge ones in every factor,
        # a rounding error decides whether a gradient overflows.
        weights = arrays(Maker(make.dtype), (2, 2, 2), (2, 2, 3), (2, 1, 1), (2, 3))
        yield Call(*arrays(make, *inputs), *weights, *mask)


Q, K, V = next(samples(Maker("float32"))).inputs
EIGHT = next(multi_head_samples(Maker("float32"))).inputs
HEADS = [np.einsum("hsf,bfp->bhsp", EIGHT[at + 3], EIGHT[at]) for at in (0, 1)]
SINGLE = Case(
    "dot_product_attention",
    in_double(attention),
    samples,
    [(Call(Q[0], K, V), "queries must have rank 3 or more"), (Call(Q, K, Q), "cannot multiply")],
    [
        (Call(Q, K, V, MASK * 1.0, i_args=[0]), Call(Q, K, V, MASK, scaled=False)),
        (Call(Q, K, V, i_args=[1, 1]), [in_double(attention)(Q, K, V), in_double(weights)(Q, K)]),
    ],
    DTYPES,
    tolerance=2,
)
MULTIPLE = Case(
    "multi_head_dot_product_attention",
    in_double(multi_head),
    multi_head_samples,
    [(Call(*EIGHT[:6], Q), "output_weights must have rank 2")],
    [
        (Call(*EIGHT, i_args=[0]), Call(*EIGHT, scaled=False)),
        (
            Call(*EIGHT, i_args=[1, 1]),
            [in_double(multi_head)(*EIGHT), in_double(weights)(*HEADS, MASK)],
        ),
    ],
    DTYPES,
    tolerance=2,
)

CASES = [
    Case(
        "dot_product_attention_weights",
        in_double(weights),
        lambda make: [Call(*x.inputs[:2], *x.inputs[3:], **x.arguments) for x in samples(make)],
        [(Call(Q, K, MASK[0]), "mask must have rank 2")],
        dtypes=DTYPES,
        tolerance=2,
    ),
    SINGLE,
    derived_case(SINGLE, attention),
    MULTIPLE,
    derived_case(MULTIPLE, multi_head),
]
