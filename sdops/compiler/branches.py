"""Inlining the graph that a branch chooses, once the plan knows the choice."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sdops.compiler.ir import Operation, Tensor
from sdops.core.errors import IgnoreBadInput
from sdops.graph.support import with_nested
from sdops.registry.catalog import find_op

if TYPE_CHECKING:
    from sdops.compiler.ir_builder import IRBuilder


def draws_random_numbers(graph: Any) -> bool:
    """True if a nested graph has a random node, whose stream depends on the call of that graph."""
    nodes = with_nested(graph.dataflow, graph.dataflow.nodes)
    return any(node.stream or find_op(node.op).random for _, node in nodes)


def _chosen(operation: Operation) -> tuple[str, Any] | None:
    """Returns the name and the graph of the branch that will run, or None if only a run shows."""
    selector, arguments = operation.inputs[0], operation.arguments
    if not selector.is_known or selector.shape not in ((), (1,)):
        return None
    value = selector.spec.value.item()
    if operation.op.name == "if_else":
        name = "then_branch" if value else "else_branch"
        return (name, arguments[name]) if selector.dtype == bool else None
    graphs = arguments["branches"]
    if selector.dtype.kind not in "iu" or not graphs:
        return None
    number = next((at for at in range(len(graphs) - 1) if value == at), len(graphs) - 1)
    return f"branch {number}", graphs[number]


def inline(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor] | None:
    """Adds the chosen graph's nodes in place of the branch.

    A graph in which a size depends on data is left to be planned on its own.
    """
    if (chosen := _chosen(operation)) is None or draws_random_numbers(chosen[1]):
        return None
    (name, graph), ir, operands = chosen, builder.ir, operation.inputs[1:]
    first = len(ir.operations)
    with IgnoreBadInput():
        graph.require_fitting([each.spec for each in operands])
        outputs = builder.add_graph(
            ir, graph.dataflow, operands, f"{operation.description}: {name}"
        )
        read = [*outputs, *(x for each in ir.operations[first:] for x in each.call.present())]
        if all(x.has_static_shape or x.spec.kind in ("list", "variable") for x in read):
            return outputs
    return None
