"""Small layers: dense, embedding, and the rectifiers that have weights or change the shape."""

from typing import Annotated, Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, shaped_like
from sdops.declarable._numbered import flattened
from sdops.registry.annotations import FloatTensor, IndexTensor, Input
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import numbered_form, weight_inputs
from sdops.registry.composite import composite


@weight_inputs("w", "b")
@composite(i_args=["transpose_w"])
def xw_plus_b(
    op: Emit, x: FloatTensor, w: FloatTensor, b: FloatTensor, *, transpose_w: bool = False
) -> Tensor:
    """A dense layer: the product of the matrices `x` and `w`, with `b` added to each row."""
    for name, matrix in (("x", x), ("w", w)):
        shapes.with_rank(name, matrix.spec, 2)
    return op("biasadd", op("matmul", x, w, transpose_b=transpose_w), b)


derive_bp(xw_plus_b)


@weight_inputs("w", "b")
@composite
def relu_layer(op: Emit, x: FloatTensor, w: FloatTensor, b: FloatTensor) -> Tensor:
    """`relu(xw_plus_b(x, w, b))`."""
    return op("relu", op("xw_plus_b", x, w, b))


@numbered_form(relu_layer, t_args=["cutoff"])
def _relu_layer_by_number(op: Emit, x: Tensor, w: Tensor, b: Tensor, *, cutoff: float = 0) -> Any:
    """`cutoff` takes the place of 0 as the least result."""
    if cutoff:
        return op("maximum", op("xw_plus_b", x, w, flattened(op, b)), cutoff)
    return op("relu_layer", x, w, flattened(op, b))


@composite
def embedding_lookup(op: Emit, table: Annotated[Any, Input()], ids: IndexTensor) -> Tensor:
    """The rows of `table` that `ids` number, in the shape `ids.shape + table.shape[1:]`."""
    return op("gather", table, ids)


@numbered_form(embedding_lookup, i_args=["_"])
def _embedding_lookup_by_number(op: Emit, table: Tensor, ids: Tensor, *more: Tensor) -> Any:
    """With more than two inputs, the last holds the ids and each of the others is a row."""
    if more:
        table, ids = op("stack", table, ids, *more[:-1]), flattened(op, more[-1])
    return op("embedding_lookup", table, ids)


@composite
def crelu(op: Emit, x: FloatTensor) -> Tensor:
    """`relu(x)` and `relu(-x)`, joined along the last axis."""
    return op("relu", op("concat", x, -x, axis=-1))


derive_bp(crelu)


@weight_inputs("alpha")
@composite
def prelu(op: Emit, x: FloatTensor, alpha: FloatTensor) -> Tensor:
    """`alpha * x` where `x` is negative, and `x` elsewhere. `alpha` is broadcast to x's shape."""
    return op("select", x < 0, op("broadcast_to", alpha, op("shape_of", x)) * x, x)


prelu_bp = derive_bp(prelu)


def _slopes(op: Emit, x: Tensor, alpha: Tensor, shared_axes: tuple[int, ...]) -> Tensor:
    """Returns `alpha` in the shape of one example of `x`, with size 1 along the shared axes."""
    rank = x.spec.rank
    if rank is None or rank < 2:
        raise InvalidValueError(f"x must be known to have rank 2 or more, got {x.spec}")
    # libnd4j counts these from the axis before the last.
    shared = {axis if axis > 0 else axis + rank - 1 for axis in shared_axes}
    if not shared <= set(range(1, rank)):
        raise InvalidValueError(f"shared_axes must be from 1 to {rank - 1}, got {shared_axes}")
    is_shared = [axis in shared for axis in range(1, rank)]
    return op("reshape", alpha, op("select", is_shared, 1, op("shape_of", x)[1:]))


@numbered_form(prelu, i_args=["*shared_axes"])
def _prelu_by_number(op: Emit, x: Tensor, alpha: Tensor, *, shared_axes: Any = ()) -> Any:
    """`alpha` holds, in any shape, a slope for each position along the unshared axes after 0."""
    return op("prelu", x, _slopes(op, x, alpha, shared_axes))


@numbered_form(prelu_bp, i_args=["*shared_axes"])
def _prelu_bp_by_number(
    op: Emit, x: Tensor, alpha: Tensor, grad: Tensor, *, shared_axes: Any = ()
) -> Any:
    """`alpha` is read as by `prelu`."""
    x_grad, alpha_grad = op("prelu_bp", x, _slopes(op, x, alpha, shared_axes), grad)
    return x_grad, shaped_like(op, alpha_grad, alpha)
