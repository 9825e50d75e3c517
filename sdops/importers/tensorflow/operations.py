"""The intermediate form of TensorFlow's nodes, in which control flow is rewritten.

An Operation is a node, and a Region is a graph of Operations. Their ops are still TensorFlow's, and
are translated to sdops's only after the rewriting.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from sdops.core.errors import GraphError, raise_within
from sdops.core.schemas import Message
from sdops.graph.dataflow import Ref, dependency_order

# Ops that the importer adds. They cannot clash with TensorFlow's ops, just as the node names that
# the importer makes up, which contain ":", cannot clash with TensorFlow's node names.
SWITCH_OUTPUT = "<Switch output>"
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
    """The tensor that selects a Switch's output: a bool, or an index below `count_if_index`."""

    ref: Ref
    count_if_index: int | None = None

    def outcomes(self) -> list["Outcome"]:
        """Returns an Outcome for each value that the predicate can take."""
        return [Outcome(self, value) for value in range(self.count_if_index or 2)]


class Outcome(NamedTuple):
    """One value of a predicate: 0 for false, 1 for true, or an index."""

    predicate: Predicate
    value: int


@dataclass(frozen=True, slots=True)
class Operation:
    """A TensorFlow node, or a node that the importer adds while it rewrites control flow.

    `after` names its control inputs. `refusal`, if set, is the reason why it is unsupported.
    """

    name: str
    op: str
    inputs: tuple[Ref, ...] = ()
    after: tuple[str, ...] = ()
    attr: Mapping[str, Message] = field(default_factory=dict)
    # The Outcome of a SWITCH_OUTPUT, the Predicate of a BRANCH, the value of a NUMBER (an int32
    # constant), or the error message of a DEAD (which fails when it is run).
    detail: Any = None
    # A BRANCH's branches, or a LOOP's condition and body.
    regions: tuple["Region", ...] = ()
    # The operations that `detail` and `regions` refer to, which are dependencies too.
    implicit_inputs: tuple[str, ...] = ()
    refusal: str | None = None
    # True if a caller can feed or fetch the operation, provided that it is in the outermost graph.
    named: bool = True
    # True if the operation is not a default output, even if nothing depends on it.
    auxiliary: bool = False

    def needs(self) -> Iterator[str]:
        """Yields the names of all the operations that this one depends on directly."""
        yield from self.after
        yield from (ref.node for ref in self.inputs)
        yield from self.implicit_inputs


Operations: TypeAlias = dict[str, Operation]


class Region(NamedTuple):
    """The body of a graph, function, branch or loop. It may refer to names in enclosing regions."""

    operations: Operations
    results: tuple[Ref, ...] = ()
    parameters: tuple[str, ...] = ()
    # The operations that always run, whichever results are needed.
    effects: tuple[str, ...] = ()

    def roots(self) -> list[str]:
        """Returns the names of the operations that must run: the effects and the results."""
        return [*self.effects, *(ref.node for ref in self.results)]


def make_identity(name: str, source: Ref, after: Iterable[str] = (), **fields: Any) -> Operation:
    """Returns an Identity operation that passes `source` on, with control inputs `after`."""
    return Operation(name, "Identity", (source,), tuple(after), **fields)


def output_name(name: str, index: int) -> str:
    """Returns the name of a node's output as a caller writes it, such as "split" or "split:1"."""
    return str(Ref(name, index))


def parse_ref(text: str) -> Ref:
    """Returns the Ref for a tensor name such as "split" or "split:1"."""
    numbered = _NUMBERED_OUTPUT.fullmatch(text)
    return Ref(numbered[1], int(numbered[2])) if numbered else Ref(text)


def describe_node(name: str, op: str) -> str:
    """Returns the words that identify a node in an error message."""
    return f"node {name!r} ({op if op.isidentifier() else repr(op)})"


def read_operations(
    node_defs: Iterable[Message],
    find: Callable[[str], Ref] = parse_ref,
    parameters: Iterable[str] = (),
) -> Operations:
    """Returns NodeDefs as Operations by name, after checking their names and inputs.

    `find` parses the name of an input tensor. `parameters` are other names that inputs may use.
    """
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
            raise_within(describe_node(node_def.name, node_def.op), error)
        name = node_def.name
        operations[name] = Operation(name, node_def.op, inputs, after, node_def.attr)
    return operations


def is_back_edge(source: str, operations: Operations) -> bool:
    """True if `source` is a NextIteration, whose output goes back to the start of a loop."""
    return source in operations and operations[source].op in NEXT_ITERATIONS


def forward_needs(operation: Operation, operations: Operations) -> Iterable[str]:
    """Returns the names of an operation's direct dependencies, without a loop's back edges."""
    if operation.op not in MERGES:
        return operation.needs()
    return (name for name in operation.needs() if not is_back_edge(name, operations))


def topological_order(
    operations: Operations, wanted: Iterable[str] | None = None
) -> list[Operation]:
    """Returns the `wanted` operations and their dependencies, in topological order.

    If `wanted` is None, all the operations are returned.
    """
    names = dependency_order(
        operations if wanted is None else wanted,
        operations,
        lambda name: forward_needs(operations[name], operations),
    )
    return [operations[name] for name in names]


def identity_chain(ref: Ref, operations: Operations) -> list[Ref]:
    """Returns `ref`, then each tensor found by following Identities back to the original."""
    chain = [ref]
    while len(chain) <= len(operations):
        source = operations.get(chain[-1].node)
        if source is None or source.op not in IDENTITIES or len(source.inputs) != 1:
            break
        chain.append(source.inputs[0])
    return chain


def attribute(operation: Operation, name: str) -> Message:
    """Returns the operation's attribute called `name`. Raises GraphError if it is missing."""
    if name not in operation.attr:
        raise GraphError(f"attribute {name!r} is missing")
    return operation.attr[name]
