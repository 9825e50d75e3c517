"""Adding explicit reads for TensorFlow 1's reference variables.

An op that takes a reference variable as an input sees the value that the variable has when the op
runs. Here that becomes a ReadVariableOp just before the op, as for a resource variable.
"""

import re
from dataclasses import replace

from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.operations import (
    IDENTITIES,
    MERGES,
    SWITCH_OUTPUT,
    Operation,
    Operations,
    topological_order,
)

REFERENCE_VARIABLES = ("Variable", "VariableV2")
# These ops update the variable that is their first input, and return a reference to it.
REFERENCE_UPDATES = (
    "Assign", "AssignAdd", "AssignSub", "ScatterAdd", "ScatterDiv", "ScatterMax", "ScatterMin",
    "ScatterMul", "ScatterSub", "ScatterUpdate", "ScatterNdAdd", "ScatterNdMax", "ScatterNdMin",
    "ScatterNdSub", "ScatterNdUpdate", "StridedSliceAssign",
)  # fmt: skip
# The output of these ops still refers to the variable. Even an Identity shares the variable's
# memory, and so sees later updates.
_FORWARDS_REFERENCE = {
    *REFERENCE_UPDATES,
    *IDENTITIES,
    SWITCH_OUTPUT,
    "RefEnter",
    "RefExit",
    "RefNextIteration",
}
# These ops take the variable itself, not its value. All but the first would assign to it, and are
# unsupported.
_TAKES_REFERENCES = re.compile(r"IsVariableInitialized|CountUpTo|(Sparse)?Apply\w+")


def insert_variable_reads(operations: Operations) -> Operations:
    """Returns the operations, with a read added wherever one uses a reference variable's value."""
    references = {name for name, each in operations.items() if each.op in REFERENCE_VARIABLES}
    if not references:
        return operations
    changed: Operations = {}
    for each in topological_order(operations):
        found = [at for at, ref in enumerate(each.inputs) if ref.node in references]
        invariant = "is_constant" in each.attr and each.attr["is_constant"].b
        if found and each.op == "RefMerge":
            references.add(each.name)
            continue
        if found[:1] == [0] and (each.op in _FORWARDS_REFERENCE or invariant):
            references.add(each.name)
            found = found[1:]
        if each.op == SWITCH_OUTPUT and each.detail.predicate.ref.node in references:
            changed |= _insert_predicate_read(each)
        elif found and not _TAKES_REFERENCES.fullmatch(each.op):
            changed |= _insert_reads(each, found)
    return operations | changed


def _make_read(name: str, variable: Ref, after: tuple[str, ...] = ()) -> Operation:
    """Returns a ReadVariableOp of `variable`, with control inputs `after`."""
    return Operation(name, "ReadVariableOp", (variable,), after, named=False)


def _insert_reads(reader: Operation, positions: list[int]) -> Operations:
    """Returns a read for each of `reader`'s inputs at `positions`, and `reader` using the reads.

    The reads wait for all that `reader` depends on, so that they see the latest value.
    """
    # A Merge is the one op that does not wait for all its inputs.
    after = () if reader.op in MERGES else tuple(reader.needs())
    reads = {
        at: _make_read(f"{reader.name}:read{at}", reader.inputs[at], after) for at in positions
    }
    inputs = [Ref(reads[at].name) if at in reads else ref for at, ref in enumerate(reader.inputs)]
    return {each.name: each for each in (*reads.values(), replace(reader, inputs=tuple(inputs)))}


def _insert_predicate_read(port: Operation) -> Operations:
    """Returns a read of a Switch's predicate variable, and the Switch output using that read.

    All the Switches of a cond must see the same value, so their reads have one name and are shared.
    """
    predicate = port.detail.predicate
    read = _make_read(f"{predicate.ref.node}:predicate", predicate.ref)
    outcome = port.detail._replace(predicate=predicate._replace(ref=Ref(read.name)))
    return {read.name: read, port.name: replace(port, detail=outcome, implicit_inputs=(read.name,))}
