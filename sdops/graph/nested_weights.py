"""Moving the weights of branches and loop bodies to the outermost graph.

Only there can a tensor be fed, replaced or differentiated.
"""

from dataclasses import replace
from typing import Any

from sdops.core import dtypes
from sdops.core.spec import Spec
from sdops.graph.dataflow import Dataflow, Node, Ref, map_graphs
from sdops.graph.support import is_supported
from sdops.graph.weights import find_weights
from sdops.registry.catalog import find_op
from sdops.registry.traits import Trait


def lift_nested_weights(dataflow: Dataflow) -> Dataflow:
    """Returns the graph with each weight of a nested graph as a constant, passed as an operand.

    A weight keeps its name unless that is taken. Graphs that hold the same array share it.
    """
    holders = {name: node for name, node in dataflow.nodes.items() if _may_hold_weights(node)}
    if not holders:
        return dataflow
    constants = dict(dataflow.stored_constants)
    taken = {*dataflow.names(), *dataflow.outputs, *dataflow.named_inputs}
    name_of_array = {id(each): name for name, each in constants.items()}
    nodes, lifted = dict(dataflow.nodes), dict.fromkeys(dataflow.weights)
    for holder, node in holders.items():
        node = replace(node, arguments=map_graphs(node.arguments, Dataflow, _settled))
        operands: dict[str, Any] = {}
        for graph in node.graphs():
            for name in graph.weights:
                array = graph.stored_constants[name]
                if id(array) not in name_of_array:
                    name_of_array[id(array)] = _claim(name, taken)
                operands[name_of_array[id(array)]] = array
        if operands:
            nodes[holder] = _with_operands(node, operands)
            constants |= operands
            lifted |= dict.fromkeys(operands)
    return replace(dataflow, constants=constants, nodes=nodes, weights=tuple(lifted))


def _may_hold_weights(node: Node) -> bool:
    """True for a branch or loop with a float constant that is not a plain number, at any depth."""
    graphs = [inner for graph in node.graphs() for inner in graph.walk()]
    has_array = any(
        dtypes.is_float(each.dtype) and (each.shape or graph.weights or graph.possible_weights)
        for graph in graphs
        for each in graph.stored_constants.values()
    )
    return has_array and is_supported(node) and Trait.CONTROL_FLOW in find_op(node.op).traits


def _settled(graph: Dataflow) -> Dataflow:
    """Returns a nested graph whose known weights are all its weights, at any depth."""
    graph = lift_nested_weights(graph)
    return replace(graph, weights=find_weights(graph), possible_weights=())


def _claim(stem: str, taken: set[str]) -> str:
    """Returns `stem`, with a number if it is in `taken`, and adds that name to `taken`."""
    name, number = stem, 0
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name)
    return name


def _with_operands(node: Node, operands: dict[str, Any]) -> Node:
    """Returns the node with more operands, which all its graphs take in place of their weights."""

    def taking(graph: Dataflow) -> Dataflow:
        constants, nodes = dict(graph.stored_constants), dict(graph.nodes)
        inputs, taken, parameters = dict(graph.inputs), set(graph.names()), {}
        for name, array in operands.items():
            parameters[id(array)] = _claim(f"{name}/operand", taken)
            inputs[parameters[id(array)]] = Spec(array.shape, array.dtype)
        for name in graph.weights:
            nodes[name] = Node("identity", (Ref(parameters[id(constants.pop(name))]),))
        return replace(graph, inputs=inputs, constants=constants, nodes=nodes, weights=())

    arguments = map_graphs(node.arguments, Dataflow, taking)
    return replace(node, inputs=(*node.inputs, *map(Ref, operands)), arguments=arguments)
