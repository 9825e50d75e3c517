"""The text of `sdops/ops.pyi`, from which editors and type checkers learn the ops."""

import inspect
import keyword
import textwrap
from collections.abc import Iterable, Iterator

from sdops.core.schemas import Message
from sdops.registry.arguments import type_name
from sdops.registry.documentation import docstring, python_signature
from sdops.registry.numbered import NUMBERED

_HEAD = '''\
# tools/describe_ops.py writes this file.
"""Every shipped op as a function: `ops.lu(x)` is `execute("lu", x)`.

Results are typed as NumPy arrays. On a GPU they are CuPy's.
"""

from collections.abc import Iterable
from typing import Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sdops.models import Graph

class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...

_Input: TypeAlias = ArrayLike | _DLPack
_Array: TypeAlias = NDArray[Any]
_Int: TypeAlias = SupportsIndex
_Float: TypeAlias = SupportsFloat
_Bool: TypeAlias = bool | np.bool_

class _Options(TypedDict, total=False):
    out: _Array | tuple[_Array, ...] | None
    device: str | None
    i_args: Iterable[Any] | None
    t_args: Iterable[Any] | None
    b_args: Iterable[Any] | None
    d_args: Iterable[Any] | None
'''
_ARGUMENT_TYPES = {
    "INT": "_Int",
    "SEED": "_Int",
    "FLOAT": "_Float",
    "BOOL": "_Bool",
    "STRING": "str",
    "DTYPE": "DTypeLike | int",
    "INTS": "_Int | Iterable[_Int]",
    "FLOATS": "_Float | Iterable[_Float]",
    "GRAPH": "Graph",
    "GRAPHS": "Graph | Iterable[Graph]",
}


def _takes_only_arrays(op_def: Message) -> bool:
    return all(each.kind == each.ARRAY for each in op_def.inputs)


def _parameters(op_def: Message) -> list[str]:
    """Returns the text of each parameter of the op's function."""
    types = {x.name: "_Input" if x.kind == x.ARRAY else "Any" for x in op_def.inputs}
    for each in op_def.arguments:
        choices = f"Literal[{', '.join(map(repr, each.choices))}]"
        types[each.name] = choices if each.choices else _ARGUMENT_TYPES[type_name(each)]
    # An optional first input may be left out, which moves the others up.
    fixed = [x for x in op_def.inputs if not (x.variadic or x.keyword_only)]
    shifts = len(fixed) > 1 and fixed[0].optional > fixed[1].optional
    texts, is_keyword_only = [], False
    for each in python_signature(op_def).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not is_keyword_only:
            texts.append("*")
        is_keyword_only = each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        default = None if shifts and not is_keyword_only else each.default
        text = f"{'*' * (each.kind is each.VAR_POSITIONAL)}{each.name}: {types[each.name]}"
        if default is not inspect.Parameter.empty:
            shown = "..." if "inf" in repr(default) or "nan" in repr(default) else repr(default)
            text += f"{' | None' * (default is None)} = {shown}"
        texts.append(text)
    return [*texts, "**options: Unpack[_Options]"]


def _result(op_def: Message) -> str:
    """Returns the result's type, which is Any if it may be a list or depends on the call."""
    count = len(op_def.outputs)
    is_list = op_def.family == "lists" or not _takes_only_arrays(op_def)
    if is_list or any(each.variadic for each in op_def.outputs):
        return "Any"
    return "_Array" if count == 1 else f"tuple[{', '.join(['_Array'] * count) or '()'}]"


def _list_for_required(op_def: Message) -> str | None:
    """Returns the numbered list that frees a call from the op's signature, if there is one."""
    parameters = python_signature(op_def).parameters
    required = {name for name, x in parameters.items() if x.default is x.empty}
    for form in NUMBERED:
        if any(x.removeprefix("*") in required for x in getattr(op_def, form)):
            return form
    return "i_args" if op_def.translations else None


def _function(op_def: Message) -> Iterator[str]:
    name, form = op_def.name, _list_for_required(op_def)
    doc = docstring(op_def).replace("\\", "\\\\")
    if form:
        yield "@overload"
    yield f"def {name}({', '.join(_parameters(op_def))}) -> {_result(op_def)}:"
    yield textwrap.indent(f'"""{doc}\n"""', "    ")
    if form:
        yield "@overload"
        yield f"def {name}(*inputs: Any, {form}: Iterable[Any], **arguments: Any) -> Any: ..."
    yield from (f"{x} = {name}" for x in op_def.synonyms if not keyword.iskeyword(x))


def stub(op_defs: Iterable[Message]) -> str:
    return "\n".join([_HEAD, *("\n".join([*_function(each), ""]) for each in op_defs)])
