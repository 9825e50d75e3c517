"""Functions that call an op's gradient rule and check its results."""

from collections.abc import Sequence
from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec
from sdops.registry.binding import Call
from sdops.registry.dispatch import unpack
from sdops.registry.op import Op
from sdops.registry.tracing import Tensor, Tracer


def carries_gradient(spec: Spec) -> bool:
    """True if a value with this Spec can have a gradient: a float or a complex number.

    No gradient rule takes complex numbers. They count here so that the missing rule is reported,
    instead of the gradient being taken for zero.
    """
    return dtypes.is_float(spec.dtype) or spec.dtype.kind == "c"


def missing_rule(op: Op, tensors: Sequence[Tensor | None]) -> str | None:
    """Returns a description of what lacks a gradient rule, or None if the op's rule applies."""
    if op.gradient_rule is None:
        return op.name
    if any(each is not None and each.dtype.kind == "c" for each in tensors):
        return f"{op.name} of complex numbers"
    return None


def apply_rule(
    tracer: Tracer, op: Op, call: Call, grads: Sequence[Tensor | None], outputs: Sequence[Tensor]
) -> list[Any]:
    """Returns the gradients of a call's inputs, given those of its outputs.

    Each is a tensor, None for zero, or NotImplemented. The list may be shorter than the inputs,
    and the missing gradients are zero too.
    """
    inputs, rule = call.values(), op.gradient_rule
    assert rule is not None
    grad, result = (x[0] if op.output_count == 1 else tuple(x) for x in (grads, outputs))
    extra = {"result": result} if "result" in rule.wants else {}
    with tracer.resolving_names_for(rule.function):
        with_grad = call._replace(inputs=[tracer, grad, *call.inputs])
        found = unpack(with_grad.apply(rule.function, **extra))
    if len(found) > len(inputs):
        raise InvalidValueError(f"the rule gave {len(found)} gradients for {len(inputs)} inputs")
    return found


def require_fitting(tracer: Tracer, position: int, share: Any, spec: Spec) -> None:
    """Raises unless `share`, a rule's gradient for an input, is a tensor that matches `spec`."""
    what = f"input {position} and the rule's gradient for it"
    if not isinstance(share, Tensor) or share._tracer is not tracer:
        raise InvalidTypeError(f"a rule gives tensors, None or NotImplemented, got {share!r}")
    if share.dtype != spec.dtype:
        raise InvalidTypeError(f"{what} must have one dtype, got {spec.dtype} and {share.dtype}")
    shapes.merge(f"the shapes of {what}", spec.shape, share.shape)
