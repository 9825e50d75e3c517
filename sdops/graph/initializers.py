"""Separating a model's init op, which runs once at load, from the graph that serves runs."""

from collections.abc import Iterable
from dataclasses import replace

from sdops.graph.dataflow import Dataflow, Node, StoredVariable
from sdops.graph.support import is_supported, unsupported_ops, with_nested
from sdops.registry.catalog import find_op

_READS = ("read_variable", "is_variable_set")


def split_initializer(dataflow: Dataflow, *init_ops: str) -> tuple[Dataflow, Dataflow | None]:
    """Returns the graph to run, and an initializer graph with the supported part of `init_ops`.

    In the first graph, each variable that the unsupported part may set has no value, and records
    why. The initializer is None if it would assign nothing.
    """
    # The variables that each node's outputs may refer to.
    handles = {name: {name} for name in dataflow.variables}
    # `blocked` maps each node that cannot run to the unsupported op that is to blame. `unknown`
    # does the same for each variable that such a node may set.
    blocked: dict[str, str] = {}
    unknown: dict[str, str] = {}
    runnable: dict[str, Node] = {}
    for name in dataflow.schedule(init_ops):
        node = dataflow.nodes[name]
        sources = [ref.node for ref in node.sources()]
        operands = {variable for source in sources for variable in handles.get(source, ())}
        is_assignment = is_supported(node) and node.op == "assign_variable"
        if is_assignment:
            operands = handles.get(sources[0], set())
        if is_supported(node) and node.op not in _READS and find_op(node.op).binder.forwards_inputs:
            handles[name] = operands
        # Only a data dependency blocks a node. A control dependency on a blocked node is dropped.
        causes = [
            *(f"{op}, at node {at[0]!r}" for op, at in unsupported_ops(dataflow, [name]).items()),
            *(blocked[source] for source in sources if source in blocked),
        ]
        if node.op in _READS or any(node.graphs()):
            causes += [unknown[variable] for variable in sorted(operands & unknown.keys())]
        if causes:
            blocked[name] = causes[0]
            if _may_assign(dataflow, [name]):
                unknown |= dict.fromkeys(operands, causes[0])
        else:
            runnable[name] = replace(node, after=tuple(x for x in node.after if x not in blocked))
            if is_assignment and len(operands) == 1:
                unknown.pop(min(operands), None)

    unset = {
        name: StoredVariable(
            dataflow.variables[name].spec,
            unset_reason=f"variable {name!r} has no value, because the model's init op sets it "
            f"through an unsupported op: {cause}",
        )
        for name, cause in unknown.items()
    }
    rest = replace(dataflow, variables={**dataflow.variables, **unset})
    if not _may_assign(dataflow, runnable):
        return rest, None
    parts = dataflow.inputs, dataflow.constants, runnable
    return rest, Dataflow(*parts, variables=dataflow.variables, effects=tuple(runnable))


def without_init_ops(dataflow: Dataflow, *init_ops: str) -> Dataflow:
    """Returns the graph with init ops that do nothing, and without what only they needed."""

    def read_by(nodes: Iterable[Node]) -> set[str]:
        return {ref.node for node in nodes for ref in node.needs()}

    steps = set(dataflow.schedule(init_ops)).difference(init_ops)
    idle = dict.fromkeys(init_ops, Node("noop", auxiliary=True))
    graph = replace(dataflow, nodes={**dataflow.nodes, **idle})
    named = {ref.node for ref in (*graph.outputs.values(), *graph.named_inputs.values())}
    # A call that initialises also leaves results, which wait for its steps and which nothing reads.
    waiting: set[str] = set()
    for name in graph.schedule(graph.nodes):
        node = graph.nodes[name]
        if (name in steps and _may_assign(graph, [name])) or waiting & read_by([node]):
            waiting.add(name)
    others = graph.nodes.keys() - steps - waiting
    kept = set(graph.schedule([*others, *dataflow.sinks(), *named]))
    nodes = {name: node for name, node in graph.nodes.items() if name in kept}
    unread = read_by(dataflow.nodes.values()) - read_by(nodes.values()) - named
    constants = {name: x for name, x in graph.stored_constants.items() if name not in unread}
    return replace(graph, nodes=nodes, constants=constants)


def _may_assign(dataflow: Dataflow, names: Iterable[str]) -> bool:
    """True if any of these nodes, or a node inside them, is an assignment or is unsupported."""
    nodes = (node for _, node in with_nested(dataflow, names))
    return any(node.op == "assign_variable" or not is_supported(node) for node in nodes)
