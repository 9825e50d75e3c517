"""Working out, once, what a run must do."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, raise_within
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import NestedGraph
from sdops.graph.pruning import prune
from sdops.graph.support import bind_node, require_supported, with_nested
from sdops.registry.binding import Call
from sdops.registry.op import Op


@dataclass(slots=True)
class Step:
    name: str
    node: Node
    op: Op
    # Its inputs are Refs.
    call: Call
    # The outputs that are read later or fetched.
    keeps: list[Ref]
    # The tensors that nothing reads after this step.
    frees: list[Ref]

    @property
    def place(self) -> str:
        return f"node {self.name!r} ({self.op.name})"


@dataclass(frozen=True, slots=True)
class Plan:
    constants: dict[Ref, Array]
    variables: list[str]
    steps: list[Step]
    # Whether it may assign a variable.
    assigns: bool


class PlannedGraph(NestedGraph):
    """A nested graph with its plan, which is made once."""

    def __init__(self, dataflow: Dataflow) -> None:
        super().__init__(dataflow)
        self.parameters = list(map(Ref, dataflow.inputs))
        self.results = list(dataflow.outputs.values())
        self.has_typed_inputs = any(spec.kind != "unknown" for spec in dataflow.inputs.values())

    @cached_property
    def plan(self) -> Plan:
        return _plan_pruned(self.dataflow, frozenset(self.parameters), self.results)


def make_plan(dataflow: Dataflow, fed: Collection[Ref], fetched: Collection[Ref]) -> Plan:
    pruned = prune(dataflow, fetched, fed)
    # Ahead of scheduling, since a cycle through an unsupported op is the lesser fault.
    require_supported(pruned, _reachable(pruned, _wanted(pruned, fed, fetched), fed), dataflow)
    return _plan_pruned(pruned, fed, fetched)


def _wanted(dataflow: Dataflow, fed: Collection[Ref], fetched: Collection[Ref]) -> list[str]:
    return [ref.node for ref in (*map(Ref, dataflow.effects), *fetched) if ref not in fed]


def _plan_pruned(dataflow: Dataflow, fed: Collection[Ref], fetched: Collection[Ref]) -> Plan:
    steps = []
    for name in dataflow.schedule(_wanted(dataflow, fed, fetched), fed):
        node = dataflow.nodes[name]
        try:
            steps.append(Step(name, node, *bind_node(node, PlannedGraph), keeps=[], frees=[]))
        except Exception as error:
            raise_within(f"node {name!r} ({node.op})", error)

    last_reader = {ref: step for step in steps for ref in step.node.sources()}
    producers = {step.name: step for step in steps}
    read = [ref for ref in dict.fromkeys([*last_reader, *fetched]) if ref not in fed]
    _require_fed(dataflow, [ref.node for ref in read if ref.node in dataflow.inputs])
    for ref in read:
        if ref.node in producers:
            producers[ref.node].keeps.append(ref)
    for ref in last_reader.keys() - set(fetched):
        last_reader[ref].frees.append(ref)
    constants = {
        ref: dataflow.constants[ref.node] for ref in read if ref.node in dataflow.constants
    }
    variables = [ref.node for ref in read if ref.node in dataflow.variables]
    nodes = with_nested(dataflow, producers) if variables else ()
    assigns = any(node.op == "assign_variable" for _, node in nodes)
    return Plan(constants, variables, steps, assigns)


def _reachable(dataflow: Dataflow, wanted: list[str], fed: Collection[Ref]) -> list[str]:
    found: set[str] = set()
    pending = list(wanted)
    while pending:
        name = pending.pop()
        if name in dataflow.nodes and name not in found:
            found.add(name)
            pending += [ref.node for ref in dataflow.nodes[name].needs() if ref not in fed]
    return [name for name in dataflow.nodes if name in found]


def _require_fed(dataflow: Dataflow, missing: list[str]) -> None:
    if missing:
        aliases = {ref.node: name for name, ref in dataflow.named_inputs.items()}
        listed = ", ".join(
            f"{aliases.get(name, name)!r} ({dataflow.inputs[name]})" for name in missing
        )
        raise InvalidValueError(f"no value was fed for input {listed}")
