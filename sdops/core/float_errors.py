"""A cheap way to ignore floating-point errors, for code that runs on every call.

`np.errstate` costs more than adding two small arrays, because it builds NumPy's error state anew
each time. Here a state is built once, and a call only sets the context variable that holds it:

    token = ERROR_STATE.set(ignoring_all(ERROR_STATE.get()))
    try: ...
    finally: ERROR_STATE.reset(token)
"""

from contextvars import Context
from functools import lru_cache
from typing import Any

import numpy as np

# NumPy does not export the variable, but it is the only one that `seterr` sets.
_context = Context()
_context.run(np.seterr, all="ignore")
(ERROR_STATE,) = _context


@lru_cache(maxsize=8)
def ignoring_all(current: Any) -> Any:
    """Returns the current state with all errors ignored, and its other settings unchanged."""
    with np.errstate(all="ignore"):
        return ERROR_STATE.get()
