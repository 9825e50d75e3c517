"""Ops that read and write the diagonals of matrices. Leading axes are a batch."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._cupy_workarounds import choose
from sdops.declarable._gradients import Emit, Rule, Tensor, copy_op_gradients
from sdops.declarable._numbered import flattened
from sdops.declarable._operands import as_vector
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare, numbered_form

_Side: TypeAlias = Literal["left", "right"]

_BAND_DOC = (
    "`k` numbers a diagonal: 0, the default, is the main one, and those above it are positive. A "
    "pair `[low, high]` is a band of them, packed as rows from `high` down to `low`. A shorter "
    "diagonal is aligned to the side of its row that `align_upper` or `align_lower` names. With a "
    "single diagonal, the axis of rows is left out."
)


class _Band(NamedTuple):
    """The diagonals from `low` to `high`, inclusive. Diagonal 0 is the main one.

    In the packed form of a band, each diagonal is one row, from `high` down to `low`.
    """

    low: int
    high: int

    @classmethod
    def of(cls, k: Array | None) -> "_Band":
        """Returns the band that the input `k` names: one diagonal, or `[low, high]`."""
        ends = [0] if k is None else k.ravel().tolist()
        return cls(ends[0], ends[-1])

    @property
    def rows(self) -> tuple[int, ...]:
        """The size of the packed form's axis of diagonals as a tuple, empty for one diagonal."""
        return () if self.low == self.high else (self.high - self.low + 1,)

    def longest(self, rows: int, columns: int) -> int:
        """Returns the length of the band's longest diagonal in a matrix of this size."""
        return min(rows + min(self.high, 0), columns - max(self.low, 0))

    def flat_positions(
        self, rows: int, columns: int, xp: Any, align_upper: _Side, align_lower: _Side
    ) -> tuple[Array, Array]:
        """Returns the band's flat element positions in the packed form and in the matrix."""
        offsets, width = (
            xp.arange(self.high, self.low - 1, -1)[:, None],
            self.longest(rows, columns),
        )
        top, left = xp.maximum(-offsets, 0), xp.maximum(offsets, 0)
        lengths = xp.minimum(rows - top, columns - left)
        at_right = xp.where(offsets >= 0, align_upper == "right", align_lower == "right")
        steps = xp.arange(width) - at_right * (width - lengths)
        packed = xp.flatnonzero((steps >= 0) & (steps < lengths))
        return packed, ((top + steps) * columns + left + steps).ravel()[packed]


def _read_band(k: Spec | None) -> _Band | None:
    """Checks the input `k` and returns its band, or None if its value is not known."""
    if k is None:
        return _Band(0, 0)
    if shapes.with_rank("k", as_vector(k), 1)[0] not in (1, 2, None):
        raise InvalidValueError(f"k must be one number or two, got shape {format_shape(k.shape)}")
    if k.value is None:
        return None
    band = _Band.of(k.value)
    if band.low > band.high:
        raise InvalidValueError(f"k must be [low, high], got {list(band)}")
    return band


def _packed_shape(x: Spec, k: Spec | None) -> Shape:
    """Returns the shape of the diagonals `k` of the matrices `x`, in their packed form."""
    shapes.require_min_rank("x", x, 2)
    band = _read_band(k)
    if x.shape is None or band is None:
        return None
    *batch, rows, columns = x.shape
    if rows is None or columns is None:
        return (*batch, *band.rows, None)
    for offset in band:
        if offset and not -rows < offset < columns:
            raise InvalidValueError(f"a {rows} by {columns} matrix has no diagonal {offset}")
    return (*batch, *band.rows, band.longest(rows, columns))


def _merge_last_axes(x: Array, count: int) -> Array:
    """Reshapes `x` so that its last `count` axes become one."""
    return x.reshape(*x.shape[:-count], math.prod(x.shape[-count:]))


def _write_diagonals(
    out: Array, diagonals: Array, k: Array | None, xp: Any, align: dict[str, _Side]
) -> None:
    """Writes the packed `diagonals` into the band `k` of the matrices `out`."""
    band = _Band.of(k)
    packed, in_matrix = band.flat_positions(out.shape[-2], out.shape[-1], xp, **align)
    _merge_last_axes(out, 2)[..., in_matrix] = _merge_last_axes(diagonals, len(band.rows) + 1).take(
        packed, -1
    )


