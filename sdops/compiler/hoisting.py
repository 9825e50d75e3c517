"""Moving work out of a Loop's body, to be done once for all the iterations."""

from dataclasses import replace

from sdops.compiler.ir import IRGraph, Loop, Operation, Tensor
from sdops.compiler.lists import made_by
from sdops.compiler.shape_arithmetic import SIZE_DTYPES
from sdops.core.spec import Spec


def hoist(loop: Loop, outer: IRGraph) -> None:
    """Moves to `outer` what no iteration changes, and the products of rows that are known ahead.

    A recurrent layer's input is thus multiplied by its weights in one large product.
    """
    if loop.count is None:  # The body may never run, and must then raise no error.
        return
    varying = {loop.counter, *loop.carried, *loop.rows}

    def row_of(array: Tensor) -> Tensor:
        row = Tensor(loop.body, Spec(array.shape[1:], array.dtype))
        loop.rows[row] = array
        varying.add(row)
        return row

    def rule(_: IRGraph, operation: Operation) -> Tensor | list[Tensor] | None:
        outer.node_name, outer.context = operation.name, operation.context
        changing = varying.intersection(operation.call.present())
        if not changing:
            return outer.append(replace(operation, is_pinned=False))
        if operation.can_rewrite and len(changing) == 1:
            if _picks_current_row(operation, loop):
                return row_of(outer("strided_slice", operation.inputs[0], [0], [loop.count]))
            if changing <= loop.rows.keys() and _applies_to_all_rows(operation, loop):
                call = operation.call.map(lambda each: loop.rows.get(each, each))
                return row_of(*outer.add(operation.op, call))
        varying.update(operation.outputs)
        return None

    for operation in loop.body.operations:
        varying.update(operation.outputs if operation.loop else ())
    loop.body.rewrite(rule)
    read = set(loop.body.reads())
    loop.rows = {row: array for row, array in loop.rows.items() if row in read}


def _picks_current_row(operation: Operation, loop: Loop) -> bool:
    """True for a gather of `x[counter]`, if `x` has a row for every iteration."""
    if operation.op.name != "gather" or operation.arguments["batch_dims"]:
        return False
    x, index, axis = operation.inputs
    while index.dtype in SIZE_DTYPES and (cast := made_by(index, "cast")):
        index = cast.inputs[0]
    is_first_axis = axis is None or (axis.is_constant and axis.value.item() == 0)
    return bool(index is loop.counter and is_first_axis and loop.count <= x.shape[0] < 2**31)


def _applies_to_all_rows(operation: Operation, loop: Loop) -> bool:
    """True for a row times a fixed matrix, or such a product plus a fixed bias."""
    if operation.op.name not in ("matmul", "add", "biasadd"):
        return False
    row, other = operation.inputs
    if row not in loop.rows or other is row:
        return False
    if operation.op.name == "matmul":
        return len(other.shape) == 2 and not operation.arguments["transpose_a"]
    is_product = made_by(loop.rows[row], "matmul") is not None
    is_last_axis = not operation.arguments.get("channels_first")
    return is_product and is_last_axis and len(other.shape) <= len(row.shape)
