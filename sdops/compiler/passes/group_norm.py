"""A pass that lets a group or instance norm work on an image in whatever layout it has.

Exporters reshape [batch, channels, ...] to [batch, groups, rest], normalise, and reshape back. If
the channels are last in memory, both reshapes copy. Splitting the channels into groups never does.
"""

from collections.abc import Iterator
from typing import Any

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.passes.patterns import op_of
from sdops.core.sizes import all_same, is_symbolic, same
from sdops.registry.traits import Trait


def _before_reshapes(tensor: Tensor) -> Iterator[Tensor]:
    """Yields the tensor, and then each earlier one that it is a reshape of."""
    yield tensor
    while tensor.producer is not None and op_of(tensor) == "reshape":
        tensor = tensor.producer.inputs[0]
        yield tensor


def _reshaped(ir: IRGraph, x: Tensor, shape: Any) -> Tensor:
    return x if all_same(x.shape, shape) else ir("reshape", x, list(shape))


def _normalized_groups(ir: IRGraph, y: Tensor) -> Tensor | None:
    """If y is a group norm, returns it as [batch, groups, channels of a group, ...].

    If each group is one channel, there is no axis for the channels of a group.
    """
    *_, normalized = _before_reshapes(y)
    norm = normalized.producer
    if norm is None or op_of(normalized) != "layer_norm" or len(y.shape) < 3:
        return None
    rows, *affine = norm.inputs
    x = next((each for each in _before_reshapes(rows) if each.is_like(y)), None)
    if x is None or len(rows.shape) != 3 or list(norm.arguments["axes"]) not in ([-1], [2]):
        return None
    (batch, channels, *spatial), groups = x.shape, rows.shape[1]
    if is_symbolic(channels) or is_symbolic(groups) or 0 in x.shape or channels % groups:
        return None
    varies_in_a_group = any(each and each.shape and not same(each.shape[-1], 1) for each in affine)
    if varies_in_a_group or not same(batch, rows.shape[0]):
        return None
    inner = spatial if channels == groups else [channels // groups, *spatial]
    affine = [
        each and _reshaped(ir, each, (*each.shape[:-1], *[1] * len(inner))) for each in affine
    ]
    arguments = norm.arguments | {"axes": tuple(range(2, 2 + len(inner)))}
    grouped: Tensor = ir(
        "layer_norm", _reshaped(ir, x, (batch, groups, *inner)), *affine, **arguments
    )
    return grouped


def _applied_to_groups(
    ir: IRGraph, operation: Operation, grouped: dict[Tensor, Tensor]
) -> Tensor | None:
    """Returns an elementwise operation on a group norm's result, with its channels in groups.

    It can then be the norm's epilogue. It is left alone if it might be another kernel's instead.
    """
    op, inputs, y = operation.op, operation.inputs, operation.outputs[0]
    if op.value_check or not all(inputs) or len(operation.call.present()) != len(inputs):
        return None
    first = next(each for each in inputs if each in grouped)
    shape, rank = grouped[first].shape, len(y.shape)

    def fits(x: Tensor) -> bool:
        if x in grouped:
            return all_same(grouped[x].shape, shape)
        return len(x.shape) <= rank and not (x.producer and all_same(x.shape, y.shape))

    def split(x: Tensor) -> Tensor:
        if x in grouped or len(x.shape) < rank - 1:
            return grouped.get(x, x)
        at = len(x.shape) - rank + 1
        channels = (1, 1) if x.shape[at] == 1 else shape[1:3]
        return _reshaped(ir, x, (*x.shape[:at], *channels, *x.shape[at + 1 :]))

    if not (all_same(first.shape, y.shape) and all(map(fits, inputs))):
        return None
    return ir.add(op, operation.call.map(split))[0]


def unflatten_group_norm(ir: IRGraph) -> None:
    """Rewrites a layer norm between two reshapes as one over the image's own axes."""
    # Maps each image that is a reshape of an array with its channels in groups to that array.
    grouped: dict[Tensor, Tensor] = {}

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        if not (operation.can_rewrite and operation.is_pure and len(operation.outputs) == 1):
            return None
        (y,), found = operation.outputs, None
        if operation.op.name == "reshape":
            found = _normalized_groups(ir, y)
        elif Trait.ELEMENTWISE in operation.op.traits and grouped.keys() & operation.inputs:
            found = _applied_to_groups(ir, operation, grouped)
        if found is None:
            return None
        image = _reshaped(ir, found, y.shape)
        if image is not found:
            grouped[image] = found
        return image

    if any(each.op.name == "layer_norm" for each in ir.operations):
        ir.rewrite(rule)
