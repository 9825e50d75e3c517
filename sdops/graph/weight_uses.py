"""Telling from a graph's nodes which of its stored arrays are used as weights.

An array is used as a weight if it is combined with the graph's data, directly or after arithmetic
on it, by ops that have gradients. An op's `fixed_inputs` do not count, and its `weight_inputs`
count for more. No name plays a part.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from sdops.core import dtypes
from sdops.core.errors import GraphError, IgnoreBadInput
from sdops.declarable._gradients import no_gradient
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import NestedGraph
from sdops.graph.support import bind_node, is_supported
from sdops.registry.op import Op
from sdops.registry.traits import Trait


class Use(IntEnum):
    """How a tensor is used. With several readers, the largest value holds."""

    NONE = 0
    # It is combined with data, as a bias is, but also an epsilon or a mask.
    OPERAND = 1
    # It is what a layer multiplies by, or the bias of such a product.
    WEIGHT = 2


class Source(IntEnum):
    """What a tensor's elements come from. With several inputs, the largest value holds."""

    # Constants, variables and shapes.
    STORED = 0
    # Inputs that are not floats, such as positions and masks.
    INTEGERS = 1
    # Float inputs, and rows that were looked up in a table.
    DATA = 2


class _Step(NamedTuple):
    """A node, with its op if that is supported, and its inputs with their parameters' names."""

    name: str
    node: Node
    op: Op | None
    inputs: list[tuple[str, Ref]]


class Uses:
    """The Use of each tensor of a graph.

    `sources` are those of a nested graph's inputs, and `results` the tensors that count as used
    because the graph gives them out.
    """

    def __init__(
        self,
        dataflow: Dataflow,
        sources: Sequence[Source] | None = None,
        results: Sequence[Ref] | None = None,
    ) -> None:
        if sources is None:
            specs = dataflow.inputs.values()
            is_data = (x.kind == "unknown" or dtypes.is_float(x.dtype) for x in specs)
            sources = [Source.DATA if each else Source.INTEGERS for each in is_data]
        if results is None:
            results = [*dataflow.outputs.values()] or [*map(Ref, dataflow.sinks())]
        self._sources = defaultdict(
            lambda: Source.STORED, zip(dataflow.inputs, sources, strict=False)
        )
        self._uses = defaultdict(lambda: Use.NONE, {ref.node: Use.OPERAND for ref in results})
        # The nodes that give the product of data and weights, perhaps rearranged.
        self._products: set[str] = set()
        # The variables that the graph assigns.
        self.assigned: set[str] = set()
        steps = _steps(dataflow)
        for step in steps:
            self._follow_forward(step)
        for step in reversed(steps):
            for ref, use in self._input_uses(step):
                self._uses[ref.node] = max(self._uses[ref.node], use)
            if step.name in self.assigned:  # The node passes on a variable that is assigned later.
                self.assigned.update(ref.node for _, ref in step.inputs[:1])

    def __getitem__(self, name: str) -> Use:
        return self._uses[name]

    def _follow_forward(self, step: _Step) -> None:
        """Records where a node's outputs come from."""
        name, _, op, inputs = step
        traits = Trait.NONE if op is None else op.traits
        sources = [self._sources[ref.node] for _, ref in inputs] or [Source.STORED]
        is_lookup = Trait.MOVES in traits and sources[0] < max(sources)
        if is_lookup or (op is not None and op.random):
            self._sources[name] = Source.DATA
        elif Trait.READS_ONLY_SHAPES not in traits:
            self._sources[name] = max(sources)
        if op is not None and inputs:
            is_product = op.weight_inputs and min(sources) == Source.STORED
            if is_product or (_passes_on(op) and inputs[0][1].node in self._products):
                self._products.add(name)

    def _input_uses(self, step: _Step) -> Iterator[tuple[Ref, Use]]:
        """Yields a node's inputs with their uses. Those of its outputs are already known."""
        name, node, op, inputs = step
        use = Use.OPERAND if self._sources[name] == Source.DATA else self._uses[name]
        if op is not None and Trait.CONTROL_FLOW in op.traits:
            yield from self._operand_uses(node, op)
            return
        if op is not None and Trait.WRITES_STATE in op.traits:
            self.assigned.update(ref.node for _, ref in inputs[:1])
        if not use or (op is not None and Trait.READS_ONLY_SHAPES in op.traits):
            return
        adds_bias = node.op == "add" and any(ref.node in self._products for _, ref in inputs)
        for parameter, ref in inputs:
            if op is not None and parameter in op.fixed_inputs:
                continue
            if op is not None and (adds_bias or parameter in op.weight_inputs):
                yield ref, Use.WEIGHT
            elif op is None or not _has_gradient(op):
                # What was computed from the inputs is in use, even if it only goes to an argmax.
                yield ref, Use(self._sources[ref.node] > Source.STORED)
            else:
                yield ref, use if _passes_on(op) else Use.OPERAND

    def _operand_uses(self, node: Node, op: Op) -> Iterator[tuple[Ref, Use]]:
        """Yields the operands of a branch or loop, with their uses in its graphs."""
        is_branch = Trait.BRANCH in op.traits
        operands = list(node.sources())[is_branch:]
        body = None if is_branch else node.arguments.get("body")
        for graph in [body] if isinstance(body, Dataflow) else node.graphs():
            parameters, results = list(graph.inputs), list(graph.outputs.values())
            # A loop's state changes, and so its first value is no weight.
            pairs = enumerate(zip(parameters, () if is_branch else results, strict=False))
            state = {at for at, (first, last) in pairs if _origin(graph, last) != Ref(first)}
            sources = [
                Source.DATA if at in state else self._sources[ref.node]
                for at, ref in enumerate(operands)
            ]
            inner = Uses(graph, sources, results if is_branch else [results[at] for at in state])
            for at, (ref, parameter) in enumerate(zip(operands, parameters, strict=False)):
                if parameter in inner.assigned:
                    self.assigned.add(ref.node)
                if at not in state or self._sources[ref.node] > Source.STORED:
                    yield ref, inner[parameter]


def _steps(dataflow: Dataflow) -> list[_Step]:
    """Returns the graph's nodes in running order, or as they are listed if there is a cycle."""
    order = list(dataflow.nodes)
    with suppress(GraphError):
        order = dataflow.schedule(order)
    return [_bound(name, dataflow.nodes[name]) for name in order]


def _bound(name: str, node: Node) -> _Step:
    """Returns a node's Step, which has no op if the node is unsupported or malformed."""
    if is_supported(node):
        with IgnoreBadInput():
            op, call = bind_node(node, NestedGraph)
            pairs = zip(op.binder.names(call), call.values(), strict=True)
            return _Step(name, node, op, [pair for pair in pairs if pair[1] is not None])
    return _Step(name, node, None, [("", ref) for ref in node.sources()])


def _has_gradient(op: Op) -> bool:
    return op.gradient_rule is not None and op.gradient_rule.function is not no_gradient


def _passes_on(op: Op) -> bool:
    """True if the op's outputs have the elements of its inputs, at most in another dtype."""
    return Trait.MOVES in op.traits or Trait.NO_OP_IF_SAME_SPEC in op.traits


def _origin(graph: Dataflow, ref: Ref) -> Ref:
    """Returns the tensor that `ref` is a chain of identities of."""
    for _ in graph.nodes:  # This ends even on a cycle.
        node = graph.nodes.get(ref.node)
        if node is None or node.op != "identity" or not (sources := list(node.sources())):
            break
        ref = sources[0]
    return ref
