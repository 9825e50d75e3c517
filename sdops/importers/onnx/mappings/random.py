"""Mappings for ONNX's random ops and Dropout.

The distributions are ONNX's, but the numbers drawn match no other runtime's.
"""

from typing import Any

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import branch
from sdops.importers.onnx.formulas import cast, require, scalar, shape_of, widen
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value


def _with_seed(draw: Value, seed: float | None) -> Value:
    """Returns `draw`, with its node's random stream seeded by the `seed` attribute, if any.

    A seed fixes a sequence of draws, which restarts each time the model is loaded.
    """
    if seed is None:
        return draw
    return draw.emit.update_node(draw, stream_seed=seeds.derive(0, f"seed {seed!r}"))


@maps("RandomNormal")
def _normal(
    node: SourceNode, shape: Value, *, dtype: Any, mean: float, scale: float, seed: Any = None
) -> Value:
    dtype = read_dtype(dtype) if isinstance(dtype, int) else dtype
    return _with_seed(node.emit("random_normal", shape, mean=mean, stddev=scale, dtype=dtype), seed)


@maps("RandomUniform")
def _uniform(
    node: SourceNode, shape: Value, *, dtype: Any, low: float, high: float, seed: Any = None
) -> Value:
    dtype = read_dtype(dtype) if isinstance(dtype, int) else dtype
    if dtypes.is_integer(dtype):
        limits = np.iinfo(dtype)
        if not all(limits.min - 1 < each < limits.max + 1 for each in (low, high)):
            raise GraphError(f"low and high must fit {dtype}, got {low} and {high}")
    lowest, highest = (node.emit.constant(each, dtype) for each in (low, high))
    if lowest.known == highest.known:
        return node.emit("fill", shape, lowest)
    return _with_seed(node.emit("randomuniform", shape, lowest, highest), seed)


@maps("RandomNormalLike", shared=("mean", "scale", "seed"))
def _normal_like(node: SourceNode, x: Value, *, dtype: int = 0, **rest: Any) -> Value:
    return _normal(node, shape_of(x), dtype=dtype or x.dtype, **rest).with_shape(x.spec.shape)


@maps("RandomUniformLike", shared=("low", "high", "seed"))
def _uniform_like(node: SourceNode, x: Value, *, dtype: int = 0, **rest: Any) -> Value:
    return _uniform(node, shape_of(x), dtype=dtype or x.dtype, **rest).with_shape(x.spec.shape)


@maps("Bernoulli")
def _bernoulli(node: SourceNode, p: Value, *, dtype: int = 0, seed: Any = None) -> Value:
    draws = _uniform_like(node, widen(p), low=0, high=1, seed=seed)
    return cast(draws < widen(p), read_dtype(dtype) if dtype else p.dtype)


@maps("Multinomial")
def _multinomial(
    node: SourceNode, logits: Value, *, dtype: int, sample_size: int, seed: Any = None
) -> Value:
    draws = node.emit("random_multinomial", logits, sample_size, dtype=read_dtype(dtype))
    return _with_seed(draws, seed)


@maps("Dropout")
def _dropout(
    node: SourceNode,
    x: Value,
    ratio: Value | None = None,
    training: Value | None = None,
    *,
    seed: int | None = None,
) -> list[Value]:
    """Maps Dropout. Before opset 12 the op has no `training` input, and returns `x` unchanged."""
    emit = node.emit
    ratio = emit.constant(0.5) if ratio is None else scalar(ratio.settled())

    def with_mask(y: Value, mask: Value) -> list[Value]:
        return [y, cast(mask, "bool" if node.version >= 10 else x.dtype)]

    def in_inference() -> list[Value]:
        return with_mask(x, emit("fill", shape_of(x), True)) if node.uses_output(1) else [x]

    def in_training() -> list[Value]:
        if ratio.known is None:
            rate = cast(ratio, dtypes.working_dtype(x.dtype))
            rate = require((rate >= 0) & (rate < 1), rate, "ratio must be in [0, 1), got {}", rate)
            kept = _uniform_like(node, widen(x), low=0, high=1, seed=seed) >= rate
            y = cast(emit("select", kept, widen(x) / (1 - rate), 0), x.dtype)
            return with_mask(y, kept)[: 1 + node.uses_output(1)]
        # The two dropout nodes share a random stream, so that they draw the same mask.
        stream = emit.names.new(f"{emit.stem}/mask")
        y, scales = (
            emit.update_node(
                _with_seed(emit("dropout", each, keep_prob=1 - ratio.known), seed), stream=stream
            )
            for each in (x, emit("ones_as", x))
        )
        return with_mask(y, scales > 0)[: 1 + node.uses_output(1)]

    return in_inference() if training is None else branch(training, in_training, in_inference)
