"""Evaluating a graph's arithmetic on shapes, whose elements are symbolic sizes."""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import IgnoreBadInput
from sdops.core.sizes import NeedsNumber, is_symbolic, size_array
from sdops.core.spec import Spec, has_static_shape
from sdops.registry import dispatch
from sdops.registry.folding import MAX_FOLDED_ELEMENTS
from sdops.registry.op import Op
from sdops.registry.platforms import CPU
from sdops.registry.traits import Trait

if TYPE_CHECKING:
    from sdops.compiler.ir import Operation

SIZE_DTYPES = (np.dtype("int32"), np.dtype("int64"))


def _truncating_divide(a: int, b: int) -> int:
    return a // b if (a >= 0) == (b > 0) else -(-a // b)


# By canonical name. A comparison, `max` or `min` adds a guard.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "add": operator.add,
    "cast": lambda x: x,
    "clipbyvalue": lambda x, low, high: max(min(x, high), low),
    "divide": _truncating_divide,
    "equals": operator.eq,
    "floordiv": operator.floordiv,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "maximum": max,
    "minimum": min,
    "mod": operator.mod,
    "multiply": operator.mul,
    "negative": operator.neg,
    "not_equals": operator.ne,
    "subtract": operator.sub,
    "to_int32": lambda x: x,
    "to_int64": lambda x: x,
    "truncatediv": _truncating_divide,
}
# The ops that copy elements from more inputs than the first, with those inputs' positions.
_COPIED_INPUTS = {"fill": (1,), "pad": (0, 2), "scatter_elements": (0, 2), "select": (1, 2)}


def can_evaluate(op: Op) -> bool:
    """True if calls of the op on symbolic sizes can usually be evaluated."""
    is_listed = op.canonical_name in _ELEMENTWISE or op.name in (*_COPIED_INPUTS, "reduce_prod")
    return (is_listed or Trait.MOVES in op.traits) and not op.is_user_implemented


def fits(spec: Spec) -> bool:
    """True unless a symbolic element of the Spec's value is out of its dtype's range."""
    if spec.value is None or not spec.holds_sizes:
        return True
    limits = np.iinfo(spec.dtype)
    return all(limits.min <= each <= limits.max for each in spec.value.flat)


def evaluate(operation: "Operation", specs: list[Spec]) -> list[Array] | None:
    """Returns the outputs of an operation on known inputs, or None if a run must compute them."""
    op = operation.op
    for spec in (*specs, *(each.spec for each in operation.call.present())):
        is_small = has_static_shape(spec) and math.prod(spec.shape) <= MAX_FOLDED_ELEMENTS  # type: ignore[arg-type]
        if not is_small or spec.dtype.kind not in "bi":
            return None
    if not can_evaluate(op) or any(x.dtype not in (*SIZE_DTYPES, bool) for x in specs):
        return None
    if op.canonical_name in _ELEMENTWISE or op.name == "reduce_prod":
        try:
            return _computed(operation, specs[0])
        except (NeedsNumber, ZeroDivisionError):
            return None
    return _copied(operation, specs)


def _computed(operation: "Operation", spec: Spec) -> list[Array] | None:
    inputs = [each.spec.value for each in operation.call.present()]
    shape: Any = spec.shape
    if operation.op.name == "reduce_prod":
        if math.prod(shape) != 1:
            return None
        entries = [math.prod(inputs[0].ravel().tolist())]
    else:
        if len(inputs) < len(operation.inputs) or max(each.ndim for each in inputs) > len(shape):
            return None
        columns = (np.broadcast_to(each, shape).ravel().tolist() for each in inputs)
        entries = list(map(_ELEMENTWISE[operation.op.canonical_name], *columns))
    if spec.dtype == bool:
        return [np.array(list(map(bool, entries)), bool).reshape(shape)]
    limits = np.iinfo(spec.dtype)  # Where the op would wrap around, a run computes it.
    is_exact = all(limits.min <= each <= limits.max for each in entries)
    return [size_array(entries, shape, spec.dtype)] if is_exact else None


def _copied(operation: "Operation", specs: list[Spec]) -> list[Array] | None:
    """Runs an op that only copies elements, on numbers that stand for those elements."""
    op, call = operation.op, operation.call
    if operation.arguments.get("combine", "update") != "update":
        return None
    is_variadic = op.op_def.inputs[0].variadic
    copied = range(len(call.inputs)) if is_variadic else _COPIED_INPUTS.get(op.name, (0,))
    elements: list[Any] = [0]  # An op may also pad with zeros.
    arrays = []
    for position, tensor in enumerate(call.values()):
        array = tensor and tensor.spec.value
        if tensor and position in copied and tensor.dtype in SIZE_DTYPES:
            first = len(elements)
            elements += array.ravel().tolist()
            array = np.arange(first, len(elements), dtype=tensor.dtype).reshape(array.shape)
        elif tensor and (position in copied or tensor.holds_sizes):
            if position in copied or any(map(is_symbolic, array.flat)):
                return None
            array = size_array(array.flat, array.shape, tensor.dtype)
        arrays.append(array)
    with IgnoreBadInput():
        results = dispatch.run_inferred(op, call.with_values(arrays), specs, CPU)
        return [size_array(map(elements.__getitem__, x.flat), x.shape, x.dtype) for x in results]
    return None
