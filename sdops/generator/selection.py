"""Choosing and reordering the members of a sequence."""

import copy
import math
import operator
from typing import Any

import numpy as np

from sdops.core import dtypes, gpu
from sdops.core.arrays import Array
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

# A sample without replacement of more than one member in this many is cut from a permutation.
_DENSE_SAMPLE = 4
# A guide table has at least this many cells for each member, so that few cells hold a boundary.
_CELLS_PER_MEMBER = 32
# Fewer draws than this do not repay a guide table or a sort.
_MANY_DRAWS = 4096


def _as_array(values: Any) -> Any:
    """Returns a CuPy array unchanged, and anything else as a NumPy array of any dtype."""
    if type(values) is np.ndarray or gpu.is_on_gpu(values):
        return values
    with user_errors():
        return np.asarray(values)


def _order(call: Call, count: int) -> Any:
    """Returns the numbers from 0 to `count - 1` in a random order."""
    require_array_limit((count,), INT64)
    xp = np if call.device == "cpu" else gpu.load_cupy()
    return call.run("random_shuffle", xp.arange(count, dtype=INT64))


def _beside(array: Any, indices: Any) -> Any:
    """Returns the indices on the array's device."""
    return gpu.to_gpu(indices) if gpu.is_on_gpu(array) else gpu.to_host(indices)


def _reordered(call: Call, array: Any, axis: int) -> Any:
    """Returns a copy of an array, on the same device, with one axis in a random order."""
    call = call._replace(device="cuda" if gpu.is_on_gpu(array) else "cpu")
    is_plain = type(array) is np.ndarray and type(array.dtype) in dtypes.BUILTIN_CLASSES
    if axis == 0 and is_plain and array.dtype.isnative:
        return call.run("random_shuffle", array)
    return array.take(_order(call, array.shape[axis]), axis=axis) if array.size else array.copy()


def permutation(call: Call, size: None, x: Any, axis: Any) -> Any:
    if isinstance(x, int | np.integer):
        if x >= 2**63:
            raise InvalidValueError(f"x must be below 2^63, got {shown(x)}")
        return _order(call, max(int(x), 0))
    array = _as_array(x)
    return _reordered(call, call.place(array), as_axis(axis, array.ndim))


def shuffle(call: Call, size: None, x: Any, axis: Any) -> None:
    with user_errors():
        count = len(x)
    if isinstance(x, np.ndarray) or gpu.is_on_gpu(x):
        if isinstance(x, np.ndarray) and not x.flags.writeable:
            raise InvalidValueError("x is read-only")
        x[...] = _reordered(call, x, as_axis(axis, x.ndim))
        return
    if as_flag(axis):
        raise UnsupportedError(f"only an array has an axis {shown(axis)}, not a {type(x).__name__}")
    order = _order(call.on_host(), count).tolist()
    with user_errors():
        # The rows of another library's array are views, which the assignments would overwrite.
        source = copy.deepcopy(x) if hasattr(x, "shape") else x
        for at, member in enumerate([source[each] for each in order]):
            x[at] = member


def _distinct(call: Call, population: int, count: int) -> Any:
    """Returns `count` different numbers below `population`, in a random order."""
    if count * _DENSE_SAMPLE > population:
        return _order(call, population)[:count].copy()
    # These are the first different numbers in the call's stream, however many each round draws.
    chosen, used = np.empty(0, INT64), 0
    while len(chosen) < count:
        more = (count - len(chosen)) * (population + count) // population + 1
        drawn = call.on_host(used).run("random_integers", (more,), 0, population - 1)
        chosen, used = _without_repeats(np.concatenate([chosen, drawn])), used + more
    return chosen[:count]


def _without_repeats(numbers: Array) -> Array:
    """Returns the first occurrence of each number, in their order."""
    bits = len(numbers).bit_length()
    if int(numbers.max()) << bits < 2**63:
        # A stable sort is many times slower than sorting the numbers with their positions attached.
        keys = numbers << bits | np.arange(len(numbers))
        keys.sort()
        ordered, order = keys >> bits, keys & 2**bits - 1
    else:
        ordered = numbers[order := numbers.argsort(kind="stable")]
    repeats = order[1:][ordered[1:] == ordered[:-1]]
    return np.delete(numbers, repeats) if len(repeats) else numbers


def _probabilities(p: Any, population: int) -> tuple[Array, Array]:
    """Checks `p`, and returns it with its running sums."""
    precision = p.dtype if getattr(getattr(p, "dtype", None), "kind", "") == "f" else FLOAT64
    p = as_host_array("p", p)
    if p.ndim == 0:
        raise InvalidTypeError(f"p must be a sequence, got {p}")
    if p.shape != (population,):
        raise InvalidValueError(f"p must have shape ({population},), got {p.shape}")
    if not p.min(initial=0) >= 0:
        require("p", p, ~(p >= 0), "at least 0")
    sums = p.cumsum()
    total = sums[-1] if population else 0
    if abs(total - 1) > math.sqrt(max(np.finfo(precision).eps, 2**-52)):
        raise InvalidValueError(f"p must sum to 1, got {total}")
    return p, sums


def _search(bounds: Array, points: Array) -> Any:
    """Returns how many of the rising `bounds` each of the `points`, in [0, 1), has reached."""
    cells = 1 << (len(bounds) * _CELLS_PER_MEMBER).bit_length()
    if len(points) < _MANY_DRAWS:
        return bounds.searchsorted(points, "right")
    found = np.empty(len(points), INT64)
    if len(points) < cells:  # In rising order, each search finds its path in the cache.
        order = points.argsort()
        found[order] = bounds.searchsorted(points[order], "right")
        return found
    edges = bounds.searchsorted(np.arange(cells + 1) / cells, "right")
    guide = np.where(edges[:-1] == edges[1:], edges[:-1], -1)
    np.multiply(points, cells, out=found, casting="unsafe")
    guide.take(found, out=found, mode="clip")
    unsettled = np.flatnonzero(found < 0)
    found[unsettled] = bounds.searchsorted(points[unsettled], "right")
    return found


def _weighted(call: Call, population: int, count: int, replace: Any, p: Any) -> Any:
    """Returns `count` numbers below `population`, drawn on the host with probabilities `p`."""
    p, sums = _probabilities(p, population)
    if replace:
        return _search(sums / sums[-1], call.run("randomuniform", (count,), dtype=FLOAT64))
    possible = np.flatnonzero(p)
    if len(possible) < count:
        raise InvalidValueError(f"cannot take {count} of the {len(possible)} members with p > 0")
    # The members arrive after exponential times with rates p, and the first to arrive are taken.
    times = call.run("random_exponential", (len(possible),), dtype=FLOAT64)
    times /= p[possible] * 2.0**128  # The factor keeps every time finite.
    early = np.flatnonzero(times <= np.partition(times, count - 1)[count - 1])
    return possible[early[times[early].argsort(kind="stable")[:count]]]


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
        indices = _distinct(call, population, count)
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
