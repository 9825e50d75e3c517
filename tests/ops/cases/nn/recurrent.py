import numpy as np
from scipy.special import expit

from sdops.core import dtypes
from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case, Maker
from tests.ops.elementwise import in_double


def gru_inputs(make, batch=2, width=3, units=4):
    rows = width + units
    shapes = [
        (batch, width),
        (batch, units),
        (rows, 2 * units),
        (rows, units),
        (2 * units,),
        (units,),
    ]
    return [make(*shape, low=-1, high=1) for shape in shapes]


def lstm_inputs(make, *times, batch=2, width=3, units=4):
    shapes = [(*times, batch, width), *[(batch, units)] * 2, (width + units, 4 * units)]
    return [make(*shape, low=-1, high=1) for shape in [*shapes, *[(units,)] * 3, (4 * units,)]]


def gru(x, h, w_ru, w_c, b_ru, b_c):
    r, u = np.hsplit((1 + np.tanh((np.hstack([x, h]) @ w_ru + b_ru) / 2)) / 2, 2)
    c = np.tanh(np.hstack([x, r * h]) @ w_c + b_c)
    return r, u, c, c + u * (h - c)


def lstm(
    x, c, h, w, w_ci, w_cf, w_co, b, peephole=0, forget_bias=0, cell_clip=0, gate_order="icfo"
):
    z = dict(zip(gate_order, np.hsplit(np.hstack([x, h]) @ w + b, 4), strict=True))
    i = expit(z["i"] + peephole * w_ci * c)
    f = expit(z["f"] + peephole * w_cf * c + forget_bias)
    bound = cell_clip if cell_clip > 0 else np.inf
    c = np.clip(f * c + i * np.tanh(z["c"]), -bound, bound)
    o = expit(z["o"] + peephole * w_co * c)
    return i, c, f, o, np.tanh(z["c"]), np.tanh(c), o * np.tanh(c)


def lstm_layer(steps, *inputs, **options):
    def outputs(x, c, h, *weights):
        history = np.zeros((7, len(x), *c.shape))
        for time in range(steps):
            history[:, time] = lstm(x[time], c, h, *weights, **options)
            c, h = history[1, time], history[6, time]
        return history

    return list(in_double(outputs)(*inputs))


OPTIONS = [
    {},
    {"peephole": True, "forget_bias": 1.0, "cell_clip": 0.5},
    {"gate_order": "ifco", "cell_clip": -1.0},
    {"gate_order": "iofc"},
]
NUMBERED = {"i_args": [1], "t_args": [1.0, 0.5]}
GRU, CELL, LAYER = gru_inputs(Maker("f")), lstm_inputs(Maker("f")), lstm_inputs(Maker("f"), 3)


def cell_samples(make):
    yield from (Call(*lstm_inputs(make), **options) for options in OPTIONS)
    yield Call(*lstm_inputs(make, batch=0))


def layer_samples(make):
    for steps, options in enumerate(OPTIONS):
        yield Call(np.array(3 - steps), *lstm_inputs(make, 3), **options)
    yield Call(np.array(0), *lstm_inputs(make, 0))


def gru_bp_samples(make):
    for sizes in [(), (0,), (1, 0, 1)]:
        inputs = gru_inputs(make, *sizes)
        yield Call(*inputs, *(make(*inputs[1].shape) for _ in range(4)))


CASES = [
    Case(
        "gruCell_bp",
        lambda *inputs: by_complex_steps(gru, inputs[:6], inputs[6:]),
        gru_bp_samples,
        tolerance=2,
        gradient_of="gruCell",
        errors=[(Call(*GRU, *[GRU[1]] * 3, GRU[0]), "and of grad_h must match")],
    ),
    Case(
        "gruCell",
        lambda *inputs: list(in_double(gru)(*inputs)),
        lambda make: [Call(*gru_inputs(make, *sizes)) for sizes in [(), (0,), (1, 0, 1)]],
        tolerance=1,
        errors=[
            (Call(*GRU[:5], GRU[4]), r"b_c must have shape \[4\], got \[8\]"),
            (Call(GRU[0][:1], *GRU[1:]), r"h must have shape \[1, \?\], got \[2, 4\]"),
            (Call(GRU[1], *GRU[1:]), r"w_ru must have shape \[8, 8\]"),
        ],
    ),
    Case(
        "lstmBlockCell",
        lambda *inputs, **options: list(in_double(lstm)(*inputs, **options)),
        cell_samples,
        tolerance=1,
        numbered=[(Call(*CELL, **NUMBERED), Call(*CELL, **OPTIONS[1]))],
        errors=[
            (Call(*CELL[:6], CELL[7], CELL[7], peephole=True), r"w_co must have shape \[4\]"),
            (Call(*CELL, gate_order="oooo"), "got 'oooo'"),
        ],
    ),
    Case(
        "lstmBlock",
        lstm_layer,
        layer_samples,
        dtypes=dtypes.FLOATS,
        tolerance=1,
        numbered=[
            (Call(2, *LAYER, **NUMBERED), Call(2, *LAYER, **OPTIONS[1])),
            (
                Call(1, LAYER[0].transpose(1, 2, 0), *LAYER[1:], i_args=[0, 1], t_args=[0, 0]),
                [each.transpose(1, 2, 0) for each in lstm_layer(3, *LAYER)],
            ),
        ],
        errors=[(Call(4, *LAYER), "first size, 3, got 4"), (Call(1, *CELL), "x must have rank 3")],
    ),
]
