"""Replacing a composite op by the ops that it is made of, so that those can be fused."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from sdops.compiler.inference import without_symbols
from sdops.compiler.ir import Operation, Tensor
from sdops.core.errors import IgnoreBadInput, InvalidValueError
from sdops.graph.scans import scan_graph
from sdops.registry.binding import Call
from sdops.registry.composite import Trace
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, load_helpers
from sdops.registry.scan import SCAN

if TYPE_CHECKING:
    from sdops.compiler.ir_builder import IRBuilder


def _is_only_a_composition(op: Op) -> bool:
    """True for a composite op that has been given no helper, body or check of its own."""
    if op.composition is None:
        return False
    load_helpers(CPU.name, op.family)
    return op.portable is not None and op.portable.is_shipped and not (op.helpers or op.value_check)


def expand_composite(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor] | None:
    """Inlines a composite op and those nested in it, if all their shapes can be inferred."""
    if operation.is_pure and not operation.is_pinned and _is_only_a_composition(operation.op):
        with IgnoreBadInput():
            return _expand(builder, operation.op, operation.call)
    return None


def _expand(builder: "IRBuilder", op: Op, call: Call) -> Sequence[Tensor]:
    """Adds a call, inlined if it is of a composite op. Raises if a run must find a shape."""
    ir = builder.ir
    if all(each.has_static_shape for each in call.present()):
        if _is_only_a_composition(op):
            # The op's function is written for ints and None, and so its steps hold for any size.
            specs = call.map(lambda each: without_symbols(each.spec))
            op.binder.check_dtypes(specs)
            trace = Trace.of(op, specs)
            values = trace.replay(call.present(), ir.constant, partial(_expand, builder))
            return [values[slot] for slot in trace.results]
        if op is SCAN:
            outputs: Sequence[Tensor] | None = _expand_scan(builder, call)
        else:
            outputs = ir.append(Operation(ir.node_name, op, call, context=ir.context))
        if outputs is not None and all(each.has_static_shape for each in outputs):
            return outputs
    raise InvalidValueError("a shape is not known")


def _expand_scan(builder: "IRBuilder", call: Call) -> list[Tensor] | None:
    """Adds a scan as a Loop and returns its outputs, or returns None if no program can run it."""
    ir = builder.ir
    first, name, context = len(ir.operations), ir.node_name, ir.context
    graph = scan_graph(call.map(lambda each: without_symbols(each.spec)))
    try:
        outputs = builder.add_graph(ir, graph, call.inputs, f"{context}node {name!r}")
    finally:
        ir.node_name, ir.context = name, context
    added = ir.operations[first:]
    return None if any(x.op.binder.takes_graphs and not x.loop for x in added) else outputs
