"""Conversion of a shape function's Python signature to an OpDef message."""

import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import InvalidTypeError, raise_within, user_errors
from sdops.core.schemas import Message, message_class
from sdops.core.spec import ListSpec, Spec
from sdops.core.subgraph import Subgraph
from sdops.core.values import write_value
from sdops.registry.annotations import SEED_MARK, Input
from sdops.registry.arguments import converter
from sdops.registry.numbered import NUMBERED, UNUSED

# Parameter names that `execute`, GraphBuilder or helpers already use as keywords.
_RESERVED = {"out", "device", "name", "stream", "after", "xp", "result", *NUMBERED}
_ARGUMENT_TYPES: dict[Any, str] = {
    int: "INT",
    float: "FLOAT",
    bool: "BOOL",
    str: "STRING",
    np.dtype: "DTYPE",
    dtypes.DType: "DTYPE",
    tuple[int, ...]: "INTS",
    tuple[float, ...]: "FLOATS",
    Subgraph: "GRAPH",
    tuple[Subgraph, ...]: "GRAPHS",
}


def read_signature(
    shape_function: Callable[..., Any], outputs: tuple[str, ...], **fields: Any
) -> Message:
    """Returns an OpDef with these fields, and the inputs and arguments that the function takes."""
    with user_errors():
        op_def = message_class("OpDef")(**fields)
        hints = typing.get_type_hints(shape_function, include_extras=True)
        parameters = inspect.signature(shape_function).parameters
    for parameter in parameters.values():
        try:
            _add_parameter(op_def, parameter, hints.get(parameter.name))
        except Exception as error:
            raise_within(f"parameter {parameter.name!r}", error)
    variadic = typing.get_origin(hints.get("return")) is list
    for name in outputs:
        with user_errors():
            op_def.outputs.add(name=name, variadic=variadic)

    names = {each.name for each in (*op_def.inputs, *op_def.arguments)}
    for form in NUMBERED:
        for name in getattr(op_def, form):
            if name.removeprefix("*") not in names and name != UNUSED:
                raise InvalidTypeError(f"{form} names {name!r}, which is not a parameter")
    if op_def.random and "seed" not in names:
        raise InvalidTypeError("a random op needs the argument `seed: int | None = None`")
    return op_def


def _add_parameter(op_def: Message, parameter: inspect.Parameter, hint: Any) -> None:
    """Adds a parameter to the OpDef, as an input or an argument according to its annotation."""
    if parameter.name in _RESERVED:
        raise InvalidTypeError("the name is reserved")
    if parameter.kind is parameter.VAR_KEYWORD:
        raise InvalidTypeError("every argument must be named")
    if (rules := input_rules(parameter, hint)) is not None:
        _add_input(op_def, parameter, rules)
    elif parameter.kind is parameter.KEYWORD_ONLY:
        _add_argument(op_def, parameter, *_unwrap(hint))
    else:
        raise InvalidTypeError("an input is annotated as Spec; arguments come after `*`")


def input_rules(parameter: inspect.Parameter, hint: Any) -> Input | None:
    """Returns the rules for a parameter that is an input, or None for any other."""
    base, marks = _unwrap(hint)
    rules = next((mark for mark in marks if isinstance(mark, Input)), None)
    # A composite op's inputs are tensors, which have no static type.
    is_untyped_input = base in (None, Any) and (
        rules or parameter.kind is not parameter.KEYWORD_ONLY
    )
    return (rules or Input()) if base in (Spec, ListSpec) or is_untyped_input else None


def _unwrap(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """Returns the type inside any `Annotated` and `| None`, and the `Annotated` metadata."""
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        base, marks = _unwrap(members[0])
        return base, (*members[1:], *marks)
    if origin in (typing.Union, types.UnionType) and len(members) == 2 and type(None) in members:
        return _unwrap(next(member for member in members if member is not type(None)))
    return hint, ()


def _add_input(op_def: Message, parameter: inspect.Parameter, rules: Input) -> None:
    if parameter.default not in (parameter.empty, None):
        raise InvalidTypeError("an optional input defaults to None")
    if isinstance(rules.dtypes, str):
        raise InvalidTypeError(f"Input takes a tuple of dtype names: ({rules.dtypes!r},)")
    for name in rules.dtypes:
        if name not in dtypes.SUPPORTED:
            raise InvalidTypeError(f"{name!r} is not the name of a dtype")
    op_def.inputs.add(
        name=parameter.name,
        dtypes=rules.dtypes,
        group=rules.group,
        optional=rules.optional or parameter.default is None,
        variadic=parameter.kind is parameter.VAR_POSITIONAL,
        keyword_only=parameter.kind is parameter.KEYWORD_ONLY,
        by_value=rules.by_value,
        loose=rules.loose,
        alone=rules.alone.upper(),
        kind=rules.kind.upper(),
    )


def _add_argument(
    op_def: Message, parameter: inspect.Parameter, base: Any, marks: tuple[Any, ...]
) -> None:
    choices = typing.get_args(base) if typing.get_origin(base) is Literal else ()
    kind = "STRING" if choices else "SEED" if SEED_MARK in marks else _ARGUMENT_TYPES.get(base)
    if kind is None:
        raise InvalidTypeError(
            "annotate an argument as int, float, bool, str, Literal, np.dtype, "
            "tuple[int, ...] or tuple[float, ...]"
        )
    argument = op_def.arguments.add(name=parameter.name, type=kind, choices=choices)
    if parameter.default is not parameter.empty:
        default = parameter.default
        write_value(argument.default, None if default is None else converter(argument)(default))
