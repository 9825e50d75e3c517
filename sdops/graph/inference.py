"""What can be known of a graph's tensors without running it."""

from contextlib import suppress

import numpy as np

from sdops.core.errors import GraphError
from sdops.core.shapes import element_count
from sdops.core.spec import Spec
from sdops.graph.dataflow import Dataflow, Node
from sdops.graph.support import bind_node, is_supported
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.platforms import CPU

# Large enough for shapes, axes and paddings.
MAX_FOLDED_ELEMENTS = 128


def infer_call(op: Op, call: Call) -> list[Spec]:
    """The outputs of a call on Specs, with the values of any shape arithmetic worked out."""
    specs = dispatch.infer_outputs(op, call)
    if op.portable is None or op.random or op.stateful:
        return specs
    given = call.present()
    if all(spec.value is not None for spec in given) and all(map(_is_small, (*given, *specs))):
        with np.errstate(all="ignore"):
            return list(map(Spec.of, dispatch.run(op, call.map(lambda spec: spec.value), CPU)))
    return specs


def _is_small(spec: Spec) -> bool:
    count = element_count(spec.shape)
    return count is not None and count <= MAX_FOLDED_ELEMENTS


def infer_dataflow(dataflow: Dataflow) -> dict[str, list[Spec]]:
    """The outputs of everything in the graph, by name.

    A node that is unsupported or wrong is left out, with all that depends on it. That is no error
    until a run needs the node.
    """
    known = {name: [spec] for name, spec in dataflow.inputs.items()}
    known.update((name, [Spec.of(value)]) for name, value in dataflow.constants.items())
    supported = [name for name, node in dataflow.nodes.items() if is_supported(node)]
    # Unsupported nodes end the walk, since an untranslated loop is a cycle through them.
    ends = {
        ref
        for name in supported
        for ref in dataflow.nodes[name].needs()
        if ref.node in dataflow.nodes and not is_supported(dataflow.nodes[ref.node])
    }
    with suppress(GraphError):
        for name in dataflow.schedule(supported, ends):
            with suppress(Exception):
                known[name] = _infer_node(dataflow.nodes[name], known)
    return known


def _infer_node(node: Node, known: dict[str, list[Spec]]) -> list[Spec]:
    op, call = bind_node(node)
    return infer_call(op, call.map(lambda ref: known[ref.node][ref.output]))
