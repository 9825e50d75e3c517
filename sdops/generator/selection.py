"""Choosing and reordering the members of a sequence."""

import copy
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdops.core import gpu
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import FLOAT64, INT64
from sdops.core.errors import (
    InvalidTypeError,
    InvalidValueError,
    UnsupportedError,
    shown,
    user_errors,
)
from sdops.core.limits import require_array_limit
from sdops.generator.arguments import Size, as_axis, as_flag, as_host_array, require
from sdops.generator.calls import Call
from sdops.registry.calls import execute
from sdops.registry.names import shipped_key

_KERNELS = "sdops.helpers.cpu.random.choice"
# Dividing by `p` times this keeps the arrival time of every member with p > 0 finite.
_RATE_SCALE = 2.0**128


def _as_array(values: Any) -> Any:
    """Returns a CuPy array unchanged, and anything else as a NumPy array of any dtype."""
    if type(values) is np.ndarray or gpu.is_on_gpu(values):
        return values
    with user_errors():
        return np.asarray(values)


def _order(call: Call, population: int, count: int) -> Any:
    """Returns the first `count` of the numbers below `population`, after a Fisher-Yates shuffle."""
    require_array_limit((count,), INT64)
    if call.device == "cpu" or not count:
        kernels = lazy_import(_KERNELS)
        return call.place(kernels.start_of_permutation(population, count, call.seed, call.offset))
    xp = gpu.load_cupy()
    steps = xp.arange(count, dtype=INT64)
    return _swap_in_parallel(xp, call.run("random_integers", (), steps, population - 1))


def _swap_in_parallel(xp: Any, targets: Any) -> Any:
    """Returns what each step i of a shuffle takes when it swaps positions i and `targets[i]`.

    A step takes the target's own number, unless an earlier step had the same target. Then it takes
    what the latest such step put there, which had reached that step's position in the same way.
    """
    steps, order = xp.arange(len(targets)), targets.argsort(kind="stable")
    ordered = targets[order]
    latest = ordered.searchsorted(steps, "right") - 1
    origins = xp.where(ordered[latest] == steps, order[latest], steps)
    while ((earlier := origins[origins]) != origins).any():
        origins = earlier
    taken = targets.copy()
    taken[order[1:]] = xp.where(ordered[1:] == ordered[:-1], origins[order[:-1]], ordered[1:])
    return taken


def _beside(array: Any, indices: Any) -> Any:
    """Returns the indices on the array's device."""
    return gpu.to_gpu(indices) if gpu.is_on_gpu(array) else gpu.to_host(indices)


def _is_vector_of_words(array: Any) -> bool:
    """True for a vector on the host whose members the kernel can swap as unsigned integers."""
    is_plain = type(array) is np.ndarray and array.ndim == 1 and not array.dtype.hasobject
    return is_plain and array.itemsize in (1, 2, 4, 8)


def _shuffle_words(call: Call, vector: Array) -> Array:
    """Shuffles a contiguous vector of words in place, and returns it."""
    words = vector.view(f"u{vector.itemsize}")
    lazy_import(_KERNELS).shuffle_in_place(words, call.seed, call.offset)
    return vector


def _reordered(call: Call, array: Any, axis: int) -> Any:
    """Returns a copy of an array, on the same device, with one axis in a random order."""
    if not array.size:
        return array.copy()
    if _is_vector_of_words(array):
        return _shuffle_words(call, array.copy())
    call = call._replace(device="cuda" if gpu.is_on_gpu(array) else "cpu")
    return array.take(_order(call, array.shape[axis], array.shape[axis]), axis=axis)


def permutation(call: Call, size: None, x: Any, axis: Any) -> Any:
    if isinstance(x, int | np.integer):
        if x >= 2**63:
            raise InvalidValueError(f"x must be below 2^63, got {shown(x)}")
        count = max(int(x), 0)
        return _order(call, count, count)
    array = _as_array(x)
    return _reordered(call, call.place(array), as_axis(axis, array.ndim))


