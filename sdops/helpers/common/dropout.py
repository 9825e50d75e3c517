"""Expresses dropout, alpha dropout and their gradients as calls of one kernel per platform."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.helpers.common.random import StreamId
from sdops.registry.catalog import helper


class Rule(NamedTuple):
    """Says what a dropout kernel writes for kept and for dropped elements.

    A kept x becomes `x / scale` if `divides` is true, and otherwise `x * scale + shift`. A dropped
    x becomes `dropped`.
    """

    divides: bool
    scale: float
    shift: float = -0.0  # Adding this changes nothing, not even the sign of a zero.
    dropped: float = 0.0


def register_dropout(platform: str, drop: Callable[..., None]) -> None:
    """Registers a platform's helpers for the four dropout ops, each of which calls `drop`.

    `drop` takes out, x, a Rule, the noise shape (None for one mask bit per element), keep_prob, the
    tuple (seed, stream id, offset) and the array module `xp`.
    """

    def register(name: str, stream_id: StreamId, make_rule: Callable[..., Rule]) -> None:
        @helper(name, platform, in_place=True)
        def apply(
            *inputs: Any,
            training: bool,
            seed: int,
            offset: int,
            out: Array,
            xp: Any,
            **coefficients: float,
        ) -> None:
            *_, x, noise = inputs  # In a gradient, x is the upstream gradient.
            if not training:
                xp.copyto(out, x)
                return
            shape = None if noise is None else tuple(noise.tolist())
            shape = None if shape is None or math.prod(shape) == x.size else shape
            stream = seed, stream_id, offset
            drop(out, x, make_rule(**coefficients), shape, coefficients["keep_prob"], stream, xp)

    for name in ("dropout", "dropout_bp"):
        register(name, StreamId.DROPOUT, lambda keep_prob: Rule(True, keep_prob))
    alpha = StreamId.ALPHA_DROPOUT
    register("alpha_dropout", alpha, lambda keep_prob, a, b, s: Rule(False, a, b, a * s + b))
    register("alpha_dropout_bp", alpha, lambda keep_prob, a, b, s: Rule(False, a))
