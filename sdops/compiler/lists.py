"""Recognising the lists whose entries are just the rows of one array."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sdops.compiler.inference import infer
from sdops.compiler.ir import Operation, Tensor
from sdops.core.sizes import same
from sdops.core.spec import compatible

if TYPE_CHECKING:
    from sdops.compiler.ir_builder import IRBuilder


def made_by(tensor: Tensor | None, op: str) -> Operation | None:
    """Returns the operation that produces the tensor, if it is a valid call of this shipped op."""
    producer = tensor and tensor.producer
    if producer and producer.op.name == op and producer.specs and not producer.loop:
        return None if producer.op.is_user_implemented else producer
    return None


def fills_with(entries: Any, count: int) -> bool:
    """True if the list is new, and has no unset entry once its first `count` are written."""
    if made_by(entries, "create_list") is None or entries.spec.length is None:
        return False
    length = entries.spec.length
    return bool((same(length, 0) and entries.spec.expandable) or length == count)


def _counts_up_to(indices: Tensor, count: int) -> bool:
    """True if a vector is known to be 0, 1, ..., `count` - 1."""
    if not indices.has_static_shape or len(indices.shape) != 1 or indices.shape[0] != count:
        return False
    if (values := indices.value) is not None:
        return bool(values.tolist() == list(range(len(values))))
    if (producer := made_by(indices, "range")) is None or not producer.is_fully_inferred:
        return False
    start, _, step = producer.inputs
    return same(start.spec.value.item(), 0) and (not step or same(step.spec.value.item(), 1))


def rows_of(entries: Tensor) -> Tensor | None:
    """Returns the array whose rows are all of a list's entries, or None if there is none."""
    producer = made_by(entries, "unstack_list") or made_by(entries, "scatter_list")
    if producer is None or not producer.inputs[1].has_static_shape:
        return None
    before, rows, *indices = producer.inputs
    in_order = (
        _counts_up_to(indices[0], rows.shape[0]) if indices else not producer.arguments["axis"]
    )
    return rows if in_order and (before is None or fills_with(before, rows.shape[0])) else None


def read_rows(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor] | None:
    """Replaces a `stack_list` or `gather_list` of a whole list by the array that it came from."""
    entries, *indices = operation.inputs
    rows, shape = rows_of(entries), operation.call.keyword_inputs["element_shape"]
    if rows is None or rows.shape[0] == 0 or (shape is not None and not shape.is_known):
        return None
    if indices and not _counts_up_to(indices[0], rows.shape[0]):
        return None
    specs, _ = infer(operation)
    return [rows] if specs and compatible(specs[0].shape, rows.shape) else None


def join_rows(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor] | None:
    """Replaces a `concat_list` of the rows of an array by a reshape, whose sizes are known."""
    ir, rows = builder.ir, rows_of(operation.inputs[0])
    if rows is None or len(rows.shape) < 2 or any(operation.call.keyword_inputs.values()):
        return None
    count, length, *rest = rows.shape
    if count == 0 or infer(operation)[0] is None:
        return None
    lengths = ir("broadcast_to", ir.sizes([length]), [count])
    return [ir("reshape", rows, [count * length, *rest]), lengths]


def is_plain(entries: Tensor) -> bool:
    """True for a new list of known length or the rows of an array, whose making cannot fail."""
    if (producer := made_by(entries, "create_list")) is None:
        return rows_of(entries) is not None
    return all(each.is_known for each in producer.call.present())


def list_producers(tensors: Sequence[Tensor]) -> list[Operation] | None:
    """Returns copies of the operations that make the lists among these tensors from arrays.

    The result is None unless each tensor is a plain list or an array of known shape.
    """
    found: list[Operation] = []
    for tensor in tensors:
        if tensor.has_static_shape:
            continue
        if tensor.producer is None or not is_plain(tensor):
            return None
        if (earlier := list_producers(tensor.producer.call.present())) is None:
            return None
        found += [*earlier, replace(tensor.producer)]
    return found
