"""Translating a GraphDef into a Dataflow, and deciding which nodes are its default outputs."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sdops.core.schemas import Message
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.importers.tensorflow.control_flow import structure_control_flow
from sdops.importers.tensorflow.functions import Library
from sdops.importers.tensorflow.operations import (
    Operation,
    Operations,
    Region,
    parse_ref,
    read_operations,
    topological_order,
)
from sdops.importers.tensorflow.reference_variables import REFERENCE_VARIABLES
from sdops.importers.tensorflow.tables import TABLE_INITIALIZERS, Tables
from sdops.importers.tensorflow.translator import Translator

VARIABLES = (*REFERENCE_VARIABLES, "VarHandleOp")
_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply\w+")
_HOUSEKEEPING_OP = re.compile(
    r"(Save|Restore)(Slices?|V2)?|MergeV2Checkpoints|IsVariableInitialized|VarIsInitializedOp"
    rf"|\w+Summary(V2)?|{_OPTIMISER.pattern}|{'|'.join(TABLE_INITIALIZERS)}"
)
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")


def translate_graph(
    graph_def: Message, tables: Tables, wanted: Iterable[Ref] | None = None
) -> Dataflow:
    """Translates the whole GraphDef or, if `wanted` is given, only what those tensors need.

    Nodes that nothing reads but that are not model outputs, such as savers, are marked `auxiliary`,
    which keeps them out of the default outputs. The graph's lookup tables are added to `tables`.
    """
    given = read_operations(graph_def.node)
    read = {name for each in given.values() for name in each.needs()}
    given = {name: x for name, x in given.items() if name in read or not _is_unused_loop_input(x)}
    region = structure_control_flow(Region(given, tuple(wanted or ())), whole=wanted is None)
    top = Translator(Library(graph_def), region, tables).top

    def origin(name: str) -> str:
        """Returns the TensorFlow node's name for a name such as "split" or "split:1"."""
        return name if name in given else parse_ref(name).node

    public = {name for name, each in region.operations.items() if each.named}
    roots = [
        name
        for name, each in top.definitions.items()
        if (name in public or (origin(name) in public and name not in region.operations))
        # Drop an unsupported node unless a kept node still needs it or it had no consumers.
        and not (isinstance(each, Node) and each.refusal is not None and name in read)
    ]
    top.keep_only([*roots, *(ref.node for ref in region.results if ref.node in top.definitions)])

    positions = {name: position for position, name in enumerate(given)}
    ordered = sorted(top.definitions, key=lambda name: positions.get(origin(name), len(given)))
    top.definitions = {name: top.definitions[name] for name in ordered}
    dataflow = top.dataflow()

    not_outputs = (
        read
        | _housekeeping_nodes(given)
        | {x.name for x in region.operations.values() if x.auxiliary}
    )
    if read:  # Unsupported leftovers, such as a constant that nothing uses, are not outputs.
        not_outputs |= {name for name, x in dataflow.nodes.items() if _is_unsupported_value(x)}
    auxiliary = {
        name: replace(dataflow.nodes[name], auxiliary=True)
        for name in dataflow.sinks()
        if name in dataflow.nodes and not not_outputs.isdisjoint([name, origin(name)])
    }
    return replace(dataflow, nodes={**dataflow.nodes, **auxiliary}) if auxiliary else dataflow


def _is_unused_loop_input(each: Operation) -> bool:
    """True if the operation is a dummy Placeholder that freezing a loop left behind."""
    return each.op == "Placeholder" and "unused_control_flow_input" in each.name


def _is_unsupported_value(node: Node) -> bool:
    """True if the node is an unsupported Const or Placeholder, such as one of variants."""
    return node.refusal is not None and node.op in ("Const", "Placeholder")


def _housekeeping_nodes(operations: Operations) -> set[str]:
    """Returns the names of the operations that are not part of the model's computation.

    These save, restore, initialise, test or train variables, or log summaries. None of them is a
    default output.
    """
    if not any(
        each.op in VARIABLES or _HOUSEKEEPING_OP.fullmatch(each.op) for each in operations.values()
    ):
        return set()
    trains = any(_OPTIMISER.fullmatch(each.op) for each in operations.values())
    housekeeping: set[str] = set()
    # The operations whose name scope is that of a variable that they read, or that of the gradients
    # in a training graph.
    in_helper_scope = set()
    for each in topological_order(operations):
        subject = operations[each.inputs[0].node] if each.inputs else each
        if subject.op in VARIABLES and each.name.startswith(f"{subject.name}/"):
            in_helper_scope.add(each.name)
        if trains and _GRADIENT_SCOPE.search(each.name):
            in_helper_scope.add(each.name)
        if _HOUSEKEEPING_OP.fullmatch(each.op) or not housekeeping.isdisjoint(each.needs()):
            housekeeping.add(each.name)
    return housekeeping | in_helper_scope
