"""Shape and dtype inference for a whole graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from sdops.core.errors import (
    GraphError,
    IgnoreBadInput,
    InvalidTypeError,
    InvalidValueError,
    UnsupportedError,
    raise_within,
)
from sdops.core.spec import UNKNOWN, Spec, compatible
from sdops.core.subgraph import Subgraph
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.shape_propagation import ShapePropagator
from sdops.graph.support import bind_node, is_supported, require_supported, with_nested
from sdops.registry.folding import infer_and_fold


class NestedGraph(Subgraph):
    """A Dataflow wrapped as the argument of an op, such as a loop's body."""

    def __init__(self, dataflow: Dataflow) -> None:
        self.dataflow = dataflow
        self.output_count, self.nesting = len(dataflow.outputs), dataflow.nesting

    def require_fitting(self, operands: Sequence[Spec]) -> None:
        """Raises an error unless the operands match the graph's declared inputs."""
        declared = self.dataflow.inputs
        if len(operands) != len(declared):
            raise InvalidValueError(
                f"a graph with the inputs {list(declared)} is given {len(operands)} operands"
            )
        for (name, spec), given in zip(declared.items(), operands, strict=True):
            if "unknown" in (spec.kind, given.kind):
                continue
            if (spec.kind, spec.dtype) != (given.kind, given.dtype):
                raise InvalidTypeError(f"a graph's input {name!r} is {spec}, but is given {given}")
            if not compatible(spec.shape, given.shape):
                raise InvalidValueError(f"a graph's input {name!r} is {spec}, but is given {given}")

    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        """Returns the Specs of the graph's outputs, given the Specs of its operands."""
        self.require_fitting(operands)
        known = infer_dataflow(
            self.dataflow, dict(zip(self.dataflow.inputs, operands, strict=True))
        )
        return [spec_of(ref, known) for ref in self.dataflow.outputs.values()]


def spec_of(ref: Ref, known: Mapping[str, list[Spec]]) -> Spec:
    """Returns a tensor's Spec from the result of `infer_dataflow`, or UNKNOWN if it has none."""
    specs = known.get(ref.node, ())
    return specs[ref.output] if ref.output < len(specs) else UNKNOWN


def infer_dataflow(
    dataflow: Dataflow, inputs: Mapping[str, Spec] | None = None
) -> dict[str, list[Spec]]:
    """Returns the output Specs of every input, constant, variable and node, keyed by name.

    `inputs`, if given, replace the graph's declared input Specs. A node that is unsupported or
    invalid is left out, with all that depends on it. That is not an error until a run needs the
    node.
    """
    known = {name: [spec] for name, spec in (inputs or dataflow.inputs).items()}
    known.update((name, [each.spec]) for name, each in dataflow.variables.items())
    known.update((name, [Spec.of(value)]) for name, value in dataflow.stored_constants.items())
    supported = [name for name, node in dataflow.nodes.items() if is_supported(node)]
    # Stop at unsupported nodes, so that a cycle through them does not prevent inferring the rest.
    ends = {
        ref
        for name in supported
        for ref in dataflow.nodes[name].needs()
        if ref.node in dataflow.nodes and not is_supported(dataflow.nodes[ref.node])
    }
    propagator = ShapePropagator(lambda ref: spec_of(ref, known))
    with suppress(GraphError):
        for name in dataflow.schedule(supported, ends):
            node = dataflow.nodes[name]
            # A node with nested graphs is always inferred, since an unknown operand may affect only
            # some of its outputs.
            if any(node.graphs()) or all(_is_inferred(ref, known) for ref in node.sources()):
                with IgnoreBadInput():
                    known[name] = _infer_node(name, node, known, propagator)
    return known


def _is_inferred(ref: Ref, known: Mapping[str, list[Spec]]) -> bool:
    return ref.output < len(known.get(ref.node, ()))


def _infer_node(
    name: str, node: Node, known: dict[str, list[Spec]], propagator: ShapePropagator
) -> list[Spec]:
    """Returns a node's output Specs, refined by shape propagation unless it has nested graphs."""
    op, call = bind_node(node, NestedGraph)
    specs = infer_and_fold(op, call.map(lambda ref: spec_of(ref, known)))
    return specs if op.binder.takes_graphs else propagator.refine(name, op, call, list(specs))


def require_runnable(dataflow: Dataflow, needed: Collection[str], whole: Dataflow) -> None:
    """Raises an error that names the cause, if a needed node is unsupported or was refused.

    `whole` is the graph before any pruning.
    """
    require_supported(dataflow, needed, whole)
    for name, node in with_nested(dataflow, needed):
        if node.refusal is not None:
            raise_first_inference_error(dataflow, needed, infer_dataflow(dataflow))
            raise UnsupportedError(f"node {name!r} ({node.op}): {node.refusal}")


def raise_first_inference_error(
    dataflow: Dataflow, names: Iterable[str], known: Mapping[str, list[Spec]]
) -> None:
    """Raises the error of the first of these nodes whose shape function rejects its inputs.

    `known` is the result of `infer_dataflow`, which suppresses such errors.
    """
    for name in names:
        node = dataflow.nodes[name]
        has_inputs = all(ref.node in known for ref in node.sources())
        if name not in known and has_inputs and is_supported(node):
            try:
                op, call = bind_node(node, NestedGraph)
                infer_and_fold(op, call.map(lambda ref: spec_of(ref, known)))
            except Exception as error:
                raise_within(f"node {name!r} ({node.op})", error)
