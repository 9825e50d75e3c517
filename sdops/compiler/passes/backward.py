"""Passes that rewrite the ops of a training step as ops that every backend has kernels for."""

import math
from collections import Counter
from collections.abc import Callable
from string import ascii_letters
from typing import Any

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.passes.simplification import merge_duplicates
from sdops.core.sizes import is_symbolic
from sdops.declarable.linalg.einsum import axis_labels

_WIDE_FLOATS = ("float32", "float64")


def _count(ir: IRGraph, count: int, like: Tensor) -> Any:
    """Returns a number of elements, which may be symbolic, as a factor for `like`."""
    return (
        ir("cast", ir.sizes([count], shape=()), dtype=like.dtype) if is_symbolic(count) else count
    )


def _spread(ir: IRGraph, operation: Operation) -> Tensor | None:
    """Returns the gradient of a sum or mean as a broadcast, which needs no memory."""
    x, grad, axes = operation.inputs
    if axes is not None and axes.value is None:
        return None
    every = range(len(x.shape))
    reduced = every if axes is None else {every[axis] for axis in axes.value.flat}
    if operation.op.name == "reduce_mean_bp":
        grad /= _count(ir, math.prod(x.shape[axis] for axis in reduced), x)
    kept = [1 if axis in reduced else size for axis, size in enumerate(x.shape)]
    return ir("broadcast_to", ir("reshape", grad, ir.sizes(kept)), ir.sizes(x.shape))


def _softmax_gradient(ir: IRGraph, operation: Operation) -> Tensor:
    """Returns the gradient in terms of the softmax, which the forward pass has computed."""
    (x, grad), axis = operation.inputs, operation.arguments["axis"]
    y = ir("softmax", x, axis=axis)
    gradient: Tensor = y * (grad - ir("reduce_sum", grad * y, axis, keep_dims=True))
    return gradient


def _product_gradients(ir: IRGraph, operation: Operation) -> list[Tensor] | None:
    """Returns the gradients of an `einsum` of two arrays as two more, unless it sums one alone."""
    ranks = tuple(len(each.shape) for each in operation.inputs)
    terms, result = axis_labels(operation.arguments["equation"], ranks)
    every = [*terms, result]
    labels = Counter(label for term in every for label in term)
    if len(terms) != 2 or 1 in labels.values() or len(labels) > len(ascii_letters):
        return None
    if any(len(set(term)) < len(term) for term in every):
        return None
    letters = dict(zip(labels, ascii_letters, strict=False))
    left, right, out = ("".join(map(letters.__getitem__, term)) for term in every)
    (a, b), grad = operation.inputs, operation.call.keyword_inputs["grad"]
    # If an operand was broadcast, these have the wrong shapes, and the op is kept.
    return [
        ir("einsum", grad, b, equation=f"{out},{right}->{left}"),
        ir("einsum", a, grad, equation=f"{left},{out}->{right}"),
    ]


def _batch_statistics(ir: IRGraph, operation: Operation) -> list[Tensor] | None:
    """Returns the outputs of a `fused_batch_norm`, from two means and a `batchnorm`."""
    (x, scale, offset, *old), arguments = operation.inputs, operation.arguments
    if scale.dtype != x.dtype or 0 in x.shape:
        return None
    axis, momentum = arguments["axis"] % len(x.shape), arguments["momentum"]
    others = [each for each in range(len(x.shape)) if each != axis]
    centre = ir("reduce_mean", x, ir.sizes(others), keep_dims=True)
    variance = ir("reduce_mean", ir("squaredsubtract", x, centre), ir.sizes(others))
    mean = ir("reshape", centre, [-1])
    y = ir("batchnorm", x, mean, variance, scale, offset, epsilon=arguments["epsilon"], axis=axis)
    running = [mean, variance]
    if arguments["unbiased"]:
        count = math.prod(x.shape[each] for each in others)
        running[1] = variance * _count(ir, count, x) / _count(ir, max(count - 1, 1), x)
    if momentum:
        running = [momentum * a + (1 - momentum) * b for a, b in zip(old, running, strict=True)]
    return [y, *running, mean, variance]


_UNFOLDINGS: dict[str, Callable[[IRGraph, Operation], Any]] = {
    "reduce_sum_bp": _spread,
    "reduce_mean_bp": _spread,
    "softmax_bp": _softmax_gradient,
    "einsum_bp": _product_gradients,
    "fused_batch_norm": _batch_statistics,
}


def unfold_gradients(ir: IRGraph) -> None:
    """Rewrites the gradients of sums, means, softmax and einsum, and batch norm's statistics."""

    def rule(ir: IRGraph, operation: Operation) -> Any:
        is_wide = operation.inputs[0].dtype in _WIDE_FLOATS
        return _UNFOLDINGS[operation.op.name](ir, operation) if is_wide else None

    has_softmax = any(each.op.name == "softmax_bp" for each in ir.operations)
    ir.rewrite(rule, _UNFOLDINGS)
    if has_softmax:
        merge_duplicates(ir)


def reuse_activations(ir: IRGraph) -> None:
    """Gives a ReLU's gradient the ReLU's output in place of its input, which has the same slope.

    The input then has one reader, so the ReLU can be fused with the kernel before it.
    """
    outputs: dict[tuple[str, Tensor], Tensor] = {}

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        name, (x, *grad) = operation.op.name, operation.inputs
        if not grad:
            outputs[f"{name}_bp", x] = operation.outputs[0]
        return ir(name, outputs[name, x], *grad) if grad and (name, x) in outputs else None

    if any(each.op.name in ("relu_bp", "relu6_bp") for each in ir.operations):
        ir.rewrite(rule, ("relu", "relu6", "relu_bp", "relu6_bp"))
