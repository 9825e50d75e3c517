"""TensorFlow 1's variables, which an op reads at the moment that it runs."""

import re
from dataclasses import replace

from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.operations import (
    IDENTITIES,
    MERGES,
    PORT,
    Operation,
    Operations,
    in_order,
)

REFERENCE_VARIABLES = ("Variable", "VariableV2")
# These give back the variable that is their first input.
REFERENCE_UPDATES = (
    "Assign", "AssignAdd", "AssignSub", "ScatterAdd", "ScatterDiv", "ScatterMax", "ScatterMin",
    "ScatterMul", "ScatterSub", "ScatterUpdate", "ScatterNdAdd", "ScatterNdMax", "ScatterNdMin",
    "ScatterNdSub", "ScatterNdUpdate", "StridedSliceAssign",
)  # fmt: skip
# An Identity shares the variable's memory, and so sees its later updates.
_PASSING = {*REFERENCE_UPDATES, *IDENTITIES, PORT, "RefEnter", "RefExit", "RefNextIteration"}
# These are given the variable itself. All but the first are unsupported, and would assign it.
_TAKES_REFERENCES = re.compile(r"IsVariableInitialized|CountUpTo|(Sparse)?Apply\w+")


def read_references(operations: Operations) -> Operations:
    """The operations, with an explicit read wherever one takes the value of a variable."""
    references = {name for name, each in operations.items() if each.op in REFERENCE_VARIABLES}
    if not references:
        return operations
    changed: Operations = {}
    for each in in_order(operations):
        found = [at for at, ref in enumerate(each.inputs) if ref.node in references]
        invariant = "is_constant" in each.attr and each.attr["is_constant"].b
        if found and each.op == "RefMerge":
            references.add(each.name)
            continue
        if found[:1] == [0] and (each.op in _PASSING or invariant):
            references.add(each.name)
            found = found[1:]
        if each.op == PORT and each.detail.predicate.ref.node in references:
            changed |= _reading_predicate(each)
        elif found and not _TAKES_REFERENCES.fullmatch(each.op):
            changed |= _reading(each, found)
    return operations | changed


def _read(name: str, variable: Ref, after: tuple[str, ...] = ()) -> Operation:
    return Operation(name, "ReadVariableOp", (variable,), after, named=False)


def _reading(reader: Operation, positions: list[int]) -> Operations:
    # A Merge is the one op that does not wait for all its inputs.
    after = () if reader.op in MERGES else tuple(reader.needs())
    reads = {at: _read(f"{reader.name}:read{at}", reader.inputs[at], after) for at in positions}
    inputs = [Ref(reads[at].name) if at in reads else ref for at, ref in enumerate(reader.inputs)]
    return {each.name: each for each in (*reads.values(), replace(reader, inputs=tuple(inputs)))}


def _reading_predicate(port: Operation) -> Operations:
    """All the Switches of a cond must see one value, so they share a read."""
    predicate = port.detail.predicate
    read = _read(f"{predicate.ref.node}:predicate", predicate.ref)
    outcome = port.detail._replace(predicate=predicate._replace(ref=Ref(read.name)))
    return {read.name: read, port.name: replace(port, detail=outcome, mentions=(read.name,))}
