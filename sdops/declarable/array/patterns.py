"""Identity matrices, triangles and coordinate grids."""

from typing import Any, Literal

from sdops.core import dtypes, shapes
from sdops.core.dtypes import DType
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import constant_values
from sdops.registry.annotations import AnyTensor, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite

# libnd4j's codes for row-major and column-major results.
_ORDERS = (-ord("c"), -ord("f"))


def _diagonal_numbers(op: Emit, rows: Tensor, columns: Tensor | None) -> Tensor:
    """Returns the matrix whose element [i, j] is j - i. It is square without `columns`."""
    sizes = {"rows": rows, "columns": rows if columns is None else columns}
    for name, size in sizes.items():
        shapes.size_value(name, size.spec)
    down, across = (op("range", 0, op("to_int64", size)) for size in sizes.values())
    return across - down[:, None]


@composite
def eye(
    op: Emit,
    rows: IntValue,
    columns: IntValue | None = None,
    batch: IntValue | None = None,
    *,
    dtype: DType = dtypes.FLOAT32,
) -> Tensor:
    """The identity matrix, square without `columns`. `batch` is a shape of leading axes."""
    matrix = op("cast", _diagonal_numbers(op, rows, columns) == 0, dtype=dtype)
    if batch is None:
        return matrix
    return op("broadcast_to", matrix, op("concat", op("to_int64", batch), op("shape_of", matrix)))


@numbered_form(eye, i_args=["*numbers"], t_args=["code"], d_args=["dtype"])
def _eye_by_number(op: Emit, *sizes: Tensor, numbers: Any = (), code: Any = None) -> Any:
    """The inputs, or else the numbers, are rows, columns and the batch. `code` is a dtype's."""
    numbers = [int(x) for each in sizes for x in constant_values("a size", each)] or list(numbers)
    numbers = numbers[1:] if numbers and numbers[0] in _ORDERS else numbers
    batch = {"batch": numbers[2:]} if numbers[2:] else {}
    return op("eye", *numbers[:2], **batch, dtype=None if code is None else int(code))


@composite(i_args=["rows", "columns", "k"], d_args=["dtype"])
def tri(
    op: Emit,
    rows: IntValue,
    columns: IntValue | None = None,
    *,
    k: int = 0,
    dtype: DType = dtypes.FLOAT32,
) -> Tensor:
    """A matrix of 1 on and below the `k`th diagonal above the main one, and 0 elsewhere."""
    return op("cast", _diagonal_numbers(op, rows, columns) <= k, dtype=dtype)


@composite(i_args=["k"])
def triu(op: Emit, x: AnyTensor, *, k: int = 0) -> Tensor:
    """The matrices `x`, zeroed below the `k`th diagonal above the main one.

    As in NumPy, a vector stands for a square matrix that has it in every row.
    """
    shapes.require_min_rank("x", x.spec, 1)
    # The last two sizes, or the only one twice.
    sizes = op("shape_of", x)[-2:]
    return op("select", _diagonal_numbers(op, sizes[0], sizes[-1]) >= k, x, op("zeros_as", x))


derive_bp(triu)


@composite(outputs=("grids",))
def meshgrid(op: Emit, *arrays: AnyTensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """For each array, flattened, a grid that has it along one axis and repeats it along the rest.

    Array i runs along axis i, except that "xy" swaps the first two axes, as in NumPy.
    """
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = op("stack", *(op("size", arrays[axis]) for axis in axes))
    lines = (
        op("reshape", x, op("select", [each == axis for each in range(len(axes))], shape, 1))
        for x, axis in zip(arrays, axes, strict=True)
    )
    return [op("broadcast_to", line, shape) for line in lines]


@numbered_form(meshgrid, i_args=["swapped"])
def _meshgrid_by_number(op: Emit, *arrays: Tensor, swapped: int | None = None) -> Any:
    """`swapped` is 1 for "xy" and 0 for "ij"."""
    return op("meshgrid", *arrays, indexing=None if swapped is None else "xy" if swapped else "ij")
