import math
from functools import partial

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case

INF, NAN = math.inf, math.nan
DATA = np.float32([4, 5, 6])


def ids_of(*values):
    return np.array(values, np.int32)


def exact(array):
    """As Python numbers: integers without limit, and floats in double precision."""
    wide = array if dtypes.is_integer(array.dtype) else array.astype(np.float64)
    return wide.astype(object)


def stored(values, dtype):
    if dtypes.is_integer(dtype):
        wrapped = [value % 2**64 for value in values.flat]
        return np.array(wrapped, np.uint64).astype(dtype).reshape(values.shape)
    return values.astype(np.float64).astype(dtype)


def reduce_values(reduction, values):
    if reduction == "prod":
        return math.prod(values)
    if reduction in ("max", "min"):
        return NAN if any(map(math.isnan, values)) else {"max": max, "min": min}[reduction](values)
    total, n = sum(values), len(values)
    if reduction == "mean" and isinstance(total, int):
        return total // n if total >= 0 else -(-total // n)
    return total if reduction == "sum" else total / (n if reduction == "mean" else math.sqrt(n))


def derivative(reduction, values, at):
    if reduction == "prod":
        return math.prod(values[:at] + values[at + 1 :])
    if reduction in ("max", "min"):
        extreme = reduce_values(reduction, values)
        return 1 / values.count(extreme) if values[at] == extreme else 0
    return {"sum": 1, "mean": 1 / len(values), "sqrt_n": len(values) ** -0.5}[reduction]


def groups(data, ids):
    """For each element of the result that has any, its index and those of its elements of data."""
    found = {}
    for index in np.ndindex(data.shape):
        segment = int(ids[index[: ids.ndim]])
        if segment >= 0:
            found.setdefault((segment, *index[ids.ndim :]), []).append(index)
    return found.items()


def forward(reduction, data, ids, num_segments=None):
    empty = int(reduction == "prod")
    if num_segments is None:
        num_segments = int(ids[-1]) + 1 if ids.size else 0
    elif reduction in ("max", "min"):
        limits = (np.iinfo if dtypes.is_integer(data.dtype) else dtypes.finfo)(data.dtype)
        empty = limits.min if reduction == "max" else limits.max
    result, values = np.full((num_segments, *data.shape[ids.ndim :]), empty, object), exact(data)
    for index, members in groups(data, ids):
        result[index] = reduce_values(reduction, [values[each] for each in members])
    return stored(result, data.dtype)


def backward(reduction, data, ids, grad, num_segments=None):
    result, values = np.zeros(data.shape), exact(data)
    for index, members in groups(data, ids):
        own = [values[each] for each in members]
        for at, member in enumerate(members):
            result[member] = float(grad[index]) * derivative(reduction, own, at)
    return result.astype(data.dtype), ids


def sorted_problems(make):
    yield make(6), ids_of(0, 0, 0, 1, 1, 2)
    yield make(7, 2, 3), ids_of(1, 1, 1, 3, 4, 4, 7)
    yield make(3), ids_of(0, 1, 1)
    yield make(1, 19), ids_of(0)
    # Long enough for whole vectors of scalars to lie in one segment.
    yield make(70, low=-2, high=2), np.repeat(ids_of(0, 2, 3), [33, 1, 36])
    yield make.array([2, 2, 1, 1, 1, 3, 0, 5, 0, 7, 0]), np.repeat(ids_of(0, 1, 2), [5, 3, 3])
    yield make(0, 2), ids_of()
    yield make(2, 0), ids_of(0, 2)
    if make.is_float:
        special = [[2, NAN, 5], [NAN, 2, 5], [5, 2, NAN], [INF, 1, 2], [-INF, -INF, -INF]]
        special += [[INF, -INF, 1], [0, INF, 3], [INF, INF, INF]]
        ids = np.arange(8, dtype=np.int32).repeat(3)
        yield make.array(special).ravel(), ids
        yield make.array(special).reshape(-1, 1).repeat(2, axis=1), ids
    else:
        low, high = np.iinfo(make.dtype).min, np.iinfo(make.dtype).max
        extremes = np.array([low, low, high, high - 1, low, high, low + 1], make.dtype)
        yield extremes, ids_of(0, 0, 1, 1, 3, 3, 4)


def unsorted_problems(make):
    for data, ids in sorted_problems(make):
        order = make.rng.permutation(len(ids))
        yield data[order], ids[order], int(ids.max(initial=0)) + 2
    yield make(5, 2), ids_of(1, -1, 0, -(2**31), 1), 2
    yield make(2), ids_of(-1, -2), 1
    yield make(2, 3), ids_of(-1, -2), 0
    yield make(3), np.array(1, np.int32), 3
    yield make(), np.array(0, np.int32), 1
    yield make(2, 2, 3), ids_of(2, 0, -1, 2).reshape(2, 2), 3
    yield make(2, 2), ids_of(2, 0, 0, 2).reshape(2, 2), 3


