"""Constant folding: evaluating an operation while the plan is made."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sdops.compiler import shape_arithmetic
from sdops.compiler.inference import has_symbols
from sdops.compiler.view_ops import VIEW_OPS, output_views
from sdops.compiler.views import View
from sdops.core.arrays import Array
from sdops.core.constant import LARGE_BYTES, Constant
from sdops.core.dtypes import working_dtype
from sdops.core.errors import IgnoreBadInput
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.platforms import CPU

if TYPE_CHECKING:
    from sdops.compiler.ir import Operation

# A plan keeps its folded constants, so a folded result may take at most this many bytes, or this
# multiple of its inputs' bytes if that is more.
_FOLDED_BYTES = 2**20
_FOLDED_GROWTH = 4


def fold(operation: "Operation", specs: list[Spec]) -> Sequence[Array | View] | None:
    """Returns the operation's outputs, or None if they may vary or are too large.

    An output is an array, an array of symbolic sizes, or a View of a large constant.
    """
    op, inputs = operation.op, operation.call.present()
    # A variable that cannot change has a value in its Spec.
    is_read = op.name == "read_variable"
    if not (specs and (operation.is_pure or is_read) and all(x.kind == "array" for x in specs)):
        return None
    known = [each.value for each in specs if each.value is not None]
    if len(known) == len(specs) and op.value_check is None:
        return known if all(map(shape_arithmetic.fits, specs)) else None
    if not all(each.is_known for each in inputs) or any(map(has_symbols, specs)):
        return None
    if any(each.holds_sizes for each in inputs):
        return shape_arithmetic.evaluate(operation, specs)
    if inputs and inputs[0].stored and op.name in VIEW_OPS and not op.is_user_implemented:
        call = operation.call.map(lambda each: each.stored or View.constant(each.value))
        if all(map(_least_bytes, specs)) and (views := output_views(op, call, specs)):
            return [x if _least_bytes(x) >= LARGE_BYTES else _copy(x) for x in views]
    if inputs and inputs[0].stored and (wide := _widened(operation, inputs[0].stored, specs[0])):
        return [wide]
    max_bytes = max(_FOLDED_BYTES, _FOLDED_GROWTH * sum(map(_stored_bytes, inputs)))
    if sum(map(_least_bytes, specs)) > max_bytes:
        return None
    with IgnoreBadInput():
        results = dispatch.run(op, operation.call.map(lambda each: each.value), CPU)
        return results if sum(each.nbytes for each in results) <= max_bytes else None
    return None


def _widened(operation: "Operation", view: View, result: Spec) -> View | None:
    """Returns the result if the operation casts all of a large constant from 16 bits to float32.

    Nothing is converted yet, since a product's kernel reads the 16-bit floats themselves.
    """
    op, owner = operation.op, view.buffer.contents
    if op.name not in ("cast", "change_precision") or op.is_user_implemented:
        return None
    if not (
        isinstance(owner, Constant) and view.dtype != working_dtype(view.dtype) == result.dtype
    ):
        return None
    if view.size != math.prod(owner.shape) or not View.constant(owner).is_contiguous:
        return None
    return View.constant(owner.widened()).restrided(view.shape, view.strides, view.offset)


def _copy(view: View) -> Array:
    """Returns a small part of a large constant, which must not keep the whole alive."""
    array = view.value
    assert array is not None
    return array.copy()


def _stored_bytes(tensor: Any) -> int:
    """Returns the bytes that a constant really occupies, not counting its broadcast axes."""
    array = tensor.stored or tensor.value
    return int(array.dtype.itemsize * math.prod(itertools.compress(array.shape, array.strides)))


def _least_bytes(spec: Spec | View) -> int:
    """Returns the bytes in an array of this shape and dtype, counting each unknown size as 1."""
    return math.prod(1 if size is None else size for size in spec.shape or ()) * spec.dtype.itemsize
