"""Ensembles of decision trees."""

from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare

_Wide: TypeAlias = Annotated[Spec, Input(("float32", "float64"))]
_Numbers: TypeAlias = Annotated[Spec, Input(("int32",), group=None)]
_Flags: TypeAlias = Annotated[Spec, Input(("bool",), group=None)]

# What a column of the result starts from, for each way of combining the leaves.
_INITIAL = {"sum": 0.0, "min": float("inf"), "max": -float("inf")}
# The portable body walks at most about this many paths at a time.
_PATHS_AT_ONCE = 2**20


def _sizes(name: str, spec: Spec, *wanted: Size) -> Any:
    """Returns an input's shape, which must be compatible with `wanted`."""
    return shapes.merge(f"the shape of {name} and the one that it must have", spec.shape, wanted)


@declare
def tree_ensemble(
    x: _Wide,
    roots: _Numbers,
    features: _Numbers,
    thresholds: _Wide,
    nan_goes_left: _Flags,
    children: _Numbers,
    leaves: _Wide,
    offsets: _Numbers,
    *,
    columns: int,
    combine: Literal["sum", "min", "max"] = "sum",
) -> Spec:
    """The combined leaves that each row of `x` reaches in some trees, as [rows, columns].

    From node i, a row goes to `children[i, 0]` if `row[features[i]] <= thresholds[i]`, and else to
    `children[i, 1]`. For a NaN, `nan_goes_left[i]` decides. A child must come after its parent, and
    may have several. A negative child or root, -1 - j, is leaf j, whose values `leaves[j]` go to
    the columns from `offsets[j]` on. They are combined in the order of `roots`, starting from 0
    for a sum, infinity for a minimum and minus infinity for a maximum.
    """
    if columns < 0:
        raise InvalidValueError(f"columns must not be negative, got {columns}")
    rows, _ = _sizes("x", x, None, None)
    _sizes("roots", roots, None)
    nodes, _ = _sizes("children", children, None, 2)
    vectors = {"features": features, "thresholds": thresholds, "nan_goes_left": nan_goes_left}
    for name, spec in vectors.items():
        (nodes,) = _sizes(name, spec, nodes)
    _sizes("offsets", offsets, _sizes("leaves", leaves, None, None)[0])
    return Spec((rows, columns), x.dtype)


def _require_within(name: str, array: Array, low: int, high: int) -> None:
    """Raises unless every element is at least `low` and less than `high`."""
    for each in (int(array.min()), int(array.max())) if array.size else ():
        if not low <= each < high:
            raise InvalidValueError(f"{name} must be from {low} to {high - 1}, got {each}")


@tree_ensemble.check
def _check_trees(
    x: Any,
    roots: Array,
    features: Array,
    thresholds: Array,
    nan_goes_left: Array,
    children: Array,
    leaves: Array,
    offsets: Array,
    *,
    columns: int,
    combine: str,
    xp: Any,
) -> None:
    """Raises unless every walk ends, and reads and writes only within the arrays."""
    _require_within("features", features, 0, x.shape[1])
    _require_within("roots", roots, -len(leaves), len(children))
    _require_within("children", children, -len(leaves), len(children))
    _require_within("offsets", offsets, 0, columns - leaves.shape[1] + 1)
    is_early = (children >= 0) & (children <= xp.arange(len(children))[:, None])
    if is_early.any():
        node = int(is_early.any(axis=1).argmax())
        raise InvalidValueError(
            f"children must come after their parent, but one of {node} does not"
        )


@tree_ensemble.body
def _tree_ensemble(
    x: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    nan_goes_left: Array,
    children: Array,
    leaves: Array,
    offsets: Array,
    *,
    columns: int,
    combine: str,
    xp: Any,
) -> Any:
    y = xp.full((len(x), columns), _INITIAL[combine], x.dtype)
    merge = {"sum": xp.add, "min": xp.fmin, "max": xp.fmax}[combine]
    rows, span = xp.arange(len(x))[:, None], xp.arange(leaves.shape[1])
    step = max(_PATHS_AT_ONCE // max(len(x), 1), 1)
    for first in range(0, len(roots), step):
        reached = xp.repeat(roots[first : first + step], len(x))
        walking = xp.flatnonzero(reached >= 0)
        while walking.size:
            nodes = reached[walking]
            values = x[walking % len(x), features[nodes]]
            is_left = xp.where(xp.isnan(values), nan_goes_left[nodes], values <= thresholds[nodes])
            reached[walking] = nodes = children[nodes, (~is_left).astype("int32")]
            walking = walking[nodes >= 0]
        for leaf in (~reached).reshape(-1, len(x)) if len(x) else ():
            at = rows, offsets[leaf][:, None] + span
            y[at] = merge(y[at], leaves[leaf])
    return y
