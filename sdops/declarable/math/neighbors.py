"""Steps of Barnes-Hut t-SNE, and the tests of a point against a box that search trees make."""

from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, cast_like, flat, size_along
from sdops.declarable._indices import require_in_range, require_increasing
from sdops.declarable._numbered import flattened
from sdops.declarable._operands import common_spec
from sdops.registry.annotations import Float, FloatTensor, IndexTensor
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.composite import composite

_SPARSE_DOC = (
    "Row i of the sparse matrix P has the entries from `row_starts[i]` up to `row_starts[i + 1]` "
    "of the vectors `columns` and `values`."
)


def _entries(op: Emit, row_starts: Tensor, columns: Tensor, values: Tensor) -> tuple[Any, Any, Any]:
    """Returns the row, the column and the value of each entry of a sparse matrix."""
    if shapes.with_rank("row_starts", row_starts.spec, 1) == (0,):
        raise InvalidValueError("row_starts must not be empty")
    lengths = (
        shapes.with_rank("columns", columns.spec, 1),
        shapes.with_rank("values", values.spec, 1),
    )
    shapes.merge("the lengths of columns and values", *lengths)
    starts = op("to_int64", flat(op, row_starts))
    used = op("range", starts[0], starts[-1])
    rows = op("searchsorted", starts, used, side="right") - 1
    found_columns, found_values = (op("gather", flat(op, x), used) for x in (columns, values))
    return rows, op("to_int64", found_columns), found_values


def _check_entries(row_starts: Array, columns: Array, size: int, xp: Any) -> None:
    """Raises unless the rows lie in order within `columns`, and their columns are below `size`."""
    require_in_range(xp, "row_starts", row_starts, len(columns) + 1)
    require_increasing(xp, "row_starts", row_starts, row_starts, strictly=False)
    require_in_range(xp, "columns", columns[int(row_starts[0]) : int(row_starts[-1])], size)


def _first_rows(
    op: Emit, row_starts: Tensor, columns: Tensor, values: Tensor, rows: int | None
) -> list[Any]:
    """Returns a numbered call's sparse matrix as vectors, cut to its first `rows` if given."""
    starts = flattened(op, row_starts)
    if rows is not None:
        if rows < 0:
            raise InvalidValueError(f"rows must not be negative, got {rows}")
        starts = op("slice", starts, [0], [rows + 1])
    return [starts, flattened(op, columns), flattened(op, values)]


@composite(
    doc=f"""The attractive forces of t-SNE on `points` [N, D].

    Row i sums `P[i, j] * d / (1 + |d|^2)` over j, where d is `points[i] - points[j]`. It is 0
    beyond the rows of P. {_SPARSE_DOC}"""
)
def barnes_edge_forces(
    op: Emit,
    row_starts: IndexTensor,
    columns: IndexTensor,
    values: FloatTensor,
    points: FloatTensor,
) -> Any:
    shapes.with_rank("points", points.spec, 2)
    rows, others, weights = _entries(op, row_starts, columns, values)
    offsets = op("gather", points, rows) - op("gather", points, others)
    pulls = weights / (1 + op("reduce_sum", offsets * offsets, 1))
    return op("unsorted_segment_sum", offsets * pulls[:, None], rows, size_along(op, points, 0))


@barnes_edge_forces.check
def _check_edges(
    row_starts: Array, columns: Array, values: Array, points: Array, *, xp: Any
) -> None:
    if len(row_starts) - 1 > len(points):
        raise InvalidValueError(f"there are {len(row_starts) - 1} rows for {len(points)} points")
    _check_entries(row_starts, columns, len(points), xp)


@numbered_form(barnes_edge_forces, i_args=["rows"])
def _edge_forces_by_number(
    op: Emit,
    row_starts: Tensor,
    columns: Tensor,
    values: Tensor,
    points: Tensor,
    *,
    rows: int | None = None,
) -> Any:
    """Only the first `rows` of the sparse matrix are read."""
    return op("barnes_edge_forces", *_first_rows(op, row_starts, columns, values, rows), points)


