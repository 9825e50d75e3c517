"""A GraphDef as a Dataflow, node by node."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.importers.tensorflow import mappings  # noqa: F401 (fills the table)
from sdops.importers.tensorflow.source import Definition, SourceNode
from sdops.importers.tensorflow.table import MAPPINGS, call

_NUMBERED_OUTPUT = re.compile(r"(.*):([0-9]{1,9})")


class _Names:
    """The names in the file, and new ones that clash with none of them."""

    def __init__(self, graph_def: Message) -> None:
        self._given: set[str] = set()
        for node_def in graph_def.node:
            if node_def.name in self._given:
                raise GraphError(f"the name {node_def.name!r} is used twice")
            self._given.add(node_def.name)
        self._taken = set(self._given)
        self._clashes: Counter[str] = Counter()

    def find(self, text: str) -> Ref:
        numbered = _NUMBERED_OUTPUT.fullmatch(text)
        ref = Ref(numbered[1], int(numbered[2])) if numbered else Ref(text)
        if ref.node not in self._given:
            raise GraphError(f"it needs {text!r}, which is not in the graph")
        return ref

    def new(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._clashes[stem] += 1
            name = f"{stem}_{self._clashes[stem]}"
        self._taken.add(name)
        return name


def translate_graph(graph_def: Message) -> Dataflow:
    names = _Names(graph_def)
    producer = graph_def.versions.producer
    defined: dict[str, Definition] = {}
    for node_def in graph_def.node:
        try:
            defined |= _translate_node(node_def, producer, names)
        except Exception as error:
            op = node_def.op if node_def.op.isidentifier() else repr(node_def.op)
            raise_within(f"node {node_def.name!r} ({op})", error)
    return Dataflow(
        inputs={name: each for name, each in defined.items() if isinstance(each, Spec)},
        constants={name: each for name, each in defined.items() if isinstance(each, np.ndarray)},
        nodes={name: each for name, each in defined.items() if isinstance(each, Node)},
    )


def _translate_node(node_def: Message, producer: int, names: _Names) -> dict[str, Definition]:
    sources = [names.find(text) for text in node_def.input if not text.startswith("^")]
    after = tuple(names.find(text[1:]).node for text in node_def.input if text.startswith("^"))

    def refused(reason: str) -> dict[str, Definition]:
        return {node_def.name: Node(node_def.op, tuple(sources), after=after, refusal=reason)}

    if node_def.op not in MAPPINGS:
        return refused("")
    node = SourceNode(node_def, sources, producer, names.new)
    try:
        result = MAPPINGS[node_def.op](node)
        node.require_all_read()
    except UnsupportedError as error:
        return refused(str(error))
    if after and isinstance(result, np.ndarray):
        # Only a call can wait. An input has no need to, since a fed tensor waits for nothing.
        result = call("identity", node.add(result))
    return {
        name: replace(each, after=after) if after and isinstance(each, Node) else each
        for name, each in (node.extras | {node_def.name: result}).items()
    }
