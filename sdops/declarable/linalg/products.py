"""Products other than `matmul` and `einsum`: over named axes, of many pairs, and BLAS's axpy."""

import math
from typing import Any

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, flat, require_grad_shape, shaped_like
from sdops.declarable._numbered import as_scalar
from sdops.declarable._operands import distinct_axes
from sdops.registry.annotations import FloatTensor, IntValue, Number
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.composite import composite

# CBLAS's code for a transposed operand. libnd4j takes 1 too.
_TRANSPOSED = 112


@composite(t_args=["alpha"])
def axpy(op: Emit, x: FloatTensor, y: FloatTensor, alpha: FloatTensor | None = None) -> Tensor:
    """`alpha * x + y`, for `x` and `y` of one shape and one number `alpha`, by default 1."""
    shapes.merge("the shapes of x and y", x.shape, y.shape)
    return x + y if alpha is None else as_scalar(op, alpha) * x + y


def _split_sizes(name: str, x: Spec, axes: Spec) -> tuple[Any, tuple[Size, ...] | None]:
    """Returns the sizes of `x` along `axes`, and its other sizes. Each is None if unknown."""
    count = shapes.element_count(axes.shape)
    if x.shape is None or count is None:
        return None, None
    if axes.value is None:
        return (None,) * count, (None,) * (len(x.shape) - count)
    summed = distinct_axes(name, axes.value.ravel().tolist(), len(x.shape))
    others = tuple(size for axis, size in enumerate(x.shape) if axis not in summed)
    return tuple(x.shape[axis] for axis in summed), others


@declare(synonyms=["tensordot"])
def tensormmul(a: Number, b: Number, a_axes: IntValue, b_axes: IntValue) -> Spec:
    """The sum of products over these pairs of axes, as NumPy's `tensordot` gives it.

    The result has the other axes of `a`, and then those of `b`.
    """
    (a_summed, a_rest), (b_summed, b_rest) = (
        _split_sizes(*each) for each in (("a_axes", a, a_axes), ("b_axes", b, b_axes))
    )
    shapes.merge("the sizes along a_axes and b_axes", a_summed, b_summed)
    return Spec(shapes.join(a_rest, b_rest), a.dtype)


@tensormmul.body
def _tensormmul(a: Array, b: Array, a_axes: Array, b_axes: Array, *, xp: Any, result: Spec) -> Any:
    def as_matrix(x: Array, axes: Array) -> Any:
        moved = xp.moveaxis(widen(x), axes.ravel().tolist(), range(axes.size))
        return moved.reshape(
            math.prod(moved.shape[: axes.size]), math.prod(moved.shape[axes.size :])
        )

    product = xp.matmul(as_matrix(a, a_axes).T, as_matrix(b, b_axes))
    return product.astype(result.dtype, copy=False).reshape(result.shape)


@tensormmul.gradient
def _tensormmul_rule(op: Emit, grad: Tensor, a: Tensor, b: Tensor, *axes: Tensor) -> Any:
    summed, others = [], []
    for x, given in zip((a, b), axes, strict=True):
        rank = op("to_int64", op("rank", x))
        summed.append(op("to_int64", flat(op, given)) % op("maximum", rank, 1))
        others.append(op("listdiff", op("range", 0, rank), summed[-1])[0])
    split = op("size", others[0])
    in_grad = op("range", 0, split), op("range", split, split + op("size", others[1]))
    gradients = []
    for own, (x, other) in enumerate(((a, b), (b, a))):
        product = op("tensormmul", grad, other, in_grad[1 - own], others[1 - own])
        # The summed axes come last, in the order in which the other operand has them.
        last = op("gather", summed[own], op("argsort", summed[1 - own]))
        order = op("invert_permutation", op("concat", others[own], op("to_int64", last)))
        gradients.append(shaped_like(op, op("transpose", product, order), x))
    return gradients


