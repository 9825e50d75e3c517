"""Building a graph together with its nested graphs, such as branches and loop bodies.

During the import, all the graphs share one namespace, and an inner node refers directly to outer
tensors. `close` then turns those captured tensors into explicit inputs of the nested graph.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sdops.core.arrays import Array
from sdops.core.spec import UNKNOWN, Spec
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, dependency_order

# What a name in a Dataflow stands for: a call, a constant, an input or a variable.
Definition: TypeAlias = Node | Array | Spec | StoredVariable


class Names:
    """A generator of unique node names, which also avoids the names in `reserved`."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._clashes: Counter[str] = Counter()

    def new(self, stem: str) -> str:
        """Returns an unused name: `stem` with "/" for any ":", and a number added if need be."""
        name = stem = stem.replace(":", "/")
        while name in self._taken:
            self._clashes[stem] += 1
            name = f"{stem}_{self._clashes[stem]}"
        self._taken.add(name)
        return name


@dataclass(eq=False)
class Scope:
    """A graph under construction: the outermost graph, a branch, or a loop's condition or body.

    `effects` names the nodes that run even if no result needs them. It and `waits` are dicts that
    serve as ordered sets.
    """

    parameters: Sequence[str] = ()
    definitions: dict[str, Definition] = field(default_factory=dict)
    results: Sequence[Ref] = ()
    effects: dict[str, None] = field(default_factory=dict)
    # Outer nodes that are control inputs of a node in this scope, and so of the whole scope.
    waits: dict[str, None] = field(default_factory=dict)

    def keep_only(self, roots: Iterable[str]) -> None:
        """Removes every definition other than `roots` and what they depend on."""

        def needs(name: str) -> Iterable[str]:
            each = self.definitions[name]
            return (ref.node for ref in each.needs()) if isinstance(each, Node) else ()

        needed = set(dependency_order(roots, self.definitions, needs))
        self.definitions = {name: x for name, x in self.definitions.items() if name in needed}

    def captures(self) -> list[Ref]:
        """Returns the tensors of outer scopes that this scope reads or returns."""
        nodes = [each for each in self.definitions.values() if isinstance(each, Node)]
        read = [*(ref for node in nodes for ref in node.sources()), *self.results]
        own = {*self.definitions, *self.parameters}
        return [ref for ref in read if ref.node not in own]

    def dataflow(self) -> Dataflow:
        """Returns the outermost scope as a Dataflow, with no outputs set.

        A nested scope is converted by `close` instead.
        """
        defined = self.definitions.items()
        return Dataflow(
            inputs={name: each for name, each in defined if isinstance(each, Spec)},
            constants={name: each for name, each in defined if isinstance(each, np.ndarray)},
            nodes={name: each for name, each in defined if isinstance(each, Node)},
            variables={name: each for name, each in defined if isinstance(each, StoredVariable)},
        )


def close(scopes: Sequence[Scope]) -> tuple[list[Dataflow], list[Ref]]:
    """Turns the scopes of one branch or loop node into self-contained graphs.

    Returns the graphs and the outer tensors that any of them captures. Every graph takes all those
    tensors as inputs, after its own parameters. Unused definitions are removed from the scopes.
    """
    for scope in scopes:
        scope.keep_only([*scope.effects, *(ref.node for ref in scope.results)])
    captured = {ref: Ref(str(ref)) for scope in scopes for ref in scope.captures()}

    def inner(ref: Ref) -> Ref:
        return captured.get(ref, ref)

    def closed(scope: Scope) -> Dataflow:
        defined = scope.definitions.items()
        return Dataflow(
            inputs=dict.fromkeys([*scope.parameters, *map(str, captured)], UNKNOWN),
            constants={name: each for name, each in defined if isinstance(each, np.ndarray)},
            nodes={
                name: each.with_sources(inner) for name, each in defined if isinstance(each, Node)
            },
            outputs={str(position): inner(ref) for position, ref in enumerate(scope.results)},
            effects=tuple(scope.effects),
        )

    return list(map(closed, scopes)), list(captured)
