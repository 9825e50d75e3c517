"""Expresses dropout, alpha dropout and their gradients as calls of one kernel per platform."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.helpers.common.random import StreamId
from sdops.registry.catalog import helper


class Rule(NamedTuple):
    """Alpha dropout: a kept x becomes `x * scale + shift`, and a dropped one becomes `dropped`."""

    scale: Any
    shift: Any = -0.0  # Adding this changes nothing, not even the sign of a zero.
    dropped: Any = 0.0


def register_dropout(platform: str, drop: Callable[..., None]) -> None:
    """Registers a platform's helpers for the four dropout ops, each of which calls `drop`.

    `drop` takes out, x, a Rule (None to divide by keep_prob), the noise shape (None for one mask
    bit per element), keep_prob, the tuple (seed, stream id, offset) and the array module `xp`.
    """

    def register(name: str, stream_id: StreamId, make_rule: Callable[..., Rule] | None) -> None:
        @helper(name, platform, in_place=True)
        def apply(
            *inputs: Any,
            keep_prob: float,
            training: bool,
            seed: int,
            offset: int,
            out: Array,
            xp: Any,
            **coefficients: float,
        ) -> None:
            x, noise = inputs[-2:]  # In a gradient, x is the upstream gradient.
            if not training:
                xp.copyto(out, x)
                return
            shape = None if noise is None else tuple(noise.tolist())
            shape = None if shape is None or math.prod(shape) == x.size else shape
            rule = None if make_rule is None else make_rule(**coefficients)
            drop(out, x, rule, shape, keep_prob, (seed, stream_id, offset), xp)

    for name in ("dropout", "dropout_bp"):
        register(name, StreamId.DROPOUT, None)
    register("alpha_dropout", StreamId.ALPHA_DROPOUT, lambda a, b, s: Rule(a, b, a * s + b))
    register("alpha_dropout_bp", StreamId.ALPHA_DROPOUT, lambda a, b, s: Rule(a))
