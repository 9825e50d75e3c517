"""Replacing each composite op by the ops that it is made of, so that those can be fused."""

from collections.abc import Sequence

from sdops.core.spec import has_static_shape
from sdops.executor.ir import IRGraph, Operation, Tensor
from sdops.registry.binding import Call
from sdops.registry.composite import Trace
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, load_helpers


def _is_only_a_composition(op: Op) -> bool:
    """True for a composite op that has been given no helper, body or check of its own."""
    if op.composition is None:
        return False
    load_helpers(CPU.name, op.family)
    return op.portable is not None and op.portable.is_shipped and not (op.helpers or op.value_check)


def expand_composites(ir: IRGraph) -> None:
    """Inlines the composite ops whose shapes are known, including those nested in others."""

    def expand(op: Op, call: Call) -> Sequence[Tensor]:
        """Adds a call to the IR, inlined if it is a composite op, and returns its outputs."""
        if not _is_only_a_composition(op) or not all(
            has_static_shape(x.spec) for x in call.present()
        ):
            return ir.add(op, call)
        trace = Trace.of(op, call.map(lambda each: each.spec))
        values = trace.replay(call.present(), ir.constant, expand)
        return [values[slot] for slot in trace.results]

    def rule(ir: IRGraph, operation: Operation) -> list[Tensor] | None:
        can_expand = operation.is_pure and operation.is_fully_inferred and not operation.is_pinned
        if can_expand and _is_only_a_composition(operation.op):
            return list(expand(operation.op, operation.call))
        return None

    if any(each.op.composition for each in ir.operations):
        ir.rewrite(rule)
