"""The data structures of a graph. They depend on no framework, and run nothing."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from sdops.core.arrays import Array
from sdops.core.caching import cached_property
from sdops.core.constant import Constants
from sdops.core.errors import GraphError, InvalidTypeError, UnknownNameError, unknown_name
from sdops.core.limits import LIMITS, describe_limit
from sdops.core.spec import Spec, VariableSpec

# The `Node.refusal` of a node whose op is supported, but whose input comes from a node that cannot
# run.
UNTYPED_INPUT = "the type of an input is unknown, because an earlier node cannot run"
# A dict that is fed to an input goes to two: its values to that input, and its keys to the one
# whose name has this suffix too.
KEYS_SUFFIX = "/keys"

_Name = TypeVar("_Name", bound=Hashable)


class Ref(NamedTuple):
    """A reference to one output of an input, constant, variable or node."""

    node: str
    output: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.output}" if self.output else self.node


@dataclass(frozen=True, slots=True)
class Node:
    """A call of an op, as it was written: absent arguments take the op's defaults.

    An argument may be a Dataflow, or a tuple of them. Such a nested graph has its own namespace. It
    takes its inputs by position from the op, and sees nothing else of the graph around it.
    """

    op: str
    inputs: tuple[Ref | None, ...] = ()
    keyword_inputs: Mapping[str, Ref] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Control dependencies: nodes that must run first, though none of their outputs is read.
    after: tuple[str, ...] = ()
    # The random stream. Nodes in the same stream get the same seed. Empty means the node's name.
    stream: str = ""
    # The seed of the stream, for runs that are given no seed.
    stream_seed: int | None = None
    # None, unless an importer could not translate the node. Such a node is "refused": this field
    # holds the reason, which is empty if the op is simply unknown, and `op` is the framework's name
    # for the op.
    refusal: str | None = None
    # True if the node is never a default output, even if nothing depends on it. Savers and
    # initialisers are examples.
    auxiliary: bool = False

    def graphs(self) -> Iterator["Dataflow"]:
        """Yields the nested graphs among the node's arguments."""
        for value in self.arguments.values():
            for each in value if isinstance(value, tuple) else (value,):
                if isinstance(each, Dataflow):
                    yield each

    def sources(self) -> Iterator[Ref]:
        """Returns the tensors that the node reads, positional inputs first."""
        return chain(filter(None, self.inputs), self.keyword_inputs.values())

    def with_sources(self, source: Callable[[Ref], Ref]) -> "Node":
        """Returns a copy of the node that reads `source(ref)` in place of each input `ref`."""
        inputs = tuple(None if ref is None else source(ref) for ref in self.inputs)
        keyword_inputs = {name: source(ref) for name, ref in self.keyword_inputs.items()}
        return replace(self, inputs=inputs, keyword_inputs=keyword_inputs)

    def needs(self) -> Iterator[Ref]:
        """Returns the node's dependencies: the nodes in `after` and the tensors that it reads."""
        return chain(map(Ref, self.after), self.sources()) if self.after else self.sources()


class StoredVariable(NamedTuple):
    """A variable's Spec and initial value. The Session that runs the graph keeps later values."""

    spec: VariableSpec
    value: Array | None = None
    # Why the variable has no value, if the model's init op sets it through an unsupported op.
    unset_reason: str = ""


def map_graphs(arguments: Mapping[str, Any], kind: type, function: Callable[..., Any]) -> Any:
    """Returns the arguments with `function` applied to each nested graph of type `kind`."""

    def mapped(value: Any) -> Any:
        if isinstance(value, tuple) and value and isinstance(value[0], kind):
            return tuple(map(function, value))
        return function(value) if isinstance(value, kind) else value

    return {name: mapped(value) for name, value in arguments.items()}


