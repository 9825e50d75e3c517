import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def layout(rows, columns, k, align_upper="right", align_lower="left"):
    """For each element of the packed form, its position in the matrix, or -1."""
    low, high = (0, 0) if k is None else k.ravel()[[0, -1]]
    matrix = np.arange(rows * columns).reshape(rows, columns)
    diagonals = {offset: matrix.diagonal(offset) for offset in range(high, low - 1, -1)}
    width, packed = max(map(len, diagonals.values())), []
    for offset, diagonal in diagonals.items():
        right = (align_upper if offset > 0 else align_lower) == "right"
        packed.append(
            np.insert(diagonal, 0 if right else len(diagonal), [-1] * (width - len(diagonal)))
        )
    return packed[0] if low == high else np.array(packed)


def part_samples(make):
    yield from (Call(make(2, 3, 4)), Call(make(0, 2, 2)), Call(make(0, 3)))
    yield Call(make(4, 3), np.array(-2))
    yield Call(make(2, 3, 4), np.array([-2, 3]), make())
    yield Call(make(4, 4), np.array([-2, 2]), align_upper="left", align_lower="right")
    yield Call(make(4, 3), np.array([1, 2]))


def matrix_diag_part(x, k=None, padding=0, **align):
    places = layout(*x.shape[-2:], k, **align)
    result = np.full(x.shape[:-2] + places.shape, padding, x.dtype)
    for at in zip(*np.nonzero(places >= 0), strict=True):
        result[(..., *at)] = x[(..., *divmod(places[at], x.shape[-1]))]
    return result


def set_samples(make):
    for call in part_samples(make):
        diagonals = make(*matrix_diag_part(*call.inputs, **call.arguments).shape)
        yield Call(call.inputs[0], diagonals, *call.inputs[1:2], **call.arguments)


def matrix_set_diag(x, diagonals, k=None, **align):
    places, result = layout(*x.shape[-2:], k, **align), x.copy()
    for at in zip(*np.nonzero(places >= 0), strict=True):
        result[(..., *divmod(places[at], x.shape[-1]))] = diagonals[(..., *at)]
    return result


def diag_samples(make):
    yield from (Call(make(2, 3)), Call(make(0)), Call(make(2), np.array(-2)))
    yield Call(make(2, 3, 3), np.array([-1, 1]), np.array(3), np.array(5), make())
    yield Call(make(2, 2), np.array([1, 2]), np.array(4), align_upper="left")


def matrix_diag(diagonals, k=None, rows=None, columns=None, padding=0, **align):
    low, high = (0, 0) if k is None else k.ravel()[[0, -1]]
    if rows is None:
        rows = columns = diagonals.shape[-1] + abs(low)
    columns = diagonals.shape[-1] + low if columns is None else columns
    blank = np.full((*diagonals.shape[: -1 - (low != high)], rows, columns), padding)
    return matrix_set_diag(blank.astype(diagonals.dtype), diagonals, k, **align)


def band_samples(make):
    for lower, upper in [(0, -1), (-1, 0), (1, 2), (0, 0), (2**62, 1)]:
        yield Call(make(2, 4, 5), np.array(lower), np.array(upper))
    yield Call(make(0, 2), 0, 0)
    if make.is_float:
        yield Call(make.array([[1, np.nan], [np.inf, 2]]), 0, 0)


def band_part(x, lower, upper):
    x = np.triu(x, -min(lower, 9)) if lower >= 0 else x
    return np.tril(x, upper) if upper >= 0 else x


CASES = [
    Case(
        "matrix_diag",
        reference=matrix_diag,
        samples=diag_samples,
        errors=[
            (Call(X, [1, 0]), r"k must be \[low, high\], got \[1, 0\]"),
            (Call(X, [0, 1, 2]), "k must be one number or two"),
            (Call(X, [0, 2]), "numbers of diagonals given and in k must match"),
            (Call(X, 0, 4, 4), "of a 4 by 4 matrix are not 3 long"),
            (Call(X, 0, -2), "are not 3 long"),
            (Call(1.0), "diagonals must have rank 1 or more"),
        ],
    ),
    Case(
        "matrix_diag_part",
        reference=matrix_diag_part,
        samples=part_samples,
        errors=[(Call(X, -2), "a 2 by 3 matrix has no diagonal -2"), (Call(X, 0, [1]), "rank 0")],
    ),
    Case(
        "matrix_set_diag",
        reference=matrix_set_diag,
        samples=set_samples,
        errors=[(Call(X, X[0]), r"must match, got \[3\] and \[2\]"), (Call(X[0], X[0]), "rank 2")],
    ),
    Case(
        "matrix_band_part",
        reference=band_part,
        samples=band_samples,
        numbered=[(Call(X, i_args=[0, 1]), Call(X, 0, 1))],
        errors=[(Call(X[0], 0, 0), "rank 2 or more"), (Call(X, [0], 0), "lower must have rank 0")],
    ),
    Case(
        "diag",
        reference=lambda x: np.diagflat(x).reshape(x.shape * 2),
        samples=lambda make: (Call(make(3)), Call(make(2, 3)), Call(make(0))),
        errors=[(Call(1.0), "rank 1 or more")],
        numbered=[(Call([[1, 2]], i_args=[]), Call([1, 2])), (Call(3, i_args=[]), Call([3]))],
    ),
    Case(
        "diag_part",
        reference=lambda x: np.diag(x) if x.ndim == 2 else x[(*np.indices(x.shape[:2]),) * 2],
        samples=lambda make: (Call(make(3, 3)), Call(make(2, 3, 2, 3)), Call(make(0, 0))),
        errors=[(Call(X), "halves of x's shape must match"), (Call(X[None]), "halves")],
    ),
]