def samples(ordered, gradient, make):
    for data, ids, *count in (sorted_problems if ordered else unsorted_problems)(make):
        if gradient:
            segments = count[0] if count else int(ids.max(initial=-1)) + 1
            grad = make(segments, *data.shape[ids.ndim :])
            yield Call(data, ids, grad, **({} if ordered else {"num_segments": segments}))
        else:
            yield Call(data, ids, *count)


def shared_errors(*rest):
    return [
        (Call(DATA, ids_of(0, 1), *rest), r"ids, \[2\], must be the start of .* data, \[3\]"),
        (Call(DATA, np.float32([0, 1, 1]), *rest), "ids .*float32"),
        (Call(DATA > 4, ids_of(0, 1, 1), *rest), "bool"),
    ]


def sorted_errors(gradient):
    def rest(*shape):
        return [np.ones(shape, np.float32)] * gradient

    return [
        *shared_errors(*rest(2)),
        (Call(DATA, ids_of(2, 0, 2), *rest(3)), r"not decrease, got 0 after 2 at ids\[1\]"),
        (Call(DATA, ids_of(0, 9, 1), *rest(2)), r"not decrease, got 1 after 9 at ids\[2\]"),
        (Call(DATA, ids_of(-1, 0, 1), *rest(2)), r"0 or more, got -1 at ids\[0\]"),
        (Call(DATA, ids_of(0, 1, -4), *rest(0)), r"0 or more, got -4 at ids\[2\]"),
        (Call(np.ones((3, 0), np.float32), ids_of(1, 0, 1), *rest(2, 0)), "not decrease"),
        (Call(DATA[None], ids_of(0, 0, 1)[None], *rest(2)), "ids must have rank 1"),
        (Call(DATA, np.int32(0), *rest(1)), "ids must have rank 1"),
    ]


def unsorted_errors(gradient):
    def last(*shape):
        return np.ones(shape, np.float32) if gradient else shape[0]

    ids, rest = ids_of(0, 2, 1), [last(3)] * gradient
    return [
        *shared_errors(last(2)),
        (Call(DATA, ids, last(2)), r"less than num_segments, 2, got 2 at ids\[1\]"),
        (Call(DATA, ids, last(0)), r"less than num_segments, 0, got 0 at ids\[0\]"),
        (Call(DATA[None], ids[None], last(2)), r"got 2 at ids\[0, 1\]"),
        (Call(np.ones((3, 0), np.float32), ids, last(2, 0)), r"got 2 at ids\[1\]"),
        (Call(DATA, ids, *rest, num_segments=-1), "num_segments .*-1"),
        (Call(DATA, ids, *rest, num_segments=[3, 3]), "num_segments"),
        (Call(DATA, ids, *rest, num_segments=2.5), "num_segments"),
    ]


def cases(reduction, ordered):
    name = f"{'' if ordered else 'unsorted_'}segment_{reduction}"
    errors = sorted_errors if ordered else unsorted_errors
    tolerance = 0 if reduction in ("max", "min") else 1
    ids, grad, count = ids_of(0, 1, 1), DATA[:2], {} if ordered else {"num_segments": 2}
    shuffled, refusals = ids_of(1, 0, 1), []
    if not ordered and reduction in ("mean", "sqrt_n"):
        refusals = [(Call(ids, ids, 2), "data .*int32")]
    yield Case(
        name,
        reference=partial(forward, reduction),
        samples=partial(samples, ordered, False),
        tolerance=tolerance,
        numbered=[(Call(DATA, ids[None] * 1.0, i_args=[2]), Call(DATA, ids, **count))],
        errors=errors(gradient=False) + refusals,
    )
    yield Case(
        f"{name}_bp",
        reference=partial(backward, reduction),
        samples=partial(samples, ordered, True),
        tolerance=0 if reduction == "sum" else 1,
        gradient_of=name,
        numbered=[
            (Call(DATA, ids, grad, i_args=[2]), Call(DATA, ids, grad)),
            (
                Call(DATA, shuffled[:, None], grad, i_args=[2]),
                (backward(reduction, DATA, shuffled, grad)[0], shuffled[:, None]),
            ),
        ],
        errors=[
            *errors(gradient=True),
            (Call(DATA, ids, DATA, **count), r"grad .*\[3\].*\[2\]"),
            (Call(DATA, ids, grad[:, None], **count), r"grad .*\[2, 1\]"),
            (Call(DATA, ids, grad[0], **count), "grad must have rank 1 or more"),
            (Call(DATA, ids, grad.astype(np.float64), **count), "float64"),
            (Call(ids, ids, ids[:2], **count), "data .*int32"),
        ],
    )


SORTED = ("sum", "mean", "prod", "max", "min")
UNSORTED = (*SORTED, "sqrt_n")

CASES = [
    case
    for ordered, reductions in ((True, SORTED), (False, UNSORTED))
    for reduction in reductions
    for case in cases(reduction, ordered)
]
