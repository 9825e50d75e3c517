"""The cases of `gru` and of `packed_rnn`, whose other options tests/importers checks."""

import numpy as np

from tests.ops.case import Call, Case, Maker
from tests.ops.cases.nn.lstm import ACTIVATIONS, DTYPES, backward_case, in_double, small


def gru(x, h, w_x, w_h, b, b_h=0):
    states = np.zeros((len(x), *h.shape), np.result_type(x, h, w_x, w_h, b))
    for time, row in enumerate(x):
        (x_r, x_u, x_c), (h_r, h_u, h_c) = np.hsplit(row @ w_x + b, 3), np.hsplit(h @ w_h + b_h, 3)
        r, u = ACTIVATIONS["sigmoid"](np.array([x_r + h_r, x_u + h_u]))
        states[time] = h = u * h + (1 - u) * np.tanh(x_c + r * h_c)
    return [states]


def gru_inputs(make, steps):
    return small(make, (steps, 3, 1), (3, 2), (1, 6), (2, 6), (6,))


def packed_gru(x, weights, h0, *, cell):
    assert cell == "gru"
    (layers, _, units), numbers, last = h0.shape, iter(weights), h0.copy()
    for at, biases in enumerate(weights[-layers * 6 * units :].reshape(layers, 2, -1)):
        w_x, w_h = (
            np.fromiter(numbers, float, 3 * units * n).reshape(-1, n).T for n in (x.shape[2], units)
        )
        (x,) = gru(x, h0[at], w_x, w_h, *biases)
        last[at] = x[-1] if len(x) else h0[at]
    return x, last, 0 * h0


def packed_samples(make):
    yield Call(*small(make, (3, 2, 1), (18 + 24 + 24,), (2, 2, 2)), cell="gru")
    yield Call(*small(make, (0, 2, 1), (30,), (1, 2, 2)), cell="gru")


GRU, PACKED = gru_inputs(Maker("f"), 2), small(Maker("f"), (3, 2, 1), (31,), (1, 2, 2))
GRU_CASE = Case(
    "gru",
    in_double(gru),
    lambda make: [Call(*gru_inputs(make, steps)) for steps in (4, 0)],
    [(Call(*GRU[:4], GRU[4][:2]), r"b must have shape \[6\], got \[2\]")],
    dtypes=DTYPES,
    tolerance=1,
)
CASES = [
    GRU_CASE,
    backward_case(GRU_CASE, gru, 5, 1, [(Call(*GRU, GRU[0]), "and of grad must match")]),
    Case(
        "packed_rnn",
        in_double(packed_gru),
        packed_samples,
        [
            (Call(*PACKED, cell="gru"), r"weights must have shape \[30\], got \[31\]"),
            (Call(*PACKED, cell="lstm"), "an LSTM needs c0"),
            (Call(*PACKED, cell="gru", bidirectional=True), "2 states for each layer, got 1"),
        ],
        dtypes=DTYPES,
        tolerance=2,
    ),
]
