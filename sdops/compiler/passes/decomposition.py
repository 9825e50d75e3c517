"""Passes that decompose one op into simpler ones, which can then be folded or fused."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.passes.patterns import scalar
from sdops.declarable.linalg.einsum import axis_labels

_WIDE_FLOATS = ("float32", "float64")
# A `mergeadd` of more arrays than this gains nothing from being fused.
_MAX_ADDENDS = 8


def _along(ir: IRGraph, vector: Tensor, axis: int, rank: int) -> Tensor:
    """Returns the vector reshaped to broadcast along `axis` of an array of this rank."""
    after = ~axis % rank
    return ir("reshape", vector, [*vector.shape, *[1] * after]) if after else vector


def fold_batch_norm(ir: IRGraph) -> None:
    """Replaces a batch norm with constant statistics by a multiply and an add.

    A convolution's kernel can apply the multiply and the add as it stores its results, so the
    statistics need not be folded into a copy of its weights.
    """

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        x, *vectors = operation.inputs
        if x.dtype not in _WIDE_FLOATS or any(each and each.value is None for each in vectors):
            return None
        mean, variance, scale, offset = (
            np.asarray(default if each is None else each.value, x.dtype)
            for each, default in zip(vectors, (0, 1, 1, -0.0), strict=True)
        )
        deviation = np.sqrt(variance + operation.arguments["epsilon"], dtype=np.float64)
        # If the mean is large relative to the deviation, multiplying first would lose precision.
        if not (np.abs(mean) <= 64 * deviation).all():
            return None
        factor = scale / deviation
        shift, limits = mean * factor, np.finfo(x.dtype)
        # An infinite factor would turn infinite results into NaN, and with a huge shift the
        # product could overflow where the result does not.
        if not ((abs(factor) <= limits.max) & (abs(shift) <= limits.max * limits.eps)).all():
            return None
        factor, term = (
            _along(
                ir,
                ir.constant(each.astype(x.dtype)),
                operation.arguments["axis"],
                len(x.shape),
            )
            # Adding -0, unlike adding 0, preserves the sign of a zero.
            for each in (factor, np.where(shift == 0, offset, offset - shift))
        )
        return ir("add", ir("multiply", x, factor), term)

    ir.rewrite(rule, ("batchnorm",))


def unfold_arithmetic(ir: IRGraph) -> None:
    """Rewrites `biasadd`, `mergeadd`, squares and cubes as adds and multiplies."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        name, inputs = operation.op.name, operation.inputs
        x = inputs[0]
        if x.dtype not in _WIDE_FLOATS:
            return None
        if name == "biasadd":
            axis = 1 if operation.arguments["channels_first"] else -1
            return ir("add", x, _along(ir, inputs[1], axis, len(x.shape)))
        if name == "mergeadd":
            return reduce(partial(ir, "add"), inputs) if len(inputs) <= _MAX_ADDENDS else None
        exponent = scalar(inputs[1])
        if exponent not in (2, 3) or not x.is_like(operation.outputs[0]):
            return None
        square = ir("square", x)
        return square if exponent == 2 else ir("multiply", square, x)

    ir.rewrite(rule, ("biasadd", "mergeadd", "Pow"))


def _in_order(ir: IRGraph, x: Tensor, labels: Sequence[Any], wanted: Sequence[Any]) -> Tensor:
    """Returns x, whose axes have these labels, with its axes in the `wanted` order."""
    order = list(map(labels.index, wanted))
    return x if order == sorted(order) else ir("transpose", x, order)


def unfold_einsum(ir: IRGraph) -> None:
    """Rewrites an `einsum` that is a sum or a batched matrix product as that op."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        ranks = tuple(len(each.shape) for each in operation.inputs)
        terms, result = axis_labels(operation.arguments["equation"], ranks)
        repeats = any(len(set(term)) < len(term) for term in (*terms, result))
        if repeats or len(terms) > 2 or operation.outputs[0].dtype not in _WIDE_FLOATS:
            return None
        if len(terms) == 1:
            axes = [axis for axis, label in enumerate(terms[0]) if label not in result]
            y = ir("reduce_sum", operation.inputs[0], ir.sizes(axes))
            return _in_order(ir, y, [each for each in terms[0] if each in result], result)
        (left, right), (a, b) = terms, operation.inputs
        pairs = [*zip(left, a.shape, strict=True), *zip(right, b.shape, strict=True)]
        sizes = dict(pairs)
        broadcasts = any(size != sizes[letter] for letter, size in pairs)
        if (
            broadcasts
            or not (left and right and result)
            or not set(left) ^ set(right) <= set(result)
        ):
            return None
        batch = [each for each in result if each in left and each in right]
        rows = [each for each in left if each not in right]
        columns = [each for each in right if each not in left]
        summed = [each for each in left if each not in result]

        def arranged(x: Tensor, term: Sequence[Any], *groups: list[Any]) -> Tensor:
            """Returns x with the batch axes first, and each group merged into one axis."""
            x = _in_order(ir, x, term, [each for group in (batch, *groups) for each in group])
            merged = [math.prod(map(sizes.__getitem__, group)) for group in groups]
            return ir("reshape", x, [*map(sizes.get, batch), *merged])

        y = ir("matmul", arranged(a, left, rows, summed), arranged(b, right, summed, columns))
        found = [*batch, *rows, *columns]
        return _in_order(ir, ir("reshape", y, list(map(sizes.get, found))), found, result)

    ir.rewrite(rule, ("einsum",))
