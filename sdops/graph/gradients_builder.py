"""Adding the nodes of a backward pass to a graph that exists."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.spec import Spec
from sdops.graph.builder import DataflowBuilder, GraphTensor
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import infer_dataflow, spec_of
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.tracing import RuleTensor


class Operand(GraphTensor, RuleTensor):
    """A tensor of a backward pass, as a gradient rule sees it."""


class BackwardBuilder(DataflowBuilder):
    """A builder that starts with all of a forward graph."""

    serves_user = False

    def __init__(self, forward: Dataflow, inputs: Mapping[str, Spec] | None = None) -> None:
        super().__init__()
        self.forward = forward
        self.specs = infer_dataflow(forward, inputs)
        self._inputs.update(forward.inputs)
        self._constants.update(forward.constants)
        self._variables.update(forward.variables)
        self._nodes.update(forward.nodes)
        self._reserved = {*forward.outputs, *forward.named_inputs}
        # For each stand-in for a gradient that no rule gives: what lacks one, and at which node.
        self._gaps: dict[str, tuple[str, str]] = {}
        # The forward tensor or node that new nodes are for.
        self.scope = ""

    def _is_taken(self, name: str) -> bool:
        return name in self._reserved or super()._is_taken(name)

    def reserve(self, names: Iterable[str]) -> None:
        """Keep names free for outputs."""
        for name in names:
            if self._is_taken(name):
                raise GraphError(f"the name {name!r} is already in the graph; give another prefix")
            self._reserved.add(name)

    def tensor(self, ref: Ref, spec: Spec | None = None) -> Operand:
        spec = spec or spec_of(ref, self.specs)
        # Any tensor can be fed, so a rule must not count on the values of weights.
        is_weight = dtypes.is_float(spec.dtype) and bool(ref.node)
        return Operand(ref, self, spec.without_value() if is_weight else spec)

    def upstream(self, like: Spec) -> Operand:
        """Add one more input, for a gradient that a nested graph is passed."""
        added = self.add_input(self._new_name(None, "upstream"), like.shape, like.dtype)
        return self.tensor(added._ref, added.spec)

    def _stem(self, op: Op) -> str:
        return f"{self.scope}/backward/{op.name}"

    def add(self, op: Op, call: Call, name: str = "", **fields: Any) -> Sequence[GraphTensor]:
        """Add a node. One that draws random numbers is put in the forward node's stream."""
        name = name or self._new_name(None, self._stem(op))
        outputs = super().add(op, call, name, **fields)
        source = self.forward.nodes.get(self.scope)
        if source is not None and (op.binder.takes_graphs or "seed" in call.arguments):
            stream, seed = source.stream or self.scope, source.stream_seed
            self._nodes[name] = replace(self._nodes[name], stream=stream, stream_seed=seed)
        return outputs

    def shape_checked(self, gradient: Operand, source: Operand, position: int) -> Operand:
        """Returns the gradient of an input of the current node, checked to have the input's shape.

        Two shapes are equal if each broadcasts to the other. A plan that knows them folds the
        `shape_of` nodes and skips the broadcasts as identities. An error names the node that fails,
        so each broadcast's name says what it checks, with the shapes in the error's order.
        """
        if source.spec.kind == "variable":
            source = self("read_variable", source)
        given = f"the gradient from the rule of {self.forward.nodes[self.scope].op}"
        wanted, checked = f"input {position}", gradient
        for like, first, second in ((source, given, wanted), (gradient, wanted, given)):
            stem = f"{self.scope}/backward/check that {first} has the shape of {second}"
            shape = self("shape_of", like)
            checked = self("broadcast_to", checked, shape, name=self._new_name(None, stem))
        return checked

    def gap(self, what: str, like: Spec, upstream: Iterable[Operand]) -> Operand:
        """A stand-in for a gradient that no rule gives. It is an error only if it is needed."""
        name = self._new_name(None, f"{self.scope}/backward/missing")
        self._nodes[name] = Node("noop", tuple(each._ref for each in upstream))
        self._gaps[name] = what, self.scope
        return self.tensor(Ref(name), Spec(like.shape, like.dtype))

    def finish(self, outputs: Mapping[str, Ref]) -> Dataflow:
        """The forward graph, with as much of what was added as `outputs` need."""
        forward = self.forward
        whole = partial(replace, forward, inputs=self._inputs, outputs=outputs)
        everything = whole(nodes=self._nodes, constants=self._constants)
        needed = everything.schedule(ref.node for ref in outputs.values())
        self._require_no_gaps(needed)
        nodes = {**forward.nodes, **{name: self._nodes[name] for name in needed}}
        read = {ref.node for name in needed for ref in nodes[name].sources()}
        read.update(ref.node for ref in outputs.values())
        constants = {name: value for name, value in self._constants.items() if name in read}
        return whole(nodes=nodes, constants={**forward.constants, **constants})

    def _require_no_gaps(self, needed: Iterable[str]) -> None:
        missing: dict[str, dict[str, None]] = {}
        for what, node in filter(None, map(self._gaps.get, needed)):
            missing.setdefault(what, {})[node] = None
        lines = []
        for what, (first, *others) in sorted(missing.items()):
            lines.append(f"{what}, at node {first!r}" + f" and {len(others)} more" * bool(others))
        if lines:
            raise UnsupportedError(f"there is no gradient rule for {'; nor for '.join(lines)}")
