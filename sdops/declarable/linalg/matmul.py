"""Matrix products and transposes. Leading axes are a batch."""

from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, compatible, format_shape
from sdops.declarable._elementwise import widened
from sdops.declarable._gradients import Emit, Tensor, pointwise
from sdops.declarable.linalg._matrices import VectorOperand
from sdops.registry.annotations import Number
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import batched, declare, numbered_form, weight_inputs

_PRODUCT_LAYOUT = {
    "i_args": ["transpose_a", "transpose_b", "transpose_result"],
    "t_args": ["alpha"],
}


def _transposed_if(transpose: bool, shape: Shape) -> Shape:
    """Returns the shape with its last two axes swapped, if asked. A vector stays as it is."""
    return (*shape[:-2], *shape[-2:][::-1]) if shape and transpose else shape


@weight_inputs("a", "b")
@batched(-2, -1)
@declare(i_args=["transpose_a", "transpose_b"])
def matmul(a: Number, b: Number, *, transpose_a: bool = False, transpose_b: bool = False) -> Spec:
    """The matrix product over the last two axes. The axes before them broadcast.

    As in NumPy, a vector is a row if it is `a` and a column if it is `b`, and the result lacks that
    axis. Transposing a vector changes nothing.
    """
    shapes.require_min_rank("a", a, 1)
    shapes.require_min_rank("b", b, 1)
    left, right = _transposed_if(transpose_a, a.shape), _transposed_if(transpose_b, b.shape)
    if left is None or right is None:
        return Spec(None, a.dtype)
    depth, *columns = right[-2:]
    if not compatible((left[-1],), (depth,)):
        note = ", as transposed" if transpose_a or transpose_b else ""
        raise InvalidValueError(
            f"cannot multiply shapes {format_shape(left)} and {format_shape(right)}{note}"
        )
    batch = shapes.broadcast(left[:-2], right[:-2])
    return Spec(shapes.join(batch, left[-2:-1], tuple(columns)), a.dtype)


@matmul.body
@widened
def _matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool, xp: Any) -> Any:
    a = a.swapaxes(-1, -2) if transpose_a and a.ndim > 1 else a
    b = b.swapaxes(-1, -2) if transpose_b and b.ndim > 1 else b
    if a.ndim > 2 and b.ndim == 2 and a.size and a.flags.c_contiguous:
        # Do one tall product, because for a batch of short ones BLAS would pack `b` each time.
        return xp.matmul(a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], b.shape[1])
    return xp.matmul(a, b)


@matmul.gradient
def _matmul_rule(
    op: Emit, grad: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool
) -> Any:
    left_operand, right_operand = VectorOperand(op, a), VectorOperand(op, b)
    a = left_operand.expanded(a, -1 if transpose_a else -2)
    b = right_operand.expanded(b, -2 if transpose_b else -1)
    grad = left_operand.expanded(right_operand.expanded(grad, -1), -2)

    def product(like: Tensor, left: Tensor, right: Tensor, transposes: tuple[bool, bool]) -> Tensor:
        """Returns the gradient of the operand `like`: `left @ right`, summed to like's shape."""
        if like.spec.rank == 2 and grad.spec.rank != 2:
            # A single einsum also sums over the batch, which avoids one product per matrix.
            terms = "ki" if transposes[0] else "ik", "jk" if transposes[1] else "kj"
            return op("einsum", left, right, equation="...{},...{}->ij".format(*terms))
        whole = op("matmul", left, right, transpose_a=transposes[0], transpose_b=transposes[1])
        return whole if grad.spec.rank == 2 else op("sum_as", whole, like)

    by_a = (b, grad, (transpose_b, True)) if transpose_a else (grad, b, (False, not transpose_b))
    by_b = (grad, a, (True, transpose_a)) if transpose_b else (a, grad, (not transpose_a, False))
    return left_operand.restored(product(a, *by_a)), right_operand.restored(product(b, *by_b))


@numbered_form(matmul, **_PRODUCT_LAYOUT)
def _matmul_by_number(
    op: Emit, a: Tensor, b: Tensor, *, transpose_result: int = 0, alpha: float = 1
) -> Any:
    """The product is multiplied by `alpha`, and transposed if `transpose_result`."""
    return _scaled_and_transposed(op, op("matmul", a, b), alpha, transpose_result)


@numbered_form(derive_bp(matmul), **_PRODUCT_LAYOUT)
def _matmul_bp_by_number(
    op: Emit, a: Tensor, b: Tensor, grad: Tensor, *, transpose_result: int = 0, alpha: float = 1
) -> Any:
    """`alpha` and `transpose_result` are those of the forward call."""
    return op("matmul_bp", a, b, _scaled_and_transposed(op, grad, alpha, transpose_result))


def _scaled_and_transposed(op: Emit, x: Tensor, alpha: float, transpose: int) -> Tensor:
    if transpose and x.spec.rank not in (0, 1):
        x = op("matrix_transpose", x)
    return x if alpha == 1 else x * (int(alpha) if x.dtype.kind in "iu" else alpha)


@batched(-1)
@declare
def cross(a: Number, b: Number) -> Spec:
    """The cross product of the vectors along the last axis, of size 3. Other axes broadcast."""
    for name, spec in (("a", a), ("b", b)):
        if spec.shape is not None and not compatible(spec.shape[-1:], (3,)):
            raise InvalidValueError(
                f"{name} must end in an axis of size 3, got shape {format_shape(spec.shape)}"
            )
    return Spec(shapes.broadcast(shapes.broadcast(a.shape, b.shape), (3,)), a.dtype)


@cross.body
@widened
def _cross(a: Array, b: Array, xp: Any) -> Any:
    return xp.cross(a, b)


cross.gradient(pointwise(lambda op, grad, a, b, c: (op("cross", b, grad), op("cross", grad, a))))


@batched(-2, -1)
@declare
def matrix_transpose(x: Spec, *, conjugate: bool = False) -> Spec:
    """`x` with its last two axes swapped. With `conjugate`, complex elements are conjugated."""
    shapes.require_min_rank("x", x, 2)
    return Spec(_transposed_if(True, x.shape), x.dtype)


@matrix_transpose.body
def _matrix_transpose(x: Array, *, conjugate: bool) -> Any:
    return (x.conj() if conjugate and x.dtype.kind == "c" else x).swapaxes(-1, -2)


matrix_transpose.gradient(lambda op, grad, x, **_: op("matrix_transpose", grad))
