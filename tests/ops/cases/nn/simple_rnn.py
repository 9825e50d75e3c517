import numpy as np

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case, Maker

LENGTHS = np.array([2, 0, 9])


def layer(make, times=4, batch=3, width=2, units=3):
    shapes = (times, batch, width), (width, units), (units, units), (2 * units,)
    return [make(*shape, low=-1, high=1) for shape in shapes]


def samples(make):
    yield Call(*layer(make))
    yield Call(*layer(make), make(3, 3))
    yield Call(*layer(make), LENGTHS)
    yield Call(*layer(make), make(3, 3), LENGTHS.astype(np.uint8))
    yield Call(*layer(make), lengths=LENGTHS)
    yield Call(*layer(make, times=0), make(3, 3))
    yield Call(*layer(make, batch=0))


def optional(x, w_h, *given, lengths=None):
    found = {each.ndim: each for each in (*given, lengths) if each is not None}
    batch = x.shape[1]
    return found.get(2, np.zeros((batch, len(w_h)), x.dtype)), found.get(1, [len(x)] * batch)


def unrolled(x, w_x, w_h, b, h0, lengths):
    dtype = np.result_type(x, w_x, w_h, b, h0)
    states, last = np.zeros((len(x), *h0.shape), dtype), h0.astype(dtype)
    for member, length in enumerate(lengths):
        for time, step in enumerate(x[:length, member]):
            last[member] = np.tanh(step @ w_x + last[member] @ w_h + b.reshape(2, -1).sum(0))
            states[time, member] = last[member]
    return states, last


def static_rnn(x, w_x, w_h, b, *given, **named):
    h0, lengths = optional(x, w_h, *given, **named)
    wide = [each.astype("float64") for each in (x, w_x, w_h, b, h0)]
    return [each.astype(x.dtype) for each in unrolled(*wide, lengths)]


def with_grads(call, make):
    x, _, w_h, _ = required = call.inputs[:4]
    shape = (*x.shape[:2], len(w_h))
    return Call(*required, make(*shape), make(*shape[1:]), *call.inputs[4:], **call.arguments)


def static_rnn_bp(x, w_x, w_h, b, of_states, of_last, *given, **named):
    h0, lengths = optional(x, w_h, *given, **named)
    inputs, grads = (x, w_x, w_h, b, h0), (of_states, of_last)
    return by_complex_steps(lambda *moved: unrolled(*moved, lengths), inputs, grads)


def dynamic_rnn(x, *inputs, time_major=False):
    axis = 0 if time_major else 1
    states, last = static_rnn(x.swapaxes(0, axis), *inputs)
    return states.swapaxes(0, axis), last


def dynamic_bidirectional(x, *inputs, time_major=False):
    """The reverse layer runs on one sequence at a time."""
    h0, reverse_h0, lengths = (*inputs[6:], None, None, None)[:3]
    states, last = dynamic_rnn(x, *inputs[:3], h0, lengths, time_major=time_major)
    x = x if time_major else x.swapaxes(0, 1)
    reverse_last, lengths = optional(x, inputs[4], reverse_h0, lengths)
    reverse, reverse_last = np.zeros((len(x), *reverse_last.shape), x.dtype), reverse_last.copy()
    for at, length in enumerate(lengths):
        own = x[:length, [at]][::-1], *inputs[3:6], reverse_last[[at]]
        reverse[:length, at : at + 1][::-1], reverse_last[at : at + 1] = static_rnn(*own)
    return states, reverse if time_major else reverse.swapaxes(0, 1), last, reverse_last


def static_bidirectional(*inputs):
    states, reverse, *last = dynamic_bidirectional(*inputs, time_major=True)
    return np.concatenate([states, reverse], 2), *last


def both_ways(make, times=4, batch=3):
    return [*layer(make, times, batch), *layer(make, units=2)[1:]]


def composite_case(op, reference, samples, misfit, numbered):
    errors = [(misfit, r"b must have shape \[6\], got \[3\]")]
    dtypes = ("float16", "float32", "float64")
    return Case(op, reference, samples, errors, [numbered], dtypes, tolerance=1)


MAKE = Maker("float32")
LAYER = layer(MAKE)
BOTH = both_ways(MAKE)
MISFIT = Call(*BOTH[:3], MAKE(3), *BOTH[4:])
ERRORS = [
    (Call(*LAYER, [1, -1, 1]), r"lengths must be 0 or more, got -1 at lengths\[1\]"),
    (Call(*LAYER, [1, 1]), r"lengths must have shape \[3\]"),
    (Call(*LAYER, [1.0, 1, 1]), "lengths must be an integer"),
    (Call(*LAYER, MAKE(2, 3)), r"h0 must have shape \[3, 3\]"),
    (Call(*LAYER[:3], MAKE(3)), r"b must have shape \[6\]"),
]

CASES = [
    Case(
        "static_rnn",
        static_rnn,
        samples,
        ERRORS,
        [(Call(*LAYER, LENGTHS * 1.0, i_args=[]), Call(*LAYER, LENGTHS))],
        tolerance=1,
    ),
    composite_case(
        "dynamic_rnn",
        dynamic_rnn,
        lambda make: [
            Call(*layer(make, 3, 4), make(3, 3), LENGTHS),
            Call(*layer(make, 0), time_major=True),
        ],
        Call(*MISFIT.inputs[:4]),
        (Call(*LAYER, LENGTHS, i_args=[1]), Call(*LAYER, lengths=LENGTHS, time_major=True)),
    ),
    composite_case(
        "dynamic_bidirectional_rnn",
        dynamic_bidirectional,
        lambda make: [
            Call(*both_ways(make, 3, 4), make(3, 3), make(3, 2), LENGTHS),
            Call(*both_ways(make, 0), time_major=True),
        ],
        MISFIT,
        (Call(*BOTH, LENGTHS, i_args=[1]), Call(*BOTH, lengths=LENGTHS, time_major=True)),
    ),
    composite_case(
        "static_bidirectional_rnn",
        static_bidirectional,
        lambda make: [Call(*both_ways(make)), Call(*both_ways(make, batch=0))],
        MISFIT,
        (Call(*BOTH, LENGTHS * 1.0, i_args=[]), Call(*BOTH, lengths=LENGTHS)),
    ),
    Case(
        "static_rnn_bp",
        static_rnn_bp,
        lambda make: [with_grads(call, make) for call in samples(make)],
        [(with_grads(call, MAKE), pattern) for call, pattern in ERRORS],
        tolerance=2,
        gradient_of="static_rnn",
    ),
]
