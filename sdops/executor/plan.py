"""Working out, once, what a run must do."""

from collections.abc import Collection
from dataclasses import dataclass

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, raise_within
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.support import bind_node, is_supported, require_supported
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
    steps: list[Step]


def make_plan(dataflow: Dataflow, fed: Collection[Ref], fetched: Collection[Ref]) -> Plan:
    wanted = [ref.node for ref in fetched if ref not in fed]
    if not all(map(is_supported, dataflow.nodes.values())):
        # Ahead of scheduling, which would take an untranslated loop for a cycle.
        require_supported(dataflow, _reachable(dataflow, wanted, fed))

    steps = []
    for name in dataflow.schedule(wanted, fed):
        node = dataflow.nodes[name]
        try:
            steps.append(Step(name, node, *bind_node(node), keeps=[], frees=[]))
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
    return Plan(constants, steps)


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
        listed = ", ".join(f"{name!r} ({dataflow.inputs[name]})" for name in missing)
        raise InvalidValueError(f"no value was fed for input {listed}")
