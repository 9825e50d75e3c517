"""The structure of a graph. It knows of no framework and runs nothing."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, InvalidTypeError, unknown_name
from sdops.core.spec import Spec


class Ref(NamedTuple):
    """One output of an input, constant or node."""

    node: str
    output: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.output}" if self.output else self.node


@dataclass(frozen=True, slots=True)
class Node:
    """A call of an op, as it was written: absent arguments take the op's defaults."""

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

    def sources(self) -> Iterator[Ref]:
        yield from (ref for ref in self.inputs if ref is not None)
        yield from self.keyword_inputs.values()

    def needs(self) -> Iterator[Ref]:
        """What must come before it: its sources, and the nodes in `after`."""
        yield from map(Ref, self.after)
        yield from self.sources()


@dataclass(frozen=True, eq=False)
class Dataflow:
    """Inputs, constants and nodes, which share one set of names. It is never changed once made."""

    inputs: Mapping[str, Spec]
    constants: Mapping[str, Array]
    nodes: Mapping[str, Node]
    outputs: Mapping[str, Ref] = field(default_factory=dict)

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
        for name, ref in self.outputs.items():
            if not self._may_hold(ref):
                raise GraphError(f"output {name!r} is {str(ref)!r}, which is not in the graph")
        for value in self.constants.values():
            value.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, since unpickled constants are writable again.
        return Dataflow, (self.inputs, self.constants, self.nodes, self.outputs)

    def _may_hold(self, ref: Ref) -> bool:
        return ref.node in self.nodes or (
            ref.output == 0 and (ref.node in self.inputs or ref.node in self.constants)
        )

    def names(self) -> Iterator[str]:
        yield from self.inputs
        yield from self.constants
        yield from self.nodes

    def resolve(self, name: str) -> Ref:
        """The tensor that a caller means by an output's name, "node" or "node:1"."""
        if not isinstance(name, str):
            raise InvalidTypeError(f"a tensor is given by its name, a string, got {name!r}")
        if name in self.outputs:
            return self.outputs[name]
        if self._may_hold(Ref(name)):
            return Ref(name)
        node, _, index = name.rpartition(":")
        if index.isdecimal() and len(index) < 10 and self._may_hold(Ref(node, int(index))):
            return Ref(node, int(index))
        raise unknown_name("tensor", name, [*self.names(), *self.outputs])

    def sinks(self) -> list[str]:
        """The nodes that nothing depends on; in a graph without nodes, whatever it has."""
        used = {ref.node for node in self.nodes.values() for ref in node.needs()}
        return [name for name in self.nodes or self.names() if name not in used]

    def schedule(self, wanted: Iterable[str], fed: Collection[Ref] = ()) -> list[str]:
        """The wanted nodes and all that they need, each after what it depends on.

        The walk is depth first, which keeps few intermediates alive, and stops at fed tensors.
        """

        def needs(name: str) -> Iterator[str]:
            return (ref.node for ref in self.nodes[name].needs() if ref not in fed)

        done: dict[str, None] = {}
        # The path from a wanted node down, each with the needs that are yet to be visited.
        path: dict[str | None, Iterator[str]] = {None: iter(wanted)}
        stack: list[str | None] = [None]
        while stack:
            for name in path[stack[-1]]:
                if name in path:
                    raise GraphError(f"the graph has a cycle through node {name!r}")
                if name in self.nodes and name not in done:
                    path[name] = needs(name)
                    stack.append(name)
                    break
            else:
                finished = stack.pop()
                del path[finished]
                if finished is not None:
                    done[finished] = None
        return list(done)
