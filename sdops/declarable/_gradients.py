"""Building blocks for the gradient rules of several op families.

They read shapes at run time, so they also work when a graph's shapes are not known in advance.
"""

import string
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.spec import Shape, Spec

# A symbolic array in the graph that is being built. Its operators add nodes.
Tensor: TypeAlias = Any
# The `op` argument of a rule. It is called like `execute`, adds a node to the graph, and returns
# the node's tensor or tuple of tensors.
Emit: TypeAlias = Callable[..., Any]
# A gradient rule: `rule(op, grad, *inputs, **arguments)` returns the gradients of the inputs.
Rule: TypeAlias = Callable[..., Any]


def no_gradient(*inputs: Any, **arguments: Any) -> None:
    """The gradient rule for an op whose result is constant in its inputs, or is treated as such."""


def passed_on(op: Emit, grad: Tensor, *inputs: Tensor, **arguments: Any) -> Tensor:
    """The gradient rule for an op that returns its first input: it returns `grad` unchanged."""
    return grad


def pointwise(rule: Rule) -> Rule:
    """Decorator that builds an elementwise gradient rule from `rule(op, grad, *inputs, result)`.

    `result` is the op's output. `rule` may return gradients in the shape of that output. Each is
    then summed over the axes along which its input was broadcast.
    """

    def summed(op: Emit, grad: Tensor, *inputs: Tensor, result: Tensor, **arguments: Any) -> Any:
        found = rule(op, grad, *inputs, result, **arguments)
        if len(inputs) == 1 or found is None:
            return found
        return [
            each
            if each is None
            or each is NotImplemented
            or all(other.name == x.name or other.shape == () for other in inputs)
            else op("sum_as", each, x)
            for x, each in zip(inputs, found, strict=True)
        ]

    return summed


def shaped_like(op: Emit, value: Tensor, like: Tensor) -> Tensor:
    """Reshapes `value` to the run-time shape of `like`."""
    return op("reshape", value, op("shape_of", like))


def flat(op: Emit, x: Tensor) -> Tensor:
    return op("reshape", x, [-1])


def cast_like(op: Emit, value: Tensor, like: Tensor) -> Tensor:
    return value if value.dtype == like.dtype else op("cast", value, dtype=like.dtype)


def size_along(op: Emit, x: Tensor, axis: Tensor | int) -> Tensor:
    """Returns the run-time size of `x` along `axis`, which may be negative."""
    return op("gather", op("shape_of", x), axis, wrap_negative=True)


def grads_or_zeros(
    op: Emit, grads: Sequence[Tensor | None], results: Sequence[Tensor]
) -> list[Tensor]:
    """Returns the gradients of several outputs, with zeros in place of each None."""
    pairs = zip(grads, results, strict=True)
    return [op("zeros_as", result) if grad is None else grad for grad, result in pairs]


def channel_sums(op: Emit, x: Tensor, axis: int) -> Tensor:
    """Sums `x` over every axis except `axis`."""
    between = string.ascii_letters[1 : 1 + max(axis, ~axis)]
    return op("einsum", x, equation=f"{between}a...->a" if axis >= 0 else f"...a{between}->a")


def places(op: Emit, x: Tensor, first: Tensor | int = 1) -> Tensor:
    """Returns a tensor in the shape of `x` that counts up from `first` in row-major order."""
    return shaped_like(op, op("range", first, op("size", x) + first), x)


def copy_op_gradients(
    op: Emit, grad: Tensor, sources: Sequence[Tensor], move: Callable[..., Tensor]
) -> list[Tensor]:
    """Returns the gradients of `sources` for an op whose output holds only their elements or zeros.

    `move` applies the op. It is run on tensors that number the source elements from 1, so its
    result says which element each output element came from, with 0 for none. `grad` is then summed
    into those elements.
    """
    sizes = [op("size", each) for each in sources]
    firsts: list[Tensor] = [1]
    for size in sizes[:-1]:
        firsts.append(size + firsts[-1])
    origins = flat(op, move(*map(places, [op] * len(sources), sources, firsts))) - 1
    sums = [op("unsorted_segment_sum", flat(op, grad), origins, sum(sizes[1:], sizes[0]))]
    if len(sources) > 1:
        sums = op("split_v", sums[0], op("stack", *sizes))
    return [shaped_like(op, *pair) for pair in zip(sums, sources, strict=True)]


def copy_op_rule(name: str) -> Rule:
    """Returns the gradient rule for an op that only copies elements of its first input.

    `name` is the op's name. Its output may also hold zeros.
    """

    def rule(op: Emit, grad: Tensor, x: Tensor, *others: Tensor, **arguments: Any) -> Any:
        return copy_op_gradients(op, grad, [x], lambda ids: op(name, ids, *others, **arguments))

    return rule


def require_grad_shape(grad: Spec, forward: Shape, name: str = "grad") -> Shape:
    """Checks, in a `_bp` op's shape function, that `grad` has the shape of the forward result.

    It returns the two shapes merged.
    """
    return shapes.merge(f"the shapes of the forward result and of {name}", forward, grad.shape)


def summed_to(grad: Array, shape: tuple[int, ...]) -> Any:
    """Sums `grad` over the axes along which `shape` was broadcast, for the body of a `_bp` op."""
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != grad.shape[axis])
    return (grad.sum(axes, dtype=grad.dtype, keepdims=True) if axes else grad).reshape(shape)
