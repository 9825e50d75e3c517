"""Dead code elimination for graphs and the branches and loops nested in them.

A branch or loop often computes more than a run asks for, and the rest must neither cost time nor
fail the run. Positions never change: a placeholder replaces each removed operand and output.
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
_ConstantOperands = frozenset[tuple[int, int]]


class _Pruned(NamedTuple):
    """A nested graph after pruning."""

    graph: Dataflow
    # The positions of the inputs that the pruned graph still reads.
    used: frozenset[int]


def prune(dataflow: Dataflow, fetched: Iterable[Ref], fed: Collection[Ref]) -> Dataflow:
    """Returns the graph with its nested graphs reduced to what `fetched` needs.

    Branches that a constant condition rules out are removed too.
    """
    if not dataflow.nesting:
        return dataflow
    nodes, _ = _Pruner(resolves_branches=True).needed(dataflow, fetched, fed, {})
    constants = {**dataflow.stored_constants, **_PLACEHOLDER}
    return replace(dataflow, nodes={**dataflow.nodes, **nodes}, constants=constants)


def needed_tensors(dataflow: Dataflow, fetched: Iterable[Ref], fed: Collection[Ref]) -> set[Ref]:
    """Returns the tensors that computing `fetched` depends on, apart from the fed ones."""
    return _Pruner(resolves_branches=False).needed(dataflow, fetched, fed, {})[1] - set(fed)


def extract(dataflow: Dataflow, outputs: Mapping[str, Ref]) -> Dataflow:
    """Returns the part of the graph that these outputs may need, whatever is fed."""
    wanted = [*outputs.values(), *dataflow.named_inputs.values()]
    nodes, read = _Pruner(resolves_branches=False).needed(dataflow, wanted, (), {})
    names = {ref.node for ref in read}
    inputs = {name: spec for name, spec in dataflow.inputs.items() if name in names}
    variables = {name: each for name, each in dataflow.variables.items() if name in names}
    return replace(
        dataflow,
        inputs=inputs,
        constants=_constants_in(dataflow, read),
        nodes=nodes,
        outputs=outputs,
        variables=variables,
        weights=tuple(name for name in dataflow.weights if name in names),
    )


def prune_nested(graph: Dataflow) -> tuple[Dataflow, frozenset[int]]:
    """Returns what a nested graph's outputs need of it, and the positions of the inputs in use."""
    every = frozenset(range(len(graph.outputs)))
    return _Pruner(resolves_branches=False)._prune_nested(graph, every, frozenset())


def _constants_in(dataflow: Dataflow, read: set[Ref]) -> dict[str, np.ndarray]:
    """Returns the constants that are in `read`, including the placeholder if it is."""
    every = {**dataflow.stored_constants, **_PLACEHOLDER}
    return {name: value for name, value in every.items() if Ref(name) in read}


