"""Parses the values on a command line, which are literals or the names of array files."""

import ast
import math
import os
import reprlib
import warnings
from pathlib import Path
from typing import Any

from sdops.cli.array_files import read_arrays
from sdops.core.errors import InvalidValueError

_NAMED_CONSTANTS: dict[str, Any] = {
    "true": True, "false": False, "none": None, "nan": math.nan, "inf": math.inf,
    "infinity": math.inf,
}  # fmt: skip


class _BareWordsToConstants(ast.NodeTransformer):
    """Replaces true, nan and the like with their values, and other bare words with strings."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_NAMED_CONSTANTS.get(node.id.lower(), node.id))


def split_name(word: str) -> tuple[str | None, str]:
    """Returns the name and value of NAME=VALUE.

    The name is None for a bare value, quoted text, and an existing file with "=" in its path.
    """
    is_literal = word.startswith(('"', "'", '["', "['", "[["))
    if "=" not in word or is_literal or os.path.exists(word):  # noqa: PTH110 (Path.exists raises if too long)
        return None, word
    name, _, value = word.partition("=")
    return name, value


def read_literal(text: str) -> Any:
    """Returns the value of the literal `text`, or `text` if it is not one. No code is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Parsing "1in.npy" gives a warning.
            return ast.literal_eval(
                _BareWordsToConstants().visit(ast.parse(text.strip(), mode="eval"))
            )
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def read_data(text: str) -> Any:
    """Returns a literal's value, a .npy file's array, or a dict of a .npz file's arrays."""
    literal = read_literal(text)
    if isinstance(literal, dict):
        raise InvalidValueError(f"expected numbers or a file, got {reprlib.repr(text)}")
    if not isinstance(literal, str):
        return literal
    if not (text.endswith((".npy", ".npz")) or os.path.exists(text)):  # noqa: PTH110
        raise InvalidValueError(f"{text!r} is neither a file nor a literal such as [[1,2],[3,4]]")
    return read_arrays(Path(text))


def read_input(text: str) -> Any:
    """Returns the value of one input, like `read_data`. A .npz file must hold exactly one array."""
    data = read_data(text)
    if not isinstance(data, dict):
        return data
    if len(data) != 1:
        raise InvalidValueError(f"expected one array, but {text!r} holds {list(data)}")
    return data.popitem()[1]


def add_once(values: dict[str, Any], name: str, value: Any) -> None:
    """Adds an entry to `values`, and raises if the name is already there."""
    if name in values:
        raise InvalidValueError(f"{name!r} is given twice")
    values[name] = value
