"""A factory for `_bp` (backpropagation) ops that have the same parameters as their forward op."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any

from sdops.core.dtypes import FLOATS
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor, require_grad_shape
from sdops.registry.annotations import Float, Input
from sdops.registry.catalog import declare
from sdops.registry.op import Op
from sdops.registry.traits import Trait


def declare_backward(
    forward: Op, doc: str, *, synonyms: Sequence[str] = (), any_float: bool = False
) -> Op:
    """Declares `NAME_bp`, the op that computes the gradient of `forward`'s first input, `x`.

    The new op takes `x`, `grad`, and then the forward op's other inputs and arguments. It also
    becomes the forward op's gradient rule. With `any_float`, `grad` need not have x's dtype. The
    caller must give the new op a body.
    """
    name = f"{forward.name}_bp"

    def shape_function(x: Spec, grad: Spec, *inputs: Spec | None, **arguments: Any) -> Spec:
        require_grad_shape(grad, forward.shape_function(x, *inputs, **arguments).shape)
        return Spec(x.shape, x.dtype)

    def rule(op: Emit, grad: Tensor, x: Tensor, *inputs: Tensor, **named: Any) -> list[Any]:
        """Returns the gradient of `x`. `NotImplemented` makes asking for any other an error."""
        others = len(forward.op_def.inputs) - 1
        return [op(name, x, grad, *inputs, **named), *[NotImplemented] * others]

    x, *rest = inspect.signature(forward.shape_function).parameters.values()
    shape_function.__dict__["__signature__"] = inspect.Signature([x, x.replace(name="grad"), *rest])
    upstream = Annotated[Spec, Input(FLOATS, group=None)] if any_float else Float
    hints = forward.shape_function.__annotations__
    shape_function.__annotations__ = {**hints, "x": Float, "grad": upstream}
    # An op's family is the module of its shape function.
    shape_function.__module__ = forward.shape_function.__module__
    forward.gradient(rule)
    backward = declare(name, doc=doc, synonyms=synonyms, **forward.numbered)(shape_function)
    backward.batching = forward.batching
    backward.traits |= forward.traits & Trait.ELEMENTWISE
    return backward
