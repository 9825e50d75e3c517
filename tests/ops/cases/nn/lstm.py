import numpy as np
from scipy.special import expit

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case, Maker

# These take complex steps: they choose by the real part.
ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda x: np.where(x.real > 0, x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "affine": lambda x, a, b: a * x + b,
    "lrelu": lambda x, a: np.where(x.real > 0, x, a * x),
    "thresholded_relu": lambda x, a: np.where(x.real > a, x, 0),
    "scaled_tanh": lambda x, a, b: a * np.tanh(b * x),
    "hardsigmoid": lambda x: clip(0.2 * x, 0.5) + 0.5,
    "elu": lambda x, a: np.where(x.real > 0, x, a * (np.exp(x) - 1)),
    "softsign": lambda x: x / (1 + x * np.sign(x.real)),
    "softplus": lambda x: np.log(1 + np.exp(x)),
}
ROLES = {"gate": "sigmoid", "candidate": "tanh", "output": "tanh"}
LENGTHS = np.array([3, 0, 2])
# The 16-bit floats are computed in float32, as for every composite op.
DTYPES = ("float16", "float32", "float64")


def clip(x, bound):
    return np.where(abs(x.real) > bound, np.sign(x.real) * bound, x) if bound > 0 else x


def in_double(function):
    def reference(*inputs, **options):
        wide = [x if x is None or x.dtype.kind == "i" else x.astype("float64") for x in inputs]
        return [np.asarray(y).astype(inputs[0].dtype) for y in function(*wide, **options)]

    return reference


def backward(function, required):
    """The reference of a `_bp` op, whose gradients come after its `required` forward inputs."""

    def reference(*inputs, outputs, **options):
        forward = [*inputs[:required], *inputs[required + outputs :]]
        floats = [at for at, x in enumerate(forward) if x is not None and x.dtype.kind != "i"]

        def of_floats(*moved):
            changed = dict(zip(floats, moved, strict=True))
            return function(*(changed.get(at, x) for at, x in enumerate(forward)), **options)

        grads = inputs[required : required + outputs]
        return by_complex_steps(of_floats, [forward[at] for at in floats], grads)

    return reference


def with_grads(call, function, required, make):
    wide = call.map(lambda x: x if x.dtype.kind == "i" else x.astype("float64"))
    grads = [make(*y.shape, low=-1, high=1) for y in function(*wide.inputs, **wide.arguments)]
    return Call(*call.inputs[:required], *grads, *call.inputs[required:], **call.arguments)


def backward_case(case, function, required, outputs, errors, **fields):
    gradients = backward(function, required)
    return Case(
        f"{case.op}_bp",
        lambda *inputs, **options: gradients(*inputs, outputs=outputs, **options),
        lambda make: [with_grads(call, function, required, make) for call in case.samples(make)],
        errors,
        dtypes=DTYPES,
        tolerance=2,
        gradient_of=case.op,
        **fields,
    )


def small(make, *shapes):
    return [shape and make(*shape, low=-1, high=1) for shape in shapes]


def projected_cell(x, h, c, w_x, w_h, w_peephole, w_projection, b, **options):
    z_i, z_f, z_c, z_o = np.hsplit(x @ w_x + h @ w_h + b, 4)
    w_i, w_f, w_o = np.split(w_peephole * options.get("peephole", 0), 3)
    kept = expit(z_f + w_f * c + options.get("forget_bias", 0)) * c
    c = clip(kept + expit(z_i + w_i * c) * np.tanh(z_c), options.get("cell_clip", 0))
    h = expit(z_o + w_o * c) * np.tanh(c)
    return clip(h @ w_projection, options["projection_clip"]) if options else h, c


def projected_layer(x, h, c, *weights, **options):
    every_h, every_c = np.zeros((len(x), *h.shape)), np.zeros((len(x), *c.shape))
    for time, row in enumerate(x):
        every_h[time], every_c[time] = h, c = projected_cell(row, h, c, *weights, **options)
    return every_h, every_c


PROJECTED = {"peephole": True, "projection": True, "cell_clip": 0.6}
PROJECTED |= {"projection_clip": 0.2, "forget_bias": 1.0}


def projected_inputs(make, *lead, width=2):
    weights = (3, 8), (width, 8), (6,), (2, width), (8,)
    return small(make, (*lead, 3), (lead[-1], width), (lead[-1], 2), *weights)


