"""The gradient rules of the list ops, and the ops that those rules and the gradients of loops use.

The gradient of a list is a list of any length, in which an entry that is unset or missing is zero.
So a step that touches one entry of a list touches only one entry of its gradient.
"""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.containers import ArrayList
from sdops.core.errors import InvalidValueError
from sdops.core.spec import ListSpec, Spec
from sdops.declarable._gradients import Emit, Tensor, no_gradient, passed_on, size_along
from sdops.declarable.control import lists
from sdops.registry.annotations import Float, Input, IntValue
from sdops.registry.catalog import declare

_Gradient: TypeAlias = Annotated[ListSpec, Input(dtypes.FLOATS, kind="list")]
_WRITE_OUTPUTS = ("entries_grad", "x_grad")


def _any_list(like: Spec) -> ListSpec:
    return ListSpec(None, like.dtype)


def _with_added(total: ArrayList, entries: Iterable[tuple[int, Array]], xp: Any) -> ArrayList:
    """Returns the list with each (index, array) added to its entry. An index may repeat."""
    sums: dict[int, Array] = {}
    for index, each in entries:
        other = sums.get(index, total.get(index))
        if other is not None:
            shapes.merge(f"the shapes of entry {index}", other.shape, each.shape)
        sums[index] = each if other is None else xp.asarray(other + each)
    return total.with_entries(sums.items())


def _take(
    grad: ArrayList, written: list[tuple[int, Array]], xp: Any
) -> tuple[ArrayList, list[Array]]:
    """Returns the gradients of a list and of the arrays that were written to it, in this order.

    `grad` is the gradient of the list after the writes. An array that a later one overwrote gets
    zeros.
    """
    last = {index: at for at, (index, _) in enumerate(written)}
    parts = []
    for at, (index, x) in enumerate(written):
        part = grad.get(index) if last[index] == at else None
        if part is not None:
            shapes.merge(f"the shapes of entry {index} and of its gradient", x.shape, part.shape)
        parts.append(xp.zeros(x.shape, x.dtype) if part is None else part)
    return grad.with_entries((index, None) for index in last), parts


@declare
def mergeadd_list(*entries: _Gradient) -> Spec:
    """The sums of lists of any lengths, entry by entry. An entry that is unset adds nothing."""
    return _any_list(entries[0])


@mergeadd_list.body
def _mergeadd_list(*entries: ArrayList, xp: Any) -> ArrayList:
    *others, fullest = sorted(entries, key=lambda each: each.count)
    length = max(each.length for each in entries)
    total = replace(fullest, element_shape=None, length=length, expandable=True)
    return _with_added(total, itertools.chain(*(each.entries() for each in others)), xp)


@declare(outputs=_WRITE_OUTPUTS)
def write_list_bp(grad: _Gradient, x: Float, index: IntValue) -> tuple[Spec, Spec]:
    """The gradients of `write_list`'s list and of `x`, given that of the list after the write."""
    lists.write_list.shape_function(_any_list(x), x, index)
    return grad, x


@write_list_bp.body
def _write_list_bp(grad: ArrayList, x: Array, index: Array, xp: Any) -> Any:
    rest, (part,) = _take(grad, [(index.item(), x)], xp)
    return rest, part


@declare(outputs=_WRITE_OUTPUTS)
def scatter_list_bp(grad: _Gradient, x: Float, indices: IntValue) -> tuple[Spec, Spec]:
    """The gradients of `scatter_list`'s list and of `x`, given that of the list that it gives."""
    lists.scatter_list.shape_function(None, x, indices)
    return grad, x


@scatter_list_bp.body
def _scatter_list_bp(grad: ArrayList, x: Array, indices: Array, xp: Any) -> Any:
    rest, parts = _take(grad, list(zip(indices.tolist(), lists.slices(x), strict=True)), xp)
    return rest, xp.stack(parts) if parts else x


@declare(outputs=_WRITE_OUTPUTS)
def split_list_bp(grad: _Gradient, x: Float, lengths: IntValue) -> tuple[Spec, Spec]:
    """The gradients of `split_list`'s list and of `x`, given that of the list that it gives."""
    lists.split_list.shape_function(None, x, lengths)
    return grad, x


@split_list_bp.body
def _split_list_bp(grad: ArrayList, x: Array, lengths: Array, xp: Any) -> Any:
    rest, parts = _take(grad, list(enumerate(lists.split_rows(x, lengths))), xp)
    return rest, xp.concatenate(parts) if parts else x


@declare
def gather_list_bp(grad: Float, indices: IntValue) -> Spec:
    """The gradient of `gather_list`'s list: entry `indices[i]` is the sum of its rows `grad[i]`."""
    lists.scatter_list.shape_function(None, grad, indices)
    return _any_list(grad)


@gather_list_bp.body
def _gather_list_bp(grad: Array, indices: Array, xp: Any) -> ArrayList:
    rows = zip(indices.tolist(), lists.slices(grad), strict=True)
    return _with_added(ArrayList(grad.dtype), rows, xp)


