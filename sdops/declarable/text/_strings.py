"""What the ops on strings share. Their bodies always run on the host, on NumPy's arrays."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.limits import require_array_limit, require_text_limit
from sdops.core.spec import Spec, format_shape
from sdops.registry.annotations import Input

Text: TypeAlias = Annotated[Spec, Input(dtypes.STRINGS)]

# A character of UTF-8 starts at every byte but those that continue one.
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)


def characters(text: bytes) -> list[bytes]:
    """Returns the characters of UTF-8 text. Invalid text is cut somewhere, and loses no byte."""
    return _CHARACTER.findall(text)


def character_count(text: bytes) -> int:
    return len(text) if text.isascii() else len(characters(text))


def next_character(text: bytes, position: int) -> int:
    """Returns where the character at `position` ends. At the end of the text, that is beyond it."""
    found = _CHARACTER.match(text, position)
    return found.end() if found else position + 1


def require_one_string(**inputs: Spec | None) -> None:
    """Raises unless each of these inputs is left out, or has one element."""
    for name, spec in inputs.items():
        if spec is not None and shapes.element_count(spec.shape) not in (1, None):
            raise InvalidValueError(
                f"{name} must be one string, got shape {format_shape(spec.shape)}"
            )


def one_string(x: Array | None) -> bytes:
    """Returns the string in an input of one element, or the empty string if it is left out."""
    return b"" if x is None else x.item()


def items(x: Array) -> list[bytes]:
    """Returns an array's strings, after checking that a copy of each would be within the limit.

    A tiled array can refer to one long string any number of times.
    """
    found = strings.items_of(x)
    require_text_limit(sum(map(len, found)))
    return found


def mapped(function: Callable[[bytes], Any], x: Array, dtype: Any = dtypes.STRING) -> Array:
    """Returns the array of the function's result for each string."""
    return np.fromiter(map(function, items(x)), dtype, x.size).reshape(x.shape)


def joined(groups: Iterable[Sequence[bytes]], separator: bytes) -> list[bytes]:
    """Returns each group of strings as one, and raises as soon as they exceed the limit."""
    results, size = [], 0
    for group in groups:
        size += sum(map(len, group)) + len(separator) * len(group)
        require_text_limit(size)
        results.append(separator.join(group))
    return results


def pieces_specs(x: Spec, dtype: Any = dtypes.STRING) -> tuple[Spec, Spec]:
    """Returns the Specs of the values and splits of a ragged array with a row for each string."""
    count = shapes.element_count(x.shape)
    return Spec((None,), dtype), Spec((None if count is None else count + 1,), dtypes.INT64)


def as_ragged(rows: Sequence[Sequence[Any]], dtype: Any = dtypes.STRING) -> tuple[Array, Array]:
    """Returns the values and the splits of the ragged array with these rows."""
    splits = np.array([0, *itertools.accumulate(map(len, rows))], dtypes.INT64)
    require_array_limit(splits[-1:], dtype)
    return np.fromiter(itertools.chain.from_iterable(rows), dtype, splits[-1]), splits