def _counted_axes(numbers: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """Returns the two lists of axes in `numbers`, where each follows its length."""
    count = numbers[0]
    if count < 0 or numbers[count + 1 : count + 2] != (count,) or len(numbers) < 2 * count + 2:
        raise InvalidValueError(f"i_args must be n, a's n axes, n, b's n axes, got {list(numbers)}")
    return list(numbers[1 : count + 1]), list(numbers[count + 2 : 2 * count + 2])


@numbered_form(tensormmul, i_args=["*axes"])
def _tensormmul_by_number(op: Emit, a: Tensor, b: Tensor, *, axes: tuple[int, ...]) -> Any:
    """`axes` are the number of a's axes and those axes, and then the same for b."""
    return op("tensormmul", a, b, *_counted_axes(axes))


@composite(outputs=("a_grad", "b_grad"))
def tensormmul_bp(
    op: Emit, a: FloatTensor, b: FloatTensor, grad: FloatTensor, a_axes: IntValue, b_axes: IntValue
) -> tuple[Tensor, Tensor]:
    """The gradient of `tensormmul` with respect to `a` and `b`."""
    require_grad_shape(grad.spec, op("tensormmul", a, b, a_axes, b_axes).shape)
    return tuple(_tensormmul_rule(op, grad, a, b, a_axes, b_axes))


@numbered_form(tensormmul_bp, i_args=["*axes"])
def _tensormmul_bp_by_number(
    op: Emit, a: Tensor, b: Tensor, grad: Tensor, *, axes: tuple[int, ...]
) -> Any:
    """`axes` are as for `tensormmul`. `grad` has the forward result's size, in any shape."""
    both = _counted_axes(axes)
    shape = tensormmul.shape_function(a.spec, b.spec, *(op("identity", x).spec for x in both)).shape
    if shapes.element_count(shape) is not None:
        grad = op("reshape", grad, shape)
    return op("tensormmul_bp", a, b, grad, *both)


@composite(outputs=("products",))
def batched_gemm(
    op: Emit,
    *matrices: FloatTensor,
    alpha: FloatTensor | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> list[Tensor]:
    """The products `alpha[i] * a[i] @ b[i]`, where `matrices` are all the a's and then all the b's.

    The pairs may differ in shape. `alpha` is 1 by default.
    """
    count, is_odd = divmod(len(matrices), 2)
    if is_odd:
        raise InvalidValueError(f"the matrices must come in pairs, got {len(matrices)}")
    products = [
        op("matmul", a, b, transpose_a=transpose_a, transpose_b=transpose_b)
        for a, b in zip(matrices[:count], matrices[count:], strict=True)
    ]
    if alpha is None:
        return products
    factors = op("broadcast_to", alpha, [count])
    return [factors[at] * each for at, each in enumerate(products)]


def _as_blas_reads(op: Emit, x: Tensor, rows: int, columns: int, stride: int, code: int) -> Tensor:
    """Returns the [rows, columns] operand that column-major BLAS finds in the memory of `x`."""
    is_transposed, value = code in (1, _TRANSPOSED), x.spec.value
    if value is not None and np.isfortran(value):
        x = op("transpose", x)
    lines, length = (rows, columns) if is_transposed else (columns, rows)
    if not 0 < length <= stride:
        raise InvalidValueError(f"a leading dimension must be at least {length}, got {stride}")
    found = op("reshape", x, [-1, stride])[:lines, :length]
    return op("reshape", found, [rows, columns]) if is_transposed else op("transpose", found)


@numbered_form(batched_gemm, i_args=["a_code", "b_code", "m", "n", "k", "lda", "ldb", "_", "_"])
def _batched_gemm_by_number(
    op: Emit,
    alpha: Tensor,
    beta: Tensor,
    *matrices: Tensor,
    a_code: int,
    b_code: int,
    m: int,
    n: int,
    k: int,
    lda: int,
    ldb: int,
) -> Any:
    """As column-major BLAS, it reads each array's memory in its own order. `beta` has no effect."""
    count = len(matrices) // 2
    left = [_as_blas_reads(op, x, m, k, lda, a_code) for x in matrices[:count]]
    right = [_as_blas_reads(op, x, k, n, ldb, b_code) for x in matrices[count:]]
    return op("batched_gemm", *left, *right, alpha=flat(op, alpha))
