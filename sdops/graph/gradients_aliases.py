"""Finding which tensors of a graph are the same value or variable, and which a run assigns."""

from collections.abc import Iterable

from sdops.graph.dataflow import Dataflow, Ref

# The ops whose output i is their input i. `assign_variable` gives the variable that it takes.
_PASSING = ("identity", "identity_n")
_PASSING_VARIABLES = (*_PASSING, "assign_variable")


def source_of(dataflow: Dataflow, ref: Ref, *, is_variable: bool = False) -> Ref:
    """Returns the earliest tensor that `ref` is known to be, through identities and loops."""
    passing = _PASSING_VARIABLES if is_variable else _PASSING
    # The bound ends a cycle, which is reported when the graph is scheduled.
    for _ in dataflow.nodes:
        node = dataflow.nodes.get(ref.node)
        if node is None or ref.output >= len(node.inputs):
            break
        body = node.arguments.get("body") if node.op == "while_loop" else None
        passes = isinstance(body, Dataflow) and passes_on(body, ref.output, is_variable=is_variable)
        source = node.inputs[ref.output]
        if source is None or not (passes or node.op in passing):
            break
        ref = source
    return ref


def passes_on(body: Dataflow, position: int, *, is_variable: bool = False) -> bool:
    """True if a loop's body gives the operand at this position back unchanged."""
    outputs, inputs = list(body.outputs.values()), list(body.inputs)
    if position >= min(len(outputs), len(inputs)):
        return position < len(inputs)
    return source_of(body, outputs[position], is_variable=is_variable) == Ref(inputs[position])


def origins(dataflow: Dataflow, variable: Ref) -> set[str]:
    """Returns the names of the graph's variables and inputs that a variable tensor may be."""
    found: set[str] = set()
    seen, pending = set(), [variable]
    while pending:
        ref = source_of(dataflow, pending.pop(), is_variable=True)
        if ref.node not in dataflow.nodes:
            found.add(ref.node)
        elif ref.node not in seen:
            seen.add(ref.node)
            pending += dataflow.nodes[ref.node].sources()
    return found


def assigned_variables(dataflow: Dataflow, wanted: Iterable[str]) -> set[str]:
    """Returns the names of the variables and inputs that running the wanted nodes may assign."""
    targets: list[Ref | None] = []
    if not any(x.op == "assign_variable" for each in dataflow.walk() for x in each.nodes.values()):
        return set()
    for node in map(dataflow.nodes.__getitem__, dataflow.schedule(wanted)):
        if node.op == "assign_variable":
            targets += node.inputs[:1]
        for graph in node.graphs():
            inner = assigned_variables(graph, graph.nodes)
            # The operands are the last inputs, since a branch takes its selector first.
            pairs = zip(reversed(node.inputs), reversed(list(graph.inputs)), strict=False)
            targets += [ref for ref, name in pairs if name in inner]
    return {name for ref in filter(None, targets) for name in origins(dataflow, ref)}
