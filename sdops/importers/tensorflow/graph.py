"""A GraphDef as a Dataflow."""

from collections.abc import Iterable
from dataclasses import replace

from sdops.core.schemas import Message
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.importers.tensorflow.functions import Library
from sdops.importers.tensorflow.operations import (
    Operations,
    Region,
    in_order,
    parse_ref,
    read_operations,
)
from sdops.importers.tensorflow.references import REFERENCE_VARIABLES
from sdops.importers.tensorflow.refusals import touches_files
from sdops.importers.tensorflow.structure import structured
from sdops.importers.tensorflow.translator import Translator

VARIABLES = (*REFERENCE_VARIABLES, "VarHandleOp")
_PROBES = ("IsVariableInitialized", "VarIsInitializedOp")


def translate_graph(graph_def: Message, wanted: Iterable[Ref] | None = None) -> Dataflow:
    """The whole graph, or only what the wanted tensors need."""
    given = read_operations(graph_def.node)
    region = structured(Region(given, tuple(wanted or ())), whole=wanted is None)
    top = Translator(Library(graph_def), region).top

    def origin(name: str) -> str:
        return name if name in given else parse_ref(name).node

    read = {name for each in given.values() for name in each.needs()}
    public = {name for name, each in region.operations.items() if each.named}
    roots = [
        name
        for name, each in top.definitions.items()
        if (name in public or (origin(name) in public and name not in region.operations))
        # Such as a string that has gone into an Assert's message.
        and not (isinstance(each, Node) and each.refusal is not None and name in read)
    ]
    top.keep_only([*roots, *(ref.node for ref in region.results if ref.node in top.definitions)])

    positions = {name: position for position, name in enumerate(given)}
    ordered = sorted(top.definitions, key=lambda name: positions.get(origin(name), len(given)))
    top.definitions = {name: top.definitions[name] for name in ordered}
    dataflow = top.dataflow()

    minor = read | _chores(given) | {x.name for x in region.operations.values() if x.auxiliary}
    auxiliary = {
        name: replace(dataflow.nodes[name], auxiliary=True)
        for name in dataflow.sinks()
        if name in dataflow.nodes and not minor.isdisjoint([name, origin(name)])
    }
    return replace(dataflow, nodes={**dataflow.nodes, **auxiliary}) if auxiliary else dataflow


def _chores(operations: Operations) -> set[str]:
    """What saves, restores, initialises or probes variables, which is no output of the model."""
    if not any(each.op in VARIABLES or touches_files(each.op) for each in operations.values()):
        return set()
    chores: set[str] = set()
    own = set()
    for each in in_order(operations):
        subject = operations[each.inputs[0].node] if each.inputs else each
        if subject.op in VARIABLES and each.name.startswith(f"{subject.name}/"):
            own.add(each.name)
        is_saver = touches_files(each.op) and each.op.startswith(("Save", "Restore", "Merge"))
        if is_saver or each.op in _PROBES or not chores.isdisjoint(each.needs()):
            chores.add(each.name)
    return chores | own
