"""Max and average pooling, with a thread for each window."""

import math
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import FLOAT64, is_float, working_dtype
from sdops.core.windows import pooling_slides
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.cuda.staged.lowering import lowers
from sdops.helpers.cuda.staged.pointwise import each_element
from sdops.helpers.cuda.staged.source import Source, Value, literal
from sdops.helpers.cuda.staged.windows import tap_position

# One thread goes through a window, so a larger one is left to CuPy's reductions.
_MAX_TAPS = 2**14


def _pool(
    name: str,
    stages: Stages,
    x: View,
    kernel: View,
    strides: View | None,
    *,
    count_padding: bool = False,
    result: Any,
    epilogue: Formula,
    **geometry: Any,
) -> View | None:
    slides = pooling_slides(x.shape, kernel.ints(), (strides or kernel).ints(), **geometry)
    if math.prod(each.kernel for each in slides.values()) > _MAX_TAPS:
        return None
    dtype = working_dtype(x.dtype)
    lowest = -math.inf if is_float(dtype) else np.iinfo(dtype).min

    def pooled(code: Source, at: list[str]) -> Value:
        is_max, at, count = name == "max_pool", at.copy(), code.let(0)
        total = code.let(literal(lowest, dtype), dtype) if is_max else code.let(0, FLOAT64)
        inside, counted = ["true"], ["true"]
        with ExitStack() as loops:
            for axis, slide in slides.items():
                tap = loops.enter_context(code.loop(code.word(slide.kernel)))
                at[axis], is_inside = tap_position(code, slide, at[axis], tap)
                inside.append(is_inside)
                end = code.word(slide.size + slide.after)
                counted.append(f"{at[axis]} < {end}" if count_padding else is_inside)
            code.add(f"{count} += {' && '.join(counted)};")
            with code.block(f"if ({' && '.join(inside)})"):
                element = code.cast(code.load(x, at), total.dtype)
                code.add(f"{total} = {code.apply('maximum' if is_max else 'add', total, element)};")
        return total if is_max else code.let(f"{total} / greater({count}, int64(1))", dtype)

    return each_element(stages, name, View.new(result.shape, x.dtype), pooled, epilogue)


for _name in ("max_pool", "avg_pool"):
    lowers(_name, takes_epilogue=True)(partial(_pool, _name))
