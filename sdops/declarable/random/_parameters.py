"""The shape rules, checks and gradient rules that the samplers share."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.spec import Shape, Spec
from sdops.declarable._checks import require_all, require_offset
from sdops.declarable._gradients import Emit, Rule, Tensor, cast_like
from sdops.declarable._operands import as_vector
from sdops.registry.annotations import Input

Parameter: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, alone="output_precision")]

# A hint maps another library's name for an argument to the advice that the error gives when a
# caller uses that name.
SEED_HINTS = dict.fromkeys(("generator", "random_state", "rng"), "use 'seed', an integer")
SAMPLER_HINTS = {"size": "use 'shape'", "sample_shape": "use 'shape'", **SEED_HINTS}
# For the samplers whose parameters are arrays.
ARRAY_SAMPLER_HINTS = SAMPLER_HINTS | {
    "size": "use 'shape'; the result has that shape followed by the shape of the parameters"
}


def draws_spec(
    shape: Spec,
    offset: int,
    dtype: DType | None,
    *parameters: Spec | None,
    allowed: tuple[str, ...] = dtypes.FLOATS,
) -> Spec:
    """Checks a sampler's offset and dtype, and returns the Spec of its output.

    That has the shape `shape + broadcast(parameters)`. Its dtype defaults to that of the first
    parameter that is given, or else to float32.
    """
    require_offset(offset)
    sizes = shapes.shape_value("shape", shape if shape.shape else as_vector(shape))
    common: Shape = ()
    for each in parameters:
        if each is not None:
            dtype = each.dtype if dtype is None else dtype
            if each.shape != ():
                common = each.shape if common == () else shapes.broadcast(common, each.shape)
    dtype = dtypes.require("dtype", dtypes.FLOAT32 if dtype is None else dtype, allowed)
    return Spec(None if sizes is None or common is None else sizes + common, dtype)


def require_scale(xp: Any, name: str, scale: Array | None, dtype: DType) -> None:
    """Raises if a parameter of draws of this dtype is negative. NaN passes, and gives NaN."""
    if scale is not None:
        rounded = scale.astype(dtypes.working_dtype(dtype), copy=False)
        require_all(xp, name, scale, ~(rounded < 0), "at least 0")


def parameter_gradients(op: Emit, per_draw_grads: Any, parameters: Any) -> list[Any]:
    """Returns a sampler's input gradients: None for `shape`, then one for each of `parameters`.

    Each of `per_draw_grads` has an entry per draw. It is cast, and then summed to the shape of its
    own parameter. An absent parameter gets None.
    """
    pairs = zip(per_draw_grads, parameters, strict=True)
    return [None] + [None if x is None else op("sum_as", cast_like(op, g, x), x) for g, x in pairs]


def standard_draws(op: Emit, name: str, result: Tensor, arguments: Mapping[str, Any]) -> Tensor:
    """Returns what a sampler would have drawn in place of `result` with its default parameters."""
    place = {"seed": arguments["seed"], "offset": arguments["offset"]}
    return op(name, op("shape_of", result), dtype=result.dtype, **place)


def location_and_scale_rule(name: str) -> Rule:
    """Returns the gradient rule of a sampler of `loc + scale * z`, which holds z fixed."""

    def rule(
        op: Emit, grad: Tensor, shape: Tensor, *given: Any, result: Tensor, **named: Any
    ) -> Any:
        by_scale = grad * standard_draws(op, name, result, named)
        return parameter_gradients(op, [grad, by_scale], given or (named["loc"], named["scale"]))

    return rule
