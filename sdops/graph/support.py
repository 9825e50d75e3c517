"""Which op a node calls, and what to say of nodes that cannot run."""

from collections.abc import Callable, Iterable, Iterator

from sdops.core.errors import UnsupportedError
from sdops.core.subgraph import Subgraph
from sdops.graph.dataflow import UNTYPED_INPUT, Dataflow, Node, map_graphs
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op, lookup_op
from sdops.registry.op import Op


def is_supported(node: Node) -> bool:
    return node.refusal is None and lookup_op(node.op) is not None


def bind_node(node: Node, wrap: Callable[[Dataflow], Subgraph]) -> tuple[Op, Call]:
    """A supported node's op, and its call with a Ref for each input and nested graphs wrapped."""
    op = find_op(node.op)
    arguments = map_graphs(node.arguments, Dataflow, wrap)
    return op, op.binder.bind(node.inputs, {**arguments, **node.keyword_inputs})


def make_node(op: Op, call: Call) -> Node:
    """Returns the node for a bound call whose inputs are Refs. `bind_node` does the reverse."""
    keyword_inputs = {name: ref for name, ref in call.keyword_inputs.items() if ref is not None}
    arguments = {name: value for name, value in call.arguments.items() if value is not None}
    return Node(op.key, tuple(call.inputs), keyword_inputs, arguments)


def with_nested(dataflow: Dataflow, names: Iterable[str]) -> Iterator[tuple[str, Node]]:
    """The named nodes, and all the nodes inside them."""
    for name in names:
        node = dataflow.nodes[name]
        yield name, node
        for graph in node.graphs():
            yield from with_nested(graph, graph.nodes)


def unsupported_ops(dataflow: Dataflow, names: Iterable[str]) -> dict[str, list[str]]:
    """The unsupported nodes among these and the nodes inside them, by op and reason.

    Nodes that are refused only because they follow another one are left out.
    """
    found: dict[str, list[str]] = {}
    for name, node in with_nested(dataflow, names):
        if not is_supported(node) and node.refusal != UNTYPED_INPUT:
            op = node.op if node.op.isidentifier() else repr(node.op)
            found.setdefault(f"{op} ({node.refusal})" if node.refusal else op, []).append(name)
    return dict(sorted(found.items()))


def require_supported(dataflow: Dataflow, needed: Iterable[str], whole: Dataflow) -> None:
    """Raise one error that lists every missing op, if a needed node has one.

    `whole` is the graph before any pruning.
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
