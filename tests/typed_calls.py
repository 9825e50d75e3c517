"""Calls that mypy checks against `sdops/ops.pyi`. It reports an `ignore` that is not needed."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import sdops


def right_calls(x: NDArray[np.float32]) -> None:
    assert_type(sdops.ops.random_gamma([3], 2.0, seed=7, dtype="float64"), NDArray[Any])
    assert_type(sdops.ops.dropout(x, keep_prob=0.9, out=x), NDArray[Any])
    assert_type(sdops.ops.lu([[1.0]], device="cpu"), tuple[NDArray[Any], NDArray[Any]])
    sdops.ops.conv2d(x, x, strides=(2, 2), padding="same")
    sdops.ops.dropout(x, t_args=[0.9], seed=7)


def wrong_calls(x: NDArray[np.float32]) -> None:
    sdops.ops.no_such_op(1)  # type: ignore[attr-defined]
    sdops.ops.dropout(x)  # type: ignore[call-overload]
    sdops.ops.matrix_inverse(x, colour=1)  # type: ignore[call-arg]
    sdops.ops.sample_tokens()  # type: ignore[call-arg]
