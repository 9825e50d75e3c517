"""Cutting nested graphs down to what is fetched.

A branch or loop often computes more than a run asks for, and the rest must neither cost time nor
stop the run. Positions never change: a placeholder stands for each operand and output that goes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from sdops.core.spec import UNKNOWN
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.registry.catalog import lookup_op
from sdops.registry.traits import Trait

_UNUSED = Ref("(unused)")
_PLACEHOLDER = {_UNUSED.node: np.zeros((), np.int32)}

# The operands that are integer or bool constants, as pairs of a position and a value.
_Settled = frozenset[tuple[int, int]]


class _Pruned(NamedTuple):
    graph: Dataflow
    # The positions of the inputs that it still needs.
    used: frozenset[int]


def prune(dataflow: Dataflow, fetched: Iterable[Ref], fed: Collection[Ref]) -> Dataflow:
    """The graph with its nested graphs cut down, and without branches that a constant rules out."""
    if not dataflow.nesting:
        return dataflow
    nodes, _ = _Pruner(settles=True).needed(dataflow, fetched, fed, {})
    constants = {**dataflow.constants, **_PLACEHOLDER}
    return replace(dataflow, nodes={**dataflow.nodes, **nodes}, constants=constants)


def needed_tensors(dataflow: Dataflow, fetched: Iterable[Ref], fed: Collection[Ref]) -> set[Ref]:
    return _Pruner(settles=False).needed(dataflow, fetched, fed, {})[1] - set(fed)


def extract(dataflow: Dataflow, outputs: Mapping[str, Ref]) -> Dataflow:
    """The part of the graph that these outputs may need, whatever is fed."""
    wanted = [*outputs.values(), *dataflow.named_inputs.values()]
    nodes, read = _Pruner(settles=False).needed(dataflow, wanted, (), {})
    names = {ref.node for ref in read}
    inputs = {name: spec for name, spec in dataflow.inputs.items() if name in names}
    variables = {name: each for name, each in dataflow.variables.items() if name in names}
    parts = inputs, _constants(dataflow, read), nodes, outputs, variables
    return Dataflow(*parts, dataflow.effects, dataflow.named_inputs, dataflow.frozen_variables)


def _constants(dataflow: Dataflow, read: set[Ref]) -> dict[str, np.ndarray]:
    every = {**dataflow.constants, **_PLACEHOLDER}
    return {name: value for name, value in every.items() if Ref(name) in read}


class _Pruner:
    def __init__(self, settles: bool) -> None:
        self._settles = settles
        # A loop is pruned until nothing changes, which would be exponential in nested loops.
        self._nested = cache(self._prune_nested)

    def needed(
        self,
        dataflow: Dataflow,
        fetched: Iterable[Ref],
        fed: Collection[Ref],
        settled: Mapping[Ref, int],
    ) -> tuple[dict[str, Node], set[Ref]]:
        """The nodes that must run, pruned, and all that they or the caller read or wait for."""
        wanted: defaultdict[str, set[int]] = defaultdict(set)
        read: set[Ref] = set()

        def need(sources: Iterable[Ref], after: Iterable[str]) -> None:
            for name in after:
                read.add(Ref(name))
                if Ref(name) not in fed:
                    wanted.setdefault(name, set())  # It must run, if for none of its outputs.
            for ref in sources:
                read.add(ref)
                if ref not in fed:
                    wanted[ref.node].add(ref.output)

        def value(ref: Ref | None) -> int | None:
            return self._constant(dataflow, ref, fed, settled)

        need(fetched, dataflow.effects)
        nodes = {}
        for name in reversed(dataflow.schedule(list(wanted), fed)):
            if name in wanted:
                node = dataflow.nodes[name]
                if any(node.graphs()):
                    node = self._prune_node(node, wanted[name], list(map(value, node.inputs)))
                nodes[name] = node
                need(node.sources(), node.after)
        return {name: nodes[name] for name in dataflow.nodes if name in nodes}, read

    def _constant(
        self, dataflow: Dataflow, ref: Ref | None, fed: Collection[Ref], settled: Mapping[Ref, int]
    ) -> int | None:
        """The number that a tensor is sure to be, if it could choose a branch."""
        while self._settles and ref is not None and ref not in fed:
            node = dataflow.nodes.get(ref.node)
            if node is None:
                array = dataflow.constants.get(ref.node)
                if array is not None and array.shape == () and array.dtype.kind in "biu":
                    return int(array)
                return settled.get(ref)
            passes = _has_trait(node, Trait.IDENTITY) and node.refusal is None
            ref = node.inputs[ref.output] if passes and ref.output < len(node.inputs) else None
        return None

    def _prune_nested(self, graph: Dataflow, wanted: frozenset[int], settled: _Settled) -> _Pruned:
        parameters = list(map(Ref, graph.inputs))
        outputs = {
            name: ref if position in wanted else _UNUSED
            for position, (name, ref) in enumerate(graph.outputs.items())
        }
        known = {parameters[position]: value for position, value in settled}
        nodes, read = self.needed(graph, outputs.values(), (), known)
        inputs = {
            ref.node: graph.inputs[ref.node] if ref in read else UNKNOWN for ref in parameters
        }
        return _Pruned(
            Dataflow(inputs, _constants(graph, read), nodes, outputs, effects=graph.effects),
            frozenset(position for position, ref in enumerate(parameters) if ref in read),
        )

    def _prune_node(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        """A node that is malformed, or of another op, is left whole for a run to deal with."""
        chooses = _has_trait(node, Trait.BRANCH)
        if any(len(graph.inputs) != len(node.inputs) - chooses for graph in node.graphs()):
            return node
        if node.op == "while_loop" and _holds(node, Dataflow, "condition", "body"):
            return self._prune_loop(node, wanted, values)
        if chooses and _holds(node, tuple if node.op == "case" else Dataflow, *_branch_names(node)):
            return self._prune_branches(node, wanted, values)
        return node

    def _prune_branches(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        names, (choice, *values) = _branch_names(node), values
        graphs = node.arguments["branches"] if node.op == "case" else map(node.arguments.get, names)
        branches = list(graphs)
        if choice is not None:
            branches = [branches[choice if 0 <= choice < len(branches) else -1]]
        pruned = [self._nested(each, frozenset(wanted), _settled(values)) for each in branches]
        chooser, *operands = node.inputs
        kept = _keeping(operands, {position for each in pruned for position in each.used})
        cut = tuple(each.graph for each in pruned)
        if choice is not None and chooser is not None:
            after = (*node.after, chooser.node)
            only = {"branches": cut}
            return replace(node, op="case", inputs=(_UNUSED, *kept), arguments=only, after=after)
        arguments = {"branches": cut} if node.op == "case" else dict(zip(names, cut, strict=True))
        return replace(node, inputs=(chooser, *kept), arguments=arguments)

    def _prune_loop(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        count = len(node.arguments["body"].outputs)
        settled = _settled([None] * count + values[count:])
        every = frozenset(range(len(node.arguments["condition"].outputs)))
        condition = self._nested(node.arguments["condition"], every, settled)
        used = condition.used | wanted
        while True:
            body = self._nested(node.arguments["body"], used & frozenset(range(count)), settled)
            if body.used <= used:
                arguments = {"condition": condition.graph, "body": body.graph}
                return replace(node, inputs=_keeping(node.inputs, used), arguments=arguments)
            used |= body.used


def _has_trait(node: Node, trait: Trait) -> bool:
    op = lookup_op(node.op)
    return op is not None and trait in op.traits


def _branch_names(node: Node) -> tuple[str, ...]:
    """Returns the arguments that hold a node's branches, ordered by the value that picks them."""
    return ("branches",) if node.op == "case" else ("else_branch", "then_branch")


def _holds(node: Node, kind: type, *names: str) -> bool:
    arguments = node.arguments
    return arguments.keys() == set(names) and all(isinstance(arguments[x], kind) for x in names)


def _settled(values: list[int | None]) -> _Settled:
    return frozenset((position, each) for position, each in enumerate(values) if each is not None)


def _keeping(operands: Iterable[Ref | None], used: Collection[int]) -> tuple[Ref | None, ...]:
    return tuple(ref if position in used else _UNUSED for position, ref in enumerate(operands))
