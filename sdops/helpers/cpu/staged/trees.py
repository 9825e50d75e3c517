"""The lowering of `tree_ensemble`, whose kernel walks several paths at once without branching.

A path is one row's way through one tree. Each step waits for three loads, and a branch on it would
often be mispredicted, so the paths in a group take their steps in turn.
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.views import View
from sdops.core.arrays import Array
from sdops.core.errors import IgnoreBadInput
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, spans
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I32, I64, U32, Vector, ceil_div, maximum, minimum, where
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.stages import Stage
from sdops.registry.catalog import find_shipped_op

_PATHS = 8
# A unit of work takes this many rows through one tree after another, so that a tree stays cached.
_ROWS = 256
# A node is a record of 32-bit words: its left child, its right child, its child for a NaN, its
# feature and its threshold. A child that is a node is the position of its record.
_FEATURE, _THRESHOLD = 3, 4
# The code for leaves of up to this many values is unrolled.
_MAX_UNROLLED = 16
# Each way of combining leaves, with the value that it starts from.
_COMBINES: dict[str, Any] = {
    "sum": (operator.add, 0.0),
    "min": (minimum, np.inf),
    "max": (maximum, -np.inf),
}


class _Forest(NamedTuple):
    """The arrays that describe the trees. `offsets` is None if they are all 0."""

    roots: Any
    nodes: Any
    leaves: Any
    offsets: Any


class _Sizes(NamedTuple):
    rows: Any
    features: Any
    columns: Any
    trees: Any
    leaf_width: Any


def _step(nodes: Memory, x: Memory, row: Vector, place: Vector) -> Vector:
    """Returns where a path goes from `place`. It stays at a leaf, which is negative."""
    at = maximum(place, 0)
    value = x[row + nodes[at + _FEATURE].astype(I64)]
    threshold = nodes.load(at + _THRESHOLD, x.dtype.itemsize // 4).view(x.dtype)
    side = (~(value <= threshold)).astype(U32) + (value != value).astype(U32)
    child = nodes[at + side.astype(I64)].astype(I64)
    # LLVM would turn a `where` into a branch around the loads.
    return child ^ ((child ^ place) & (place >> 63))


def _walk_trees(
    first: Vector,
    stop: Vector,
    out: Memory,
    x: Memory,
    forest: _Forest,
    sizes: _Sizes,
    *,
    combine: str,
    leaf_width: int | None,
) -> None:
    """Computes the rows of some units. Each row gets its leaves in the order of the trees."""
    width: Any = leaf_width or sizes.leaf_width
    merge, initial = _COMBINES[combine]
    reached, owners = Memory.local(_PATHS, I64), Memory.local(_PATHS, I64)
    for unit in loop(first, stop):
        top = unit * _ROWS
        bottom = minimum(top + _ROWS, sizes.rows)
        for at in loop(top * sizes.columns, bottom * sizes.columns):
            out[at] = initial
        tree, row, paths = Cell(0), Cell(top), (bottom - top) * sizes.trees
        for done in loop(0, paths, _PATHS):
            places, starts = [], []
            for path in range(_PATHS):
                places.append(Cell(forest.roots[minimum(tree.value, sizes.trees - 1)].astype(I64)))
                starts.append(row.value * sizes.features)
                owners[path] = row.value
                is_last = row.value + 1 == bottom
                tree.value += is_last.astype(I64)
                row.value = where(is_last, top, row.value + 1)
            with repeat_while(functools.partial(_is_any_at_node, places)):
                for place, start in zip(places, starts, strict=True):
                    place.value = _step(forest.nodes, x, start, place.value)
            for path, place in enumerate(places):
                reached[path] = ~place.value
            for taken in loop(0, minimum(paths - done, _PATHS)):
                leaf, to = reached[taken], owners[taken] * sizes.columns
                to += 0 if forest.offsets is None else forest.offsets[leaf].astype(I64)
                for at, lanes in spans(width, (8, 4, 2, 1)):
                    values = forest.leaves.load(leaf * width + at, lanes)
                    out[to + at] = merge(values, out.load(to + at, lanes))


def _is_any_at_node(places: list[Cell]) -> Vector:
    return functools.reduce(operator.and_, [each.value for each in places]) >= 0


def _pack(
    roots: Array, features: Array, thresholds: Array, nan_goes_left: Array, children: Array
) -> tuple[Array, Array]:
    """Returns the roots and the records of the nodes, as the kernel reads them."""
    words = _THRESHOLD + thresholds.itemsize // 4
    nodes = np.empty((len(features), words), I32)
    nodes[:, :2] = np.where(children < 0, children, children * words)
    nodes[:, 2] = np.where(nan_goes_left, nodes[:, 0], nodes[:, 1])
    nodes[:, _FEATURE] = features
    nodes[:, _THRESHOLD:] = np.ascontiguousarray(thresholds).view(I32).reshape(len(nodes), -1)
    return np.where(roots < 0, roots, roots * words), nodes


@lowers("tree_ensemble")
def _tree_ensemble(
    stages: Stages, x: View, *trees: View, columns: int, combine: str, result: Any
) -> View | None:
    """Takes constant trees, which are checked here so that the kernel need not."""
    # The positions of the records must fit in 32 bits.
    if not all(each.is_constant for each in trees) or trees[1].size >= 2**28:
        return None
    arrays: list[Any] = [each.value for each in trees]
    check, is_valid = find_shipped_op("tree_ensemble").value_check, False
    assert check is not None
    with IgnoreBadInput():
        check.function(x, *arrays, columns=columns, combine=combine, xp=np)
        is_valid = True
    if not is_valid:
        return None
    *structure, leaves, offsets = arrays
    roots, nodes = map(View.constant, _pack(*structure))
    own_offsets = contiguous(stages, trees[-1]) if offsets.any() else None
    forest = _Forest(roots, nodes, contiguous(stages, trees[-2]), own_offsets)
    width, out = leaves.shape[1], View.new(result.shape, x.dtype)
    sizes = _Sizes(x.shape[0], x.shape[1], columns, roots.size, width)
    fixed = {"combine": combine, "leaf_width": width if width <= _MAX_UNROLLED else None}
    arguments = out, contiguous(stages, x), forest, sizes
    stages.append(Stage(_walk_trees, ceil_div(x.shape[0], _ROWS), arguments, fixed))
    return out