@declare
def read_list_bp(grads: _Gradient, indices: IntValue) -> Spec:
    """The gradient of a list, given that of each entry that `read_list` took at `indices`."""
    count = shapes.with_rank("indices", indices, 1)
    shapes.merge("the lengths of grads and indices", (grads.length,), count)
    return _any_list(lists.scatter_list.shape_function(None, Spec(None, grads.dtype), indices))


@read_list_bp.body
def _read_list_bp(grads: ArrayList, indices: Array, xp: Any) -> ArrayList:
    rows = ((index, grads.get(at)) for at, index in enumerate(indices.tolist()))
    return _with_added(ArrayList(grads.dtype), ((at, x) for at, x in rows if x is not None), xp)


@declare(outputs=("first_grad", "second_grad"))
def join_lists_bp(grad: _Gradient, size: IntValue) -> tuple[Spec, Spec]:
    """The gradients of `join_lists`'s two lists, the first of which has `size` entries."""
    shapes.size_value("size", size)
    return _any_list(grad), _any_list(grad)


@join_lists_bp.body
def _join_lists_bp(grad: ArrayList, size: Array) -> Any:
    start = size.item()
    later = ((index - start, each) for index, each in grad.entries() if index >= start)
    return grad.resized(start), ArrayList(grad.dtype).with_entries(later)


@declare
def push_list_history(history: lists.List, entries: lists.List) -> Spec:
    """The list `entries`, from which `pop_list_history` gives `history` again.

    The gradient of a loop thus keeps a list as it was in each iteration. Nothing is copied.
    """
    return entries


@push_list_history.body
def _push_list_history(history: ArrayList, entries: ArrayList) -> ArrayList:
    return replace(entries, earlier=history)


@declare
def pop_list_history(history: lists.List) -> Spec:
    """The first input of the `push_list_history` that gave this list."""
    return _any_list(history)


@pop_list_history.body
def _pop_list_history(history: ArrayList) -> ArrayList:
    if history.earlier is None:
        raise InvalidValueError("history must be a list that push_list_history gave")
    return history.earlier


lists.clone_list.gradient(passed_on)
lists.zeros_as_list.gradient(no_gradient)


@lists.add_lists.gradient
@mergeadd_list.gradient
def _sum_rule(op: Emit, grad: Tensor, *entries: Tensor) -> Any:
    return [grad] * len(entries)


@lists.resize_list.gradient
def _resize_rule(op: Emit, grad: Tensor, entries: Tensor, size: Tensor) -> Any:
    # A later write or resize may have made the list longer, which brought no entry back.
    return op("resize_list", grad, size)


@lists.join_lists.gradient
def _join_rule(op: Emit, grad: Tensor, first: Tensor, second: Tensor) -> Any:
    return op("join_lists_bp", grad, op("size_list", first))


@lists.write_list.gradient
def _write_rule(op: Emit, grad: Tensor, entries: Tensor, x: Tensor, index: Tensor, **_: Any) -> Any:
    return op("write_list_bp", grad, x, index)


@lists.read_list.gradient
def _read_rule(op: Emit, grad: Tensor, entries: Tensor, index: Tensor, **_: Any) -> Any:
    return op("write_list", op("create_list", dtype=grad.dtype), grad, index)


@lists.stack_list.gradient
def _stack_rule(op: Emit, grad: Tensor, entries: Tensor, **_: Any) -> Any:
    return op("unstack_list", None, grad, axis=0)


@lists.gather_list.gradient
def _gather_rule(op: Emit, grad: Tensor, entries: Tensor, indices: Tensor, **_: Any) -> Any:
    return op("gather_list_bp", grad, indices)


@lists.concat_list.gradient
def _concat_rule(op: Emit, grads: Any, entries: Tensor, *, result: Any, **_: Any) -> Any:
    return op("split_list", None, grads[0], result[1])


@lists.unstack_list.gradient
def _unstack_rule(op: Emit, grad: Tensor, entries: Tensor, x: Tensor, *, axis: int) -> Any:
    indices = op("range", 0, size_along(op, x, axis))
    if axis == 0:
        return op("scatter_list_bp", grad, x, indices)
    axes = op("range", 0, op("rank", x))
    moved = op("floormod", axis, op("rank", x))
    order = op("argsort", op("select", axes == moved, -1, axes))
    rest, rows = op("scatter_list_bp", grad, op("transpose", x, order), indices)
    return rest, op("transpose", rows, op("invert_permutation", order))


@lists.scatter_list.gradient
def _scatter_rule(op: Emit, grad: Tensor, entries: Tensor, *written: Tensor, **_: Any) -> Any:
    return op("scatter_list_bp", grad, *written)


@lists.split_list.gradient
def _split_rule(op: Emit, grad: Tensor, entries: Tensor, x: Tensor, lengths: Tensor) -> Any:
    return op("split_list_bp", grad, x, lengths)
