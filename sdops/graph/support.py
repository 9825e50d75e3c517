"""Binding nodes to their ops, and reporting the nodes whose ops are unsupported."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sdops.core.errors import UnsupportedError
from sdops.core.subgraph import Subgraph
from sdops.graph.dataflow import UNTYPED_INPUT, Dataflow, Node, map_graphs
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op, lookup_op
from sdops.registry.op import Op


def is_supported(node: Node) -> bool:
    """True if the node's op is registered and no importer refused the node."""
    return node.refusal is None and lookup_op(node.op) is not None


def bind_node(node: Node, wrap: Callable[[Dataflow], Subgraph]) -> tuple[Op, Call]:
    """Returns a supported node's op and bound call, whose inputs are Refs.

    Each nested graph in the arguments is passed through `wrap`.
    """
    op = find_op(node.op)
    arguments = map_graphs(node.arguments, Dataflow, wrap)
    return op, op.binder.bind(node.inputs, {**arguments, **node.keyword_inputs})


def make_node(op: Op, call: Call, **fields: Any) -> Node:
    """Returns the node for a bound call whose inputs are Refs. `bind_node` does the reverse."""
    keyword_inputs = {name: ref for name, ref in call.keyword_inputs.items() if ref is not None}
    arguments = {name: value for name, value in call.arguments.items() if value is not None}
    return Node(op.key, tuple(call.inputs), keyword_inputs, arguments, **fields)


def with_nested(dataflow: Dataflow, names: Iterable[str]) -> Iterator[tuple[str, Node]]:
    """Yields the name and Node of each named node, and of all the nodes nested in it."""
    for name in names:
        node = dataflow.nodes[name]
        yield name, node
        for graph in node.graphs():
            yield from with_nested(graph, graph.nodes)


def unsupported_ops(dataflow: Dataflow, names: Iterable[str]) -> dict[str, list[str]]:
    """Returns the names of the unsupported nodes among these, grouped by op and reason.

    Nested nodes are included. Nodes that were refused only because an earlier one was are left out.
    """
    found: dict[str, list[str]] = {}
    for name, node in with_nested(dataflow, names):
        if not is_supported(node) and node.refusal != UNTYPED_INPUT:
            op = node.op if node.op.isidentifier() else repr(node.op)
            found.setdefault(f"{op} ({node.refusal})" if node.refusal else op, []).append(name)
    return dict(sorted(found.items()))


def require_supported(dataflow: Dataflow, needed: Iterable[str], whole: Dataflow) -> None:
    """Raises one error that lists every unsupported op, if any needed node is unsupported.

    `whole` is the graph before any pruning. Its other unsupported ops are listed separately.
    """
    missing = unsupported_ops(dataflow, needed)
    if not missing:
        return
    lines = [f"the graph needs {len(missing)} unsupported op{'s' * (len(missing) > 1)}:"]
    for op, nodes in missing.items():
        more = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
        lines.append(f"  {op}, at node {nodes[0]!r}{more}")
    others = [op for op in unsupported_ops(whole, whole.nodes) if op not in missing]
    if others:
        lines.append(f"Also unsupported, but not needed for these outputs: {', '.join(others)}")
    raise UnsupportedError("\n".join(lines))
