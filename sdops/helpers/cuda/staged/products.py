"""Matrix products, by cuBLAS. 16-bit floats are read as they are, and summed in float32."""

from typing import Any

from sdops.compiler.views import View, merged_axes
from sdops.core.dtypes import is_float
from sdops.core.sizes import same
from sdops.helpers.common.staged.stages import Stages, contiguous, copy
from sdops.helpers.cuda.staged.lowering import lowers
from sdops.helpers.cuda.staged.stages import Matrices, Product

# cuBLAS takes each size as an int32.
MAX_SIZE = 2**31 - 1


def _as_matrices(view: View) -> Matrices | None:
    """Returns the last two axes of a view as matrices, or None if cuBLAS cannot take them."""
    step = view.strides[0] if len(view.shape) > 2 else 0
    for is_transposed, own in enumerate((view, view.swapped())):
        (rows, columns), (down, across) = own.shape[-2:], own.strides[-2:]
        leading = columns if same(rows, 1) else down
        if (same(columns, 1) or same(across, 1)) and columns <= leading <= MAX_SIZE and step >= 0:
            return Matrices(view, bool(is_transposed), leading, step)
    return None


def _with_merged_batch(a: View, b: View, out: View) -> list[View]:
    """Returns the operands with few batch axes. Those that share one `b` may become rows."""
    shape, *own = merged_axes(
        out.shape[:-1], a.strides[:-1], (*b.strides[:-2], 0), out.strides[:-1]
    )
    if not same(own[1][-1], 0):  # The axis of rows has size 1, and so was dropped.
        shape, own = (*shape, 1), [(*each, 0) for each in own]
    return [
        a.restrided((*shape, a.shape[-1]), (*own[0], a.strides[-1])),
        b.restrided(shape[:-1] + b.shape[-2:], own[1][:-1] + b.strides[-2:]),
        out.restrided((*shape, out.shape[-1]), (*own[2], out.strides[-1])),
    ]


def multiply(stages: Stages, a: View, b: View, out: View) -> None:
    """Adds the stages that write `a @ b` to `out`, copying an operand only if cuBLAS needs it.

    The batch axes broadcast. Those of `out` must merge into one, apart from any that become rows.
    """
    a, b = (
        x if _as_matrices(x.restrided(x.shape[-2:], x.strides[-2:])) else contiguous(stages, x)
        for x in (a, b)
    )
    a, b = (each.broadcast(out.shape[:-2] + each.shape[-2:]) for each in (a, b))
    views = _with_merged_batch(a, b, out)
    if len(views[0].shape) > 3 or not _as_matrices(views[0]):
        a = a if a.flat_stride(-2) is not None and _as_matrices(views[0]) else copy(stages, a)
        views = _with_merged_batch(a, b, out)
    if len(views[0].shape) > 3 or not _as_matrices(views[1]):
        views = _with_merged_batch(a, copy(stages, b), out)
    target = _as_matrices(views[2])
    if target and target.is_transposed:
        views = [each.swapped() for each in (views[1], views[0], views[2])]
    left, right, target = map(_as_matrices, views)
    assert left and right and target and len(views[0].shape) <= 3
    *batch, rows, columns = target.view.shape
    stages.append(
        Product(left, right, target, ((*batch, 1)[0], rows, columns, left.view.shape[-1]))
    )


@lowers("matmul")
def _matmul(
    stages: Stages, a: View, b: View, *, transpose_a: bool, transpose_b: bool, result: Any
) -> View | None:
    out = View.new(result.shape, result.dtype)
    if not is_float(a.dtype):
        return None
    target = out
    if len(b.shape) == 1:
        b, target = b.with_axis(1), target.with_axis(len(target.shape))
    elif transpose_b:
        b = b.swapped()
    if len(a.shape) == 1:
        a, target = a.with_axis(0), target.with_axis(len(target.shape) - 1)
    elif transpose_a:
        a = a.swapped()
    if any(size > MAX_SIZE for size in (*b.shape[-2:], target.size // target.shape[-1])):
        return None
    multiply(stages, a, b, target)
    return out
