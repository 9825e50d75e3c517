"""The values on a command line: literals, and the names of array files."""

import ast
import math
import os
import reprlib
import warnings
from pathlib import Path
from typing import Any

from sdops.cli.array_files import read_arrays
from sdops.core.errors import InvalidValueError

_WORDS: dict[str, Any] = {
    "true": True, "false": False, "none": None, "nan": math.nan, "inf": math.inf,
    "infinity": math.inf,
}  # fmt: skip


class _ReadWords(ast.NodeTransformer):
    """Makes constants of true, nan and the like, and strings of other bare words."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))


def split_name(word: str) -> tuple[str | None, str]:
    """The two parts of NAME=VALUE. A bare value, or a file with "=" in its path, has no name."""
    if "=" not in word or os.path.exists(word):  # noqa: PTH110 (Path's raises on a long word)
        return None, word
    name, _, value = word.partition("=")
    return name, value


def read_literal(text: str) -> Any:
    """The value that `text` spells, or failing that the text itself. No code is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has views on "1in.npy".
            return ast.literal_eval(_ReadWords().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def read_data(text: str) -> Any:
    """A literal, the array in a .npy file, or a dict of the arrays in a .npz file."""
    literal = read_literal(text)
    if isinstance(literal, dict):
        raise InvalidValueError(f"expected numbers or a file, got {reprlib.repr(text)}")
    if not isinstance(literal, str):
        return literal
    if not (text.endswith((".npy", ".npz")) or os.path.exists(text)):  # noqa: PTH110
        raise InvalidValueError(f"{text!r} is neither a file nor a literal such as [[1,2],[3,4]]")
    return read_arrays(Path(text))


def read_input(text: str) -> Any:
    """The value of one input, which a .npz file gives if it holds just one array."""
    data = read_data(text)
    if not isinstance(data, dict):
        return data
    if len(data) != 1:
        raise InvalidValueError(f"expected one array, but {text!r} holds {list(data)}")
    return data.popitem()[1]


def add_once(values: dict[str, Any], name: str, value: Any) -> None:
    if name in values:
        raise InvalidValueError(f"{name!r} is given twice")
    values[name] = value
