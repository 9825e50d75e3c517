"""The public functions that read and change the limits in `core.limits`."""

import math

import numpy as np

from sdops.core.errors import InvalidValueError, unknown_name
from sdops.core.limits import LIMITS
from sdops.registry.op import Revision


def get_limits() -> dict[str, int | None]:
    """Returns the limits on what a file or a call may ask for, by name. None means no limit."""
    values = {name: getattr(LIMITS, name) for name in LIMITS.NAMES}
    return {name: None if value == math.inf else value for name, value in values.items()}


def set_limits(**limits: int | None) -> None:
    """Changes some of the limits, for the whole process. None removes a limit.

    The limits are `array_bytes`, `file_bytes`, `inlined_nodes`, `list_length`, `loop_iterations`
    and `nesting`. An environment variable, such as SDOPS_MAX_ARRAY_BYTES, sets a limit's initial
    value.
    """
    for name, value in limits.items():
        if name not in LIMITS.NAMES:
            raise unknown_name("limit", name, LIMITS.NAMES)
        is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if value is not None and not (is_integer and value >= 0):
            raise InvalidValueError(f"{name} must be a count or None, got {value!r}")
    for name, value in limits.items():
        setattr(LIMITS, name, math.inf if value is None else int(value))
    # Invalidate cached plans and traces, which check sizes only when they are made.
    Revision.number += 1
