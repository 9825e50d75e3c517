"""The structure of a graph. It knows of no framework and runs nothing."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.caching import cached_property
from sdops.core.errors import GraphError, InvalidTypeError, UnknownNameError, unknown_name
from sdops.core.limits import LIMITS, past
from sdops.core.spec import Spec, VariableSpec

# The refusal of a node whose op is supported, but whose input comes from a node that cannot run.
UNTYPED_INPUT = "the type of an input is unknown, because an earlier node cannot run"


class Ref(NamedTuple):
    """One output of an input, constant or node."""

    node: str
    output: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.output}" if self.output else self.node


@dataclass(frozen=True, slots=True)
class Node:
    """A call of an op, as it was written: absent arguments take the op's defaults.

    An argument may be a Dataflow, or a tuple of them. Such a nested graph has names of its own.
    It takes its inputs by position from the op, and sees nothing else of the graph around it.
    """

    op: str
    inputs: tuple[Ref | None, ...] = ()
    keyword_inputs: Mapping[str, Ref] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Nodes that must run first, though no output of theirs is read.
    after: tuple[str, ...] = ()
    # Nodes that name one stream draw from one seed. Empty means the node's own name.
    stream: str = ""
    # Seeds the stream in runs that are given no seed.
    stream_seed: int | None = None
    # Set on a node that an importer could not translate, where `op` is the framework's name for
    # it. It is the reason, or empty if the op is simply unknown.
    refusal: str | None = None
    # Not a default output, even if nothing depends on it: a saver, say, or an initialiser.
    auxiliary: bool = False

    def graphs(self) -> Iterator["Dataflow"]:
        for value in self.arguments.values():
            for each in value if isinstance(value, tuple) else (value,):
                if isinstance(each, Dataflow):
                    yield each

    def sources(self) -> Iterator[Ref]:
        return chain(filter(None, self.inputs), self.keyword_inputs.values())

    def needs(self) -> Iterator[Ref]:
        """What must come before it: its sources, and the nodes in `after`."""
        return chain(map(Ref, self.after), self.sources()) if self.after else self.sources()


class StoredVariable(NamedTuple):
    """A variable as a graph starts with it. Whoever runs the graph keeps its later values."""

    spec: VariableSpec
    value: Array | None = None
    # Why it has no value, if the model's init op sets it by an unsupported op.
    unset_reason: str = ""


def map_graphs(arguments: Mapping[str, Any], kind: type, function: Callable[..., Any]) -> Any:
    """The arguments with `function` applied to each graph, which is of type `kind`."""

    def mapped(value: Any) -> Any:
        if isinstance(value, tuple) and value and isinstance(value[0], kind):
            return tuple(map(function, value))
        return function(value) if isinstance(value, kind) else value

    return {name: mapped(value) for name, value in arguments.items()}


@dataclass(frozen=True, eq=False)
class Dataflow:
    """Inputs, constants, variables and nodes, which share one set of names. It never changes."""

    inputs: Mapping[str, Spec]
    constants: Mapping[str, Array]
    nodes: Mapping[str, Node]
    outputs: Mapping[str, Ref] = field(default_factory=dict)
    variables: Mapping[str, StoredVariable] = field(default_factory=dict)
    # What every run needs, whichever outputs it fetches.
    effects: tuple[str, ...] = ()
    # Names to feed by, which a model's signature gives.
    named_inputs: Mapping[str, Ref] = field(default_factory=dict)
    # The constants that a model had as variables, but never assigns.
    frozen_variables: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        seen: set[str] = set()
        for name in self.names():
            if not name or name in seen:
                raise GraphError(f"the name {name!r} is {'used twice' if name else 'empty'}")
            seen.add(name)
        for name, node in self.nodes.items():
            for ref in node.needs():
                if not self._may_hold(ref):
                    raise GraphError(f"node {name!r} needs {str(ref)!r}, which is not in the graph")
            if any(graph.variables for graph in node.graphs()):
                raise GraphError(f"a graph in node {name!r} has variables; pass them as operands")
        effects = {name: Ref(name) for name in self.effects}
        named = {"output": self.outputs, "input": self.named_inputs, "effect": effects}
        for kind, refs in named.items():
            for name, ref in refs.items():
                if not self._may_hold(ref):
                    raise GraphError(f"{kind} {name!r} is {str(ref)!r}, which is not in the graph")
        if self.nesting > LIMITS.nesting:
            raise GraphError(
                f"graphs are nested more than {LIMITS.nesting} deep; {past('nesting')}"
            )
        for value in (*self.constants.values(), *(each.value for each in self.variables.values())):
            if value is not None:
                value.flags.writeable = False

    @cached_property
    def nesting(self) -> int:
        """How many levels of graphs lie inside it."""
        inner = (graph.nesting + 1 for node in self.nodes.values() for graph in node.graphs())
        return max(inner, default=0)

    def walk(self) -> Iterator["Dataflow"]:
        """The graph, and every graph inside it."""
        yield self
        for node in self.nodes.values():
            for graph in node.graphs():
                yield from graph.walk()

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, since unpickled constants are writable again.
        return Dataflow, tuple(getattr(self, each.name) for each in fields(self))

    def _may_hold(self, ref: Ref) -> bool:
        name = ref.node
        return name in self.nodes or (
            ref.output == 0
            and (name in self.inputs or name in self.constants or name in self.variables)
        )

    def names(self) -> Iterator[str]:
        yield from self.inputs
        yield from self.constants
        yield from self.variables
        yield from self.nodes

    def resolve(self, name: str, *, feeding: bool = False) -> Ref:
        """The tensor that a caller means by "node", "node:1", or an input's or output's name."""
        if not isinstance(name, str):
            raise InvalidTypeError(f"a tensor is given by its name, a string, got {name!r}")
        first, second = self.outputs, self.named_inputs
        for named in (second, first) if feeding else (first, second):
            if name in named:
                return named[name]
        if self._may_hold(Ref(name)):
            return Ref(name)
        node, _, index = name.rpartition(":")
        if index.isdecimal() and len(index) < 10 and self._may_hold(Ref(node, int(index))):
            return Ref(node, int(index))
        for holder, each in self.nodes.items():
            inner = (graph for outer in each.graphs() for graph in outer.walk())
            if any(name in graph.nodes or node in graph.nodes for graph in inner):
                raise UnknownNameError(
                    f"{name!r} is inside node {holder!r} ({each.op}), where it can be neither fed "
                    "nor fetched"
                )
        raise unknown_name("tensor", name, [*self.names(), *self.outputs, *self.named_inputs])

    def sinks(self) -> list[str]:
        """The nodes that nothing depends on; in a graph without nodes, whatever it has."""
        used = {ref.node for node in self.nodes.values() for ref in node.needs()}
        used.update(name for name, node in self.nodes.items() if node.auxiliary)
        return [name for name in self.nodes or self.names() if name not in used]

    def schedule(self, wanted: Iterable[str], fed: Collection[Ref] = ()) -> list[str]:
        """The wanted nodes and all that they need, in order. The walk stops at fed tensors."""

        def needs(name: str) -> Iterator[str]:
            return (ref.node for ref in self.nodes[name].needs() if ref not in fed)

        return dependency_order(wanted, self.nodes, needs)


def dependency_order(
    wanted: Iterable[str], among: Collection[str], needs: Callable[[str], Iterable[str]]
) -> list[str]:
    """Those of `among` that are wanted or needed, each after what it needs.

    The walk is depth first, which keeps few intermediates alive.
    """
    done: dict[str, None] = {}
    # The path from a wanted node down, each with the needs that are yet to be visited.
    path: dict[str | None, Iterator[str]] = {None: iter(wanted)}
    stack: list[str | None] = [None]
    while stack:
        for name in path[stack[-1]]:
            if name in path:
                raise GraphError(f"the graph has a cycle through node {name!r}")
            if name in among and name not in done:
                path[name] = iter(needs(name))
                stack.append(name)
                break
        else:
            finished = stack.pop()
            del path[finished]
            if finished is not None:
                done[finished] = None
    return list(done)
