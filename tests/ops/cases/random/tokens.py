"""The reference is the specification, which sorts each row in full."""

import numpy as np

from tests.ops.case import Call, Case
from tests.random import token_specification

ROWS = np.zeros((2, 3), np.float32)


def samples(make):
    seeds = np.array([0, 1, 2**63, 2**64 - 1], np.uint64)
    yield Call(make(4, 9), seeds)
    yield Call(make(40), -5, 2**63 - 1, temperature=2, top_k=30, top_p=0.9)
    yield Call(
        make(4, 70),
        seeds,
        positions=np.array([0, 5, 2**40, 1]),
        temperature=np.array([0, 0.5, 1, 3]),
        top_k=np.array([0, 5, -1, 99], np.int8),
        top_p=np.array([0.5, 1, 0.7, 0], np.float32),
    )
    yield Call(make(2, 3, 6), np.array([[3], [4]], np.int32), np.arange(3), top_p=0.8)
    yield Call(make(3, 5), [1, 2**64 - 1, 7], top_k=np.array([2**63], np.uint64))
    yield Call(make(2, 1), 3)
    yield Call(make(0, 5), np.arange(0))


CASES = [
    Case(
        "sample_tokens",
        token_specification.sample_tokens,
        samples,
        errors=[
            (Call(1.0, 0), "logits must have rank"),
            (Call(ROWS[:, :0], 0), r"from 1 to 2\^30 tokens, got 0"),
            (Call(ROWS.astype(int), 0), "logits must be a float"),
            (Call(ROWS), "missing input 'seeds'"),
            (Call(ROWS, seed=1), "use 'seeds'"),
            (Call(ROWS, 0.5), "seeds must be an integer"),
            (Call(ROWS, 2**64), "does not fit uint64"),
            (Call(ROWS, [1, 2, 3]), "seeds must be one value or one for each row"),
            (Call(ROWS, 0, top_p=[[1.0], [1.0]]), "top_p must be one value or one for each row"),
            (Call(ROWS, 0, [0, -1]), r"positions must be from 0 .*, got -1 at positions\[1\]"),
            (Call(ROWS, 0, 2**63), "positions must be from 0"),
            *(
                (Call(ROWS, 0, temperature=np.array(each)), "temperature must be finite and not")
                for each in (-0.5, np.inf, np.nan, 1e39)
            ),
            (Call(ROWS, 0, top_k=-2), "top_k must be positive, or 0 or -1"),
            (Call(ROWS, 0, top_k=2.0), "top_k must be an integer"),
            *(
                (Call(ROWS, 0, temperature=0, top_p=each), "top_p must be from 0 to 1")
                for each in (-0.1, 1.1, np.nan)
            ),
            (Call(ROWS[:0], 0, top_p=2), "top_p must be from 0 to 1"),
            (Call([[0, 1], [np.nan, 1]], 0, temperature=0), r"logits\[1\] has NaN"),
            (Call([[[0, 1], [0, np.inf]]], 0, top_k=1), r"logits\[0, 1\] has \+inf"),
            (Call([-np.inf, -np.inf], 0), "logits has nothing but -inf"),
        ],
    )
]
