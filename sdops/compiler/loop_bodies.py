"""Tracing a loop's body, and recognising its counters and its bound."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.lists import made_by, rows_of
from sdops.compiler.shape_arithmetic import SIZE_DTYPES
from sdops.core.dtypes import INT64
from sdops.core.spec import compatible
from sdops.graph.dataflow import Dataflow, Ref


class BodyGraph(IRGraph):
    """The IR of a loop's body, in which `x[i]` and reading a list's entry are both gathers."""

    def append(
        self, operation: Operation, infers: bool = True, *, folds: bool = True
    ) -> list[Tensor] | None:
        name, inputs = operation.op.name, operation.inputs
        if operation.op.is_user_implemented:
            return super().append(operation, infers, folds=folds)
        self.node_name = operation.name
        if name == "read_list" and (rows := rows_of(inputs[0])) and inputs[1].shape == ():
            declared = operation.call.keyword_inputs["element_shape"]
            if declared is None or _allows(declared.spec.value, rows.shape[1:]):
                return [self("gather", rows, inputs[1])]
        elif name == "write_list_bp" and (rows := rows_of(inputs[0])) and inputs[2].shape == ():
            outputs = super().append(operation, infers)
            if outputs and outputs[1].shape == rows.shape[1:] and rows.shape[0] > 0:
                return [outputs[0], self._row_or_zeros(rows, inputs[2])]
            return outputs
        elif name == "strided_slice" and _picks_one_row(inputs, operation.arguments):
            stacked = made_by(inputs[1], "stack")
            index = stacked.inputs[0] if stacked else self("reshape", inputs[1], np.zeros(0, INT64))
            return [self("gather", inputs[0], index, wrap_negative=True)]
        return super().append(operation, infers, folds=folds)

    def _row_or_zeros(self, rows: Tensor, index: Tensor) -> Tensor:
        """Returns `rows[index]`, or zeros if the index is past the end."""
        index, last = self("cast", index, dtype=INT64), self.sizes([rows.shape[0] - 1], INT64, ())
        return self("select", index <= last, self("gather", rows, self("minimum", index, last)), 0)


def _allows(element_shape: Any, shape: tuple[int, ...]) -> bool:
    """True if the value of an `element_shape` input is known, and matches the shape."""
    if element_shape is None or element_shape.ndim != 1:
        return element_shape is not None and element_shape.tolist() == -1
    return compatible(tuple(None if x == -1 else x for x in element_shape.tolist()), shape)


def _picks_one_row(inputs: list[Any], masks: dict[str, int]) -> bool:
    """True for a `strided_slice` that is `x[i]`, where only a run shows `i`."""
    x, begin, end, steps = inputs
    if begin.is_known or not (x.has_static_shape and x.shape and begin.shape == end.shape == (1,)):
        return False
    is_index = masks["shrink_axis_mask"] & 1 and not masks["ellipsis_mask"] | masks["new_axis_mask"]
    return bool(is_index and (steps is None or (steps.is_constant and steps.value.tolist() == [1])))


def varying_operands(body: Dataflow) -> list[int]:
    """Returns the positions of the operands that a body does not just pass on."""

    def source(ref: Ref) -> Ref:
        while (node := body.nodes.get(ref.node)) and node.op == "identity" and node.inputs[0]:
            ref = node.inputs[0]
        return ref

    pairs = zip(body.outputs.values(), body.inputs, strict=False)
    return [at for at, (output, name) in enumerate(pairs) if source(output) != Ref(name)]


def integer_in(tensor: Tensor) -> Any:
    """Returns the number or symbolic size in a known integer scalar, or else None."""
    value = tensor.spec.value if tensor.is_known else None
    is_integer = tensor.shape == () and tensor.dtype in SIZE_DTYPES
    return value.item() if value is not None and is_integer else None


def find_counters(
    state: Sequence[Tensor], results: Sequence[Tensor], first: Sequence[Tensor]
) -> dict[Tensor, Any]:
    """Returns the first value of each carried integer that the body adds 1 to, by its tensor."""
    return {
        x: integer_in(start)
        for x, y, start in zip(state, results, first, strict=False)
        if x is not start
        and integer_in(start) is not None
        and (add := made_by(y, "add"))
        and x in add.inputs
        and any(each.is_constant and integer_in(each) == 1 for each in add.inputs)
    }


def iteration_count(condition: Tensor, counters: dict[Tensor, Any]) -> Any:
    """Returns the number of iterations that a condition allows, or None if only a run shows it."""
    bounds = list(_bounds(condition, counters))
    return None if not bounds or None in bounds else min(bounds)


def _bounds(condition: Tensor, counters: dict[Tensor, Any]) -> Iterator[Any]:
    """Yields the iterations that each term of a condition allows, or None if that needs a run."""
    if not is_flag(condition):
        yield None
    elif condition.value is not None:
        yield from () if condition.value.item() else (0,)
    elif both := made_by(condition, "boolean_and"):
        for each in both.inputs:
            yield from _bounds(each, counters)
    elif (less := made_by(condition, "less")) and less.inputs[0] in counters:
        limit = integer_in(less.inputs[1])
        yield None if limit is None else limit - counters[less.inputs[0]]
    else:
        yield None


def is_flag(tensor: Tensor) -> bool:
    """True for a single bool."""
    return tensor.has_static_shape and tensor.dtype == bool and tensor.shape in ((), (1,))
