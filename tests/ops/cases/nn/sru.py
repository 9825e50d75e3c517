from dataclasses import replace

import numpy as np

from tests.ops.case import Call, Case, Maker
from tests.ops.cases.nn.lstm import ACTIVATIONS, DTYPES, backward, backward_case, in_double, small

sigmoid = ACTIVATIONS["sigmoid"]


def cell(x, c, w, b):
    z, z_f, z_r = np.hsplit(x @ w, 3)
    f, r = sigmoid(z_f + b[: len(w)]), sigmoid(z_r + b[len(w) :])
    c = f * c + (1 - f) * z
    return r * np.tanh(c) + (1 - r) * x, c


def sru(x, w, b, c, mask=1):
    outputs = np.zeros((2, *x.shape), np.result_type(x, w, b, c, mask))
    for time in range(x.shape[2]):
        outputs[..., time] = _, c = cell(x[..., time] * mask, c, w.T, b)
    return list(outputs)


def sru_bi(x, w, b, c0, mask=1):
    """Runs each unit on its own."""
    outputs, width = np.zeros((2, *x.shape), np.result_type(x, w, b, c0, mask)), len(w)
    x, mask = x * mask, np.broadcast_to(mask, c0.shape)
    for unit in range(width):
        c = c0[:, unit]
        for time in range(len(x))[:: 1 if 2 * unit < width else -1]:
            z, z_f, z_r = (x[time] @ w[:, 3 * unit : 3 * unit + 3]).T
            f, r = sigmoid(z_f + b[unit]), sigmoid(z_r + b[width + unit])
            c = f * c + (1 - f) * z
            h = r * np.tanh(c) * mask[:, unit] + (1 - r) * x[time, :, unit]
            outputs[:, time, :, unit] = h, c
    return list(outputs)


def sru_inputs(make, steps):
    return small(make, (3, 2, steps), (6, 2), (4,), (3, 2), (3, 2))


def bi_inputs(make, steps):
    return small(make, (steps, 3, 2), (2, 6), (4,), (3, 2), (3, 2))


def cases(op, function, inputs, numbered):
    """Returns the cases of a layer and its `_bp` op. The mask has no gradient in the second."""
    given = inputs(MAKE, 4)
    forward = Case(
        op,
        in_double(function),
        lambda make: [Call(*inputs(make, 4)), Call(*inputs(make, 0)[:4])],
        [(Call(*given[:3], given[3].T), r"c0 must have shape \[3, 2\], got \[2, 3\]")],
        dtypes=DTYPES,
        tolerance=1,
    )
    errors = [(Call(*given[:4], given[0], given[0][1:]), "grad_c must have shape")]
    case = backward_case(forward, function, 4, 2, errors, numbered=[numbered(*given)])
    return forward, replace(case, reference=lambda *inputs: case.reference(*inputs)[:4])


def sru_by_number(x, w, b, c0, mask):
    grad_h, grad_c = MAKE(*x.shape), MAKE(*x.shape) * [0, 0, 0, 1]
    members = [
        backward(sru, 4)(x[at], w, b, c0[at], grad_h[at], grad_c[at], mask[at], outputs=2)[:4]
        for at in np.arange(3)[:, None]
    ]
    by_x, by_w, by_b, by_c0 = map(np.stack, zip(*members, strict=True))
    c = sru(x, w, b, c0, mask)[1]
    call = Call(x, w, b[None], c0, c, grad_c[..., -1], grad_h, mask, i_args=[])
    return call, [by_x[:, 0], by_w, by_b.sum(0, keepdims=True), by_c0[:, 0]]


def bi_by_number(x, w, b, c0, mask):
    grad_h, last, grad_c = MAKE(*x.shape), MAKE(*c0.shape), np.zeros(x.shape)
    grad_c[-1, :, 0], grad_c[0, :, 1] = last.T
    c = sru_bi(x, w, b, c0, mask)[1]
    call = Call(x, w, b, c0, c, last, grad_h, mask, i_args=[])
    return call, Call(x, w, b, c0, grad_h, grad_c, mask, c=c, per_step=True)


MAKE = Maker("float64")
CASES = [
    Case(
        "sruCell",
        in_double(cell),
        lambda make: [Call(*small(make, (n, 2), (n, 2), (2, 6), (4,))) for n in (3, 0)],
        [(Call(*small(MAKE, (3, 2), (3, 2), (6, 2), (4,))), r"w must have shape \[2, 6\]")],
        dtypes=DTYPES,
        tolerance=1,
    ),
    *cases("sru", sru, sru_inputs, sru_by_number),
    *cases("sru_bi", sru_bi, bi_inputs, bi_by_number),
]
