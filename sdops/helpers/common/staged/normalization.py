"""The lowering of batch norm, and the formulas that the normalisations share."""

from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.helpers.common.staged.formulas import HEAD, Formula, with_bias
from sdops.helpers.common.staged.lowering import lowers
from sdops.helpers.common.staged.stages import Stages, evaluate
from sdops.helpers.common.staged.tracer import FLOATS


def standardized(x: View, mean: View, factor: View) -> Formula:
    """Returns the formula `(x - mean) * factor`."""
    formula = Formula()
    formula.apply("multiply", formula.apply("subtract", x, mean), factor)
    return formula


def with_scale_and_offset(scale: View | None, offset: View | None, epilogue: Formula) -> Formula:
    """Returns an epilogue that multiplies by `scale`, adds `offset` and then applies `epilogue`."""
    scaled = Formula.of(HEAD)
    if scale is not None:
        scaled.apply("multiply", 0, scale)
    return with_bias(offset, epilogue).with_head(scaled)


@lowers("batchnorm", takes_epilogue=True)
def _batchnorm(
    stages: Stages,
    x: View,
    *vectors: View | None,
    epsilon: float,
    axis: int,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a batch norm whose statistics have the dtype of x."""
    if x.dtype not in FLOATS or any(each and each.dtype != x.dtype for each in vectors):
        return None
    ones = [1] * (~axis % len(x.shape))
    mean, variance, scale, offset = (each and each.reshaped((each.size, *ones)) for each in vectors)
    assert mean is not None
    assert variance is not None
    factor = Formula.of("add", variance, View.constant(np.array(epsilon, x.dtype)))
    inverse = factor.apply("divide", "1", factor.apply("sqrt", 0))
    if scale is not None:
        factor.apply("multiply", inverse, scale)
    formula = standardized(x, mean, evaluate(stages, factor, variance.shape, x.dtype))
    if offset is not None:
        formula.apply("add", len(formula.terms) - 1, offset)
    return evaluate(stages, epilogue.with_head(formula), x.shape, x.dtype)
