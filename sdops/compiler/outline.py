"""Selection and ordering of the nodes that a run needs, whatever the shapes of its feeds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sdops.core.errors import InvalidValueError
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import require_runnable
from sdops.graph.pruning import prune
from sdops.graph.support import with_nested


@dataclass(frozen=True, eq=False)
class Outline:
    """The nodes and variables of a pruned graph that are needed to compute `fetched` from `fed`."""

    dataflow: Dataflow
    fed: Sequence[Ref]
    fetched: Sequence[Ref]
    # The names of the nodes, in topological order.
    order: list[str]
    variables: list[str]
    # True if the run may assign a variable.
    assigns: bool


def make_outline(dataflow: Dataflow, fed: Sequence[Ref], fetched: Sequence[Ref]) -> Outline:
    """Prunes the graph and returns its Outline, or raises an error if a needed node cannot run."""
    given = frozenset(fed)
    pruned = prune(dataflow, fetched, given)
    # Check before scheduling: if an unsupported op is in a cycle, the op is the more useful error.
    require_runnable(pruned, _reachable(pruned, _wanted(pruned, given, fetched), given), dataflow)
    return outline_pruned(pruned, fed, fetched)


def outline_pruned(dataflow: Dataflow, fed: Sequence[Ref], fetched: Sequence[Ref]) -> Outline:
    """Returns the Outline of a graph that has already been pruned and checked for support."""
    given = frozenset(fed)
    order = dataflow.schedule(_wanted(dataflow, given, fetched), given)
    sources = [ref for name in order for ref in dataflow.nodes[name].sources()]
    read = [ref.node for ref in dict.fromkeys([*sources, *fetched]) if ref not in given]
    _require_fed(dataflow, [name for name in read if name in dataflow.inputs])
    variables = [name for name in read if name in dataflow.variables]
    nodes = with_nested(dataflow, order) if variables else ()
    assigns = any(node.op == "assign_variable" for _, node in nodes)
    return Outline(dataflow, fed, fetched, order, variables, assigns)


def _wanted(dataflow: Dataflow, fed: Collection[Ref], fetched: Collection[Ref]) -> list[str]:
    """Returns the names of the graph's effects and the fetched nodes, apart from fed ones."""
    return [ref.node for ref in (*map(Ref, dataflow.effects), *fetched) if ref not in fed]


def _reachable(dataflow: Dataflow, wanted: list[str], fed: Collection[Ref]) -> list[str]:
    """Returns the wanted nodes and their dependencies. Unlike `schedule`, it allows cycles."""
    found: set[str] = set()
    pending = list(wanted)
    while pending:
        name = pending.pop()
        if name in dataflow.nodes and name not in found:
            found.add(name)
            pending += [ref.node for ref in dataflow.nodes[name].needs() if ref not in fed]
    return [name for name in dataflow.nodes if name in found]


def _require_fed(dataflow: Dataflow, missing: list[str]) -> None:
    """Raises an error that lists the `missing` inputs, if there are any."""
    if missing:
        aliases = {ref.node: name for name, ref in dataflow.named_inputs.items()}
        listed = ", ".join(
            f"{aliases.get(name, name)!r} ({dataflow.inputs[name]})" for name in missing
        )
        raise InvalidValueError(f"no value was fed for input {listed}")
