"""The builder that adds the nodes of a backward pass to an existing graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.spec import ListSpec, Spec
from sdops.graph.builder import GraphTensor
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import infer_dataflow, spec_of
from sdops.graph.scans import ScanningBuilder
from sdops.graph.support import with_nested
from sdops.registry.binding import Call
from sdops.registry.catalog import lookup_op
from sdops.registry.op import Op
from sdops.registry.tracing import RuleTensor


def gradient_spec(spec: Spec) -> Spec:
    """Returns the Spec of the gradient of an array, a variable or a list."""
    return ListSpec(None, spec.dtype) if spec.kind == "list" else Spec(spec.shape, spec.dtype)


def has_random_nodes(graph: Dataflow) -> bool:
    """True if a node of the graph, or of one nested in it, takes a seed from a random stream."""
    nodes = (node for _, node in with_nested(graph, graph.nodes))
    return any(x.stream or getattr(lookup_op(x.op), "random", False) for x in nodes)


class BackwardTensor(GraphTensor, RuleTensor):
    """A tensor of a backward pass, as a gradient rule sees it."""


class BackwardBuilder(ScanningBuilder):
    """A builder that starts with a whole forward graph, to which gradient rules add nodes.

    `inputs`, if given, replace the graph's declared input Specs for shape inference. `assigned`
    names the variables and inputs that the run may assign.
    """

    def __init__(
        self,
        forward: Dataflow,
        inputs: Mapping[str, Spec] | None = None,
        assigned: Collection[str] = (),
    ) -> None:
        super().__init__()
        self.forward, self.assigned = forward, assigned
        self.specs = infer_dataflow(forward, inputs)
        self._inputs.update(forward.inputs)
        self._constants.update(forward.constants)
        self._variables.update(forward.variables)
        self._nodes.update(forward.nodes)
        self._reserved = {*forward.outputs, *forward.named_inputs}
        # For each placeholder from `missing_gradient`: what lacks a rule, and the forward node.
        self._missing_gradients: dict[str, tuple[str, str]] = {}
        self._redefined: list[str] = []
        # The forward node being differentiated. New nodes are named after it.
        self.scope = ""

    def _is_taken(self, name: str) -> bool:
        return name in self._reserved or super()._is_taken(name)

    def reserve(self, names: Iterable[str]) -> None:
        """Reserves names for the graph's outputs, so that no new node takes them."""
        for name in names:
            if self._is_taken(name):
                raise GraphError(f"the name {name!r} is already in the graph; give another prefix")
            self._reserved.add(name)

    def tensor(self, ref: Ref, spec: Spec | None = None) -> BackwardTensor:
        """Returns the tensor for a Ref, by default with the Spec inferred in the forward graph."""
        spec = spec or spec_of(ref, self.specs)
        # A feed can override any named tensor, so hide the values of float constants from the
        # rules. A Ref without a name is a constant that a rule has just made, which keeps its
        # value.
        is_weight = dtypes.is_float(spec.dtype) and bool(ref.node)
        return BackwardTensor(ref, self, spec.without_value() if is_weight else spec)

    def value_of(self, tensor: BackwardTensor) -> BackwardTensor:
        """Returns the tensor, or its value if it is a variable."""
        return self("read_variable", tensor) if tensor.spec.kind == "variable" else tensor

    def zero_gradient(self, tensor: BackwardTensor) -> Any:
        """Returns a gradient of zero for an array, a variable or a list."""
        if tensor.spec.kind == "list":
            return self("create_list", dtype=tensor.dtype)
        return self("zeros_as", self.value_of(tensor))

    def sum(self, gradients: Sequence[BackwardTensor]) -> Any:
        """Returns the sum of several gradients of one array or list."""
        return self("mergeadd_list" if gradients[0].spec.kind == "list" else "mergeadd", *gradients)

    def parameter(self, stem: str, spec: Spec) -> BackwardTensor:
        """Adds an input to a nested graph, under a new name."""
        name = self._new_name(None, stem)
        self._inputs[name] = spec.without_value()
        return self.tensor(Ref(name), self._inputs[name])

    def redefine(self, name: str, node: Node) -> None:
        """Puts a node in the place of an input or node of the forward graph."""
        self._inputs.pop(name, None)
        self._nodes[name] = node
        self._redefined.append(name)

    def _base_name(self, op: Op) -> str:
        # The name of an input that a nested graph has captured may hold a colon.
        return f"{self.scope.replace(':', '/')}/backward/{op.name}"

    def add(self, op: Op, call: Call, name: str = "", **fields: Any) -> Sequence[GraphTensor]:
        """Adds a node. A random node joins the forward node's stream, to get the same seed."""
        name = name or self._new_name(None, self._base_name(op))
        outputs = super().add(op, call, name, **fields)
        source = self.forward.nodes.get(self.scope)
        if source is None or name not in self._nodes:  # A scan becomes nodes of other names.
            return outputs
        graphs = self._nodes[name].graphs()
        if "seed" in call.arguments or any(map(has_random_nodes, graphs)):
            stream, seed = source.stream or self.scope, source.stream_seed
            self._nodes[name] = replace(self._nodes[name], stream=stream, stream_seed=seed)
        return outputs

    def shape_checked(
        self, gradient: BackwardTensor, source: BackwardTensor, position: int
    ) -> BackwardTensor:
        """Returns `gradient` behind a run-time check that it has the shape of the input `source`.

        The check broadcasts both ways, since two shapes are equal if each broadcasts to the other.
        A plan that knows the shapes folds the `shape_of` nodes and skips the broadcasts as
        identities. An error names the node that fails, so each broadcast's name says what it
        checks, and mentions the two values in the order in which the error lists their shapes.
        """
        source = self.value_of(source)
        given = f"the gradient from the rule of {self.forward.nodes[self.scope].op}"
        wanted, checked = f"input {position}", gradient
        for like, first, second in ((source, given, wanted), (gradient, wanted, given)):
            stem = f"{self.scope}/backward/check that {first} has the shape of {second}"
            shape = self("shape_of", like)
            checked = self("broadcast_to", checked, shape, name=self._new_name(None, stem))
        return checked

    def missing_gradient(
        self, what: str, like: Spec, upstream: Iterable[BackwardTensor]
    ) -> BackwardTensor:
        """Returns a placeholder for a gradient that has no rule.

        `finish` raises an error only if an output needs the placeholder.
        """
        name = self._new_name(None, f"{self.scope}/backward/missing")
        self._nodes[name] = Node("noop", tuple(each._ref for each in upstream))
        self._missing_gradients[name] = what, self.scope
        return self.tensor(Ref(name), gradient_spec(like))

    def finish(
        self, outputs: Mapping[str, Ref], inputs: Mapping[str, Spec] | None = None
    ) -> Dataflow:
        """Returns the forward graph, plus the added nodes and constants that `outputs` need.

        `inputs`, if given, are all the graph's inputs in their order.
        """
        forward = self.forward
        whole = partial(replace, forward, inputs=inputs or self._inputs, outputs=outputs)
        everything = whole(nodes=self._nodes, constants=self._constants)
        needed = everything.schedule([*(ref.node for ref in outputs.values()), *self._redefined])
        self._require_no_missing_gradients(needed)
        nodes = {**forward.nodes, **{name: self._nodes[name] for name in needed}}
        read = {ref.node for name in needed for ref in nodes[name].sources()}
        read.update(ref.node for ref in outputs.values())
        constants = {name: value for name, value in self._constants.items() if name in read}
        return whole(nodes=nodes, constants={**forward.constants, **constants})

    def _require_no_missing_gradients(self, needed: Iterable[str]) -> None:
        """Raises one error that lists the missing rules, if any needed node is a placeholder."""
        missing: dict[str, dict[str, None]] = {}
        for what, node in filter(None, map(self._missing_gradients.get, needed)):
            missing.setdefault(what, {})[node] = None
        lines = []
        for what, (first, *others) in sorted(missing.items()):
            lines.append(f"{what}, at node {first!r}" + f" and {len(others)} more" * bool(others))
        if lines:
            raise UnsupportedError(f"there is no gradient rule for {'; nor for '.join(lines)}")