def shuffle(call: Call, size: None, x: Any, axis: Any) -> None:
    with user_errors():
        count = len(x)
    if isinstance(x, np.ndarray) or gpu.is_on_gpu(x):
        if isinstance(x, np.ndarray) and not x.flags.writeable:
            raise InvalidValueError("x is read-only")
        axis = as_axis(axis, x.ndim)
        if _is_vector_of_words(x) and x.flags.c_contiguous and not x.ctypes.data % x.itemsize:
            _shuffle_words(call, x)
        else:
            x[...] = _reordered(call, x, axis)
        return
    if as_flag(axis):
        raise UnsupportedError(f"only an array has an axis {shown(axis)}, not a {type(x).__name__}")
    if count < 2:
        return
    order = _order(call.on_host(), count, count).tolist()
    with user_errors():
        # The rows of another library's array are views, which the assignments would overwrite.
        source = copy.deepcopy(x) if hasattr(x, "shape") and not isinstance(x, Sequence) else x
        for at, member in enumerate([source[each] for each in order]):
            x[at] = member


def _probabilities(p: Any, population: int) -> Any:
    """Checks `p`, and returns it as a float64 array on the host."""
    dtype = getattr(p, "dtype", None)
    precision = dtype if isinstance(dtype, np.dtype) and dtype.kind == "f" else FLOAT64
    p = as_host_array("p", p)
    if p.ndim == 0:
        raise InvalidTypeError(f"p must be a sequence, got {p}")
    if p.shape != (population,):
        raise InvalidValueError(f"p must have shape ({population},), got {p.shape}")
    if not p.min(initial=0) >= 0:
        require("p", p, ~(p >= 0), "at least 0")
    total = p.sum()
    if abs(total - 1) > math.sqrt(max(np.finfo(precision).eps, 2**-52)):
        raise InvalidValueError(f"p must sum to 1, got {total}")
    return p


def _weighted(call: Call, population: int, count: int, replace: Any, p: Any) -> Any:
    """Returns `count` numbers below `population`, drawn on the host with probabilities `p`."""
    p = _probabilities(p, population)
    if replace:
        points = call.run("randomuniform", (count,), dtype=FLOAT64)
        return lazy_import(_KERNELS).invert_running_sums(p, points)
    # The members arrive after exponential times with rates p, and the first to arrive are taken.
    times = call.run("random_exponential", (population,), dtype=FLOAT64)
    times /= p * _RATE_SCALE
    np.abs(times, out=times)  # A probability may be -0.0.
    # Unless a few members have most of the probability, about one arrives in each unit of time.
    early = np.flatnonzero(times <= (1.25 * count + 30) / _RATE_SCALE)
    if len(early) < count:
        if (possible := np.count_nonzero(p)) < count:
            raise InvalidValueError(f"cannot take {count} of the {possible} members with p > 0")
        early = np.flatnonzero(times <= np.partition(times, count - 1)[count - 1])
    return early[execute(shipped_key("argsort"), times[early])[:count]]


def _indices(call: Call, size: Size, population: int, replace: Any, p: Any) -> Any:
    """Returns the positions of the chosen members, as a Python int if there is no `size`."""
    count, replace = math.prod(size or ()), as_flag(replace)
    if population <= 0 and count:
        raise InvalidValueError(f"a must be positive or have members, got {shown(population)}")
    if population > 2**63:
        raise InvalidValueError(f"a must be at most 2^63, got {shown(population)}")
    if not replace and count > population:
        raise InvalidValueError(f"cannot take {count} of {population} without replacement")
    require_array_limit((count,), INT64)
    if p is not None:
        indices = _weighted(call.on_host(), population, count, replace, p)
    elif replace or count <= 1:
        return call.sample("random_integers", size, {"low": 0, "high": max(population - 1, 0)})
    else:
        indices = _order(call, population, count)
    return indices.item() if size is None else call.place(indices.reshape(size))


def choice(call: Call, size: Size, a: Any, replace: Any, p: Any, axis: Any) -> Any:
    if type(a) is int:
        return _indices(call, size, a, replace, p)
    members = _as_array(a)
    if members.ndim == 0:
        try:
            population = operator.index(members.item())
        except TypeError:
            raise InvalidValueError(f"a must be a sequence or an integer, got {shown(a)}") from None
        return _indices(call, size, population, replace, p)
    axis = as_axis(axis, members.ndim)
    indices = _indices(call, size, members.shape[axis], replace, p)
    if size is None and members.ndim == 1:
        return members[indices].get()[()] if gpu.is_on_gpu(members) else members[indices]
    members, flat = call.place(members), np.array([indices]) if size is None else indices.ravel()
    shape = (*members.shape[:axis], *(size or ()), *members.shape[axis + 1 :])
    require_array_limit(shape, members.dtype)
    return members.take(_beside(members, flat), axis=axis).reshape(shape)
