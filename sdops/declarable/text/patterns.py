"""Ops that apply regular expressions, in RE2's syntax. RE2 never backtracks, so none can hang."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from sdops.core import shapes, strings
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.errors import InvalidValueError, shown
from sdops.core.limits import require_text_limit
from sdops.core.spec import Spec
from sdops.declarable.text._strings import (
    Text,
    as_ragged,
    character_count,
    items,
    mapped,
    next_character,
    pieces_specs,
    require_one_string,
)
from sdops.registry.catalog import declare

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)


@lru_cache(maxsize=128)
def _compiled(pattern: bytes, longest: bool = False) -> Any:
    re2 = lazy_import("re2")
    options = re2.Options()
    options.log_errors, options.longest_match = False, longest
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        (reason,) = error.args
        raise InvalidValueError(f"pattern {shown(pattern)} is invalid: {shown(reason)}") from None


@declare
def regex_full_match(x: Text, pattern: Text) -> Spec:
    """Whether the whole of each string matches the regular expression `pattern`."""
    require_one_string(pattern=pattern)
    return Spec(x.shape, "bool")


@regex_full_match.body
def _regex_full_match(x: Array, pattern: Array) -> Array:
    match = _compiled(pattern.item()).fullmatch
    return mapped(lambda text: match(text) is not None, x, bool)


@declare
def regex_replace(x: Text, pattern: Text, rewrite: Text, *, first_only: bool = False) -> Spec:
    r"""Each string with `rewrite` in place of each match of the regular expression `pattern`.

    In `rewrite`, `\1` to `\9` stand for the match's groups, `\0` for all of it and `\\` for a
    backslash. An empty match right after another match does not count.
    """
    require_one_string(pattern=pattern, rewrite=rewrite)
    return x


def _parsed_rewrite(rewrite: bytes, group_count: int) -> list[bytes | int]:
    """Returns the parts of a rewrite: literal text, and the numbers of groups."""
    parts: list[Any] = _ESCAPE.split(rewrite)
    for at in range(1, len(parts), 2):
        if parts[at].isdigit() and int(parts[at]) <= group_count:
            parts[at] = int(parts[at])
        elif parts[at] != b"\\":
            raise InvalidValueError(
                f"a backslash in rewrite {shown(rewrite)} must come before another, or before "
                f"the number of one of the pattern's {group_count} groups"
            )
    return [part for part in parts if part != b""]


def _matches(regex: Any, text: bytes) -> Iterator[tuple[Any, int, int]]:
    """Yields each match with its start and end, as RE2 finds them for a global replacement."""
    position, last_end = 0, -1
    while position <= len(text) and (match := regex.search(text, position)):
        start, end = match.span()
        if start == end == last_end:
            position = next_character(text, position)
        else:
            position = last_end = end
            yield match, start, end


@regex_replace.body
def _regex_replace(x: Array, pattern: Array, rewrite: Array, *, first_only: bool) -> Array:
    regex = _compiled(pattern.item())
    parts, added = _parsed_rewrite(rewrite.item(), regex.groups), 0

    def replaced(text: bytes) -> bytes:
        nonlocal added
        pieces, kept = [], 0
        for match, start, end in _matches(regex, text):
            pieces.append(text[kept:start])
            for part in parts:
                pieces.append(part if isinstance(part, bytes) else match[part] or b"")
                require_text_limit(added := added + len(pieces[-1]))
            kept = end
            if first_only:
                break
        return b"".join([*pieces, text[kept:]])

    return mapped(replaced, x)


@declare(outputs=("tokens", "splits"), data_dependent=True)
def regex_tokens(
    x: Text,
    patterns: Text,
    *,
    matching: Literal["tokens", "separators"] = "tokens",
    min_length: int = 1,
) -> tuple[Spec, Spec]:
    """The tokens of each string, as a ragged array with a row for each, in row-major order.

    The regular expressions in `patterns` match either the tokens or what lies between them, and
    take the longest match. Each pattern is applied to the tokens that the one before gave. A token
    of fewer than `min_length` characters is dropped. An empty separator takes the next character
    with it.
    """
    if patterns.rank:
        shapes.with_rank("patterns", patterns, 1)
    if min_length < 1:
        raise InvalidValueError(f"min_length must be positive, got {min_length}")
    return pieces_specs(x)


def _matched(regex: Any, text: bytes, min_length: int) -> Iterator[bytes]:
    position = 0
    while position < len(text) and (match := regex.search(text, position)):
        start, position = match.span()
        if character_count(token := text[start:position]) >= min_length:
            yield token
        else:
            position = next_character(text, start)


def _between(regex: Any, text: bytes, min_length: int) -> Iterator[bytes]:
    position = 0
    while position < len(text):
        match = regex.search(text, position)
        start, end = match.span() if match else (len(text), len(text))
        if character_count(token := text[position:start]) >= min_length:
            yield token
        position = end if end > start else next_character(text, start)


@regex_tokens.body
def _regex_tokens(x: Array, patterns: Array, *, matching: str, min_length: int) -> Any:
    find = _matched if matching == "tokens" else _between
    rows = [[text] for text in items(x)]
    for pattern in strings.items_of(patterns):
        regex = _compiled(pattern, longest=True)
        rows = [[token for text in row for token in find(regex, text, min_length)] for row in rows]
    return as_ragged(rows)
