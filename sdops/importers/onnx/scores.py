"""What the classifiers and regressors of `ai.onnx.ml` share: their input, scores and labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    cast,
    look_up_option,
    product,
    reshape,
    shape_of,
    size_of,
)
from sdops.importers.onnx.values import Emitter, Value

# ONNX Runtime and ONNX's reference both take Winitzki's approximation of erfinv, with this a.
_WINITZKI = 0.147
# SOFTMAX_ZERO takes a score that is at most this large as 0.
_NEARLY_ZERO = 1e-7


def as_rows(x: Value) -> Value:
    """Returns the input as a matrix, in which a vector is one row."""
    return x if x.rank == 2 else reshape(x, product(shape_of(x, 0, -1)), size_of(x, -1))


def matrix(name: str, values: Sequence[float], rows: int) -> Any:
    """Returns an attribute's floats as a float32 array with this many rows."""
    if rows < 1 or not values or len(values) % rows:
        raise GraphError(f"{name} has {len(values)} entries, which do not make {rows} rows")
    return np.array(values, np.float32).reshape(rows, -1)


def class_labels(emit: Emitter, numbers: Sequence[int], texts: Sequence[str]) -> Value:
    """Returns the labels from whichever of a node's two attributes for them is set."""
    if bool(numbers) == bool(texts):
        raise GraphError("it must have either integer labels or string labels")
    return emit.strings(texts) if texts else emit.constant(numbers, dtypes.INT64)


def pick_labels(labels: Value, positions: Value) -> Value:
    """Returns the labels at `positions`, which may be bools."""
    positions = cast(positions, dtypes.INT64)
    is_identity = labels.known == list(range(len(labels.known)))
    # In this form, the executor can pick strings that a run fetches after the plan has ended.
    return (
        positions if is_identity else labels.emit("gather", labels, positions, wrap_negative=True)
    )


def _probit(p: Value) -> Value:
    emit, x = p.emit, p * 2 - 1
    logarithm = emit("log", (1 - x) * (1 + x))
    middle = 2 / (math.pi * _WINITZKI) + logarithm * 0.5
    size = emit("sqrt", emit("sqrt", middle * middle - logarithm / _WINITZKI) - middle)
    return emit("select", x < 0, -size, size) * math.sqrt(2)


def _softmax_zero(x: Value) -> Value:
    """Returns a softmax that leaves out the scores that are 0."""
    is_zero = abs(x) <= _NEARLY_ZERO
    y = x.emit("softmax", x.emit("select", is_zero, -math.inf, x))
    return x.emit("select", is_zero, 0, y)


TRANSFORMS: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda x: x,
    "SOFTMAX": lambda x: x.emit("softmax", x),
    "LOGISTIC": lambda x: x.emit("sigmoid", x),
    "SOFTMAX_ZERO": _softmax_zero,
    "PROBIT": _probit,
}


def transform(scores: Value, name: str) -> Value:
    """Applies a `post_transform` to [N, C]. As in ONNX Runtime, one column takes only PROBIT."""
    function = look_up_option("post_transform", name, TRANSFORMS)
    return function(scores) if scores.known_size(1) != 1 or name == "PROBIT" else scores


def from_one_score(score: Value, post_transform: str, *, is_probability: bool) -> Value:
    """Returns the scores of two classes from that of the second, which is [N, 1].

    As in ONNX Runtime, the two kinds of softmax are not applied.
    """
    look_up_option("post_transform", post_transform, TRANSFORMS)
    first = 1 - score if is_probability and post_transform != "LOGISTIC" else -score
    both = score.emit("select", np.array([False, True]), score, first)
    return both if post_transform.startswith("SOFTMAX") else transform(both, post_transform)
