"""Checks of input values that several op families share."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError


def require_all(xp: Any, name: str, values: Array, valid: Array, rule: str) -> None:
    """Raises InvalidValueError unless the boolean array `valid` is true everywhere.

    The message says that `name` must be `rule`, and gives the first invalid element of `values` and
    its position.
    """
    if valid.all():
        return
    position = tuple(int(index) for index in xp.unravel_index(xp.argmin(valid), valid.shape))
    where = f" at {name}{list(position)}" if position else ""
    raise InvalidValueError(f"{name} must be {rule}, got {values[position]!s}{where}")


def require_offset(offset: int) -> None:
    """Raises InvalidValueError if a random op's `offset` is negative."""
    if offset < 0:
        raise InvalidValueError(f"offset must not be negative, got {offset}")
