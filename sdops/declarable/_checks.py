"""What the value checks of several families share."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError


def require_all(xp: Any, name: str, values: Array, valid: Array, rule: str) -> None:
    """Raise an error that gives the first of `values` that is not `valid`, and where it is."""
    if valid.all():
        return
    position = tuple(int(index) for index in xp.unravel_index(xp.argmin(valid), valid.shape))
    where = f" at {name}{list(position)}" if position else ""
    raise InvalidValueError(f"{name} must be {rule}, got {values[position]!s}{where}")


def require_offset(offset: int) -> None:
    if offset < 0:
        raise InvalidValueError(f"offset must not be negative, got {offset}")