def projected_case(op, function, *steps):
    inputs = projected_inputs(Maker("f"), *steps, 2, width=1)
    return Case(
        op,
        in_double(function),
        lambda make: [
            Call(*projected_inputs(make, *steps, 2, width=1), **PROJECTED),
            Call(*projected_inputs(make, *[0] * len(steps), 2 * len(steps))),
        ],
        [(Call(*inputs), r"h must have shape \[2, 2\], got \[2, 1\]")],
        [(Call(*inputs, i_args=[1, 1], t_args=[0.6, 0.2, 1]), Call(*inputs, **PROJECTED))],
        dtypes=DTYPES,
        tolerance=1,
    )


def cell(x, w_x, w_h, h, c, b=None, w_peephole=None, cell_clip=0, **options):
    def apply(role, z):
        function = ACTIVATIONS[options.get(f"{role}_activation", ROLES[role])]
        return function(z, *options.get(f"{role}_parameters", ()))

    z_i, z_f, z_c, z_o = np.split(x @ w_x + h @ w_h + (0 if b is None else b), 4, -1)
    w_i, w_f, w_o = (0, 0, 0) if w_peephole is None else np.split(w_peephole, 3)
    c = apply("gate", z_f + w_f * c) * c + apply("gate", z_i + w_i * c) * apply("candidate", z_c)
    c = clip(c, cell_clip)
    return apply("gate", z_o + w_o * c) * apply("output", c), c


def activations(*chosen):
    options = {}
    for role, (name, *parameters) in zip(ROLES, chosen, strict=True):
        options |= {f"{role}_activation": name, f"{role}_parameters": parameters}
    return options


UNUSUAL = activations(["hardsigmoid"], ["scaled_tanh", 0.5, 2], ["lrelu", 0.25])
UNUSUAL |= {"cell_clip": 0.5}


def cell_inputs(make, *batch):
    return small(make, (*batch, 3), (3, 8), (2, 8), (*batch, 2), (*batch, 2), (8,), (6,))


def cell_samples(make):
    yield Call(*cell_inputs(make, 2), **UNUSUAL)
    yield Call(*cell_inputs(make)[:5], **activations(["softplus"], ["elu", 2], ["affine", 0.5, 1]))
    options = activations(["softsign"], ["thresholded_relu", 0.1], ["relu"])
    yield Call(*cell_inputs(make, 2)[:6], **options)
    yield Call(*cell_inputs(make, 0))


def one_way(x, w_x, w_h, b, lengths, h0, c0, w_peephole, reverse, pad_start, **options):
    """Runs each sequence on its own."""
    shape = x.shape[1], len(w_h)
    every, last = np.zeros((len(x), *shape), complex), np.zeros((2, *shape), complex)
    for at, length in enumerate([len(x)] * shape[0] if lengths is None else lengths):
        state = [np.zeros(len(w_h)) if each is None else each[at] for each in (h0, c0)]
        steps = range(len(x) - length, len(x)) if pad_start else range(length)
        for time in reversed(steps) if reverse else steps:
            state = cell(x[time, at], w_x, w_h, *state, b, w_peephole, **options)
            every[time, at] = state[0]
        last[:, at] = state if length or lengths is None else 0
    return every, *last


def layer(x, *inputs, layout="TBI", direction="forward", pad_start=False, **options):
    x, inputs = np.einsum(f"{layout}->TBI", x), [*inputs, *[None] * (7 - len(inputs))]
    if direction in ("forward", "backward"):
        h, *last = one_way(x, *inputs, direction == "backward", pad_start, **options)
    else:
        halves = [[y if y is None or y.ndim == 1 else y[at] for y in inputs] for at in (0, 1)]
        runs = [one_way(x, *half, at, pad_start, **options) for at, half in enumerate(halves)]
        both, *last = map(np.stack, zip(*runs, strict=True))
        joined = {"sum": sum(both), "concat": np.concatenate(both, 2), "stack": both.swapaxes(0, 1)}
        h = joined[direction]
    outputs = h if layout == "TBI" else np.einsum(f"TBI->{layout}", h), *last
    return [y if any(map(np.iscomplexobj, (x, *inputs))) else y.real for y in outputs]


def layer_inputs(make, shape, *lead):
    shapes = (1, 8), (2, 8), (8,), (3, 2), (3, 2), (6,)
    x, w_x, w_h, b, *rest = small(make, shape, *((*lead, *each) for each in shapes))
    return x, w_x, w_h, b, LENGTHS, *rest


def layer_samples(make):
    yield Call(*layer_inputs(make, (3, 1, 4), 2), layout="BIT", direction="concat", cell_clip=0.5)
    yield Call(*layer_inputs(make, (0, 3, 1))[:3])


