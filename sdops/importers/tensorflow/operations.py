"""TensorFlow's nodes in a form that can be rearranged, before they are translated."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from sdops.core.errors import GraphError, raise_within
from sdops.core.schemas import Message
from sdops.graph.dataflow import Ref, dependency_order

# Ops of the importer's own. Neither they nor the names with ":" that it makes up are TensorFlow's.
PORT = "<Switch output>"
VALUE_INDEX = "<Merge index>"
BRANCH = "<branch>"
LOOP = "<loop>"
NUMBER = "<number>"
DEAD = "<dead>"

ENTERS = ("Enter", "RefEnter")
EXITS = ("Exit", "RefExit")
MERGES = ("Merge", "RefMerge")
NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")
SWITCHES = ("Switch", "RefSwitch", "_SwitchN")
IDENTITIES = ("Identity", "RefIdentity")

_NUMBERED_OUTPUT = re.compile(r"(.*):([0-9]{1,9})")


class Predicate(NamedTuple):
    """What a Switch chooses by: a bool, or an index among `count` outputs."""

    ref: Ref
    count_if_index: int | None = None

    def outcomes(self) -> list["Outcome"]:
        return [Outcome(self, value) for value in range(self.count_if_index or 2)]


class Outcome(NamedTuple):
    predicate: Predicate
    value: int


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    op: str
    inputs: tuple[Ref, ...] = ()
    after: tuple[str, ...] = ()
    attr: Mapping[str, Message] = field(default_factory=dict)
    # A PORT's Outcome, a BRANCH's Predicate, a NUMBER's value or a DEAD's message.
    detail: Any = None
    # A BRANCH's branches, or a LOOP's condition and body.
    regions: tuple["Region", ...] = ()
    # The names that it refers to in those two fields.
    mentions: tuple[str, ...] = ()
    refusal: str | None = None
    # Whether a caller can feed or fetch it, if it is at the top of the graph.
    named: bool = True
    # As Node.auxiliary.
    auxiliary: bool = False

    def needs(self) -> Iterator[str]:
        yield from self.after
        yield from (ref.node for ref in self.inputs)
        yield from self.mentions


Operations: TypeAlias = dict[str, Operation]


class Region(NamedTuple):
    """The body of a graph, function, branch or loop. It sees the names of the regions around it."""

    operations: Operations
    results: tuple[Ref, ...] = ()
    parameters: tuple[str, ...] = ()
    # What runs whichever results are needed.
    effects: tuple[str, ...] = ()

    def roots(self) -> list[str]:
        return [*self.effects, *(ref.node for ref in self.results)]


def passing(name: str, source: Ref, after: Iterable[str] = (), **fields: Any) -> Operation:
    return Operation(name, "Identity", (source,), tuple(after), **fields)


def output_name(name: str, index: int) -> str:
    """The name of a node that stands for one output of another, as a caller would write it."""
    return str(Ref(name, index))


def parse_ref(text: str) -> Ref:
    numbered = _NUMBERED_OUTPUT.fullmatch(text)
    return Ref(numbered[1], int(numbered[2])) if numbered else Ref(text)


def place(name: str, op: str) -> str:
    return f"node {name!r} ({op if op.isidentifier() else repr(op)})"


def read_operations(
    node_defs: Iterable[Message],
    find: Callable[[str], Ref] = parse_ref,
    parameters: Iterable[str] = (),
) -> Operations:
    """The nodes by name. `find` reads the name of a tensor."""
    known = set(parameters)
    for node_def in node_defs:
        if not node_def.name or node_def.name in known:
            problem = "used twice" if node_def.name else "empty"
            raise GraphError(f"the name {node_def.name!r} is {problem}")
        known.add(node_def.name)
    operations = {}
    for node_def in node_defs:
        try:
            inputs = tuple(find(text) for text in node_def.input if not text.startswith("^"))
            after = tuple(parse_ref(text[1:]).node for text in node_def.input if text[:1] == "^")
            for ref in (*inputs, *map(Ref, after)):
                if ref.node not in known:
                    raise GraphError(f"it needs {str(ref)!r}, which is not in the graph")
        except Exception as error:
            raise_within(place(node_def.name, node_def.op), error)
        name = node_def.name
        operations[name] = Operation(name, node_def.op, inputs, after, node_def.attr)
    return operations


def is_back_edge(source: str, operations: Operations) -> bool:
    return source in operations and operations[source].op in NEXT_ITERATIONS


def forward_needs(operation: Operation, operations: Operations) -> Iterable[str]:
    """What it needs, short of the previous iteration of a loop."""
    if operation.op not in MERGES:
        return operation.needs()
    return (name for name in operation.needs() if not is_back_edge(name, operations))


def in_order(operations: Operations, wanted: Iterable[str] | None = None) -> list[Operation]:
    """The wanted operations, by default all, each after those that it needs."""
    names = dependency_order(
        operations if wanted is None else wanted,
        operations,
        lambda name: forward_needs(operations[name], operations),
    )
    return [operations[name] for name in names]


def through_identities(ref: Ref, operations: Operations) -> list[Ref]:
    """The tensor, and those that it is a copy of, back to the first."""
    chain = [ref]
    while len(chain) <= len(operations):
        source = operations.get(chain[-1].node)
        if source is None or source.op not in IDENTITIES or len(source.inputs) != 1:
            break
        chain.append(source.inputs[0])
    return chain


def attribute(operation: Operation, name: str) -> Message:
    if name not in operation.attr:
        raise GraphError(f"attribute {name!r} is missing")
    return operation.attr[name]
