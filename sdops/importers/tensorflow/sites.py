"""Places translated operations in the graph, with their scopes, names and control dependencies.

A scope is a graph that is being built: the outermost one, a branch, or a loop's condition or body.
A node waits for another if it must run after it, as with TensorFlow's control inputs.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import GraphError
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.graph.dataflow import Node, Ref, StoredVariable
from sdops.importers.common.scopes import Definition, Names, Scope
from sdops.importers.tensorflow.operations import Operation, output_name
from sdops.importers.tensorflow.tables import NewTable, Table, Tables

# TensorFlow's `shared_name` for an anonymous variable. Each handle that has it is a new variable.
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class Translated(NamedTuple):
    """The tensors and nodes that a TensorFlow operation was translated to."""

    # The operation's outputs, or the name of a node that has the same outputs.
    outputs: Sequence[Ref] | str
    # The nodes to wait for, if the operation is a control input.
    done: Sequence[str]


class Context(NamedTuple):
    """The state of one translation of a region, which is a graph, function, branch or loop body.

    A function is translated again for each call, with a new Context.
    """

    scope: Scope
    # The operations translated so far, by their TensorFlow names.
    translated: ChainMap[str, Translated]
    # What the names of new nodes begin with.
    prefix: str = ""
    # The attributes of the function that is being inlined.
    attr: Mapping[str, Message] = {}
    # The nodes that the function's call waits for, and so every node inside it waits for.
    after: Sequence[str] = ()
    # The number of function calls, branches and loops around the region.
    depth: int = 0

    def tensor(self, ref: Ref) -> Ref:
        """Returns our tensor for an output of a TensorFlow operation."""
        try:
            outputs = self.translated[ref.node].outputs
        except KeyError:
            outputs = ()
        if isinstance(outputs, str):
            return Ref(outputs, ref.output)
        if ref.output >= len(outputs):
            raise GraphError(f"it needs {str(ref)!r}, which is not in the graph")
        return outputs[ref.output]

    def control_inputs(self, names: Iterable[str]) -> list[str]:
        """Returns the nodes to wait for, given these TensorFlow operations as control inputs."""
        for name in names:
            if name not in self.translated:
                raise GraphError(f"it needs {name!r}, which is not in the graph")
        return [each for name in names for each in self.translated[name].done]


class Assembly:
    """The graph under construction: every name and definition so far, in any scope."""

    def __init__(self, reserved: Iterable[str], tables: Tables) -> None:
        self.top = Scope()
        self.names = Names(reserved)
        self.defined: dict[str, Definition] = {}
        self.tables = tables
        # The tensor that was last assigned to each variable.
        self.assigned: dict[Ref, Ref] = {}
        # The name of each variable in the graph, by its TensorFlow container and shared name.
        self.shared_variables: dict[tuple[bytes, ...], str] = {}

    def origin(self, ref: Ref) -> Ref:
        """Returns the tensor that `ref` is a copy of, by following `identity` nodes back."""
        while isinstance(node := self.defined.get(ref.node), Node) and _is_identity(node):
            ref = next(node.sources())
        return ref

    def constant(self, ref: Ref) -> Array | None:
        """Returns the value of a tensor that is a constant, or None for any other.

        A scalar string that was assigned to a variable counts, since that is how a SavedModel holds
        the path of an asset.
        """
        found = self.defined.get(self.origin(ref).node)
        if isinstance(found, Node) and found.op == "read_variable" and found.refusal is None:
            source = self.assigned.get(self.origin(next(found.sources())))
            found = source and self.defined.get(self.origin(source).node)
            if isinstance(found, np.ndarray) and (found.ndim or not found.dtype.hasobject):
                return None
        return found if isinstance(found, np.ndarray) else None

    def table(self, handle: Ref) -> Table | None:
        """Returns the table that a tensor is the handle of, or None."""
        return self.tables.by_handle.get(str(self.origin(handle)))

    def resolve_waits(self, names: Iterable[str], scope: Scope) -> tuple[str, ...]:
        """Returns those of the named nodes that a node in `scope` can wait for directly.

        A node from an outer scope is added to `scope.waits` instead, so that the whole scope waits
        for it. A parameter of the scope is added to `scope.effects`, so that it is computed even if
        no result needs it. Constants, inputs and variables are left out, since they do not run.
        """
        own: dict[str, None] = {}
        for name in names:
            each = self.defined.get(name)
            if name in scope.parameters:
                scope.effects[name] = None
            elif each is None or (isinstance(each, Node) and each.op != "Const"):
                (own if name in scope.definitions else scope.waits)[name] = None
        return tuple(own)

    def holds_graphs(self, ref: Ref) -> bool:
        """True if the tensor comes from a branch or a loop."""
        node = self.defined.get(ref.node)
        return isinstance(node, Node) and any(node.graphs())


def _is_identity(node: Node) -> bool:
    return node.op == "identity" and node.refusal is None


class Site:
    """Adds the nodes for one TensorFlow operation, with its name and its control inputs."""

    def __init__(self, assembly: Assembly, operation: Operation, context: Context) -> None:
        self.operation = operation
        self.context = context
        self.stem = context.prefix + operation.name
        self._assembly = assembly
        self._after: tuple[str, ...] = ()
        if operation.after:
            control_inputs = context.control_inputs(operation.after)
            self._after = assembly.resolve_waits(control_inputs, context.scope)
        # An operation is public if a user can feed or fetch it. Only then must it have a node of
        # its own, under its TensorFlow name.
        self._is_public = operation.named and context.depth == 0

    def call_context(self, label: str = "") -> Context:
        """Returns the context in which to inline a function that the operation calls."""
        after = (*self.context.after, *self._after)
        if len(after) > 1:
            # `add` makes the noop wait for them all, so the inlined nodes need wait only for it.
            after = (self.add(Node("noop")).node,)
        depth = self.context.depth + 1
        return self.context._replace(prefix=f"{self.stem}/{label}", after=after, depth=depth)

    def define(self, name: str, definition: Definition) -> Ref:
        """Adds a definition under `name`, and returns a reference to it.

        A Node is made to wait for the operation's control inputs. Inputs and variables go in the
        outermost graph.
        """
        scope = self.context.scope
        if isinstance(definition, Node):
            if definition.op == "assign_variable" and definition.refusal is None:
                variable, value = definition.sources()
                self._assembly.assigned[self._assembly.origin(variable)] = value
            if definition.after or self._after or self.context.after:
                own = self._assembly.resolve_waits(definition.after, scope)
                after = tuple(dict.fromkeys([*self.context.after, *self._after, *own]))
                definition = replace(definition, after=after)
        elif isinstance(definition, Spec | StoredVariable):
            scope = self._assembly.top
        scope.definitions[name] = self._assembly.defined[name] = definition
        return Ref(name)

    def add(self, definition: Definition) -> Ref:
        """Add a call or constant that the operation's result will read, under a new name."""
        stem = definition.op if isinstance(definition, Node) else "constant"
        return self.define(self._assembly.names.new(f"{self.stem}/{stem}"), definition)

    def set_result(self, definition: Definition) -> Translated:
        """Makes `definition` the operation's result. It must have the same outputs, in order.

        A second handle to a shared variable becomes an `identity` of the first. An `identity` that
        nothing needs as a node of its own is dropped, and its input is used directly.
        """
        shared = self._shared_name() if isinstance(definition, StoredVariable) else ()
        if shared in self._assembly.shared_variables:
            definition = Node("identity", (Ref(self._assembly.shared_variables[shared]),))
        if isinstance(definition, np.ndarray) and self._after:
            # Only a Node can wait, so a constant with control inputs goes through `identity`. A
            # graph input needs no such node, since a fed tensor waits for nothing.
            definition = Node("identity", (self.add(definition),))
        elif isinstance(definition, Node) and _is_identity(definition) and not self._after:
            source = next(definition.sources())
            if not (self._is_public or definition.after or self._assembly.holds_graphs(source)):
                return Translated([source], [source.node])
        name = self.stem if self._is_public else self._assembly.names.new(self.stem)
        self.define(name, definition)
        if shared:
            self._assembly.shared_variables.setdefault(shared, name)
        return Translated(name, [name])

    def set_table(self, table: NewTable) -> Translated:
        """Makes the handle of `table`, or of an earlier table of that name, the result."""
        translated = self.set_result(table.keys)
        (name,) = translated.done
        if self._assembly.table(Ref(name)) is None:
            values = self.define(self._assembly.names.new(f"{name}/values"), table.values)
            self._assembly.tables.by_handle[name] = Table(name, values.node, table)
        return translated

    def set_outputs(
        self, outputs: Sequence[Ref], after: Sequence[str], done: Sequence[str] = ()
    ) -> Translated:
        """Makes these tensors the operation's outputs, available once the nodes `after` have run.

        Each output has a node of its own, so that a run can compute one output without the others.
        A node that has the operation as a control input waits for both `after` and `done`.
        """
        after = tuple(after)
        if len(after) > 1:
            after = (self.add(Node("noop", after=after)).node,)
        done = (*after, *done)
        if not self._is_public:
            waiting = [self.add(Node("identity", (ref,), after=after)) for ref in outputs if after]
            return Translated(waiting or outputs, done)
        if not outputs:
            self.define(self.stem, Node("noop", after=done))
        names = [output_name(self.stem, at) for at in range(len(outputs))]
        for name, ref in zip(names, outputs, strict=True):
            self.define(name, Node("identity", (ref,), after=after))
        return Translated(list(map(Ref, names)), done)

    def _shared_name(self) -> tuple[bytes, ...]:
        """Returns the key that all handles to one variable have, or () if it is anonymous."""
        attr = self.operation.attr
        container, name = (
            attr[key].s if key in attr else b"" for key in ("container", "shared_name")
        )
        return () if name == _ANONYMOUS else (container, name or self.stem.encode())
