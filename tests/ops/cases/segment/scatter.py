import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(3, 2)


def divide(a, b):
    if isinstance(a, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return np.divide(a, b)


STEPS = {
    "update": lambda a, u: u,
    "add": lambda a, u: a or u if isinstance(a, bool) else a + u,
    "sub": lambda a, u: a != u if isinstance(a, bool) else a - u,
    "mul": lambda a, u: a * u,
    "div": divide,
    "max": lambda a, u: u if u != u or u > a else a,
    "min": lambda a, u: u if u != u or u < a else a,
    "rsub": lambda a, u: u - a,
    "rdiv": lambda a, u: divide(u, a),
}


def in_turn(how, ref, placed):
    """`ref` after each pair of a place and an update, worked in Python's numbers."""
    exact = ref.dtype.kind in "biu"
    wide = object if exact else np.complex128 if ref.dtype.kind == "c" else np.float64
    out = ref.astype(wide)
    for place, update in placed:
        update = np.asarray(update).astype(wide)
        for within in np.ndindex(update.shape):
            out[(*place, *within)] = STEPS[how](out[(*place, *within)], update[within])
    if ref.dtype.kind in "iu":
        out = np.array(out % 2**64, np.uint64)
    return out.astype(ref.dtype)


def resolved(place, shape, wrap_negative=False, ignore_bad_indices=False):
    """The place counted from the front, or None if it is ignored."""
    pairs = [(int(at), size) for at, size in zip(place, shape, strict=False)]
    if all(-size * wrap_negative <= at < size for at, size in pairs):
        return tuple(at % size for at, size in pairs)
    assert ignore_bad_indices
    return None


def updates_for(make, how, *shape):
    values = make(*shape)
    return np.where(values == 0, make.array(2), values) if how == "div" else values


def row_samples(how):
    def samples(make):
        def call(ref, indices):
            return Call(ref, indices, updates_for(make, how, *indices.shape, *ref.shape[1:]))

        yield call(make(4, 3, low=-99, high=99), np.array([[3, 1], [1, 1]]))
        yield call(make(3), np.array([2, 0, 1], np.uint64))
        yield call(make(2), np.array([1, 0, 0, 1, 1], np.int8))
        yield call(make(900, 2), np.array([899, 5, 899], np.int32))
        yield call(make(900), np.array([7, 5]))
        yield call(make(3, 2, 2), np.array(1))
        yield from (call(make(3, 2), np.zeros(0, int)), call(make(3, 0), np.array([1, 1])))
        yield Call(make(3, 2), np.zeros(0, int), make(0))
        if make.is_float:
            special = make.array([np.nan, 1, -np.inf, -np.inf, np.inf, np.inf, 0, 1])
            ref = make.array([1, -np.inf, np.inf, 2, -np.inf, np.nan])
            yield Call(ref, np.repeat(np.arange(4), 2), special)
        if make.is_float and how in ("mul", "div"):
            # The product of the updates alone overflows.
            big = float(dtypes.finfo(make.dtype).max) ** 0.75
            ref = make.array([0, 1 / big if how == "mul" else big])
            yield Call(ref, np.array([0, 0, 1, 1]), make.array([big] * 4))
        if how == "div" and dtypes.is_integer(make.dtype):
            low, high = np.iinfo(make.dtype).min, np.iinfo(make.dtype).max
            root = 2 ** (4 * make.dtype.itemsize)
            ref = np.array([high, high, low, high], make.dtype)
            divisors = np.array([root, root, 3, high // 3, 2, 7, high, high], make.dtype)
            yield Call(ref, np.repeat(np.arange(4), 2), divisors)

    return samples


def row_case(name, how):
    def reference(ref, indices, updates):
        return in_turn(how, ref, [((indices[i],), updates[i]) for i in np.ndindex(indices.shape)])

    errors = [
        (Call(X, [0, 3], X[:2]), r"must be in \[0, 3\), got 3 at indices\[1\]"),
        (Call(X, [-1], X[:1]), "got -1"),
        (Call(X[:0], [0], X[:1]), r"must be in \[0, 0\)"),
        (Call(X, np.uint64([2**64 - 1]), X[:1]), "got 18446744073709551615"),
        (Call(X, [0, 1], X), r"updates must have shape \[2, 2\], got \[3, 2\]"),
        (Call(1.0, 0, 1.0), "ref must have rank 1 or more"),
    ]
    if how == "div":
        errors.append((Call([4, 2], [0, 1], [2, 0]), r"nonzero .* got 0 at updates\[1\]"))
    return Case(
        name,
        reference=reference,
        samples=row_samples(how),
        errors=errors,
        numbered=[
            (Call(X, [1], X[2:], b_args=[True, True]), Call(X, [1], X[2:])),
            (Call(X, [[1, 0]], X[1:], i_args=[]), Call(X, [1, 0], X[1:])),
        ],
        tolerance=0 if how in ("update", "max", "min") else 2,
    )


def nd_samples(make):
    yield Call(make(3, 4), np.array([[2, 1], [0, 3], [2, 1]]), make(3))
    yield Call(make(3, 4, 2), np.array([[[2], [0]], [[2], [1]]], np.uint8), make(2, 2, 4, 2))
    yield Call(make(3, 4, 2), np.array([1, 3]), make(2))
    yield Call(make(2), np.zeros((3, 0), int), make(3, 2))
    yield Call(make(3, 2), np.zeros((0, 1), int), make(0, 2))
    yield Call(make(3, 2), np.zeros(0, int), make(0))
    outside = np.array([[0, 4], [-1, -4], [3, 0], [1, 1], [2, 0], [0, -5]])
    yield Call(make(3, 4), outside, make(6), ignore_bad_indices=True)
    yield Call(make(3, 4), outside, make(6), ignore_bad_indices=True, wrap_negative=True)
    yield Call(make(3, 4), outside[1:2], make(1), wrap_negative=True)
    yield Call(make(0, 4), outside, make(6), ignore_bad_indices=True)


def nd_reference(how):
    def reference(ref, indices, updates, **policy):
        picks = np.ndindex(indices.shape[:-1]) if updates.size else ()
        placed = [(resolved(indices[i], ref.shape, **policy), updates[i]) for i in picks]
        return in_turn(how, ref, [each for each in placed if each[0] is not None])

    return reference


ND_ERRORS = [
    (Call(X, [[0, 1], [1, 2]], [1.0, 2]), r"must be in \[0, 2\), got 2 at indices\[1, 1\]"),
    (Call(X, [[-1, 0]], [1.0]), "got -1"),
    (Call(X, [[-4, 0]], [1.0], wrap_negative=True), r"must be in \[-3, 3\), got -4"),
    (Call(X, [[0, 0, 0]], [1.0]), "index 3 axes, but .* has rank 2"),
    (Call(X, [[0]], [1.0]), r"updates must have shape \[1, 2\], got \[1\]"),
    (Call(X, 0, [1.0]), "indices must have rank 1 or more"),
]


def into_zeros(call):
    ref, indices, updates = call.inputs
    return Call(indices, updates, np.array(ref.shape), **call.arguments)


def element_samples(make):
    for how in ("update", "add", "mul", *(() if make.dtype.kind == "c" else ("max", "min"))):
        yield Call(make(3, 4), np.array([[2, 0, 1], [2, 1, 1]]), make(2, 3), combine=how)
    yield Call(make(2, 3, 2), np.array([[[-1], [2], [0], [-3]]]), make(1, 4, 1), **WRAPPED)
    yield Call(make(2, 2), np.array([[1, 2], [-1, 0]]), make(2, 2), ignore_bad_indices=True)
    yield Call(make(2, 2), np.zeros((0, 2), int), make(0, 2))


WRAPPED = {"axis": -2, "wrap_negative": True}


def element_places(shape, indices, axis, policy):
    for i in np.ndindex(indices.shape):
        place = list(i)
        place[axis] = indices[i]
        yield i, resolved(place, shape, **policy)


def scatter_elements(ref, indices, updates, axis=0, combine="update", **policy):
    places = element_places(ref.shape, indices, axis, policy)
    return in_turn(combine, ref, [(at, updates[i]) for i, at in places if at is not None])


def program_samples(make):
    for code in range(7):
        # Neither a divisor nor a truncated quotient of these is 0.
        x, updates = make(3, 2, low=1), make.array([[20, 30], [5, 7], [100, 90]])
        yield Call(x, updates, program=(code, 1, 1, 3, 2, 0, 2))
    yield Call(make(2, 3, 4), make(2, 3, 1), program=(6, 1, 1, 2, 7, 2))
    yield Call(make(2, 3, 4), make(2, 2, 4), program=(0, 2, -1, 0, 2, 2, 0))
    yield Call(make(2, 2), make(3), program=(0, 0, 2, 3, 3))
    yield Call(make(2, 2), make(0, 2), program=(0, 1, 1, 0))


def scatter_update(x, updates, program):
    code, d, *rest = program
    axes, indices = sorted(axis % x.ndim for axis in rest[:d]), rest[d + 1 :]
    last = range(-d, 0)
    slices, given = np.moveaxis(x, axes, last), np.moveaxis(updates, axes, last)
    places, sources = (list(np.ndindex(each.shape[: each.ndim - d])) for each in (slices, given))
    how = ("add", "sub", "mul", "div", "rsub", "rdiv", "update")[code]
    placed = [(places[index], given[sources[i]]) for i, index in enumerate(indices)]
    return np.moveaxis(in_turn(how, slices, placed), last, axes)


CASES = [
    row_case("scatter_upd", "update"),
    *(row_case(f"scatter_{how}", how) for how in ("add", "sub", "mul", "div", "max", "min")),
    *(
        Case(
            f"scatter_nd_{how}",
            nd_reference(how),
            nd_samples,
            ND_ERRORS,
            numbered=[(Call(X, [[1.0]], X[2:], b_args=[True, True]), Call(X, [[1]], X[2:]))],
            tolerance=2,
        )
        for how in ("update", "add", "sub", "mul", "max", "min")
    ),
    Case(
        "scatter_nd",
        reference=lambda indices, updates, shape, **policy: nd_reference("add")(
            np.zeros(shape, updates.dtype), indices, updates, **policy
        ),
        samples=lambda make: map(into_zeros, nd_samples(make)),
        numbered=[(Call([[1.0]], [5], [2], b_args=[False, True]), np.array([0, 5]))],
        errors=[(into_zeros(call), pattern) for call, pattern in ND_ERRORS],
        dtypes=dtypes.ALL,
        tolerance=2,
    ),
    Case(
        "scatter_elements",
        reference=scatter_elements,
        samples=element_samples,
        errors=[
            (Call(X, [[3]], [[1.0]]), r"must be in \[0, 3\), got 3"),
            (Call(X, [[0, 0, 0]], [[1.0] * 3]), "larger than ref, .* on axis 1"),
            (Call(X, [0], [1.0]), "indices must have rank 2"),
            (Call(X, [[0]], [[1.0, 2]]), r"updates must have shape \[1, 1\]"),
            (Call([1j], [0], [1j], combine="max"), "complex64 has no max"),
        ],
        tolerance=2,
    ),
    Case(
        "scatter_update",
        reference=scatter_update,
        samples=program_samples,
        numbered=[
            (Call(X, X, i_args=[6, 1, 1, 2, 1, 0]), Call(X, X, program=(6, 1, 1, 2, 1, 0))),
        ],
        errors=[
            (Call(X, X, program=(7, 1, 1, 0)), "code must be from 0 to 6, got 7"),
            (Call(X, X, program=(0, 1, 1, 2, 0)), "program must be a code, d, d axes"),
            (Call(X, X, program=(0,)), "program must be"),
            (Call(X, X, program=(0, 1, 1, 1, 3)), "index 3 is out of range for 3 slices"),
            (Call(X, X.T, program=(0, 1, 1, 1, 0)), r"1 slices of shape \[2\]"),
            (Call(X, X[:1], program=(0, 1, 1, 2, 0, 1)), "must have 2 slices"),
            (Call([1], [0], program=(3, 0, 1, 0)), "nonzero"),
            (Call([0], [1], program=(5, 0, 1, 0)), "nonzero"),
        ],
        tolerance=2,
    ),
]
