"""Converting ONNX's decision trees to the arrays that our op `tree_ensemble` takes.

That op has one kind of node, which tests `x <= threshold`. Every other test is written with those.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import GraphError
from sdops.core.limits import require_array_limit

# The tests of a node, in the order of the numbers that TreeEnsemble gives them.
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER = range(len(MODES))


class Splits(NamedTuple):
    """The inner nodes of some trees. A negative child or root, -1 - j, is leaf j."""

    roots: Array
    features: Array
    thresholds: Array
    # Whether a NaN goes to the first child, which is the one for a test that holds.
    nan_goes_left: Array
    children: Array


class Votes(NamedTuple):
    """What the leaves add to the result: vote i gives `weights[i]` to column `columns[i]`."""

    leaves: Array
    columns: Array
    weights: Array


def require_same_length(**arrays: Any) -> None:
    """Raises GraphError unless these attributes have as many entries as each other."""
    (first, count), *others = ((name, len(each)) for name, each in arrays.items())
    for name, length in others:
        if length != count:
            raise GraphError(f"{first} has {count} entries, but {name} has {length}")


def require_range(name: str, array: Array, stop: int) -> None:
    """Raises GraphError unless every entry of an attribute is from 0 to `stop` - 1."""
    if (is_bad := (array < 0) | (array >= stop)).any():
        raise GraphError(f"{name} must be from 0 to {stop - 1}, got {array[is_bad][0]}")


def as_thresholds(splits: Splits, modes: Array, members: Mapping[int, Array]) -> Splits:
    """Returns the same trees with `<=` as their only test, and parents before their children.

    `modes` has each node's test, and `members` the set for each node whose test is MEMBER.
    """
    require_range("nodes_featureids", splits.features, 2**31)
    thresholds, children = splits.thresholds.copy(), splits.children.copy()
    # NaN != t is true, whatever the node says of missing values.
    nan_goes_left = splits.nan_goes_left | (modes == NEQ)
    is_negated = np.isin(modes, (GTE, GT, NEQ))
    children[is_negated] = children[is_negated, ::-1]
    nan_goes_left ^= is_negated
    is_strict = np.isin(modes, (LT, GTE))
    thresholds[is_strict] = _just_below(thresholds[is_strict])
    thresholds[is_negated & np.isnan(splits.thresholds)] = np.inf
    converted = Splits(splits.roots, splits.features, thresholds, nan_goes_left, children)
    equal = np.flatnonzero(np.isin(modes, (EQ, NEQ))).tolist()
    sets = {**{node: splits.thresholds[node : node + 1] for node in equal}, **members}
    return _parents_first(_search_sets(converted, sets) if sets else converted)


def _just_below(values: Array) -> Array:
    """Returns the t for which `x <= t` means `x < value`. Nothing is at most a NaN."""
    return np.where(values == -np.inf, np.nan, np.nextafter(values, -np.inf)).astype(values.dtype)


def _search_sets(splits: Splits, sets: Mapping[int, Array]) -> Splits:
    """Replaces each node in `sets` by a binary search for the feature among that node's values."""
    roots, *arrays = splits
    features, thresholds, nan_goes_left, children = (each.tolist() for each in arrays)
    for node, values in sets.items():
        inside, outside = children[node]
        values = np.unique(values[~np.isnan(values)])
        # A feature is in the set if it is above an odd number of these bounds.
        bounds = np.stack([_just_below(values), values], 1).ravel().tolist()
        on_nan = inside if nan_goes_left[node] else outside

        def search(low: int, high: int, node: int = node, bounds: Any = bounds) -> int:
            if low == high:
                return children[node][1 - low % 2]  # type: ignore[no-any-return]
            middle = (low + high) // 2
            children.append([search(low, middle), search(middle + 1, high)])
            features.append(features[node])
            thresholds.append(bounds[middle])
            nan_goes_left.append(False)
            return len(children) - 1

        # The node itself only sets a NaN aside.
        children[node] = [search(0, len(bounds)), on_nan]
        thresholds[node], nan_goes_left[node] = np.inf, False
    lists = features, thresholds, nan_goes_left, children
    return Splits(roots, *(np.array(x, old.dtype) for x, old in zip(lists, arrays, strict=True)))


def _parents_first(splits: Splits) -> Splits:
    """Returns the nodes renumbered so that each follows its parents. A cycle is an error."""
    count, children = len(splits.children), splits.children
    if ((children < 0) | (children > np.arange(count)[:, None])).all():
        return splits
    waiting = np.bincount(children[children >= 0], minlength=count).tolist()
    pending, order = [at for at in reversed(range(count)) if not waiting[at]], []
    pairs = children.tolist()
    while pending:
        order.append(pending.pop())
        for child in (each for each in pairs[order[-1]] if each >= 0):
            waiting[child] -= 1
            pending += [] if waiting[child] else [child]
    if len(order) < count:
        raise GraphError("the nodes of a tree form a cycle")
    position = np.argsort(order)
    roots, children = (
        np.where(x < 0, x, position[np.maximum(x, 0)]) for x in (splits.roots, children)
    )
    return Splits(roots, *(each[order] for each in (*splits[1:-1], children)))


def leaf_table(votes: Votes, count: int, columns: int, combine: str) -> tuple[Array, Array]:
    """Returns the values of `count` leaves, and the first column that each leaf's values go to."""
    merge, initial = {
        "sum": (np.add, 0), "min": (np.minimum, np.inf), "max": (np.maximum, -np.inf)
    }[combine]  # fmt: skip
    offsets = np.zeros(count, np.int64)
    offsets[votes.leaves] = votes.columns
    # In a boosted classifier, each leaf has one value, though there are many columns.
    is_narrow = (offsets[votes.leaves] == votes.columns).all()
    shape = count, 1 if is_narrow else columns
    require_array_limit(shape, votes.weights.dtype)
    values = np.full(shape, initial, votes.weights.dtype)
    merge.at(values, (votes.leaves, votes.columns * (not is_narrow)), votes.weights)
    return values, offsets * is_narrow