MAKE = Maker("float64")
CELL, SINGLE, DOUBLE = (
    cell_inputs(MAKE, 2),
    layer_inputs(MAKE, (3, 4, 1)),
    layer_inputs(MAKE, (4, 3, 1), 2),
)
CELL_NUMBERS = {"i_args": [7, 6, 4], "t_args": [0.5, 0.5, 2, 0.25], "b_args": [True, True]}
CELL_BY_NUMBER = *CELL[:3], CELL[5], *CELL[3:5], CELL[6]
BACKWARD = {"layout": "BTI", "direction": "backward", "pad_start": True, **UNUSUAL}
BACKWARD_NUMBERS = {"i_args": [1, 1, 7, 6, 4], "t_args": [0.5, 0.5, 2, 0.25]}
PLAIN = {"t_args": [0], "b_args": [False, False, True, False, False, True, False, True]}
FEW = *DOUBLE[:3], None, None, DOUBLE[5]
GRAD = MAKE(3, 2)
CELL_GRADIENTS = backward(cell, 5)(
    *CELL[:5], GRAD[:2], 0 * GRAD[:2], *CELL[5:], outputs=2, **UNUSUAL
)
LAYER_GRADIENTS = backward(layer, 3)(
    *SINGLE[:3], np.zeros((3, 4, 2)), GRAD, 0 * GRAD, *SINGLE[3:], outputs=3, **BACKWARD
)

CELL_CASE = Case(
    "lstmLayerCell",
    in_double(cell),
    cell_samples,
    [
        (Call(*CELL, gate_activation="elu"), r"gate_parameters must have 1 entries for elu"),
        (Call(*CELL[:4], CELL[4][:1]), r"c must have shape \[2, 2\], got \[1, 2\]"),
        (Call(*CELL, cell_clip=-1), "cell_clip must be 0 or more"),
        (Call(*CELL[:5], **CELL_NUMBERS), "b_args call for 4 inputs after the weights, got 2"),
    ],
    [(Call(*CELL_BY_NUMBER, **CELL_NUMBERS), Call(*CELL, **UNUSUAL))],
    dtypes=DTYPES,
    tolerance=1,
)
LAYER_CASE = Case(
    "lstmLayer",
    in_double(layer),
    layer_samples,
    [
        (Call(*DOUBLE), "w_h must have rank 2"),
        (Call(*DOUBLE[:4], LENGTHS + 2, direction="sum"), r"must be in \[0, 5\), got 5"),
        (Call(*DOUBLE, layout="BTI", direction="stack"), "'stack' needs the layout 'TBI'"),
        (Call(*DOUBLE[:4], i_args=[3, 2, 2, 0, 0], **PLAIN), "data format must be from 0 to 2"),
    ],
    [
        (Call(*SINGLE, **BACKWARD_NUMBERS, b_args=[True] * 8), layer(*SINGLE, **BACKWARD)),
        *(
            (
                Call(*DOUBLE[:3], DOUBLE[5], i_args=[*codes, 2, 0, 0], **PLAIN),
                layer(*FEW, direction=direction)[::2],
            )
            for direction, codes in {"sum": (0, 2), "stack": (3, 4)}.items()
        ),
    ],
    dtypes=DTYPES,
    tolerance=1,
)
CASES = [
    projected_case("lstmCell", projected_cell),
    projected_case("lstm", projected_layer, 3),
    CELL_CASE,
    LAYER_CASE,
    backward_case(
        CELL_CASE,
        cell,
        5,
        2,
        [(Call(*CELL[:5], GRAD, GRAD), "the forward result and of h_grad must match")],
        numbered=[
            (
                Call(*CELL_BY_NUMBER, GRAD[:2], **CELL_NUMBERS),
                [CELL_GRADIENTS[at] for at in (0, 1, 2, 5, 3, 4, 6)],
                "lstmLayerCellBp",
            )
        ],
    ),
    backward_case(
        LAYER_CASE,
        layer,
        3,
        3,
        [(Call(*SINGLE[:3], GRAD, GRAD, GRAD), "the forward result and of h_grad must match")],
        numbered=[
            (
                Call(*SINGLE, GRAD, **BACKWARD_NUMBERS, b_args=[*[True] * 5, False, True, False]),
                [*LAYER_GRADIENTS[:4], 0 * LENGTHS, *LAYER_GRADIENTS[4:]],
            )
        ],
    ),
]
