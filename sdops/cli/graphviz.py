"""Writes a graph in Graphviz's DOT language, for `sdops inspect --dot`.

Names from a model file appear only inside quoted labels, so they cannot inject DOT syntax.
"""

import itertools
from collections.abc import Iterator

from sdops.cli.terminal import escape_unprintable
from sdops.core.spec import Spec
from sdops.executor.session import Session
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.support import is_supported

_MAX_LINE = 200
# Graphviz reads escapes and entities inside quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def as_dot(session: Session) -> str:
    """Returns the session's graph as DOT text, with unsupported ops in red."""
    lines = _DotWriter(session).graph(session.dataflow, "  ")
    return "\n".join(["digraph model {", "  node [shape=box]", *lines, "}", ""])


def _label(*lines: object) -> str:
    """Returns a DOT label with one escaped, shortened line for each non-empty argument."""
    texts = [escape_unprintable(str(line)) for line in lines if line]
    short = [text if len(text) <= _MAX_LINE else f"...{text[-_MAX_LINE:]}" for text in texts]
    return 'label="' + "\\n".join(text.translate(_ESCAPES) for text in short) + '"'


class _DotWriter:
    """Generates the DOT statements of a graph and its nested graphs, with unique node ids."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._numbers = itertools.count()
        # Edges are written last, since an edge inside a cluster would pull its other end in too.
        self._edges: list[str] = []

    def graph(self, dataflow: Dataflow, indent: str, holder: str = "") -> Iterator[str]:
        """Yields the DOT lines of one graph.

        A nested graph is drawn as a cluster. `holder` is the id of the node that contains it, to
        which its outputs lead, and is empty for the top-level graph.
        """
        ids = {name: f"n{next(self._numbers)}" for name in dataflow.names()}
        for name, spec in dataflow.inputs.items():
            known = None if spec.kind == "unknown" else spec
            yield f"{indent}{ids[name]} [{_label(name, known)} shape=ellipse]"
        for name, value in dataflow.constants.items():
            yield f"{indent}{ids[name]} [{_label(name, Spec.of(value))} shape=plaintext]"
        for name, variable in dataflow.variables.items():
            yield f"{indent}{ids[name]} [{_label(name, variable.spec)} shape=cylinder]"
        for name, node in dataflow.nodes.items():
            known = None if holder else self._session.spec(Ref(name))
            colour = "" if is_supported(node) else " color=red fontcolor=red"
            yield f"{indent}{ids[name]} [{_label(name, node.op, known)}{colour}]"
            for key, value in node.arguments.items():
                for each in value if isinstance(value, tuple) else [value]:
                    if isinstance(each, Dataflow):
                        yield f"{indent}subgraph cluster_{next(self._numbers)} {{"
                        yield f"{indent}  {_label(name, key)}"
                        yield from self.graph(each, indent + "  ", ids[name])
                        yield f"{indent}}}"
        edges = self._edges
        for name, node in dataflow.nodes.items():
            for ref in node.sources():
                number = f" [{_label(ref.output)}]" if ref.output else ""
                edges.append(f"  {ids[ref.node]} -> {ids[name]}{number}")
            edges += [f"  {ids[other]} -> {ids[name]} [style=dashed]" for other in node.after]
        if holder:
            results = dataflow.outputs.values()
            edges += [f"  {ids[ref.node]} -> {holder} [style=dotted]" for ref in results]
            return
        for name, ref in dataflow.named_inputs.items():
            alias = f"n{next(self._numbers)}"
            yield f"  {alias} [{_label(name)} shape=ellipse style=bold]"
            edges.append(f"  {alias} -> {ids[ref.node]}")
        for name, ref in self._session.default_outputs.items():
            alias = f"n{next(self._numbers)}"
            yield f"  {alias} [{_label(name, self._session.spec(ref))} shape=ellipse style=bold]"
            edges.append(f"  {ids[ref.node]} -> {alias}")
        yield from edges
