"""Pattern matching on the operations that produce a tensor.

A pattern takes one of five forms. A string is a name that matches any tensor, and must match the
same tensor wherever it appears. A number matches a scalar constant close to it. A tuple is an op's
name followed by patterns for its first inputs. A list holds alternatives. A function takes a tensor
and the bindings so far, and yields as `match` does.
"""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from sdops.compiler.ir import Tensor
from sdops.core import dtypes
from sdops.registry.traits import Trait

# The values that a match has bound to the pattern's names.
Bindings: TypeAlias = dict[str, Any]


def scalar(tensor: Tensor) -> float | None:
    """Returns the tensor's value if it is a float constant with one element, or else None."""
    value = tensor.spec.value if tensor.is_constant else None
    is_scalar = value is not None and value.size == 1 and dtypes.is_float(value.dtype)
    return float(value.item()) if value is not None and is_scalar else None


def op_of(tensor: Tensor) -> str | None:
    """Returns the canonical name of the op that produces the tensor, if a pass may rewrite it."""
    producer = tensor.producer
    if producer is None or producer.loop or not producer.can_rewrite:
        return None
    return producer.op.canonical_name


def match(pattern: Any, tensor: Tensor, bindings: Bindings) -> Iterator[Bindings]:
    """Yields the bindings for each way in which the tensor matches, extending `bindings`."""
    if isinstance(pattern, tuple):
        op, *wanted = pattern
        if tensor.producer is not None and op_of(tensor) == op:
            inputs = tensor.producer.inputs
            yield from _match_all(wanted, inputs, bindings)
            if Trait.COMMUTATIVE in tensor.producer.op.traits:
                yield from _match_all(wanted, inputs[::-1], bindings)
    elif isinstance(pattern, str):
        if bindings.get(pattern, tensor) is tensor:
            yield {**bindings, pattern: tensor}
    elif isinstance(pattern, list):
        for each in pattern:
            yield from match(each, tensor, bindings)
    elif callable(pattern):
        yield from pattern(tensor, bindings)
    elif is_close(scalar(tensor), pattern):
        yield bindings


def _match_all(
    patterns: list[Any], tensors: list[Tensor], bindings: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bindings
        return
    for each in match(patterns[0], tensors[0], bindings):
        yield from _match_all(patterns[1:], tensors[1:], each)


def is_close(number: float | None, wanted: float) -> bool:
    """True if the number equals `wanted` to within float32 rounding."""
    return number is not None and math.isclose(number, wanted, rel_tol=2e-7)


def reduced(op: str, inner: Any) -> Any:
    """Returns a pattern for a reduction of `inner` that keeps its dimensions.

    All the reductions in one match must have the same axes, which are bound to "axes".
    """

    def pattern(tensor: Tensor, bindings: Bindings) -> Iterator[Bindings]:
        operation = tensor.producer
        if operation is not None and op_of(tensor) == op and operation.arguments["keep_dims"]:
            x, given = operation.inputs
            rank = len(x.shape)
            listed = range(rank) if given is None else map(int, given.spec.value.flat)
            axes = sorted(axis % rank for axis in listed)
            if bindings.get("axes", axes) == axes:
                yield from match(inner, x, {**bindings, "axes": axes})

    return pattern


def scalings(tensor: Tensor, factor: float = 1, depth: int = 3) -> Iterator[tuple[float, Tensor]]:
    """Yields each `(factor, base)` for which the tensor is `factor * base`.

    The first pair has the tensor itself as its base. Each later pair looks through one more
    negation, or multiplication or division by a scalar constant, up to `depth` of them.
    """
    yield factor, tensor
    op = op_of(tensor)
    if depth and tensor.producer is not None and op in ("negative", "multiply", "divide"):
        x, *other = tensor.producer.inputs
        if op == "multiply" and scalar(x) is not None:
            x, other = other[0], [x]
        number = scalar(other[0]) if other else -1
        if number:
            yield from scalings(
                x, factor / number if op == "divide" else factor * number, depth - 1
            )


def times(number: float | str, inner: Any) -> Any:
    """Returns a pattern for `inner` times a constant.

    If `number` is a name, any constant matches, and is multiplied into that name's binding.
    """

    def pattern(tensor: Tensor, bindings: Bindings) -> Iterator[Bindings]:
        for factor, base in scalings(tensor):
            if isinstance(number, str):
                yield from match(
                    inner, base, {**bindings, number: bindings.get(number, 1) * factor}
                )
            elif is_close(factor, number):
                yield from match(inner, base, bindings)

    return pattern
