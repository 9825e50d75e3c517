"""Deriving an op's backpropagation op, named with the suffix `_bp`, from its gradient rule."""

import inspect
import typing
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from sdops.core import dtypes, shapes
from sdops.core.errors import InvalidTypeError, UnsupportedError
from sdops.registry.annotations import Input
from sdops.registry.composite import composite
from sdops.registry.op import Op
from sdops.registry.rules import apply_rule, require_fitting
from sdops.registry.signature import input_rules
from sdops.registry.tracing import Tracer

_Parameter = inspect.Parameter


def derive_bp(forward: Op, *, synonyms: Sequence[str] = ()) -> Op:
    """Declare `NAME_bp`, a composite op that applies the gradient rule of the op `NAME`.

    The new op takes the forward op's required inputs, then the gradient of each output, and then
    the forward op's optional inputs and its arguments. It returns a gradient for each float input,
    except those whose contents the shape function reads (`by_value` inputs).
    """
    if not isinstance(forward, Op) or forward.gradient_rule is None:
        raise InvalidTypeError(f"derive_bp takes an op that has a gradient rule, got {forward!r}")
    hints = typing.get_type_hints(forward.shape_function, include_extras=True)
    if typing.get_origin(hints.pop("return", None)) is list:
        raise InvalidTypeError(f"{forward.name} has no fixed number of outputs")
    parameters = list(inspect.signature(forward.shape_function).parameters.values())
    # Each input, in the order of a bound call, and whether it gets a gradient.
    varies: dict[str, bool] = {}
    for each in parameters:
        if (rules := input_rules(each, hints.get(each.name))) is not None:
            floats = tuple(x for x in dtypes.FLOATS if x in (rules.dtypes or dtypes.ALL))
            varies[each.name] = bool(floats) and not rules.by_value
            if varies[each.name]:
                hints[each.name] = Annotated[Any, replace(rules, dtypes=floats)]

    grad_names = [f"{x}_grad" for x in forward.outputs] if forward.outputs[1:] else ["grad"]
    hints |= dict.fromkeys(grad_names, Annotated[Any, Input(dtypes.FLOATS)])
    # After `*arrays`, a gradient can only be given by name.
    by_name = any(each.kind is each.VAR_POSITIONAL for each in parameters)
    kind = _Parameter.KEYWORD_ONLY if by_name else _Parameter.POSITIONAL_OR_KEYWORD
    # The position in the signature at which the gradient parameters are inserted.
    at = sum(x.kind is not x.KEYWORD_ONLY and (by_name or x.default is x.empty) for x in parameters)

    def composition(op: Tracer, /, *inputs: Any, **named: Any) -> list[Any]:
        if by_name:
            grads = [named.pop(name) for name in grad_names]
        else:
            end = at + len(grad_names)
            grads, inputs = list(inputs[at:end]), inputs[:at] + inputs[end:]
        call = op.bind(forward, inputs, named)
        outputs = op.add(forward, call)
        for name, grad, output in zip(grad_names, grads, outputs, strict=True):
            shapes.merge(
                f"the shapes of the forward result and of {name}", output.shape, grad.shape
            )
        shares = apply_rule(op, forward, call, grads, outputs)
        found = []
        for position, (name, x) in enumerate(
            zip(forward.binder.names(call), call.values(), strict=True)
        ):
            if x is not None and varies[name]:
                share = shares[position] if position < len(shares) else None
                if share is NotImplemented:
                    raise UnsupportedError(f"there is no gradient rule for {name}")
                share = op("zeros_as", x) if share is None else share
                require_fitting(op, position, share, x.spec)
                found.append(share)
        return found

    differentiated = [each for each in parameters if varies.get(each.name)]
    names = [each.name for each in differentiated]
    outputs = [f"{name}_grad" for name in names]
    if any(x.default is None or x.kind is x.VAR_POSITIONAL for x in differentiated):
        outputs, hints["return"] = ["gradients"], list[Any]
    parameters[at:at] = [_Parameter(name, kind) for name in grad_names]
    first = _Parameter("_op", _Parameter.POSITIONAL_ONLY)
    composition.__dict__["__signature__"] = inspect.Signature([first, *parameters])
    composition.__annotations__ = hints
    # The module decides an op's family and whether it is built in, so use the forward op's module.
    composition.__module__ = forward.shape_function.__module__
    listed = " and ".join(f"`{name}`" for name in names)
    return composite(
        f"{forward.name}_bp",
        doc=f"The gradient of `{forward.name}` with respect to {listed}.",
        outputs=outputs,
        synonyms=synonyms,
        random=forward.random,
        **forward.numbered,
    )(composition)
