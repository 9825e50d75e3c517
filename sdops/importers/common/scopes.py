"""Assembling a graph and the graphs inside it.

While they are assembled, all share one set of names, and an inner node simply refers to outer
tensors. Closing a scope turns those into explicit operands.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from sdops.core.arrays import Array
from sdops.core.spec import UNKNOWN, Spec
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, dependency_order

# What a name in a Dataflow stands for: a call, a constant, an input or a variable.
Definition: TypeAlias = Node | Array | Spec | StoredVariable


class Names:
    """Hands out names that clash with no other."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._clashes: Counter[str] = Counter()

    def new(self, stem: str) -> str:
        name = stem = stem.replace(":", "/")
        while name in self._taken:
            self._clashes[stem] += 1
            name = f"{stem}_{self._clashes[stem]}"
        self._taken.add(name)
        return name


@dataclass(eq=False)
class Scope:
    parameters: Sequence[str] = ()
    definitions: dict[str, Definition] = field(default_factory=dict)
    results: Sequence[Ref] = ()
    effects: dict[str, None] = field(default_factory=dict)
    # Outer nodes that something here waits for, and so the whole scope does.
    waits: dict[str, None] = field(default_factory=dict)

    def keep_only(self, roots: Iterable[str]) -> None:
        def needs(name: str) -> Iterable[str]:
            each = self.definitions[name]
            return (ref.node for ref in each.needs()) if isinstance(each, Node) else ()

        needed = set(dependency_order(roots, self.definitions, needs))
        self.definitions = {name: x for name, x in self.definitions.items() if name in needed}

    def captures(self) -> list[Ref]:
        nodes = [each for each in self.definitions.values() if isinstance(each, Node)]
        read = [*(ref for node in nodes for ref in node.sources()), *self.results]
        own = {*self.definitions, *self.parameters}
        return [ref for ref in read if ref.node not in own]

    def dataflow(self) -> Dataflow:
        """The outermost graph."""
        defined = self.definitions.items()
        return Dataflow(
            inputs={name: each for name, each in defined if isinstance(each, Spec)},
            constants={name: each for name, each in defined if isinstance(each, np.ndarray)},
            nodes={name: each for name, each in defined if isinstance(each, Node)},
            variables={name: each for name, each in defined if isinstance(each, StoredVariable)},
        )


def rewired(node: Node, source: Callable[[Ref], Ref]) -> Node:
    """The node reading `source(ref)` wherever it read `ref`."""
    inputs = tuple(None if ref is None else source(ref) for ref in node.inputs)
    keyword_inputs = {name: source(ref) for name, ref in node.keyword_inputs.items()}
    return replace(node, inputs=inputs, keyword_inputs=keyword_inputs)


def close(scopes: Sequence[Scope]) -> tuple[list[Dataflow], list[Ref]]:
    """The graphs of one node, and the outer tensors that they all take after their parameters."""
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
            nodes={name: rewired(each, inner) for name, each in defined if isinstance(each, Node)},
            outputs={str(position): inner(ref) for position, ref in enumerate(scope.results)},
            effects=tuple(scope.effects),
        )

    return list(map(closed, scopes)), list(captured)
