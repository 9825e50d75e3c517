"""Dot-product attention, with the features before the positions, as libnd4j lays them out."""

from typing import Any

from sdops.core import shapes
from sdops.declarable._gradients import Emit, Tensor, cast_like, size_along
from sdops.registry.annotations import FloatTensor, MaskTensor
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import fixed_inputs, numbered_form
from sdops.registry.composite import composite

# It is finite, so that a query whose keys are all masked gets no NaN.
_MASKED_SCORE = -1e9


@fixed_inputs("mask")
@composite
def dot_product_attention_weights(
    op: Emit,
    queries: FloatTensor,
    keys: FloatTensor,
    mask: MaskTensor | None = None,
    *,
    scaled: bool = True,
) -> Tensor:
    """The weights of `dot_product_attention`, as [batch, ..., keys, queries].

    They sum to 1 over the keys.
    """
    for name, x in (("queries", queries), ("keys", keys)):
        shapes.require_min_rank(name, x.spec, 3)
    scores = op("matmul", keys, queries, transpose_a=True)
    if scaled:
        features = op("maximum", size_along(op, keys, -2), 1)
        scores = scores * op("rsqrt", cast_like(op, features, scores))
    if mask is not None:
        shapes.with_rank("mask", mask.spec, 2)
        penalty = cast_like(op, ~mask, scores) * _MASKED_SCORE
        sizes = op("shape_of", scores)
        ones = op("ones_as", sizes[1:-2])  # For the heads.
        scores += op("reshape", penalty, op("concat", sizes[:1], ones, sizes[-2:-1], [1]))
    return op("softmax", scores, axis=-2)


@fixed_inputs("mask")
@composite(i_args=["scaled"])
def dot_product_attention(
    op: Emit,
    queries: FloatTensor,
    keys: FloatTensor,
    values: FloatTensor,
    mask: MaskTensor | None = None,
    *,
    scaled: bool = True,
) -> Tensor:
    """The values, averaged for each query by the softmax of its products with the keys.

    The inputs and the result are [batch, features, positions], or have an axis of heads after the
    batch. If `scaled`, the products are divided by the root of the number of features. `mask` is
    [batch, keys], and false for a key to ignore.
    """
    return values @ op("dot_product_attention_weights", queries, keys, mask, scaled=scaled)


derive_bp(dot_product_attention)


@numbered_form(dot_product_attention, i_args=["scaled", "with_weights"])
def _attention_by_number(
    op: Emit,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor = None,
    *,
    scaled: bool = True,
    with_weights: int = 0,
) -> Any:
    """`with_weights` adds the weights as a second output."""
    if not with_weights:
        return op("dot_product_attention", queries, keys, values, mask, scaled=scaled)
    weights = op("dot_product_attention_weights", queries, keys, mask, scaled=scaled)
    return op("matmul", values, weights), weights


def _heads(op: Emit, x: Tensor, projection: Tensor) -> Tensor:
    """Returns `x` as [batch, heads, size, positions]."""
    return op("einsum", projection, x, equation="hsf,bfp->bhsp")


@fixed_inputs("mask")
@composite(i_args=["scaled"])
def multi_head_dot_product_attention(
    op: Emit,
    queries: FloatTensor,
    keys: FloatTensor,
    values: FloatTensor,
    query_weights: FloatTensor,
    key_weights: FloatTensor,
    value_weights: FloatTensor,
    output_weights: FloatTensor,
    mask: MaskTensor | None = None,
    *,
    scaled: bool = True,
) -> Tensor:
    """`dot_product_attention` on projections of the inputs, whose heads are then projected back.

    The inputs and the result are [batch, features, positions]. The first three weights are
    [heads, size, features], and `output_weights` is [heads * size, output features].
    """
    pairs = (queries, query_weights), (keys, key_weights), (values, value_weights)
    heads = op("dot_product_attention", *(_heads(op, *each) for each in pairs), mask, scaled=scaled)
    shapes.with_rank("output_weights", output_weights.spec, 2)
    sizes = op("concat", op("shape_of", value_weights)[:2], op("shape_of", output_weights)[1:])
    return op("einsum", op("reshape", output_weights, sizes), heads, equation="hsf,bhsp->bfp")


derive_bp(multi_head_dot_product_attention)


@numbered_form(multi_head_dot_product_attention, i_args=["scaled", "with_weights"])
def _multi_head_attention_by_number(
    op: Emit,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_weights: Tensor,
    key_weights: Tensor,
    value_weights: Tensor,
    output_weights: Tensor,
    mask: Tensor = None,
    *,
    scaled: bool = True,
    with_weights: int = 0,
) -> Any:
    """`with_weights` adds each head's attention weights as a second output."""
    inputs = queries, keys, values, query_weights, key_weights, value_weights, output_weights
    output = op("multi_head_dot_product_attention", *inputs, mask, scaled=scaled)
    if not with_weights:
        return output
    heads = _heads(op, queries, query_weights), _heads(op, keys, key_weights)
    return output, op("dot_product_attention_weights", *heads, mask, scaled=scaled)