def _matrix_sizes(band: _Band, width: int, rows: int, columns: int) -> tuple[int, int]:
    """Returns the numbers of rows and columns of a matrix whose `band` is `width` long.

    A size of -1 becomes the smallest that fits. If both are -1, the matrix is square.
    """
    least = width - min(band.high, 0), width + max(band.low, 0)
    if rows == columns == -1:
        return max(least), max(least)
    rows, columns = least[0] if rows == -1 else rows, least[1] if columns == -1 else columns
    if band.longest(rows, columns) != width:
        raise InvalidValueError(
            f"diagonals {list(band)} of a {rows} by {columns} matrix are not {width} long"
        )
    return rows, columns


@declare(
    doc="Matrices with these `diagonals`, and the scalar `padding`, by default 0, elsewhere.\n\n"
    "`rows` or `columns`, if absent or -1, is as small as possible. Without either, the matrices "
    f"are square.\n\n{_BAND_DOC}"
)
def matrix_diag(
    diagonals: Spec,
    k: IntValue | None = None,
    rows: IntValue | None = None,
    columns: IntValue | None = None,
    padding: Spec | None = None,
    *,
    align_upper: _Side = "right",
    align_lower: _Side = "left",
) -> Spec:
    _require_padding(padding)
    band = _read_band(k)
    height = -1 if rows is None else shapes.scalar_value("rows", rows)
    width = -1 if columns is None else shapes.scalar_value("columns", columns)
    if band is None or diagonals.shape is None:
        return Spec(None, diagonals.dtype)
    shapes.require_min_rank("diagonals", diagonals, len(band.rows) + 1)
    batch, length = diagonals.shape[: -len(band.rows) - 1], diagonals.shape[-1]
    shapes.merge(
        "the numbers of diagonals given and in k", diagonals.shape[len(batch) : -1], band.rows
    )
    sizes: tuple[Size, ...] = tuple(None if size == -1 else size for size in (height, width))
    if length is not None and height is not None and width is not None:
        sizes = _matrix_sizes(band, length, height, width)
    return Spec((*batch, *sizes), diagonals.dtype)


def _require_padding(padding: Spec | None) -> None:
    if padding is not None:
        shapes.with_rank("padding", padding, 0)


@matrix_diag.body
def _matrix_diag(
    diagonals: Array,
    k: Array | None,
    rows: Array | None,
    columns: Array | None,
    padding: Array | None,
    *,
    xp: Any,
    out: Array,
    **align: _Side,
) -> None:
    out[...] = 0 if padding is None else padding
    _write_diagonals(out, diagonals, k, xp, align)


@declare(
    doc="Diagonals of the matrices `x`. Shorter diagonals are padded with the scalar `padding`, "
    f"by default 0.\n\n{_BAND_DOC}"
)
def matrix_diag_part(
    x: Spec,
    k: IntValue | None = None,
    padding: Spec | None = None,
    *,
    align_upper: _Side = "right",
    align_lower: _Side = "left",
) -> Spec:
    _require_padding(padding)
    return Spec(_packed_shape(x, k), x.dtype)


@matrix_diag_part.body
def _matrix_diag_part(
    x: Array, k: Array | None, padding: Array | None, *, xp: Any, out: Array, **align: _Side
) -> None:
    band = _Band.of(k)
    packed, in_matrix = band.flat_positions(x.shape[-2], x.shape[-1], xp, **align)
    out[...] = 0 if padding is None else padding
    _merge_last_axes(out, len(band.rows) + 1)[..., packed] = x[
        ..., in_matrix // x.shape[-1], in_matrix % x.shape[-1]
    ]


@declare(doc=f"A copy of the matrices `x` with these `diagonals`.\n\n{_BAND_DOC}")
def matrix_set_diag(
    x: Spec,
    diagonals: Spec,
    k: IntValue | None = None,
    *,
    align_upper: _Side = "right",
    align_lower: _Side = "left",
) -> Spec:
    shapes.merge("the shapes of diagonals and of those of x", diagonals.shape, _packed_shape(x, k))
    return Spec(x.shape, x.dtype)