@composite(
    doc=f"""`(P + P.T) / 2` for a square sparse matrix P, in the same form.

    {_SPARSE_DOC} A row of the result lists its entries in the order in which they, or their mirror
    images, first appear in P.""",
    outputs=("row_starts", "columns", "values"),
    data_dependent=True,
)
def barnes_symmetrized(
    op: Emit, row_starts: IndexTensor, columns: IndexTensor, values: FloatTensor
) -> Any:
    rows, others, weights = _entries(op, row_starts, columns, values)
    width = op("size", row_starts)
    cells = op("stack", rows * width + others, others * width + rows, axis=1)
    distinct, ids = op("unique", flat(op, cells))
    halves = op("repeat", weights / 2, 2)
    sums = op("unsorted_segment_sum", halves, ids, op("size", distinct))
    order = op("argsort", distinct // width)
    ordered = op("gather", distinct, order)
    starts = op("searchsorted", ordered // width, op("range", 0, width))
    return starts, ordered % width, op("gather", sums, order)


@barnes_symmetrized.check
def _check_square(row_starts: Array, columns: Array, values: Array, *, xp: Any) -> None:
    _check_entries(row_starts, columns, len(row_starts) - 1, xp)


@numbered_form(barnes_symmetrized, i_args=["rows"])
def _symmetrized_by_number(
    op: Emit, row_starts: Tensor, columns: Tensor, values: Tensor, *, rows: int | None = None
) -> Any:
    """Only the first `rows` are read. The outputs are rows, with indices like `row_starts`."""
    *indices, sums = op("barnes_symmetrized", *_first_rows(op, row_starts, columns, values, rows))
    return [each[None] for each in (*(cast_like(op, x, row_starts) for x in indices), sums)]


@composite
def barnes_gains(op: Emit, gains: FloatTensor, slopes: FloatTensor, steps: FloatTensor) -> Any:
    """The next gains of t-SNE's descent, from the gradient `slopes` and the last `steps`.

    A gain grows by 0.2 where the signs of those two differ, and otherwise shrinks by a fifth. It
    is never less than 0.01. The inputs have one shape.
    """
    common_spec((gains.spec, slopes.spec, steps.spec))
    is_downhill = op("sign", slopes) != op("sign", steps)
    return op("maximum", op("select", is_downhill, gains + 0.2, gains * 0.8), 0.01)


@declare
def cell_contains(center: Float, half_width: Float, point: Float) -> Spec:
    """Whether `point` is within `half_width` of `center` in every coordinate, edges included."""
    common_spec((center, half_width, point))
    return Spec((), "bool")


@cell_contains.body
def _cell_contains(center: Array, half_width: Array, point: Array) -> Any:
    middle, reach, at = widen(center), widen(half_width), widen(point)
    return ((middle - reach <= at) & (at <= middle + reach)).all()


@numbered_form(cell_contains, i_args=["dimensions"])
def _cell_contains_by_number(
    op: Emit, center: Tensor, half_width: Tensor, point: Tensor, *, dimensions: int
) -> Any:
    """Only the first `dimensions` coordinates are compared."""
    vectors = (flattened(op, each) for each in (center, half_width, point))
    return op("cell_contains", *(op("slice", each, [0], [dimensions]) for each in vectors))


@composite
def knn_mindistance(op: Emit, point: FloatTensor, lowest: FloatTensor, highest: FloatTensor) -> Any:
    """The Euclidean distance from `point` to the box between the corners `lowest` and `highest`.

    It is 0 inside the box. The inputs have one shape.
    """
    common_spec((point.spec, lowest.spec, highest.spec))
    return op("reduce_norm2", point - op("clipbyvalue", point, lowest, highest))


@numbered_form(knn_mindistance)
def _mindistance_by_number(op: Emit, point: Tensor, lowest: Tensor, highest: Tensor) -> Any:
    """The inputs need only have one size."""
    return op("knn_mindistance", *(flattened(op, each) for each in (point, lowest, highest)))
