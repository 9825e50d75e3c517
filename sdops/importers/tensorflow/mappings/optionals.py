"""The optional values by which a branch hands its intermediates to its gradient.

An optional is simply its value. The gradient takes the same branch, and never reads one that is
empty, so an empty one has only to fit the type that the other branches give.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import UnsupportedError
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Scope
from sdops.importers.tensorflow.sites import Assembly
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps


@maps("OptionalFromValue")
def _from_value(node: SourceNode) -> Node:
    if len(node.leading_inputs(1)) > 1:
        raise UnsupportedError("several tensors")
    if node.is_array("Toutput_types", 0):
        # It changes nothing, but tells `fill_empty` the dtype.
        return call("cast", *node.inputs(1), dtype=node.read("Toutput_types", "dtypes")[0])
    node.ignore("Toutput_types")
    return call("identity", *node.inputs(1))


@maps("OptionalGetValue")
def _get_value(node: SourceNode) -> Node:
    node.ignore("output_types", "output_shapes")
    return call("identity", *node.inputs(1))


@maps("OptionalNone")
def _none(node: SourceNode) -> Node:
    raise UnsupportedError("no other branch gives an array in its place")


def fill_empty(branches: Sequence[Scope], assembly: Assembly) -> None:
    """Put a zero in the place of each empty optional that a branch gives."""
    for branch in branches:
        results = list(branch.results)
        for at, ref in enumerate(results):
            source = assembly.defined.get(assembly.origin(ref).node)
            if isinstance(source, Node) and source.op == "OptionalNone":
                dtype = _dtype([each.results[at] for each in branches], assembly)
                if dtype is not None:
                    name = assembly.names.new(f"{ref.node}/constant")
                    branch.definitions[name] = assembly.defined[name] = np.zeros((), dtype)
                    results[at] = Ref(name)
        branch.results = results


def _dtype(optionals: Iterable[Ref], assembly: Assembly) -> DType | None:
    """That of the array in any of these."""
    for name, output in map(assembly.origin, optionals):
        node = assembly.defined.get(name)
        if isinstance(node, Node) and node.op == "cast":
            return as_dtype(node.arguments["dtype"])
        if isinstance(node, Node) and node.op in ("if_else", "case"):
            inner = [list(graph.outputs.values())[output] for graph in node.graphs()]
            if (dtype := _dtype(inner, assembly)) is not None:
                return dtype
    return None
