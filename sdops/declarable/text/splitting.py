"""Ops that split strings into pieces, and that make n-grams of the pieces."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.limits import require_array_limit
from sdops.core.spec import Spec
from sdops.declarable.segment.ragged import Splits, require_splits
from sdops.declarable.text._strings import (
    Text,
    as_ragged,
    characters,
    items,
    joined,
    one_string,
    pieces_specs,
    require_one_string,
)
from sdops.registry.catalog import declare

_BYTE = re.compile(b".", re.DOTALL)


@declare(outputs=("pieces", "splits"), data_dependent=True)
def ragged_split(
    x: Text,
    separator: Text | None = None,
    *,
    by: Literal["separator", "any_byte", "character"] = "separator",
    max_splits: int = -1,
    skip_empty: bool = False,
) -> tuple[Spec, Spec]:
    """The pieces of each string, as a ragged array with a row for each, in row-major order.

    By "separator", a string is cut wherever that occurs or, if it is empty or left out, at runs of
    ASCII whitespace. After `max_splits` pieces, unless that is negative, all the rest is the last
    piece, even if it is empty. By "any_byte", it is cut at each of the separator's bytes or, if
    there are none, into single bytes. By "character", it is cut into the characters of UTF-8.
    """
    require_one_string(separator=separator)
    if by != "separator" and max_splits >= 0:
        raise InvalidValueError(f"max_splits does not apply by {by!r}")
    return pieces_specs(x)


@ragged_split.body
def _ragged_split(
    x: Array, separator: Array | None, *, by: str, max_splits: int, skip_empty: bool
) -> Any:
    mark = one_string(separator)
    if by == "separator":
        rows = [_separated(text, mark, max_splits) for text in items(x)]
    else:
        split: Any = re.compile(b"[%s]" % re.escape(mark)).split if mark else _BYTE.findall
        split = characters if by == "character" else split
        rows = [split(text) if text else [] for text in items(x)]
    return as_ragged([list(filter(None, row)) for row in rows] if skip_empty else rows)


def _separated(text: bytes, separator: bytes, max_splits: int) -> list[bytes]:
    if separator or not max_splits:
        return text.split(separator or b" ", max_splits)
    pieces = text.split(None, max_splits)
    return [*pieces, b""] if len(pieces) == max_splits else pieces


def _split_at(x: Array, delimiter: Array) -> tuple[Array, Array]:
    """Returns the pieces and splits for libnd4j's ops, whose delimiter is never whitespace."""
    if not delimiter.item():
        raise InvalidValueError("delimiter must not be empty")
    return as_ragged([text.split(delimiter.item()) for text in items(x)])


@declare(data_dependent=True)
def split_string(x: Text, delimiter: Text) -> Spec:
    """A vector of the pieces between the occurrences of `delimiter`, for each string in turn.

    Empty pieces are kept. `ragged_split` also says which string each piece came from.
    """
    require_one_string(delimiter=delimiter)
    return Spec((None,), x.dtype)


@split_string.body
def _split_string(x: Array, delimiter: Array) -> Array:
    return _split_at(x, delimiter)[0]


@declare(outputs=("indices", "values"), data_dependent=True)
def compat_string_split(x: Text, delimiter: Text) -> tuple[Spec, Spec]:
    """The pieces that `split_string` gives, as a sparse array with one axis more than `x`.

    `indices` is a vector, in which the coordinates of each piece follow those of the one before.
    `compat_sparse_to_dense` takes it as it is.
    """
    require_one_string(delimiter=delimiter)
    return Spec((None,), dtypes.INT64), Spec((None,), x.dtype)


@compat_string_split.body
def _compat_string_split(x: Array, delimiter: Array) -> Any:
    values, splits = _split_at(x, delimiter)
    rows = np.repeat(np.arange(x.size), np.diff(splits))
    owners = np.unravel_index(rows, x.shape) if x.ndim else ()
    return np.stack([*owners, np.arange(len(rows)) - splits[rows]], 1).ravel(), values


@declare(outputs=("ngrams", "splits"), data_dependent=True)
def string_ngrams(
    tokens: Text,
    splits: Splits,
    separator: Text,
    left_pad: Text | None = None,
    right_pad: Text | None = None,
    *,
    widths: tuple[int, ...],
    pad_width: int = 0,
    keep_short: bool = False,
) -> tuple[Spec, Spec]:
    """The n-grams of each row of a ragged array, for each of the `widths` in turn.

    An n-gram is n neighbouring tokens joined by `separator`. Each row is first padded at both ends
    with `pad_width` pads, but with at most n - 1, which is also what -1 asks for. With
    `keep_short`, a row that has tokens but no n-gram gives all of them as one. An array with no
    tokens at all has no n-grams.
    """
    shapes.with_rank("tokens", tokens, 1)
    require_one_string(separator=separator, left_pad=left_pad, right_pad=right_pad)
    if min(widths, default=1) < 1:
        raise InvalidValueError(f"widths must be positive, got {list(widths)}")
    return Spec((None,), tokens.dtype), Spec(shapes.with_rank("splits", splits, 1), splits.dtype)


@string_ngrams.body
def _string_ngrams(
    tokens: Array,
    splits: Array,
    separator: Array,
    *pads: Array | None,
    widths: tuple[int, ...],
    pad_width: int,
    keep_short: bool,
) -> Any:
    require_splits(splits, len(tokens), np)
    left, right = ([one_string(each)] for each in pads)
    words, counts = strings.items_of(tokens), [0] * len(splits)

    def padded(row: list[bytes], count: int) -> list[bytes]:
        require_array_limit((2 * count,), tokens.dtype)
        return left * count + row + right * count

    def groups() -> Iterator[list[bytes]]:
        for at, (start, stop) in enumerate(itertools.pairwise(splits.tolist()), 1):
            row = words[start:stop]
            for n in widths:
                line = padded(row, n - 1 if pad_width < 0 else min(pad_width, n - 1))
                count = max(len(line) - n + 1, 0)
                require_array_limit((count, n), tokens.dtype)
                counts[at] += count
                yield from (line[first : first + n] for first in range(count))
            if keep_short and row and not counts[at]:
                counts[at] = 1
                yield padded(row, max(pad_width, 0))

    ngrams = joined(groups() if words else (), separator.item())
    return strings.from_items(ngrams), np.cumsum(counts, dtype=splits.dtype)
