"""Regions: the nodes that remain to be planned, with what is known of their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdops.compiler import shape_arithmetic
from sdops.compiler.outline import Outline, outline_pruned
from sdops.core.caching import cached_property
from sdops.core.dtypes import DType
from sdops.core.errors import raise_within
from sdops.core.shapes import element_count
from sdops.core.sizes import is_symbolic
from sdops.core.spec import Spec, has_static_shape
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import NestedGraph
from sdops.graph.support import bind_node
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.traits import Trait

# Enough for the paddings of an array of rank 8.
_MAX_READ_ELEMENTS = 16


class BoundNode(NamedTuple):
    """A node with its op, and its call on Refs."""

    name: str
    node: Node
    op: Op
    call: Call
    # True if the node is one of the graph's effects, or another node names it in `after`.
    is_pinned: bool
    # The inputs whose elements decide a shape, a branch or a number of iterations.
    sizing: tuple[Ref, ...]


@dataclass(frozen=True, eq=False)
class Region:
    """Nodes in topological order, which compute `fetched` from `inputs` and `constants`.

    It is a whole graph, or the rest of one from a point where a size depends on data.
    """

    nodes: Sequence[BoundNode]
    # What is known of each input before a run. A size that is a number here never becomes a symbol.
    inputs: Mapping[Ref, Spec]
    fetched: Sequence[Ref]
    # Each is an array, a Constant or a View.
    constants: Mapping[Ref, Any]
    # The 16-bit dtype of each input or constant that is held in float32.
    narrow_dtypes: Mapping[Ref, DType] = field(default_factory=dict)
    # The constants that are the same in all the graph's plans.
    shared: frozenset[Ref] = frozenset()

    @cached_property
    def sizing(self) -> frozenset[Ref]:
        """The tensors whose elements a plan wants to know."""
        return frozenset(ref for each in self.nodes for ref in each.sizing)


def whole_region(outline: Outline, inputs: Mapping[Ref, Spec]) -> Region:
    """Returns the Region of all an Outline's nodes."""
    dataflow = outline.dataflow
    nodes = {name: dataflow.nodes[name] for name in outline.order}
    pinned = {*dataflow.effects, *(name for each in nodes.values() for name in each.after)}
    bound = []
    sizing: set[str] = set()
    for name, node in reversed(nodes.items()):
        try:
            op, call = bind_node(node, NestedGraph)
        except Exception as error:
            raise_within(f"node {name!r} ({node.op})", error)
        refs = _sizing_inputs(op, call, name in sizing)
        sizing.update(ref.node for ref in refs)
        bound.append(BoundNode(name, node, op, call, name in pinned, refs))
    stored = dataflow.stored_constants
    constants = {Ref(name): each for name, each in stored.items() if Ref(name) not in inputs}
    return Region(bound[::-1], inputs, outline.fetched, constants, shared=frozenset(constants))


def nested_region(dataflow: Dataflow) -> Region:
    """Returns the Region of a nested graph, which has been pruned with the graph around it."""
    inputs = {Ref(name): spec for name, spec in dataflow.inputs.items()}
    outline = outline_pruned(dataflow, list(inputs), list(dataflow.outputs.values()))
    return whole_region(outline, inputs)


def fixed_operands(op: Op, call: Call) -> list[Any]:
    """Returns the operands that a branch or loop passes to its graphs, with None if one varies."""
    if Trait.BRANCH in op.traits:
        return call.inputs[1:]
    carried = call.arguments["body"].output_count
    return [None if at < carried else each for at, each in enumerate(call.inputs)]


def _sizing_inputs(op: Op, call: Call, is_sizing: bool) -> tuple[Ref, ...]:
    """Returns a call's `BoundNode.sizing`. `is_sizing` says whether its own output is wanted."""
    if is_sizing and shape_arithmetic.can_evaluate(op):
        return tuple(call.present())
    if Trait.CONTROL_FLOW in op.traits and Trait.BRANCH not in op.traits:
        return tuple(filter(None, fixed_operands(op, call)))
    is_read = op.binder.by_value(call)
    # A position in a list, a random key or an assertion's condition decides no shape.
    if not any(is_read) or "list" in op.binder.kinds(call) or op.stateful:
        return ()
    pairs = zip(call.values(), op.binder.names(call), is_read, strict=True)
    return tuple(ref for ref, name, read in pairs if ref and read and name != "key")


def can_read(spec: Spec) -> bool:
    """True if a plan can take a tensor's elements as constants and symbols."""
    if not has_static_shape(spec) or any(map(is_symbolic, spec.shape or ())):
        return False
    count = element_count(spec.shape) or 0
    if spec.dtype == bool:  # Each value has a plan of its own.
        return count == 1
    return spec.dtype in shape_arithmetic.SIZE_DTYPES and count <= _MAX_READ_ELEMENTS