@matrix_set_diag.body
def _matrix_set_diag(
    x: Array, diagonals: Array, k: Array | None, *, xp: Any, out: Array, **align: _Side
) -> None:
    out[...] = x
    _write_diagonals(out, diagonals, k, xp, align)


@declare(i_args=["lower", "upper"])
def matrix_band_part(x: Spec, lower: IntValue, upper: IntValue) -> Spec:
    """The matrices `x`, zeroed beyond `lower` diagonals below the main one and `upper` above it.

    A negative count keeps that whole triangle.
    """
    shapes.require_min_rank("x", x, 2)
    shapes.with_rank("lower", lower, 0)
    shapes.with_rank("upper", upper, 0)
    return Spec(x.shape, x.dtype)


@matrix_band_part.body
def _matrix_band_part(x: Array, lower: Array, upper: Array, *, xp: Any) -> Any:
    rows, columns = x.shape[-2:]
    below = int(lower) if 0 <= int(lower) < rows else rows
    above = int(upper) if 0 <= int(upper) < columns else columns
    row, column = xp.arange(rows)[:, None], xp.arange(columns)
    return choose(xp, (column >= row - below) & (column <= row + above), x, xp.zeros((), x.dtype))


@declare
def diag(x: Spec) -> Spec:
    """The array of shape `x.shape + x.shape` that has `x[i]` at `[i, i]`, and 0 elsewhere."""
    shapes.require_min_rank("x", x, 1)
    return Spec(shapes.join(x.shape, x.shape), x.dtype)


@numbered_form(diag)
def _diag_by_number(op: Emit, x: Tensor) -> Any:
    """A scalar, or a matrix of one row or column, is read as a vector."""
    is_line = x.shape == () or (x.spec.rank == 2 and 1 in x.shape)
    return op("diag", flattened(op, x) if is_line else x)


@diag.body
def _diag(x: Array, *, out: Array) -> None:
    out[...] = 0
    out.reshape(-1)[:: x.size + 1] = x.reshape(-1)


@declare
def diag_part(x: Spec) -> Spec:
    """The inverse of `diag`: `x[i, i]`, where i runs over half of the axes."""
    shapes.require_min_rank("x", x, 2)
    if x.shape is None:
        return Spec(None, x.dtype)
    half = len(x.shape) // 2
    return Spec(shapes.merge("the halves of x's shape", x.shape[:half], x.shape[half:]), x.dtype)


@diag_part.body
def _diag_part(x: Array) -> Any:
    shape = x.shape[: x.ndim // 2]
    return x.reshape(math.prod(shape), math.prod(shape)).diagonal().reshape(shape)


diag.gradient(lambda op, grad, x: op("diag_part", grad))
diag_part.gradient(lambda op, grad, x: op("diag", grad))
matrix_band_part.gradient(lambda op, grad, x, *band: op("matrix_band_part", grad, *band))


def _make_rule_with_padding(name: str) -> Rule:
    """Returns the gradient rule for op `name`, which copies from its first input and `padding`."""

    def rule(op: Emit, grad: Tensor, x: Tensor, *others: Tensor, **alignment: str) -> Any:
        *band, padding = others
        sources = [x] if padding is None else [x, padding]
        by_x, *by_padding = copy_op_gradients(
            op, grad, sources, lambda ids, *fill: op(name, ids, *band, *fill, **alignment)
        )
        return by_x, *[None] * len(band), *by_padding

    return rule


matrix_diag.gradient(_make_rule_with_padding("matrix_diag"))
matrix_diag_part.gradient(_make_rule_with_padding("matrix_diag_part"))


@matrix_set_diag.gradient
def _set_diag_rule(
    op: Emit, grad: Tensor, x: Tensor, diagonals: Tensor, k: Tensor | None, **alignment: str
) -> Any:
    by_x = op("matrix_set_diag", grad, op("zeros_as", diagonals), k, **alignment)
    return by_x, op("matrix_diag_part", grad, k, **alignment)