@dataclass(frozen=True, eq=False)
class Dataflow:
    """An immutable graph of inputs, constants, variables and nodes, which share one namespace."""

    inputs: Mapping[str, Spec]
    constants: Mapping[str, Array]
    nodes: Mapping[str, Node]
    outputs: Mapping[str, Ref] = field(default_factory=dict)
    variables: Mapping[str, StoredVariable] = field(default_factory=dict)
    # The nodes that every run executes, whichever outputs it fetches.
    effects: tuple[str, ...] = ()
    # Aliases for tensors to feed, from a model's signature.
    named_inputs: Mapping[str, Ref] = field(default_factory=dict)
    # The constants that were variables in the source model, which never assigns them.
    frozen_variables: tuple[str, ...] = ()
    # The constants and variables that are known to be weights.
    weights: tuple[str, ...] = ()
    # Those that are weights if the graph uses them as such. None stands for all the variables, and
    # all the constants but scalars. `graph.weights.find_weights` gives the whole set.
    possible_weights: tuple[str, ...] | None = None
    # Whether a run gives its strings to the caller as `str`, and not as `bytes`.
    decodes_strings: bool = False

    def __post_init__(self) -> None:
        """Validates names, references and nesting depth, and makes the arrays read-only."""
        seen: set[str] = set()
        for name in self.names():
            if not name or name in seen:
                raise GraphError(f"the name {name!r} is {'used twice' if name else 'empty'}")
            seen.add(name)
        for name, node in self.nodes.items():
            for ref in node.needs():
                if not self._may_contain(ref):
                    raise GraphError(f"node {name!r} needs {str(ref)!r}, which is not in the graph")
            if any(graph.variables for graph in node.graphs()):
                raise GraphError(f"a graph in node {name!r} has variables; pass them as operands")
        effects = {name: Ref(name) for name in self.effects}
        named = {"output": self.outputs, "input": self.named_inputs, "effect": effects}
        for kind, refs in named.items():
            for name, ref in refs.items():
                if not self._may_contain(ref):
                    raise GraphError(f"{kind} {name!r} is {str(ref)!r}, which is not in the graph")
        for name in self.weights:
            if name not in self.constants and name not in self.variables:
                raise GraphError(f"weight {name!r} is no constant or variable of the graph")
        if self.nesting > LIMITS.nesting:
            raise GraphError(
                f"graphs are nested more than {LIMITS.nesting} deep; {describe_limit('nesting')}"
            )
        object.__setattr__(self, "constants", Constants(self.constants))
        for variable in self.variables.values():
            if variable.value is not None:
                variable.value.flags.writeable = False

    @property
    def stored_constants(self) -> Mapping[str, Any]:
        """The constants as they are held, so that reading them rebuilds no released array."""
        assert isinstance(self.constants, Constants)
        return self.constants.stored

    @cached_property
    def nesting(self) -> int:
        """The depth of the graphs nested in this one, which is 0 if there are none."""
        inner = (graph.nesting + 1 for node in self.nodes.values() for graph in node.graphs())
        return max(inner, default=0)

    def walk(self) -> Iterator["Dataflow"]:
        """Yields this graph and every graph nested in it, at any depth."""
        yield self
        for node in self.nodes.values():
            for graph in node.graphs():
                yield from graph.walk()

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writable, so call the constructor to make them read-only again.
        return Dataflow, tuple(getattr(self, each.name) for each in fields(self))

    def _may_contain(self, ref: Ref) -> bool:
        """True if the Ref may be in the graph. A node's number of outputs is not checked."""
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
        """Returns the Ref for "node", "node:1", or the name of a graph input or output.

        If a name is both an input's and an output's, `feeding` chooses the input.
        """
        if not isinstance(name, str):
            raise InvalidTypeError(f"a tensor is given by its name, a string, got {name!r}")
        first, second = self.outputs, self.named_inputs
        for named in (second, first) if feeding else (first, second):
            if name in named:
                return named[name]
        if self._may_contain(Ref(name)):
            return Ref(name)
        node, _, index = name.rpartition(":")
        if index.isdecimal() and len(index) < 10 and self._may_contain(Ref(node, int(index))):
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
        """Returns the nodes that nothing depends on, apart from auxiliary ones.

        For a graph without nodes, it returns the inputs, constants and variables.
        """
        used = {ref.node for node in self.nodes.values() for ref in node.needs()}
        used.update(name for name, node in self.nodes.items() if node.auxiliary)
        return [name for name in self.nodes or self.names() if name not in used]

    def schedule(self, wanted: Iterable[str], fed: Collection[Ref] = ()) -> list[str]:
        """Returns the wanted nodes and their dependencies, in topological order.

        A node that is needed only to compute tensors in `fed` is left out.
        """

        def needs(name: str) -> Iterator[str]:
            return (ref.node for ref in self.nodes[name].needs() if ref not in fed)

        return dependency_order(wanted, self.nodes, needs)


def dependency_order(
    wanted: Iterable[_Name], among: Collection[_Name], needs: Callable[[_Name], Iterable[_Name]]
) -> list[_Name]:
    """Returns the wanted names and their dependencies that are in `among`, in topological order.

    The search is depth first, so that a run in this order keeps few intermediates alive.
    """
    done: dict[_Name, None] = {}
    # The current path of the search, with each node's dependencies that are yet to be visited.
    path: dict[_Name | None, Iterator[_Name]] = {None: iter(wanted)}
    stack: list[_Name | None] = [None]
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
