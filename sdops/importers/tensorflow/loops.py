"""Converting each TensorFlow 1 while loop into a single operation with nested regions.

A loop is a frame: all the nodes between its Enters and its Exits. A loop variable is a Merge of an
Enter and a NextIteration, and a Switch on the LoopCond sends it to the body or to an Exit.
"""

from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.limits import LIMITS, describe_limit
from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.operations import (
    ENTERS,
    EXITS,
    LOOP,
    MERGES,
    NEXT_ITERATIONS,
    SWITCH_OUTPUT,
    Operation,
    Operations,
    Region,
    attribute,
    describe_node,
    forward_needs,
    identity_chain,
    is_back_edge,
    make_identity,
    topological_order,
)

# The names of a frame and of the frames that enclose it, outermost first.
Frame: TypeAlias = tuple[bytes, ...]


def nest_loops(operations: Operations) -> Operations:
    """Returns the operations with each loop's frame replaced by one LOOP operation.

    The Enters and Exits of a loop remain outside it, as Identities.
    """
    if not any(each.op in (*ENTERS, *NEXT_ITERATIONS) for each in operations.values()):
        return operations
    members = _group_by_frame(operations)
    for each in members[()].values():
        if each.op in NEXT_ITERATIONS and any(
            Ref(each.name) in other.inputs for other in members[()].values()
        ):
            raise GraphError(
                f"{describe_node(each.name, each.op)} is in no loop: no Enter leads to it"
            )
    for frame in sorted(filter(None, members), key=len, reverse=True):
        members[frame[:-1]] |= _nest_frame(members[frame], operations)
    return {name: _loop_op_as_identity(each) for name, each in members[()].items()}


def _group_by_frame(operations: Operations) -> dict[Frame, Operations]:
    """Groups the operations by frame. An Enter is outside its loop's frame, and an Exit inside."""
    members: dict[Frame, Operations] = defaultdict(dict)
    frame_of_output: dict[str, Frame] = {}
    for each in topological_order(operations):
        frames = {frame_of_output.get(name, ()) for name in forward_needs(each, operations)}
        # Take the deepest frame, since constant folding can leave a constant outside the frame that
        # uses it.
        frame = max(frames, key=len, default=())
        members[frame][each.name] = each
        try:
            if any(frame[: len(other)] != other for other in frames):
                raise GraphError("its inputs come from different loops")
            if each.op in ENTERS:
                frame = (*frame, attribute(each, "frame_name").s)
            if len(frame) > LIMITS.nesting:
                raise GraphError(
                    f"loops are nested more than {LIMITS.nesting} deep; {describe_limit('nesting')}"
                )
        except Exception as error:
            raise_within(describe_node(each.name, each.op), error)
        frame_of_output[each.name] = frame[:-1] if each.op in EXITS else frame
    return members


def _loop_op_as_identity(each: Operation) -> Operation:
    """Returns an Identity for an Enter, NextIteration or LoopCond, and any other op unchanged."""
    if each.op in (*ENTERS, *NEXT_ITERATIONS, "LoopCond") and len(each.inputs) == 1:
        return make_identity(each.name, each.inputs[0], each.after, named=False)
    return each


def _nest_frame(members: Operations, everything: Operations) -> Operations:
    """Returns a LOOP for the `members` of one frame, and an Identity for each of its Exits.

    `everything` has the operations of all the frames. A frame with no Exit is dropped. One whose
    structure is not recognised becomes an unsupported operation, which fails only the runs that
    need it.
    """
    exits = [each for each in members.values() if each.op in EXITS]
    if not exits:
        return {}
    outside = {name for each in members.values() for name in each.needs()} - members.keys()
    name = f"{exits[0].name}:while_loop"
    loop = Operation(name, LOOP, implicit_inputs=tuple(sorted(outside)), named=False)
    try:
        return _build_loop(loop, members, exits, everything)
    except UnsupportedError as error:
        refused = replace(loop, op="LoopCond", after=loop.implicit_inputs, refusal=str(error))
        return {name: refused} | {each.name: make_identity(each.name, Ref(name)) for each in exits}


def _build_loop(
    loop: Operation, members: Operations, exits: list[Operation], everything: Operations
) -> Operations:
    """Returns `loop` with its inputs, condition and body set, and an Identity for each Exit.

    Raises UnsupportedError if the frame does not have the structure of a `tf.while_loop`.
    """
    conditions = [Ref(name) for name, each in members.items() if each.op == "LoopCond"]
    if len(conditions) != 1:
        raise UnsupportedError(f"a loop with {len(conditions)} conditions")

    inner: Operations = {}
    # For each loop variable, its initial value and its value for the next iteration.
    variables: dict[str, tuple[Ref, Ref]] = {}
    # The outputs of Switches that leave the loop, and the tensors that they pass on.
    leaving: dict[str, Ref] = {}
    waits: list[str] = []
    for name, each in members.items():
        later = [ref for ref in each.inputs if is_back_edge(ref.node, everything)]
        if each.op in MERGES and later:
            first = [ref for ref in each.inputs if ref not in later]
            if len(first) != 1 or len(later) != 1 or first[0].node in members:
                raise UnsupportedError(f"{name!r} does not merge an Enter and a NextIteration")
            variables[name] = first[0], later[0]
            waits += each.after
        elif each.op == SWITCH_OUTPUT and each.detail.predicate.ref in conditions:
            inner[name] = make_identity(name, each.inputs[0])
            if each.detail.value == 0:
                leaving[name] = each.inputs[0]
                inner[name] = Operation(name, "Switch", refusal="its loop has ended")
        elif each.op not in EXITS:
            inner[name] = _loop_op_as_identity(each)

    positions = {name: position for position, name in enumerate(variables)}
    outputs = {}
    for each in exits:
        port = identity_chain(each.inputs[0], inner)[-1].node if each.inputs else ""
        if port not in leaving:
            raise UnsupportedError(f"{each.name!r} does not follow a Switch on the condition")
        source = identity_chain(leaving[port], inner)[-1]
        if source.node in positions:
            outputs[each.name] = make_identity(each.name, Ref(loop.name, positions[source.node]))
        elif source.node in members:
            raise UnsupportedError(f"{each.name!r} does not give a loop variable")
        else:
            outputs[each.name] = make_identity(each.name, source, [loop.name])

    parameters = tuple(variables)
    condition = Region(inner, tuple(conditions), parameters, tuple(waits))
    body = Region(inner, tuple(later for _, later in variables.values()), parameters)
    initial = tuple(first for first, _ in variables.values())
    return {loop.name: replace(loop, inputs=initial, regions=(condition, body))} | outputs
