"""CUDA helpers for dropout, alpha dropout and their gradients."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, working_dtype
from sdops.helpers.common.dropout import Rule, register_dropout
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cuda.launch import Program, contiguous
from sdops.helpers.cuda.random import draw_mask, mask_arguments

_DROPOUT = Program("dropout.cu", VALUE=FLOATS, RULE=("Divide", "Affine"))


def _drop(
    out: Array,
    x: Array,
    rule: Rule | None,
    noise_shape: tuple[int, ...] | None,
    keep_prob: float,
    stream: tuple[int, int, int],
    xp: Any,
) -> None:
    """Writes the dropout of `x` to `out`, in one pass that draws the mask as it goes.

    With a noise shape, the smaller mask is drawn first and then broadcast.
    """
    module = _DROPOUT(VALUE=x.dtype, RULE="Divide" if rule is None else "Affine")
    reals = map(working_dtype(x.dtype).type, rule or Rule(keep_prob))
    # A thread takes 8 elements, and the output may begin and end within such a run.
    arguments, threads = (out, contiguous(x), x.size, *reals), x.size // 8 + 2
    if noise_shape is None:
        module.launch("drop_elements", threads, *arguments, *mask_arguments(stream, keep_prob))
    else:
        mask, axes = xp.empty(noise_shape, np.bool_), broadcast_axes(noise_shape, x.shape)
        draw_mask(mask, stream, keep_prob)
        module.launch("drop_by_mask", threads, *arguments, mask, xp.asarray(axes), len(axes) // 2)


register_dropout("cuda", _drop)
