"""The distributions over integers, whose parameters a Generator checks as NumPy does."""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import INT64, DType
from sdops.core.errors import InvalidTypeError, InvalidValueError, shown, user_errors
from sdops.core.gpu import is_on_gpu
from sdops.generator.arguments import (
    Size,
    as_dtype,
    as_flag,
    as_integers,
    as_real,
    extremes,
    require,
)
from sdops.generator.calls import Call, broadcast_to, split_size
from sdops.generator.errors import RangeError

_RANGES = {"bool": (0, 1)} | {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max)) for name in dtypes.INTEGERS
}
_UINT8 = np.dtype(np.uint8)
# Up to this rate, the table that `random_poisson` builds for a scalar costs less than its call.
_CHEAP_TABLE_RATE = 1000


def _bound(name: str, bound: Any, less: int, dtype: DType, drawn: DType) -> Any:
    """Returns `bound - less`, in `drawn` if it is an array. Raises if it does not fit `dtype`."""
    lowest, highest = _RANGES[dtypes.name_of(dtype)]
    for each in extremes(bound) if type(bound) is int or bound.size else ():
        if each - less > highest or each < lowest:
            raise InvalidValueError(f"{name} is out of bounds for {dtype}")
        if each - less < lowest:
            raise InvalidValueError("low must be below high")
    if type(bound) is int:
        return bound - less
    if bound.dtype == object:
        return (bound - less).astype(drawn)
    # A bound just above the dtype's range wraps around, and the subtraction wraps it back.
    return bound.astype(drawn) - less


def integers(call: Call, size: Size, low: Any, high: Any, dtype: Any, endpoint: Any) -> Any:
    wanted = INT64 if dtype is np.int64 else as_dtype(dtype, dtypes.BOOL + dtypes.INTEGERS)
    drawn, endpoint = _UINT8 if wanted.kind == "b" else wanted, as_flag(endpoint)
    if size is not None and 0 in size:  # NumPy does not look at the bounds of no draws.
        low, high, endpoint = 0, 0, True
    low, high = (0, low) if high is None else (low, high)
    low = _bound("low", as_integers("low", low), 0, wanted, drawn)
    high = _bound("high", as_integers("high", high), 0 if endpoint else 1, wanted, drawn)
    try:
        draws = call.sample("random_integers", size, {"low": low, "high": high}, dtype=drawn)
    except InvalidValueError as error:
        with user_errors():
            is_empty = not endpoint and np.any(low > high)
        raise InvalidValueError("low must be below high") if is_empty else error from None
    if type(draws) is int:
        return dtype(draws) if dtype is int or dtype is bool else wanted.type(draws)
    return draws if drawn is wanted else draws.view(wanted)


def poisson(call: Call, size: Size, lam: Any) -> Any:
    lam = as_real("lam", lam)
    try:
        if type(lam) is float and lam > _CHEAP_TABLE_RATE + math.prod(size or ()):
            # An array of rates needs no table, which so few draws would not repay.
            call = call.on_host() if size is None else call
            counts = call.run("random_poisson", size or (), [lam], dtype=INT64)
            return counts.item() if size is None else counts.reshape(size)
        return call.sample("random_poisson", size, {"rate": lam}, dtype=INT64)
    except InvalidValueError:
        require("lam", lam, (lam < 0) | (lam != lam), "at least 0")
        raise


def _as_trials(n: Any) -> Any:
    """Returns a number of trials as a Python int, or as an array of integers on any device."""
    if isinstance(n, np.ndarray) or is_on_gpu(n):
        if not np.can_cast(n.dtype, INT64):
            raise InvalidTypeError(f"n must be of a dtype that int64 can hold, got {n.dtype}")
        return n.astype(INT64, copy=False) if n.ndim else int(n)
    trials = as_integers("n", n)
    if type(trials) is int or trials.size:
        lowest, highest = extremes(trials)
        if lowest < -(2**63) or highest >= 2**63:
            raise RangeError(f"n must fit int64, got {shown(n)}")
    return trials if type(trials) is int else trials.astype(INT64)


def _require_trials_and_chances(n: Any, name: str, p: Any) -> None:
    require("n", n, n < 0, "at least 0")
    require(name, p, (p < 0) | (p > 1) | (p != p), "in [0, 1]")


def binomial(call: Call, size: Size, n: Any, p: Any) -> Any:
    n, p = _as_trials(n), as_real("p", p)
    try:
        return call.sample("random_binomial", size, {"count": n, "probability": p}, dtype=INT64)
    except InvalidValueError:
        _require_trials_and_chances(n, "p", p)
        raise


def negative_binomial(call: Call, size: Size, n: Any, p: Any) -> Any:
    n, p = as_real("n", n), as_real("p", p)
    parameters = {"successes": n, "probability": p}
    try:
        return call.sample("random_negative_binomial", size, parameters, dtype=INT64)
    except InvalidValueError:
        require("n", n, (n <= 0) | (n != n), "positive")
        require("p", p, (p <= 0) | (p > 1) | (p != p), "in (0, 1]")
        raise


def multinomial(call: Call, size: Size, n: Any, pvals: Any) -> Any:
    n, pvals = _as_trials(n), as_real("pvals", pvals)
    if type(pvals) is float or not pvals.shape[-1]:
        raise InvalidValueError(f"pvals must have categories on its last axis, got {shown(pvals)}")
    if size is not None:
        size, trailing = split_size(size, () if type(n) is int else n.shape, pvals.shape[:-1])
        if trailing is not None:
            n = broadcast_to(np.int64(n) if type(n) is int else n, trailing)
    try:
        return call.run("random_multinomial_counts", size or (), n, pvals)
    except InvalidValueError:
        _require_trials_and_chances(n, "pvals", pvals)
        raise
