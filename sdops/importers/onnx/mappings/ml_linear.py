"""Mappings for the linear models and support vector machines of `ai.onnx.ml`."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import GraphError
from sdops.core.limits import require_array_limit
from sdops.importers.onnx.control_flow import loop
from sdops.importers.onnx.forests import require_range, require_same_length
from sdops.importers.onnx.formulas import (
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    ravel,
    size_of,
)
from sdops.importers.onnx.mappings.fused_products import squared_distances
from sdops.importers.onnx.scores import (
    as_rows,
    class_labels,
    from_one_score,
    matrix,
    pick_labels,
    transform,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

_Floats = tuple[float, ...]

# These are LIBSVM's limits: on a pair's probability, and on the search for those of the classes.
_MIN_PROBABILITY = 1e-7
_MAX_SWEEPS = 100
_TOLERANCE = 0.005


def _linear(x: Value, coefficients: _Floats, intercepts: _Floats, count: int) -> Value:
    """Returns `count` scores for each row of `x`, in float32."""
    weights = matrix("coefficients", coefficients, count)
    y = x.emit("matmul", cast(as_rows(x), dtypes.FLOAT32), weights.T)
    if len(intercepts) not in (0, count):
        raise GraphError(f"there are {len(intercepts)} intercepts for {count} scores")
    return y + np.array(intercepts, "float32") if intercepts else y


@maps("ai.onnx.ml.LinearRegressor")
def _linear_regressor(
    node: SourceNode,
    x: Value,
    *,
    post_transform: str,
    targets: int,
    coefficients: _Floats = (),
    intercepts: _Floats = (),
) -> Value:
    return transform(_linear(x, coefficients, intercepts, targets), post_transform)


@maps("ai.onnx.ml.LinearClassifier")
def _linear_classifier(
    node: SourceNode,
    x: Value,
    *,
    coefficients: _Floats,
    multi_class: int,  # It says how the model was trained.
    post_transform: str,
    classlabels_ints: tuple[int, ...] = (),
    classlabels_strings: tuple[str, ...] = (),
    intercepts: _Floats = (),
) -> list[Value]:
    emit, labels = node.emit, class_labels(node.emit, classlabels_ints, classlabels_strings)
    count = len(intercepts or labels.known)
    scores = _linear(x, coefficients, intercepts, count)
    if count > 1:
        require_same_length(labels=labels.known, scores=range(count))
        return [pick_labels(labels, emit("argmax", scores, 1)), transform(scores, post_transform)]
    require_same_length(labels=labels.known, classes=range(2))
    both = from_one_score(scores, post_transform, is_probability=True)
    return [pick_labels(labels, ravel(scores) > 0), both]


def _kernel(x: Value, vectors: Array, kind: str, parameters: _Floats) -> Value:
    """Returns the kernel of each row of `x` with each of `vectors`."""
    look_up_option("kernel_type", kind, dict.fromkeys(("LINEAR", "POLY", "RBF", "SIGMOID")))
    if len(parameters) not in (0, 3):
        raise GraphError(f"kernel_params must have 3 entries, got {len(parameters)}")
    emit, (gamma, offset, degree) = x.emit, parameters or (0.0, 0.0, 0.0)
    rows = cast(as_rows(x), dtypes.FLOAT32)
    if kind == "RBF":
        return emit("exp", squared_distances(rows, emit.constant(vectors)) * -gamma)
    products = emit("matmul", rows, vectors.T)
    if kind == "LINEAR":
        return products
    scaled = products * gamma + offset
    return scaled**degree if kind == "POLY" else emit("tanh", scaled)


@maps("ai.onnx.ml.SVMRegressor")
def _svm_regressor(
    node: SourceNode,
    x: Value,
    *,
    kernel_type: str,
    n_supports: int,
    one_class: int,
    post_transform: str,
    coefficients: _Floats = (),
    kernel_params: _Floats = (),
    rho: _Floats = (),
    support_vectors: _Floats = (),
) -> Value:
    if n_supports:
        vectors = matrix("support_vectors", support_vectors, n_supports)
        x = _kernel(x, vectors, kernel_type, kernel_params)
    y = _linear(x, coefficients, rho[:1], 1)
    return (
        node.emit("select", y > 0, np.float32(1), -1) if one_class else transform(y, post_transform)
    )


@maps("ai.onnx.ml.SVMClassifier")
def _svm_classifier(
    node: SourceNode,
    x: Value,
    *,
    kernel_type: str,
    post_transform: str,
    classlabels_ints: tuple[int, ...] = (),
    classlabels_strings: tuple[str, ...] = (),
    coefficients: _Floats = (),
    kernel_params: _Floats = (),
    prob_a: _Floats = (),
    prob_b: _Floats = (),
    rho: _Floats = (),
    support_vectors: _Floats = (),
    vectors_per_class: tuple[int, ...] = (),
) -> list[Value]:
    emit, labels = node.emit, class_labels(node.emit, classlabels_ints, classlabels_strings)
    count = len(labels.known)
    if not any(vectors_per_class):
        scores = _linear(x, coefficients, rho[:1] * count, count)
        chosen = emit("argmax", scores, 1)
        if count == 2 and not prob_a:  # ONNX Runtime prefers the second class for any high score.
            best = emit("reduce_max", scores, 1)
            chosen = emit("select", best >= 0.5 if min(coefficients) >= 0 else best > 0, 1, chosen)
        return [pick_labels(labels, chosen), transform(scores, post_transform)]

    # There is one machine for each pair of classes.
    require_same_length(labels=labels.known, vectors_per_class=vectors_per_class)
    require_same_length(rho=rho, pairs=range(count * (count - 1) // 2))
    require_range("vectors_per_class", np.array(vectors_per_class), len(support_vectors) + 1)
    vectors = matrix("support_vectors", support_vectors, sum(vectors_per_class))
    weights = _pair_weights(matrix("coefficients", coefficients, count - 1), vectors_per_class)
    decisions = emit("matmul", _kernel(x, vectors, kernel_type, kernel_params), weights)
    decisions += np.array(rho, "float32")
    wins = _by_opponent(cast(decisions > 0, dtypes.FLOAT32), count)
    chosen = pick_labels(labels, emit("argmax", emit("reduce_sum", wins, 2), 1))
    if prob_a or prob_b:
        require_same_length(rho=rho, prob_a=prob_a, prob_b=prob_b)
        chances = emit(
            "sigmoid", -(decisions * np.array(prob_a, "float32") + np.array(prob_b, "float32"))
        )
        chances = emit("clipbyvalue", chances, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return [chosen, transform(_couple(_by_opponent(chances, count), count), post_transform)]
    if count > 2:
        return [chosen, transform(decisions, post_transform)]
    is_probability = post_transform != "NONE"
    return [chosen, from_one_score(decisions, post_transform, is_probability=is_probability)]


def _pair_weights(coefficients: Array, counts: tuple[int, ...]) -> Array:
    """Returns each support vector's weight for each pair of classes, from LIBSVM's compact form."""
    require_same_length(support_vectors=range(sum(counts)), coefficients=coefficients[0])
    owners = np.repeat(np.arange(len(counts)), counts)[:, None]
    first, second = np.triu_indices(len(counts), 1)
    require_array_limit((len(owners), len(first)), coefficients.dtype)
    own = np.where(owners == second, coefficients[first].T, np.float32(0))
    return np.where(owners == first, coefficients[second - 1].T, own)


def _by_opponent(shares: Value, count: int) -> Value:
    """Returns [N, C, C] with the share of class i against j, from the first one's in each pair."""
    emit, upper = shares.emit, np.triu_indices(count, 1)
    pairs: Any = np.zeros((count, count), np.int64)
    pairs[upper] = np.arange(len(upper[0]))
    spread, is_first = emit("gather", shares, pairs + pairs.T, 1), ~np.tri(count, dtype=bool)
    return emit("select", is_first, spread, emit("select", is_first.T, 1 - spread, 0))


