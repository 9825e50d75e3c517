"""The errors that a Generator raises where NumPy's are neither a ValueError nor a TypeError."""

import numpy as np

from sdops.core.errors import InvalidValueError


class RangeError(InvalidValueError, OverflowError):
    """A number is too large for its purpose."""


class AxisError(InvalidValueError, np.exceptions.AxisError):
    """An array has no such axis."""


class FactorisationError(InvalidValueError, np.linalg.LinAlgError):
    """A covariance matrix cannot be factorised."""