class _Pruner:
    """Finds the nodes that some outputs need, and prunes the graphs nested in them.

    With `resolves_branches`, a constant condition selects its branch. That is valid only if the fed
    tensors are known, since a feed can override a constant.
    """

    def __init__(self, resolves_branches: bool) -> None:
        self._resolves_branches = resolves_branches
        # A loop is pruned to a fixed point, which without a cache is exponential in nested loops.
        self._nested = cache(self._prune_nested)

    def needed(
        self,
        dataflow: Dataflow,
        fetched: Iterable[Ref],
        fed: Collection[Ref],
        known_values: Mapping[Ref, int],
    ) -> tuple[dict[str, Node], set[Ref]]:
        """Returns the pruned nodes that must run, and the Refs that they or the caller depend on.

        `known_values` holds the values of a nested graph's constant operands.
        """
        wanted: defaultdict[str, set[int]] = defaultdict(set)
        read: set[Ref] = set()

        def need(sources: Iterable[Ref], after: Iterable[str]) -> None:
            for name in after:
                read.add(Ref(name))
                if Ref(name) not in fed:
                    wanted.setdefault(name, set())  # It runs even if no output is read.
            for ref in sources:
                read.add(ref)
                if ref not in fed:
                    wanted[ref.node].add(ref.output)

        def value(ref: Ref | None) -> int | None:
            return self._constant_value(dataflow, ref, fed, known_values)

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

    def _constant_value(
        self,
        dataflow: Dataflow,
        ref: Ref | None,
        fed: Collection[Ref],
        known_values: Mapping[Ref, int],
    ) -> int | None:
        """Returns the value of a constant integer or bool scalar, looking through identities.

        The result is None for any other tensor, and whenever branches are not being resolved.
        """
        while self._resolves_branches and ref is not None and ref not in fed:
            node = dataflow.nodes.get(ref.node)
            if node is None:
                array = dataflow.constants.get(ref.node)
                if array is not None and array.shape == () and array.dtype.kind in "biu":
                    return int(array)
                return known_values.get(ref)
            passes = _has_trait(node, Trait.IDENTITY) and node.refusal is None
            ref = node.inputs[ref.output] if passes and ref.output < len(node.inputs) else None
        return None

    def _prune_nested(
        self, graph: Dataflow, wanted: frozenset[int], known_values: _ConstantOperands
    ) -> _Pruned:
        """Returns a nested graph reduced to the outputs at the `wanted` positions."""
        parameters = list(map(Ref, graph.inputs))
        outputs = {
            name: ref if position in wanted else _UNUSED
            for position, (name, ref) in enumerate(graph.outputs.items())
        }
        known = {parameters[position]: value for position, value in known_values}
        nodes, read = self.needed(graph, outputs.values(), (), known)
        inputs = {
            ref.node: graph.inputs[ref.node] if ref in read else UNKNOWN for ref in parameters
        }
        return _Pruned(
            Dataflow(inputs, _constants_in(graph, read), nodes, outputs, effects=graph.effects),
            frozenset(position for position, ref in enumerate(parameters) if ref in read),
        )

    def _prune_node(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        """Returns a loop or branch node with its graphs reduced to the `wanted` outputs.

        `values` has the constant value of each input, or None. A node that is malformed, or that
        calls another op, is returned unchanged for the run to deal with.
        """
        chooses = _has_trait(node, Trait.BRANCH)
        if any(len(graph.inputs) != len(node.inputs) - chooses for graph in node.graphs()):
            return node
        is_loop = _has_trait(node, Trait.CONTROL_FLOW) and not chooses
        if is_loop and _has_graph_arguments(node, Dataflow, "condition", "body"):
            return self._prune_loop(node, wanted, values)
        if chooses and _has_graph_arguments(
            node, tuple if node.op == "case" else Dataflow, *_branch_names(node)
        ):
            return self._prune_branches(node, wanted, values)
        return node

    def _prune_branches(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        """Prunes an `if_else` or `case`. With a constant condition it becomes a 1-branch `case`."""
        names, (choice, *values) = _branch_names(node), values
        graphs = node.arguments["branches"] if node.op == "case" else map(node.arguments.get, names)
        branches = list(graphs)
        if choice is not None:
            branches = [branches[choice if 0 <= choice < len(branches) else -1]]
        pruned = [
            self._nested(each, frozenset(wanted), _constant_operands(values)) for each in branches
        ]
        chooser, *operands = node.inputs
        kept = _replace_unused(operands, {position for each in pruned for position in each.used})
        cut = tuple(each.graph for each in pruned)
        if choice is not None and chooser is not None:
            after = (*node.after, chooser.node)
            only = {"branches": cut}
            return replace(node, op="case", inputs=(_UNUSED, *kept), arguments=only, after=after)
        arguments = {"branches": cut} if node.op == "case" else dict(zip(names, cut, strict=True))
        return replace(node, inputs=(chooser, *kept), arguments=arguments)

    def _prune_loop(self, node: Node, wanted: set[int], values: list[int | None]) -> Node:
        """Prunes a loop to the loop variables that its condition and `wanted` need."""
        count = len(node.arguments["body"].outputs)
        known_values = _constant_operands([None] * count + values[count:])
        every = frozenset(range(len(node.arguments["condition"].outputs)))
        condition = self._nested(node.arguments["condition"], every, known_values)
        used = condition.used | wanted
        while True:
            body = self._nested(
                node.arguments["body"], used & frozenset(range(count)), known_values
            )
            if body.used <= used:
                arguments = {"condition": condition.graph, "body": body.graph}
                return replace(node, inputs=_replace_unused(node.inputs, used), arguments=arguments)
            used |= body.used


def _has_trait(node: Node, trait: Trait) -> bool:
    op = lookup_op(node.op)
    return op is not None and trait in op.traits


def _branch_names(node: Node) -> tuple[str, ...]:
    """Returns the arguments that hold a node's branches, ordered by the value that picks them."""
    return ("branches",) if node.op == "case" else ("else_branch", "then_branch")


def _has_graph_arguments(node: Node, kind: type, *names: str) -> bool:
    """True if the node's arguments are exactly `names`, and each is of type `kind`."""
    arguments = node.arguments
    return arguments.keys() == set(names) and all(isinstance(arguments[x], kind) for x in names)


def _constant_operands(values: list[int | None]) -> _ConstantOperands:
    """Returns the position and value of each operand whose value is known."""
    return frozenset((position, each) for position, each in enumerate(values) if each is not None)


def _replace_unused(
    operands: Iterable[Ref | None], used: Collection[int]
) -> tuple[Ref | None, ...]:
    """Returns the operands, with the placeholder at each position that is not in `used`."""
    return tuple(ref if position in used else _UNUSED for position, ref in enumerate(operands))
