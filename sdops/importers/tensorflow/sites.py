"""Where an operation lands: its scope, its name, and what its outputs stand for afterwards."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdops.core.errors import GraphError
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.graph.dataflow import Node, Ref, StoredVariable
from sdops.importers.common.scopes import Names, Scope
from sdops.importers.tensorflow.operations import Operation, output_name
from sdops.importers.tensorflow.source import Definition
from sdops.importers.tensorflow.table import call

# A variable with this shared name shares with no other.
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class Bound(NamedTuple):
    """What an operation became."""

    # The tensors that its outputs are, or the name of the node that has the same outputs.
    outputs: Sequence[Ref] | str
    # What has run once it has.
    done: Sequence[str]


class Context(NamedTuple):
    """One use of a region."""

    scope: Scope
    bound: ChainMap[str, Bound]
    prefix: str = ""
    # The attributes of the function that is being inlined, and what its call waits for.
    attr: Mapping[str, Message] = {}
    after: Sequence[str] = ()
    depth: int = 0

    def tensor(self, ref: Ref) -> Ref:
        outputs = self.bound[ref.node].outputs if ref.node in self.bound else ()
        if isinstance(outputs, str):
            return Ref(outputs, ref.output)
        if ref.output >= len(outputs):
            raise GraphError(f"it needs {str(ref)!r}, which is not in the graph")
        return outputs[ref.output]

    def done(self, names: Iterable[str]) -> list[str]:
        for name in names:
            if name not in self.bound:
                raise GraphError(f"it needs {name!r}, which is not in the graph")
        return [each for name in names for each in self.bound[name].done]


class Assembly:
    """All that has been defined so far, in any scope."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.top = Scope()
        self.names = Names(reserved)
        self.defined: dict[str, Definition] = {}
        self.texts: dict[str, str] = {}
        self.shared_variables: dict[tuple[bytes, ...], str] = {}

    def origin(self, ref: Ref) -> Ref:
        """The tensor that one is a copy of."""
        while isinstance(node := self.defined.get(ref.node), Node) and _is_identity(node):
            ref = next(node.sources())
        return ref

    def text(self, ref: Ref) -> str | None:
        """The string that a tensor is sure to be."""
        return self.texts.get(self.origin(ref).node)

    def waits(self, names: Iterable[str], scope: Scope) -> tuple[str, ...]:
        """Those that are nodes of this scope. The scope as a whole waits for any others."""
        own: dict[str, None] = {}
        for name in names:
            each = self.defined.get(name)
            if name in scope.parameters:
                scope.effects[name] = None
            elif each is None or (isinstance(each, Node) and each.op != "Const"):
                (own if name in scope.definitions else scope.waits)[name] = None
        return tuple(own)

    def holds_graphs(self, ref: Ref) -> bool:
        node = self.defined.get(ref.node)
        return isinstance(node, Node) and any(node.graphs())


def _is_identity(node: Node) -> bool:
    return node.op == "identity" and node.refusal is None


class Site:
    def __init__(self, assembly: Assembly, operation: Operation, context: Context) -> None:
        self.operation = operation
        self.context = context
        self.stem = context.prefix + operation.name
        self._assembly = assembly
        self._after = assembly.waits(context.done(operation.after), context.scope)
        # Only what a caller can feed or fetch needs a node of its own, under its own name.
        self._is_public = operation.named and context.depth == 0

    def inside(self, label: str = "") -> Context:
        """The context for a function that the operation calls."""
        after = (*self.context.after, *self._after)
        if len(after) > 1:
            after = (self.add(call("noop")).node,)
        depth = self.context.depth + 1
        return self.context._replace(prefix=f"{self.stem}/{label}", after=after, depth=depth)

    def define(self, name: str, definition: Definition) -> Ref:
        scope = self.context.scope
        if isinstance(definition, Node):
            own = self._assembly.waits(definition.after, scope)
            after = tuple(dict.fromkeys([*self.context.after, *self._after, *own]))
            definition = (
                replace(definition, after=after) if after or definition.after else definition
            )
        elif isinstance(definition, Spec | StoredVariable):
            scope = self._assembly.top
        scope.definitions[name] = self._assembly.defined[name] = definition
        return Ref(name)

    def add(self, definition: Definition) -> Ref:
        """Define something that the operation's result will use."""
        stem = definition.op if isinstance(definition, Node) else "constant"
        return self.define(self._assembly.names.new(f"{self.stem}/{stem}"), definition)

    def become(self, definition: Definition) -> Bound:
        """The operation is this, output for output."""
        shared = self._shared_name() if isinstance(definition, StoredVariable) else ()
        if shared in self._assembly.shared_variables:
            definition = call("identity", Ref(self._assembly.shared_variables[shared]))
        if isinstance(definition, np.ndarray) and self._after:
            # Only a call can wait. An input has no need to, since a fed tensor waits for nothing.
            definition = call("identity", self.add(definition))
        elif isinstance(definition, Node) and _is_identity(definition) and not self._after:
            source = next(definition.sources())
            if not (self._is_public or definition.after or self._assembly.holds_graphs(source)):
                return Bound([source], [source.node])
        name = self.stem if self._is_public else self._assembly.names.new(self.stem)
        self.define(name, definition)
        if shared:
            self._assembly.shared_variables.setdefault(shared, name)
        if self.operation.op == "Const" and isinstance(definition, Node):
            attr = self.operation.attr
            strings = attr["value"].tensor.string_val if "value" in attr else ()
            self._assembly.texts[name] = b" ".join(strings).decode(errors="replace")
        return Bound(name, [name])

    def give(self, outputs: Sequence[Ref], after: Sequence[str], done: Sequence[str] = ()) -> Bound:
        """The operation's outputs are these tensors, once the nodes in `after` have run.

        Each has a node of its own, so that one which is not needed does not stop the others.
        """
        after = tuple(after)
        if len(after) > 1:
            after = (self.add(Node("noop", after=after)).node,)
        done = (*after, *done)
        if not self._is_public:
            waiting = [self.add(Node("identity", (ref,), after=after)) for ref in outputs if after]
            return Bound(waiting or outputs, done)
        if not outputs:
            self.define(self.stem, Node("noop", after=done))
        names = [output_name(self.stem, at) for at in range(len(outputs))]
        for name, ref in zip(names, outputs, strict=True):
            self.define(name, Node("identity", (ref,), after=after))
        return Bound(list(map(Ref, names)), done)

    def _shared_name(self) -> tuple[bytes, ...]:
        attr = self.operation.attr
        container, name = (
            attr[key].s if key in attr else b"" for key in ("container", "shared_name")
        )
        return () if name == _ANONYMOUS else (container, name or self.stem.encode())
