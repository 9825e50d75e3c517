"""Mappings for the optionals in which a branch passes intermediate results to its gradient.

An optional becomes the value that it holds. The gradient takes the same branch as the forward pass,
so it never reads an empty optional. An empty one therefore only needs the dtype that the other
branches give in its position.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import GraphError, UnsupportedError
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Scope
from sdops.importers.tensorflow.sites import Assembly
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value


@maps("OptionalFromValue")
def _from_value(node: SourceNode) -> Value:
    if len(node.leading_inputs(1)) > 1:
        raise UnsupportedError("several tensors")
    if node.is_array("Toutput_types", 0):
        if not (listed := node.read("Toutput_types", "dtypes")):
            raise GraphError("attribute 'Toutput_types' must hold a dtype, got none")
        # The cast changes nothing, but tells `fill_empty_optionals` the dtype.
        return node.emit("cast", *node.inputs(1), dtype=listed[0])
    node.ignore("Toutput_types")
    return node.emit("identity", *node.inputs(1))


@maps("OptionalGetValue")
def _get_value(node: SourceNode) -> Value:
    node.ignore("output_types", "output_shapes")
    return node.emit("identity", *node.inputs(1))


@maps("OptionalNone")
def _none(node: SourceNode) -> Value:
    """Refuses the node. `fill_empty_optionals` replaces it with a zero if its dtype is known."""
    raise UnsupportedError("no other branch gives an array in its place")


def fill_empty_optionals(branches: Sequence[Scope], assembly: Assembly) -> None:
    """Replaces each empty optional among the branches' results with a scalar zero.

    The zero has the dtype of the array that another branch gives in the same position. If no branch
    gives one, the optional is left as a refused node.
    """
    for branch in branches:
        results = list(branch.results)
        for at, ref in enumerate(results):
            source = assembly.defined.get(assembly.origin(ref).node)
            if isinstance(source, Node) and source.op == "OptionalNone":
                dtype = _held_dtype([each.results[at] for each in branches], assembly)
                if dtype is not None:
                    name = assembly.names.new(f"{ref.node}/constant")
                    branch.definitions[name] = assembly.defined[name] = dtypes.zeros(np, (), dtype)
                    results[at] = Ref(name)
        branch.results = results


def _held_dtype(optionals: Iterable[Ref], assembly: Assembly) -> DType | None:
    """Returns the dtype of the array that any of these optionals holds, or None if none does."""
    for name, output in map(assembly.origin, optionals):
        node = assembly.defined.get(name)
        if isinstance(node, Node) and node.op == "cast":
            return as_dtype(node.arguments["dtype"])
        if isinstance(node, Node) and node.op in ("if_else", "case"):
            inner = [list(graph.outputs.values())[output] for graph in node.graphs()]
            if (dtype := _held_dtype(inner, assembly)) is not None:
                return dtype
    return None
