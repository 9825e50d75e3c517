"""Passes that find layer norm, GELU and softmax written as simpler ops, and substitute one op."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.passes.patterns import Bindings, is_close, match, reduced, scalar, times
from sdops.declarable.nn.activation import GELU_CUBIC, GELU_SLOPE


def _replace_matches(
    ir: IRGraph,
    ops: tuple[str, ...],
    pattern: Any,
    build: Callable[[Bindings], Tensor | None],
    dtypes: tuple[str, ...] = ("float32", "float64"),
) -> None:
    """Replaces each output of `ops` that matches the pattern by what `build` returns.

    The pattern must bind "x" to a tensor with the output's Spec. `build` returns None to decline.
    """

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        (y,) = operation.outputs
        if y.dtype not in dtypes:
            return None
        fitting = (bindings for bindings in match(pattern, y, {}) if bindings["x"].is_like(y))
        return next(filter(None, map(build, fitting)), None)

    ir.rewrite(rule, {x.op.name for x in ir.operations if x.op.canonical_name in ops})


def _square(x: Any) -> Any:
    """Returns a pattern for the square of x, however it is written."""
    return [("square", x), ("multiply", x, x), ("Pow", x, 2)]


_MEAN = reduced("reduce_mean", "x")
_CENTRED = ("subtract", "x", _MEAN)
_VARIANCE = reduced("reduce_mean", [*_square(_CENTRED), ("squaredsubtract", "x", _MEAN)])
# Keras subtracts the squared mean of the centred values, which is 0 except for rounding.
_CORRECTED = ("maximum", ("subtract", _VARIANCE, _square(reduced("reduce_mean", _CENTRED))), 0)
_VARIANCE_PLUS_EPSILON = ("add", [_VARIANCE, _CORRECTED], "epsilon")
_INVERSE = [
    ("rsqrt", _VARIANCE_PLUS_EPSILON),
    ("reciprocal", ("sqrt", _VARIANCE_PLUS_EPSILON)),
    ("divide", 1, ("sqrt", _VARIANCE_PLUS_EPSILON)),
]
_FACTOR = [_INVERSE, ("multiply", _INVERSE, "scale")]
_SHIFT = [
    ("subtract", "offset", ("multiply", _MEAN, "factor")),
    ("add", "offset", ("multiply", ("negative", _MEAN), "factor")),
]


def _factor(tensor: Tensor, bindings: Bindings) -> Any:
    """Matches a layer norm's multiplier, and binds it to "factor"."""
    return match(_FACTOR, tensor, {**bindings, "factor": tensor})


_LAYER_NORM = [
    ("divide", _CENTRED, ("sqrt", _VARIANCE_PLUS_EPSILON)),
    ("multiply", _CENTRED, _FACTOR),
    ("add", ("multiply", "x", _factor), _SHIFT),
]


def recognise_layer_norm(ir: IRGraph) -> None:
    """Replaces the ways in which frameworks write a layer norm by `layer_norm`."""

    def build(bindings: Bindings) -> Tensor | None:
        inputs, epsilon = map(bindings.get, ("x", "scale", "offset")), scalar(bindings["epsilon"])
        if epsilon is None or not bindings["axes"]:
            return None
        return ir("layer_norm", *inputs, axes=bindings["axes"], epsilon=epsilon)

    if any(each.op.name == "reduce_mean" for each in ir.operations):
        _replace_matches(ir, ("add", "multiply", "divide"), _LAYER_NORM, build)


_CUBE = [("Pow", "x", 3), ("multiply", _square("x"), "x")]
# Twice the normal distribution function, keyed by gelu's `approximate`.
_GELU_CDFS = {
    False: [("add", 1, ("erf", times(math.sqrt(0.5), "x"))), ("erfc", times(-math.sqrt(0.5), "x"))],
    True: ("add", 1, ("tanh", times(GELU_SLOPE, ("add", "x", times(GELU_CUBIC, _CUBE))))),
}


def recognise_gelu(ir: IRGraph) -> None:
    """Replaces the erf and tanh forms of GELU by `gelu`.

    If the graph applies the factor of 1/2 later, the replacement is `2 * gelu(x)`.
    """
    for approximate, cdf in _GELU_CDFS.items():

        def build(bindings: Bindings, approximate: bool = approximate) -> Tensor:
            y, factor = ir("gelu", bindings["x"], approximate=approximate), 2 * bindings["factor"]
            return y if is_close(factor, 1) else ir("multiply", y, factor)

        if any(each.op.name in ("erf", "erfc", "tanh") for each in ir.operations):
            _replace_matches(
                ir,
                ("multiply",),
                ("multiply", times("factor", cdf), times("factor", "x")),
                build,
            )


_SHIFTED = ("subtract", "x", reduced("reduce_max", "x"))
_WEIGHTS = ("exp", _SHIFTED)


def recognise_softmax(ir: IRGraph) -> None:
    """Replaces a softmax or log softmax that is written out by the one op."""

    def build(op: str, bindings: Bindings) -> Tensor | None:
        axis, *others = bindings["axes"] or (None, None)
        return None if others else ir(op, bindings["x"], axis=axis)

    total = reduced("reduce_sum", _WEIGHTS)
    _replace_matches(ir, ("divide",), ("divide", _WEIGHTS, total), partial(build, "softmax"))
    # float16 is replaced too, because the separate ops round a log probability near 0 to 0, and
    # that loss is worst in float16.
    logarithm, floats = ("subtract", _SHIFTED, ("log", total)), ("float16", "float32", "float64")
    _replace_matches(ir, ("subtract",), logarithm, partial(build, "log_softmax"), floats)
