"""Mappings for the tree ensembles of `ai.onnx.ml`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.importers.onnx import forests
from sdops.importers.onnx.forests import Splits, Votes, require_range, require_same_length
from sdops.importers.onnx.formulas import cast, look_up_option, ravel, require_positive, widen
from sdops.importers.onnx.scores import (
    TRANSFORMS,
    as_rows,
    class_labels,
    from_one_score,
    pick_labels,
    transform,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

_AGGREGATES = {"AVERAGE": "sum", "SUM": "sum", "MIN": "min", "MAX": "max"}
_LEAF = -1
_MODES = {"LEAF": _LEAF} | {f"BRANCH_{name}": at for at, name in enumerate(forests.MODES[:-1])}
# The hit rates only hint at a layout in memory.
_SHARED = (
    "nodes_falsenodeids", "nodes_featureids", "nodes_hitrates", "nodes_missing_value_tracks_true",
    "nodes_modes", "nodes_truenodeids",
)  # fmt: skip
_OLDER = (
    *_SHARED, "base_values", "base_values_as_tensor", "nodes_hitrates_as_tensor", "nodes_nodeids",
    "nodes_treeids", "nodes_values", "nodes_values_as_tensor",
)  # fmt: skip
_VOTES = ("ids", "nodeids", "treeids", "weights", "weights_as_tensor")


class _Ensemble(NamedTuple):
    """Trees in the form that `tree_ensemble` takes, with the votes of their leaves."""

    splits: Splits
    votes: Votes
    leaves: int

    def evaluate(self, x: Value, columns: int, aggregate: str = "SUM") -> Value:
        """Returns the aggregate of the votes for each of `columns`, or 0 if there is none."""
        emit, (roots, features, thresholds, nan_goes_left, children) = x.emit, self.splits
        combine = look_up_option("aggregate_function", aggregate, _AGGREGATES)
        values, offsets = forests.leaf_table(self.votes, self.leaves, columns, combine)
        roots, features, children, offsets = (
            each.astype(np.int32) for each in (roots, features, children, offsets)
        )
        arrays = roots, features, thresholds, nan_goes_left, children, values, offsets
        rows = cast(as_rows(x), thresholds.dtype)
        y = emit(
            "tree_ensemble", rows, *map(emit.constant, arrays), columns=columns, combine=combine
        )
        if combine != "sum":
            y = emit("select", emit("equals", y, np.inf if combine == "min" else -np.inf), 0, y)
        return y / len(roots) if aggregate == "AVERAGE" else y


def _array(attributes: Mapping[str, Any], name: str, dtype: Any = np.int64) -> Array:
    """Returns an attribute as a vector, whether it is a list or a tensor. It may be absent."""
    given = attributes.get(f"{name}_as_tensor") or attributes.get(name, ())
    if not isinstance(given, Value):
        return np.array(given, dtype)
    if given.spec.value is None or given.dtype.kind not in "iuf":
        raise GraphError(f"{name} cannot be {given.spec}")
    return given.spec.value.astype(dtype).ravel()


def _read_nodes(attributes: Mapping[str, Any], thresholds: Array, *names: str) -> list[Array]:
    """Returns whether each node sends a NaN to its true branch, then the integers in `names`."""
    arrays = {f"nodes_{name}": _array(attributes, f"nodes_{name}") for name in names}
    tracks = _array(attributes, "nodes_missing_value_tracks_true", bool)
    tracks = tracks if tracks.size else np.zeros(len(thresholds), bool)
    require_same_length(**arrays, thresholds=thresholds, nodes_missing_value_tracks_true=tracks)
    return [tracks, *arrays.values()]


def _find_nodes(trees: Array, ids: Array, *wanted: tuple[Array, Array]) -> list[Array]:
    """Returns the positions, among the nodes `trees` and `ids`, of each pair of such arrays."""
    # Ranking the ids first keeps a pair within one integer, however large they are.
    ranked = [
        np.unique(np.concatenate(parts), return_inverse=True)[1]
        for parts in zip((trees, ids), *wanted, strict=True)
    ]
    keys = ranked[0] * len(ranked[1]) + ranked[1]
    own, *asked = np.split(keys, np.cumsum([len(trees), *(len(x) for x, _ in wanted[:-1])]))
    order = np.argsort(own, kind="stable")
    if (is_repeated := np.diff(own[order]) == 0).any():
        at = order[is_repeated.argmax()]
        raise GraphError(f"tree {trees[at]} has two nodes with the id {ids[at]}")
    found = [order[np.searchsorted(own[order], x).clip(max=len(own) - 1)] for x in asked]
    for positions, each, (tree, node) in zip(found, asked, wanted, strict=True):
        if (is_absent := own[positions] != each).any():
            raise GraphError(f"tree {tree[is_absent][0]} has no node {node[is_absent][0]}")
    return found


def _read_older(x: Value, attributes: Mapping[str, Any], prefix: str, columns: int) -> _Ensemble:
    """Reads a TreeEnsembleClassifier or TreeEnsembleRegressor, whose votes begin with `prefix`."""
    tensors = [each for each in attributes.values() if isinstance(each, Value)]
    is_double = dtypes.FLOAT64 in [each.dtype for each in (x, *tensors)]
    dtype: DType = dtypes.FLOAT64 if is_double else dtypes.FLOAT32
    thresholds, names = _array(attributes, "nodes_values", dtype), attributes.get("nodes_modes", ())
    tracks, trees, ids, features, *branches = _read_nodes(
        attributes, thresholds, "treeids", "nodeids", "featureids", "truenodeids", "falsenodeids"
    )
    require_same_length(nodes_nodeids=ids, nodes_modes=names)
    if not len(ids):
        raise GraphError("it has no trees")
    for name in set(names):
        look_up_option("nodes_modes", name, _MODES)
    modes = np.fromiter(map(_MODES.__getitem__, names), np.int64)
    given = {f"{prefix}_{name}": _array(attributes, f"{prefix}_{name}") for name in _VOTES[:3]}
    weights = _array(attributes, f"{prefix}_weights", dtype)
    require_same_length(**given, weights=weights)
    targets, voter_ids, voter_trees = given.values()
    require_range(f"{prefix}_ids", targets, columns)

    is_leaf = modes == _LEAF
    inner = np.flatnonzero(~is_leaf)
    wanted = [(trees[inner], each[inner]) for each in branches]
    *children, voters = _find_nodes(trees, ids, *wanted, (voter_trees, voter_ids))
    numbers = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1)
    # A tree's root is its first node.
    roots = numbers[np.sort(np.unique(trees, return_index=True)[1])]
    splits = Splits(
        roots, features[inner], thresholds[inner], tracks[inner], numbers[np.stack(children, 1)]
    )
    counts = is_leaf[voters]  # Old converters also gave weights to inner nodes.
    votes = Votes(~numbers[voters][counts], targets[counts], weights[counts])
    return _Ensemble(forests.as_thresholds(splits, modes[inner], {}), votes, int(is_leaf.sum()))


def _add_base(y: Value, base: Array) -> Value:
    if base.size not in (0, y.known_size(1)):
        raise GraphError(f"base_values has {base.size} entries for {y.known_size(1)} columns")
    return y + base.astype(y.dtype) if base.any() else y


@maps("ai.onnx.ml.TreeEnsembleRegressor", shared=[*_OLDER, *(f"target_{x}" for x in _VOTES)])
def _regressor(
    node: SourceNode,
    x: Value,
    *,
    aggregate_function: str,
    post_transform: str,
    n_targets: int = 0,
    **attributes: Any,
) -> Value:
    require_positive(n_targets=n_targets)
    y = _read_older(x, attributes, "target", n_targets).evaluate(x, n_targets, aggregate_function)
    y = _add_base(y, _array(attributes, "base_values", np.float64))
    return cast(transform(y, post_transform), dtypes.FLOAT32)


@maps("ai.onnx.ml.TreeEnsembleClassifier", shared=[*_OLDER, *(f"class_{x}" for x in _VOTES)])
def _classifier(
    node: SourceNode,
    x: Value,
    *,
    post_transform: str,
    classlabels_int64s: tuple[int, ...] = (),
    classlabels_strings: tuple[str, ...] = (),
    **attributes: Any,
) -> list[Value]:
    labels = class_labels(node.emit, classlabels_int64s, classlabels_strings)
    count, base = len(labels.known), _array(attributes, "base_values", np.float64)
    ensemble = _read_older(x, attributes, "class", count)
    if count == 2:
        chosen, scores = _classify_in_two(x, ensemble, base, post_transform)
    else:
        scores = _add_base(ensemble.evaluate(x, count), base)
        chosen = node.emit("argmax", scores if base.size else _of_voted(x, ensemble, scores), 1)
        scores = transform(scores, post_transform)
    return [pick_labels(labels, chosen), cast(scores, dtypes.FLOAT32)]


def _of_voted(x: Value, ensemble: _Ensemble, scores: Value) -> Value:
    """Returns the scores with minus infinity for a class that no reached leaf votes for."""
    votes, columns = ensemble.votes, scores.known_size(1)
    assert columns is not None
    has_winner = np.bincount(votes.leaves, votes.weights > 0, ensemble.leaves).all()
    is_positive = has_winner and (votes.weights >= 0).all()
    if is_positive or len(votes.leaves) == ensemble.leaves * columns:
        return scores
    ones = ensemble._replace(votes=votes._replace(weights=np.ones_like(votes.weights)))
    return x.emit("select", ones.evaluate(x, columns) > 0, scores, -np.inf)


def _classify_in_two(
    x: Value, ensemble: _Ensemble, base: Array, post_transform: str
) -> tuple[Value, Value]:
    """Returns whether each row is of the second class, and its two scores, as ONNX Runtime does.

    Converters give all votes to the first class, and mean by their sum the score of the second.
    That is a probability if no weight is negative.
    """
    if base.size > 2:
        raise GraphError(f"base_values has {base.size} entries for 2 columns")
    is_voted = np.isin([0, 1], ensemble.votes.columns)
    is_probability = bool((ensemble.votes.weights >= 0).all()) and not is_voted.all()
    if not is_voted[1] and base.size < 2:
        score = _add_base(ensemble.evaluate(x, 1), base)
        scores = from_one_score(score, post_transform, is_probability=is_probability)
    else:
        scores = ensemble.evaluate(x, 2)
        if is_voted[1] and base.size == 2:
            scores = _add_base(scores[:, :1], base[1:]) * np.array(
                [-is_voted[0].item(), 1], scores.dtype
            )
        else:
            scores = _add_base(scores, np.array([base[:1].sum() * is_voted[0], 0]))
        score, scores = scores[:, int(is_voted[1])], transform(scores, post_transform)
    return ravel(score) > (0.5 if is_probability else 0), scores


@maps(
    "ai.onnx.ml.TreeEnsemble",
    shared=[
        *_SHARED, "leaf_targetids", "leaf_weights", "membership_values", "nodes_falseleafs",
        "nodes_splits", "nodes_trueleafs", "tree_roots",
    ],
)  # fmt: skip
def _tree_ensemble(
    node: SourceNode,
    x: Value,
    *,
    aggregate_function: int,
    post_transform: int,
    n_targets: int = 0,
    **attributes: Any,
) -> Value:
    require_positive(n_targets=n_targets)
    dtype = widen(x).dtype
    thresholds = _array(attributes, "nodes_splits", dtype)
    tracks, modes, features, *branches = _read_nodes(
        attributes, thresholds,
        "modes", "featureids", "truenodeids", "falsenodeids", "trueleafs", "falseleafs",
    )  # fmt: skip
    roots, targets = _array(attributes, "tree_roots"), _array(attributes, "leaf_targetids")
    weights = _array(attributes, "leaf_weights", dtype)
    ids, is_leaf = np.stack(branches[:2], 1), np.stack(branches[2:], 1) != 0
    require_same_length(leaf_targetids=targets, leaf_weights=weights)
    require_range("nodes_modes", modes, len(forests.MODES))
    require_range("tree_roots", roots, len(modes))
    require_range("leaf_targetids", targets, n_targets)
    require_range("a child that is a node", ids[~is_leaf], len(modes))
    require_range("a child that is a leaf", ids[is_leaf], len(targets))

    values = _array(attributes, "membership_values", dtype)
    tests = np.flatnonzero(modes == forests.MEMBER).tolist()
    sets = np.split(values, np.flatnonzero(np.isnan(values[:-1])) + 1) if values.size else []
    if len(sets) != len(tests):
        raise GraphError(f"membership_values has {len(sets)} sets for {len(tests)} nodes")
    splits = Splits(roots, features, thresholds, tracks, np.where(is_leaf, ~ids, ids))
    splits = forests.as_thresholds(splits, modes, dict(zip(tests, sets, strict=True)))
    ensemble = _Ensemble(splits, Votes(np.arange(len(targets)), targets, weights), len(targets))
    aggregate = look_up_option(
        "aggregate_function", aggregate_function, dict(enumerate(_AGGREGATES))
    )
    name = look_up_option("post_transform", post_transform, dict(enumerate(TRANSFORMS)))
    return cast(transform(ensemble.evaluate(x, n_targets, aggregate), name), x.dtype)
