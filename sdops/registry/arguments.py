"""Checking an argument's value against its declared type."""

import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.errors import InvalidTypeError, InvalidValueError, as_user_error, shown, user_errors
from sdops.core.schemas import Message
from sdops.core.subgraph import Subgraph

NUMBERED = ("i_args", "t_args", "b_args", "d_args")
_PLAIN = (list, tuple)


def _mistyped(expected: str, value: Any) -> InvalidTypeError:
    return InvalidTypeError(f"expected {expected}, got {shown(value)}")


def _integer(value: Any, limit: int = 2**63) -> int:
    if isinstance(value, bool):
        raise _mistyped("an integer", value)
    try:
        integer = operator.index(value)
    except TypeError:
        raise _mistyped("an integer", value) from None
    except Exception as error:  # From the value's own `__index__`.
        raise as_user_error(error) from error
    if not -(2**63) <= integer < limit:
        raise InvalidValueError(f"{shown(integer)} does not fit 64 bits")
    return integer


def as_seed(value: Any) -> int:
    return seeds.as_signed(_integer(value, limit=2**64))


def _float(value: Any) -> float:
    if type(value) is float:
        return value
    if isinstance(value, np.generic | np.ndarray):
        real = value.shape == () and dtypes.name_of(value.dtype) in dtypes.REALS
    else:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real:
        raise _mistyped("a number", value)
    with user_errors():
        try:
            return float(value)
        except OverflowError:
            raise InvalidValueError(f"{shown(value)} does not fit float64") from None


def _bool(value: Any) -> bool:
    if type(value) is bool:
        return value
    with user_errors():
        if isinstance(value, list | tuple) or np.ndim(value) != 0 or value not in (0, 1):
            raise _mistyped("True or False", value)
        return bool(value)


def _dtype(value: Any) -> dtypes.DType | None:
    if isinstance(value, int | np.integer):
        return dtypes.from_code(_integer(value))
    return dtypes.as_dtype(value)


def _string(choices: tuple[str, ...]) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if not isinstance(value, str):
            raise _mistyped("a string", value)
        if choices and value not in choices:
            raise InvalidValueError(f"expected {' or '.join(map(repr, choices))}, got {value!r}")
        return str(value)

    return convert


def _items(value: Any) -> Iterator[Any]:
    """The items of a caller's iterable, or the value itself if it is not iterable."""
    with user_errors():
        yield from value if np.iterable(value) else [value]


def _several(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(map(convert, value if type(value) in _PLAIN else _items(value)))


def _graph(value: Any) -> Subgraph:
    graph = getattr(value, "_subgraph", value)
    if not isinstance(graph, Subgraph):
        raise _mistyped("a Graph", value)
    return graph


def _graphs(value: Any) -> tuple[Subgraph, ...]:
    graphs = _several(_graph)(value)
    if not graphs:
        raise _mistyped("one or more Graphs", value)
    return graphs


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "INT": _integer,
    "FLOAT": _float,
    "BOOL": _bool,
    "DTYPE": _dtype,
    "SEED": as_seed,
    "INTS": _several(_integer),
    "FLOATS": _several(_float),
    "GRAPH": _graph,
    "GRAPHS": _graphs,
}


def type_name(argument_def: Message) -> str:
    return str(argument_def.Type.Name(argument_def.type))


def converter(argument_def: Message) -> Callable[[Any], Any]:
    """The function that checks a value for this argument and gives it its one plain form."""
    kind = type_name(argument_def)
    return _string(tuple(argument_def.choices)) if kind == "STRING" else _CONVERTERS[kind]