def _couple(chances: Value, count: int) -> Value:
    """Returns the classes' probabilities from those of the pairs, by Wu, Lin and Weng's method 2.

    It takes the same steps as LIBSVM, which stops long before they converge.
    """
    emit, identity = chances.emit, np.eye(count, dtype=np.float32)
    diagonal = emit("reduce_sum", emit("square", chances), 1)
    q = expand_dims(diagonal, 2) * identity - chances * emit("transpose", chances, [0, 2, 1])

    def residuals(p: Value) -> Value:
        product = emit("reduce_sum", q * expand_dims(p, 1), 2)
        return emit("reduce_sum", p * product, 1, keep_dims=True) - product

    def adjust(position: Value, state: list[Value]) -> list[Value]:
        change = residuals(state[0]) / diagonal * emit("gather", identity, position)
        return [(state[0] + change) / (1 + emit("reduce_sum", change, 1, keep_dims=True))]

    def sweep(_: Value, state: list[Value]) -> list[Value]:
        p = state[1]
        is_open = emit("reduce_max", abs(residuals(p)), 1, keep_dims=True) >= _TOLERANCE / count
        (better,), _lists = loop(emit, emit.constant(count), [p], adjust)
        return [emit("reduce_any", is_open), emit("select", is_open, better, p)]

    uniform = emit("fill", int_vector(emit, size_of(chances, 0), count), np.float32(1 / count))
    initial = [emit.constant(True), uniform.with_shape((None, count))]
    return loop(emit, emit.constant(_MAX_SWEEPS), initial, sweep, stops=True)[0][1]
