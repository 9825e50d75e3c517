"""Rewiring TensorArray ops so that the "flow" tensor carries the whole list.

TensorFlow changes a TensorArray in place through its handle, and orders the changes by passing a
dummy scalar, the flow, from each write to whatever must come later. In the imported graph the flow
is the list itself, and the handle is not used.
"""

import re
from dataclasses import replace

from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.operations import (
    ENTERS,
    EXITS,
    IDENTITIES,
    MERGES,
    NEXT_ITERATIONS,
    SWITCHES,
    Operations,
)

_WRITES = re.compile(r"TensorArray(Write|Scatter|Split|Unpack)(V2|V3)?")
_READS = re.compile(r"TensorArray(Read|Gather|Concat|Pack|Size)(V2|V3)?")
# The ops that only pass a tensor on.
_ROUTERS = {*ENTERS, *EXITS, *IDENTITIES, *MERGES, *NEXT_ITERATIONS, *SWITCHES}


def connect_flows(operations: Operations) -> Operations:
    """Returns the operations with each TensorArray's flow starting at the op that creates it.

    A write that is ordered only by a control input is marked as unsupported, because nothing reads
    its flow and so the write would be lost.
    """
    users = [each for each in operations.values() if each.op.startswith("TensorArray")]
    if not users:
        return operations
    operations = dict(operations)
    read = {ref.node for each in operations.values() for ref in each.inputs}
    awaited = {name for each in operations.values() for name in each.after}
    visited: set[str] = set()
    for each in users:
        writes = _WRITES.fullmatch(each.op)
        if each.inputs and (writes or _READS.fullmatch(each.op)):
            _start_from_handle(each.name, operations, visited)
        if writes and each.name in awaited and each.name not in read:
            reason = "its flow is dropped, and only a control input orders it"
            operations[each.name] = replace(operations[each.name], refusal=reason)
    return operations


def _start_from_handle(user: str, operations: Operations, visited: set[str]) -> None:
    """Follows the flow input of `user` back, and replaces a constant there with the new list.

    `user` names an op that reads or writes a TensorArray. The new list is the output of the op that
    creates the array, which is found by following the handle back. Before TensorArrayV3, the first
    flow is a constant and not an output of that op. `operations` is changed in place, and `visited`
    collects the nodes already followed.
    """
    handle = operations[user].inputs[0]
    for _ in operations:
        router = operations.get(handle.node)
        if router is None or router.op not in _ROUTERS or not router.inputs:
            break
        handle = router.inputs[0]
    pending = [(user, len(operations[user].inputs) - 1)]
    while pending:
        name, position = pending.pop()
        inputs = list(operations[name].inputs)
        source = operations.get(inputs[position].node)
        if source is not None and source.op == "Const":
            inputs[position] = Ref(handle.node)
            after = (*operations[name].after, *source.after)
            operations[name] = replace(operations[name], inputs=tuple(inputs), after=after)
        elif source is not None and source.op in _ROUTERS and source.name not in visited:
            visited.add(source.name)
            count = len(source.inputs) if source.op in MERGES else min(len(source.inputs), 1)
            pending += [(source.name, at) for at in range(count)]
