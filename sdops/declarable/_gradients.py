"""What the gradient rules of several families share. All of it works from run-time shapes."""

import string
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.spec import Shape, Spec

# Stands for an array in the graph that is being built. Its operators add nodes.
Tensor: TypeAlias = Any
# Takes what `execute` takes, adds a node, and gives its tensor or a tuple of them.
Emit: TypeAlias = Callable[..., Any]
Rule: TypeAlias = Callable[..., Any]


def no_gradient(*inputs: Any, **arguments: Any) -> None:
    """The rule of an op whose result does not change, or is held not to, as its inputs do."""


def passed_on(op: Emit, grad: Tensor, *inputs: Tensor, **arguments: Any) -> Tensor:
    """The rule of an op that gives its first input."""
    return grad


def pointwise(rule: Rule) -> Rule:
    """Decorator: the rule of an elementwise op, from `rule(op, grad, *inputs, result)`.

    That may give gradients in the result's shape, which are summed back to those of the inputs.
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
    return op("reshape", value, op("shape_of", like))


def flat(op: Emit, x: Tensor) -> Tensor:
    return op("reshape", x, [-1])


def cast_like(op: Emit, value: Tensor, like: Tensor) -> Tensor:
    return value if value.dtype == like.dtype else op("cast", value, dtype=like.dtype)


def size_along(op: Emit, x: Tensor, axis: Tensor | int) -> Tensor:
    return op("gather", op("shape_of", x), axis, wrap_negative=True)


def or_zeros(op: Emit, grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor]:
    """The gradients of several outputs, with zeros for those that have none."""
    pairs = zip(grads, results, strict=True)
    return [op("zeros_as", result) if grad is None else grad for grad, result in pairs]


def channel_sums(op: Emit, x: Tensor, axis: int) -> Tensor:
    """The sums over every axis but one."""
    between = string.ascii_letters[1 : 1 + max(axis, ~axis)]
    return op("einsum", x, equation=f"{between}a...->a" if axis >= 0 else f"...a{between}->a")


def places(op: Emit, x: Tensor, first: Tensor | int = 1) -> Tensor:
    """An array like `x` that numbers its elements."""
    return shaped_like(op, op("range", first, op("size", x) + first), x)


def sent_back(
    op: Emit, grad: Tensor, sources: Sequence[Tensor], move: Callable[..., Tensor]
) -> list[Tensor]:
    """The gradients of an op that only copies elements of `sources`, or gives zeros.

    `move` is the op. Run on the elements' numbers, it says where each one of its result came from.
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


def copies_first(name: str) -> Rule:
    """The rule of an op that only copies elements of its first input, or gives zeros."""

    def rule(op: Emit, grad: Tensor, x: Tensor, *others: Tensor, **arguments: Any) -> Any:
        return sent_back(op, grad, [x], lambda ids: op(name, ids, *others, **arguments))

    return rule


def require_upstream(grad: Spec, forward: Shape, name: str = "grad") -> Shape:
    """For the shape function of a `_bp` op. Gives all that is known of the shape."""
    return shapes.merge(f"the shapes of the forward result and of {name}", forward, grad.shape)


def summed_to(grad: Array, shape: tuple[int, ...]) -> Any:
    """For the body of a `_bp` op: `grad` summed over the axes along which `shape` was broadcast."""
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != grad.shape[axis])
    return (grad.sum(axes, dtype=grad.dtype, keepdims=True) if axes else grad).reshape(shape)
