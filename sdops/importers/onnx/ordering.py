"""The names that an ONNX graph defines and reads, and the order of its nodes that they give."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from onnx import GraphProto, NodeProto

from sdops.core.errors import GraphError
from sdops.graph.dataflow import dependency_order
from sdops.importers.onnx import definitions


def require_utf8(names: Iterable[str]) -> None:
    """Raises GraphError for a name that is not UTF-8, which protobuf returns as bytes."""
    for name in names:
        if not isinstance(name, str):
            raise GraphError(f"the name {name!r} is not UTF-8 text")


def initializers_of(graph: GraphProto) -> Iterator[tuple[str, Any]]:
    """Yields the name and the tensor of each of a graph's initializers, dense or sparse."""
    yield from ((each.name, each) for each in graph.initializer)
    yield from ((each.values.name, each) for each in graph.sparse_initializer)


def _tensors_read(node: NodeProto) -> Iterator[str]:
    """Yields the names of a node's inputs, and of the outer tensors that its nested graphs read."""
    yield from node.input
    for graph in definitions.graphs_in(node):
        own = {*(x.name for x in graph.input), *dict(initializers_of(graph))}
        own.update(name for each in graph.node for name in each.output)
        inner = itertools.chain(*map(_tensors_read, graph.node), (x.name for x in graph.output))
        yield from (name for name in inner if name not in own)


def topological_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Returns the nodes in topological order, leaving out any that has no named output.

    ONNX requires that order, but not every exporter keeps to it.
    """
    by_name, producers = {}, {}
    for node in nodes:
        require_utf8((node.op_type, node.domain, *node.output))
        for name in filter(None, node.output):
            if name in producers:
                raise GraphError(f"two nodes give the tensor {name!r}")
            producers[name] = next(filter(None, node.output))
            by_name[producers[name]] = node

    def needs(name: str) -> Iterable[str]:
        return (producers[each] for each in _tensors_read(by_name[name]) if each in producers)

    return [by_name[name] for name in dependency_order(by_name, by_name, needs)]
