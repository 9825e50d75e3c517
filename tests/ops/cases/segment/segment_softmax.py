"""The segment ops that are built on a segment's peak: softmax, logsumexp, argmax and argmin."""

from functools import partial

import numpy as np
from scipy import special

from tests.ops.case import Call, Case
from tests.ops.cases.segment import segment
from tests.ops.cases.segment.segment import DATA, INF, groups, ids_of


def softmax_of(values):
    if (values == -INF).all():
        return np.zeros_like(values)
    return special.softmax(values) if values.max() < INF else np.full_like(values, np.nan)


def by_segment(function, empty, dtype, data, ids, num_segments=None):
    """`function` takes one element's values in a segment, and their rows' numbers."""
    count = int(ids.max(initial=-1)) + 1 if num_segments is None else num_segments
    result = np.full((count, *data.shape[ids.ndim :]), empty)
    numbers = np.arange(ids.size).reshape(ids.shape)
    for index, members in groups(data, ids):
        values = np.array([data[each] for each in members])
        rows = [numbers[each[: ids.ndim]] for each in members]
        result[index] = function(values if values.dtype.kind in "iu" else np.float64(values), rows)
    return result.astype(dtype or data.dtype)


def by_row(function, data, ids):
    """`function` takes one element's softmax in a segment, and its index and its members'."""
    result = np.zeros(data.shape)
    for index, members in groups(data, ids):
        shares = softmax_of(np.float64([data[each] for each in members]))
        for member, value in zip(members, function(shares, index, members), strict=True):
            result[member] = value
    return result.astype(data.dtype)


def softmax_bp(data, ids, grad, num_segments=None):
    def gradient(y, _, members):
        g = np.float64([grad[each] for each in members])
        return (np.diag(y) - np.outer(y, y)) @ g

    return by_row(gradient, data, ids), ids


REFERENCES = {
    "softmax": lambda data, ids, *count: by_row(lambda y, *_: y, data, ids),
    "softmax_bp": softmax_bp,
    "logsumexp": partial(by_segment, lambda values, _: special.logsumexp(values), -INF, None),
    "logsumexp_bp": lambda data, ids, grad, **_: (
        by_row(lambda y, index, _: y * float(grad[index]), data, ids),
        ids,
    ),
    "argmax": partial(by_segment, lambda values, rows: rows[values.argmax()], -1, np.int64),
    "argmin": partial(by_segment, lambda values, rows: rows[values.argmin()], -1, np.int64),
}


def problems(ordered, make):
    yield from (segment.sorted_problems if ordered else segment.unsorted_problems)(make)
    if make.is_float:
        # Far from 0, and on either side of a change of anchor.
        rows = [[900, 901, 899], [-900, -901, -899], [63, 65, 64], [-63.5, -INF, -64.5]]
        rows += [[-300, 0, 190], [-0.0, 0, -0.0], [0, -0.0, 0], [191, 193, 60]]
        ids = np.arange(8, dtype=np.int32).repeat(3)
        yield make.array(rows).ravel(), ids, *([] if ordered else [8])


def samples(kind, ordered, make):
    for data, ids, *count in problems(ordered, make):
        segments = count[0] if count else int(ids.max(initial=-1)) + 1
        named = {} if ordered else {"num_segments": segments}
        if kind == "softmax_bp":
            yield Call(data, ids, make(*data.shape), **named)
        elif kind == "logsumexp_bp":
            yield Call(data, ids, make(segments, *data.shape[ids.ndim :]), **named)
        else:
            yield Call(data, ids, *count)
    if kind.startswith("softmax"):
        # No memory is spent on the segments in between.
        data, ids = make(4, 2), np.array([5, 2**40, 2**40, 2**62])
        if kind == "softmax_bp":
            yield Call(data, ids, make(4, 2))
        else:
            yield Call(data, ids, *([] if ordered else [2**62 + 1]))


def errors(kind, ordered):
    listed = segment.sorted_errors if ordered else segment.unsorted_errors
    if kind != "softmax_bp":
        return listed(gradient=kind.endswith("_bp"))
    found = [(Call(DATA, ids_of(0, 1, 1), DATA[:2]), r"grad and of data .*\[2\].*\[3\]")]
    for call, pattern in listed(gradient=False):
        data, ids, *rest = call.inputs
        found.append((Call(data, ids, data, *rest, **call.arguments), pattern))
    return found


# Each is several compiles. Between them, these cover every way of making a key.
DTYPES = {
    "argmax": ("int8", "uint32", "uint64", "float16", "float32"),
    "argmin": ("uint8", "int64", "float32", "float64"),
}


def case(kind, ordered):
    name = f"{'' if ordered else 'unsorted_'}segment_{kind}"
    inputs = DATA, ids_of(0, 2, 2), *[DATA] * kind.endswith("_bp")
    return Case(
        name,
        REFERENCES[kind],
        partial(samples, kind, ordered),
        errors(kind, ordered),
        numbered=[] if ordered else [(Call(*inputs, i_args=[3]), Call(*inputs, 3))],
        dtypes=DTYPES.get(kind),
        tolerance=0 if kind.startswith("arg") else 1,
        gradient_of=name.removesuffix("_bp") if kind.endswith("_bp") else None,
    )


CASES = [case(kind, ordered) for kind in REFERENCES for ordered in (True, False)]
