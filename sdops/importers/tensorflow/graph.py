"""A GraphDef as a Dataflow."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sdops.core.schemas import Message
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.importers.tensorflow.control_flow import structured
from sdops.importers.tensorflow.functions import Library
from sdops.importers.tensorflow.operations import (
    Operation,
    Operations,
    Region,
    in_order,
    parse_ref,
    read_operations,
)
from sdops.importers.tensorflow.reference_variables import REFERENCE_VARIABLES
from sdops.importers.tensorflow.translator import Translator

VARIABLES = (*REFERENCE_VARIABLES, "VarHandleOp")
_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply\w+")
_CHORE = re.compile(
    r"(Save|Restore)(Slices?|V2)?|MergeV2Checkpoints|IsVariableInitialized|VarIsInitializedOp"
    rf"|\w+Summary(V2)?|{_OPTIMISER.pattern}"
)
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")


def translate_graph(graph_def: Message, wanted: Iterable[Ref] | None = None) -> Dataflow:
    """The whole graph, or only what the wanted tensors need."""
    given = read_operations(graph_def.node)
    read = {name for each in given.values() for name in each.needs()}
    given = {name: x for name, x in given.items() if name in read or not _is_leftover(x)}
    region = structured(Region(given, tuple(wanted or ())), whole=wanted is None)
    top = Translator(Library(graph_def), region).top

    def origin(name: str) -> str:
        return name if name in given else parse_ref(name).node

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
    if read:  # Such as a string that no Assert came to use.
        minor |= {name for name, x in dataflow.nodes.items() if _is_stray_value(x)}
    auxiliary = {
        name: replace(dataflow.nodes[name], auxiliary=True)
        for name in dataflow.sinks()
        if name in dataflow.nodes and not minor.isdisjoint([name, origin(name)])
    }
    return replace(dataflow, nodes={**dataflow.nodes, **auxiliary}) if auxiliary else dataflow


def _is_leftover(each: Operation) -> bool:
    """Freezing a loop leaves inputs behind, which lead nowhere."""
    return each.op == "Placeholder" and "unused_control_flow_input" in each.name


def _is_stray_value(node: Node) -> bool:
    return node.refusal is not None and node.op in ("Const", "Placeholder")


def _chores(operations: Operations) -> set[str]:
    """What saves, restores, initialises, probes or trains variables, or logs a summary.

    None of that is an output of the model.
    """
    if not any(each.op in VARIABLES or _CHORE.fullmatch(each.op) for each in operations.values()):
        return set()
    trains = any(_OPTIMISER.fullmatch(each.op) for each in operations.values())
    chores: set[str] = set()
    own = set()
    for each in in_order(operations):
        subject = operations[each.inputs[0].node] if each.inputs else each
        if subject.op in VARIABLES and each.name.startswith(f"{subject.name}/"):
            own.add(each.name)
        if trains and _GRADIENT_SCOPE.search(each.name):
            own.add(each.name)
        if _CHORE.fullmatch(each.op) or not chores.isdisjoint(each.needs()):
            chores.add(each.name)
    return chores | own
