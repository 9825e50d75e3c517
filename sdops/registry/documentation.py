"""Python signatures and docstrings for ops, generated from their OpDefs."""

import inspect
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.schemas import Message
from sdops.core.values import read_value
from sdops.registry.arguments import type_name
from sdops.registry.numbered import NUMBERED

_Parameter = inspect.Parameter
_KINDS = {"ARRAY": "", "LIST": "a list, ", "VARIABLE": "a variable, ", "ANY": "any value, "}


def _default(argument_def: Message) -> Any:
    """Returns an argument's default for a signature, or `Parameter.empty` if it has none."""
    if not argument_def.HasField("default"):
        return _Parameter.empty
    value = read_value(argument_def.default)
    return value.name if isinstance(value, np.dtype) else value


def python_signature(op_def: Message) -> inspect.Signature:
    """Returns the op's Python signature: its inputs, then its arguments as keyword-only."""
    parameters: list[_Parameter] = []
    for each in op_def.inputs:
        # A Python signature cannot show an optional parameter ahead of a required one.
        later = op_def.inputs[len(parameters) :]
        precedes_required = any(
            not (one.optional or one.variadic or one.keyword_only) for one in later
        )
        kind: Any = _Parameter.POSITIONAL_OR_KEYWORD
        if each.variadic or each.keyword_only:
            kind = _Parameter.VAR_POSITIONAL if each.variadic else _Parameter.KEYWORD_ONLY
        has_default = (
            each.optional and not each.variadic and (each.keyword_only or not precedes_required)
        )
        default = None if has_default else _Parameter.empty
        parameters.append(_Parameter(each.name, kind, default=default))
    parameters += [
        _Parameter(each.name, _Parameter.KEYWORD_ONLY, default=_default(each))
        for each in op_def.arguments
    ]
    return inspect.Signature(parameters)


def details(op_def: Message) -> dict[str, str]:
    """Returns text for what a signature omits, such as dtypes and synonyms, keyed by heading."""
    inputs = [
        f"{each.name} ({_KINDS[each.Kind.Name(each.kind)]}"
        f"{dtypes.describe_set(tuple(each.dtypes)) or 'any dtype'})"
        for each in op_def.inputs
    ]
    arguments = [
        f"{each.name} ({' or '.join(map(repr, each.choices)) or type_name(each).lower()})"
        for each in op_def.arguments
    ]
    has_own_layout = all(each.names for each in op_def.translations)
    sections = {
        "Inputs": inputs,
        "Arguments": arguments,
        "Numbered": _layout(op_def) if has_own_layout else [],
        "Outputs": [("*" if each.variadic else "") + each.name for each in op_def.outputs],
        "Synonyms": op_def.synonyms,
    }
    found = {heading: ", ".join(items) for heading, items in sections.items() if items}
    for each in op_def.translations:
        heading = f"Numbered as {', '.join(each.names)}" if each.names else "Numbered"
        call = ", ".join([*each.inputs, *_layout(each)])
        found[heading] = " ".join([f"({call}).", *each.doc.split()])
    return found


def _layout(message: Message) -> list[str]:
    """Returns the text of each numbered list that an op or a translation takes."""
    return [f"{x}=[{', '.join(getattr(message, x))}]" for x in NUMBERED if getattr(message, x)]


def docstring(op_def: Message) -> str:
    """Returns the op's description, followed by a line for each of its `details`."""
    lines = [f"{heading}: {text}" for heading, text in details(op_def).items()]
    return "\n".join([op_def.doc, "", *lines])
