"""Passes that remove operations without changing any bit of the results."""

from typing import Any

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.core.sizes import all_same, is_symbolic
from sdops.core.windows import Window
from sdops.registry.traits import Trait


def passed_through(operation: Operation) -> Tensor | None:
    """Returns the one input of an identity, so that the builder's patterns can look through it."""
    op, inputs = operation.op, operation.inputs
    if op.name != "identity" or op.is_user_implemented or inputs[0].spec.kind == "unknown":
        return None
    tensor: Tensor = inputs[0]
    return tensor


def skip_identities(ir: IRGraph) -> None:
    """Removes the operations whose outputs equal their inputs."""

    def rule(ir: IRGraph, operation: Operation) -> list[Tensor] | None:
        op, inputs, outputs = operation.op, operation.inputs, operation.outputs
        if op.is_user_implemented:
            return None
        if Trait.IDENTITY in op.traits:
            # A graph may pass a tensor through only so that its producer's check runs. Pin such a
            # producer, which would otherwise be removed as unused.
            for producer in (each.producer for each in inputs if len(inputs) > 1):
                if producer is not None and (
                    producer.op.value_check or not producer.is_fully_inferred
                ):
                    producer.is_pinned = True
            is_known = all(each.spec.kind != "unknown" for each in (*inputs, *outputs))
            return inputs if is_known and len(inputs) == len(outputs) else None
        if not operation.is_fully_inferred:
            return None
        if op.name == "concat":  # The others are empty, as a decoder's first cache is.
            return next(([each] for each in inputs if each.is_like(outputs[0])), None)
        if Trait.NO_OP_IF_SAME_SPEC in op.traits:
            changes = not inputs[0].is_like(outputs[0])
        elif (
            op.name == "transpose"
            and inputs[1] is not None
            and not operation.arguments["conjugate"]
        ):
            changes = not all_same(inputs[1].spec.value.tolist(), range(len(inputs[0].shape)))
        else:
            changes = Trait.NO_OP_IN_INFERENCE not in op.traits or operation.arguments["training"]
        return None if changes else inputs[:1]

    ir.rewrite(rule)


def merge_duplicates(ir: IRGraph) -> None:
    """Merges pure operations with the same op, inputs and arguments."""
    seen: dict[Any, Operation] = {}

    def rule(ir: IRGraph, operation: Operation) -> list[Tensor] | None:
        inputs = operation.call.values()
        on_arrays = all(x is None or x.spec.kind == "array" for x in (*inputs, *operation.outputs))
        if not (operation.is_pure and operation.outputs and on_arrays):
            return None
        # Arguments are compared by their repr, since 0.0 equals -0.0.
        key = (
            operation.op,
            *inputs,
            (operation.arguments and repr(sorted(operation.arguments.items()))) or "",
        )
        first = seen.setdefault(key, operation)
        return None if first is operation else first.outputs

    ir.rewrite(rule)


def fold_padding(ir: IRGraph) -> None:
    """Merges a `pad` with zeros into the padding of the convolution that reads it."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        (x, weights, bias), arguments = operation.inputs, operation.arguments
        pad = x.producer
        if pad is None or pad.op.name != "pad" or not pad.can_rewrite:
            return None
        source, paddings, value, axes = pad.inputs
        is_zero = value is None or (value.value is not None and not value.value.any())
        if (
            axes
            or not (is_zero and paddings.is_constant)
            or any(map(is_symbolic, weights.shape))
            or pad.arguments["mode"] != "constant"
            or arguments["padding"] != "valid"
        ):
            return None
        widths = paddings.value.tolist()
        others = widths.pop(1 if arguments["channels_first"] else -1) + widths.pop(0)
        if any(others) or paddings.value.min() < 0:
            return None
        own = Window(weights.shape[:-2], (1,), (1,), "valid", arguments["pads"]).pads
        pads = [
            pair[side] + more[side]
            for pair, more in zip(own, widths, strict=True)
            for side in (0, 1)
        ]
        return ir(operation.op.name, source, weights, bias, **arguments | {"pads": pads})

    ir.rewrite(rule, ("conv", "depthwise_conv"))
