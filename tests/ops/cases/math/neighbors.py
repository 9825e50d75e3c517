import numpy as np

from tests.ops.case import Call, Case

X = np.float32([1, 2, 3])
POINTS = np.float32([[0], [1], [3]])
DTYPES = ("float32", "float64")
MISMATCH = [(Call(X, X, X[:1]), "the shapes of the arrays must match")]


def sparse_samples(make):
    """The first has a diagonal entry, a mirrored pair, an empty row and entries in no row."""
    yield np.array([1, 4, 4, 6, 7]), np.array([9, 2, 0, 3, 1, 0, 2, 9]), make(8, low=0.5)
    yield np.array([0]), np.zeros(0, int), make(0)


def entries(row_starts, columns, values):
    for row in range(len(row_starts) - 1):
        for at in range(row_starts[row], row_starts[row + 1]):
            yield row, columns[at], values[at]


def edge_forces(row_starts, columns, values, points):
    forces = np.zeros_like(points)
    for row, column, value in entries(row_starts, columns, values):
        offset = points[row] - points[column]
        forces[row] += value * offset / (1 + offset @ offset)
    return forces


def symmetrized(row_starts, columns, values):
    rows = [{} for _ in row_starts[1:]]
    for row, column, value in entries(row_starts, columns, values):
        for i, j in ((row, column), (column, row)):
            rows[i][j] = rows[i].get(j, 0) + value / 2
    return (
        np.cumsum([0, *map(len, rows)]),
        np.array([column for row in rows for column in row], np.int64),
        np.array([value for row in rows for value in row.values()], values.dtype),
    )


def sparse_errors(*rest):
    return [
        (Call([0, 1], [3], X[:1], *rest), r"columns must be in \[0, .\), got 3"),
        (Call([1, 0], [0], X[:1], *rest), "row_starts must not decrease"),
        (Call([0, 2], [0], X[:1], *rest), r"row_starts must be in \[0, 2\), got 2"),
        (Call([0, 1], [0], X, *rest), "lengths of columns and values must match"),
        (Call([], [0], X[:1], *rest), "row_starts must not be empty"),
    ]


def triples(make):
    return [Call(make(2, 3), make(2, 3), make(2, 3)), Call(make(0), make(0), make(0))]


def gains(old, slopes, steps):
    return np.maximum(np.where(np.sign(slopes) == np.sign(steps), old * 0.8, old + 0.2), 0.01)


def cell_samples(make):
    for point in ([0, 4], [0, 4.5], [-0.5, 2]):
        yield Call(make.array([1, 2]), make.array([1, 2]), make.array(point))
    yield Call(make(0), make(0), make(0))


def box_samples(make):
    for point in ([-3, 0.5, 5], [0.5, 0.25, 0.75]):
        yield Call(make.array(point), make.array([0, 0, 0]), make.array([1, 1, 1]))
    yield Call(make(0), make(0), make(0))


def mindistance(point, lowest, highest):
    return np.linalg.norm(np.maximum(np.maximum(lowest - point, point - highest), 0))


CASES = [
    Case(
        "barnes_gains",
        reference=gains,
        samples=triples,
        errors=MISMATCH,
        dtypes=DTYPES,
        tolerance=1,
    ),
    Case(
        "barnes_edge_forces",
        reference=edge_forces,
        samples=lambda make: [Call(*each, make(5, 2)) for each in sparse_samples(make)],
        numbered=[
            (Call([0, 1, 2], [1, 0], X[:2], POINTS, i_args=[1]), np.float32([[-0.5], [0], [0]]))
        ],
        errors=[*sparse_errors(POINTS), (Call([0] * 5, [0], X[:1], POINTS), "4 rows for 3 points")],
        dtypes=DTYPES,
        tolerance=2,
    ),
    Case(
        "barnes_symmetrized",
        reference=symmetrized,
        samples=lambda make: [Call(*each) for each in sparse_samples(make)],
        numbered=[
            (
                Call(np.int32([0, 1, 1, 3]), [1, 0, 0], X, i_args=[2]),
                (np.int32([[0, 1, 2]]), np.int32([[1, 0]]), np.float32([[0.5, 0.5]])),
            )
        ],
        errors=sparse_errors(),
        dtypes=DTYPES,
        tolerance=1,
    ),
    Case(
        "cell_contains",
        reference=lambda center, half_width, point: (abs(point - center) <= half_width).all(),
        samples=cell_samples,
        numbered=[(Call(X, X, X * X, i_args=[n]), np.array(n == 2)) for n in (2, 3)],
        errors=MISMATCH,
        dtypes=DTYPES,
    ),
    Case(
        "knn_mindistance",
        reference=mindistance,
        samples=box_samples,
        numbered=[(Call(POINTS, X, X, i_args=[]), np.float32(2**0.5))],
        errors=MISMATCH,
        dtypes=DTYPES,
        tolerance=1,
    ),
]
