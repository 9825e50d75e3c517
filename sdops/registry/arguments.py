"""Validation and conversion of an op's arguments (its attributes, in ONNX's terms)."""

import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.errors import InvalidTypeError, InvalidValueError, as_user_error, shown, user_errors
from sdops.core.schemas import Message
from sdops.core.subgraph import Subgraph

_BUILTIN_SEQUENCES = (list, tuple)


def _type_error(expected: str, value: Any) -> InvalidTypeError:
    return InvalidTypeError(f"expected {expected}, got {shown(value)}")


def _integer(value: Any, limit: int = 2**63) -> int:
    """Returns the value as an int in [-2**63, limit). A bool is refused."""
    if type(value) is int and -(2**63) <= value < limit:
        return value
    if isinstance(value, bool):
        raise _type_error("an integer", value)
    try:
        integer = operator.index(value)
    except TypeError:
        raise _type_error("an integer", value) from None
    except Exception as error:  # From the value's own `__index__`.
        raise as_user_error(error) from error
    if not -(2**63) <= integer < limit:
        raise InvalidValueError(f"{shown(integer)} does not fit 64 bits")
    return integer


def as_seed(value: Any) -> int:
    """Returns a signed or unsigned 64-bit seed as a signed integer."""
    if type(value) is int and 0 <= value < 2**63:
        return value
    return seeds.as_signed(_integer(value, limit=2**64))


def _float(value: Any) -> float:
    """Returns a real scalar as a Python float. A bool is refused."""
    if type(value) is float:
        return value
    if isinstance(value, np.generic | np.ndarray):
        real = value.shape == () and dtypes.name_of(value.dtype) in dtypes.REALS
    else:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real:
        raise _type_error("a number", value)
    with user_errors():
        try:
            return float(value)
        except OverflowError:
            raise InvalidValueError(f"{shown(value)} does not fit float64") from None


def _bool(value: Any) -> bool:
    """Returns a scalar that equals 0 or 1 as a Python bool."""
    if type(value) is bool:
        return value
    with user_errors():
        if isinstance(value, list | tuple) or np.ndim(value) != 0 or value not in (0, 1):
            raise _type_error("True or False", value)
        return bool(value)


def _dtype(value: Any) -> dtypes.DType | None:
    """Returns the dtype for a name, type, dtype or libnd4j code. None means the op's default."""
    if isinstance(value, int | np.integer):
        return dtypes.from_code(_integer(value))
    return dtypes.as_dtype(value)


def _string(choices: tuple[str, ...]) -> Callable[[Any], str]:
    """Returns a converter that accepts one of `choices`, or any string if there are none."""

    def convert(value: Any) -> str:
        if not isinstance(value, str):
            raise _type_error("a string", value)
        if choices and value not in choices:
            raise InvalidValueError(f"expected {' or '.join(map(repr, choices))}, got {value!r}")
        return str(value)

    return convert


def _items(value: Any) -> Iterator[Any]:
    """Yields the items of a caller's iterable, or the value itself if it is not iterable."""
    with user_errors():
        yield from value if np.iterable(value) else [value]


def _tuple_of(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    """Returns a converter that applies `convert` to one value or several, and gives a tuple."""
    return lambda value: tuple(
        map(convert, value if type(value) in _BUILTIN_SEQUENCES else _items(value))
    )


def _graph(value: Any) -> Subgraph:
    """Returns the Subgraph that a Graph wraps, or a Subgraph unchanged."""
    graph = getattr(value, "_subgraph", value)
    if not isinstance(graph, Subgraph):
        raise _type_error("a Graph", value)
    return graph


def _graphs(value: Any) -> tuple[Subgraph, ...]:
    """Returns one or more Graphs as a tuple of Subgraphs."""
    graphs = _tuple_of(_graph)(value)
    if not graphs:
        raise _type_error("one or more Graphs", value)
    return graphs


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "INT": _integer,
    "FLOAT": _float,
    "BOOL": _bool,
    "DTYPE": _dtype,
    "SEED": as_seed,
    "INTS": _tuple_of(_integer),
    "FLOATS": _tuple_of(_float),
    "GRAPH": _graph,
    "GRAPHS": _graphs,
}
# What the values in each of libnd4j's numbered lists must be.
NUMBERED_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "i_args": lambda value: int(value) if isinstance(value, bool) else _integer(value),
    "t_args": _float,
    "b_args": _bool,
    "d_args": _dtype,
}


def type_name(argument_def: Message) -> str:
    """Returns the name of an argument's declared type, such as "INT" or "FLOATS"."""
    return str(argument_def.Type.Name(argument_def.type))


def converter(argument_def: Message) -> Callable[[Any], Any]:
    """Returns the function that validates a value for this argument and normalises its type."""
    kind = type_name(argument_def)
    return _string(tuple(argument_def.choices)) if kind == "STRING" else _CONVERTERS[kind]
