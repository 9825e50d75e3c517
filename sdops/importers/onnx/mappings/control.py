"""Mappings for ONNX's control flow ops: If, Loop and Scan."""

from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import branch, loop, stacked
from sdops.importers.onnx.formulas import (
    as_index,
    int_vector,
    move_axis,
    require,
    reshape_like,
    scalar,
    size_of,
    slice_axis,
    take,
)
from sdops.importers.onnx.table import Body, SourceNode, maps
from sdops.importers.onnx.values import Value

_Ints = tuple[int, ...]


@maps("If")
def _if(node: SourceNode, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    return branch(condition, then_branch, else_branch)


@maps("Loop")
def _loop(
    node: SourceNode,
    count: Value | None = None,
    condition: Value | None = None,
    *initial: Value,
    body: Body,
) -> list[Value]:
    emit = node.emit
    first = emit.constant(True) if condition is None else condition

    def step(iteration: Value, state: list[Value]) -> list[Value]:
        """Runs the body once. The state is the scalar condition, then the carried values."""
        given = reshape_like(state[0], first) if first.rank != 0 else state[0]
        outputs = body(iteration, given, *state[1:])
        if not outputs:
            raise GraphError("body must have the condition as its first output, got no outputs")
        keep_going, *results = outputs
        return [scalar(keep_going), *results]

    limit = count and scalar(as_index(count))
    # ONNX says that a loop with a count and no condition ignores its body's condition. But
    # onnxscript writes `break` as such a loop, and ONNX Runtime stops on the body's condition.
    (_, *last), lists = loop(emit, limit, [scalar(first), *initial], step, stops=True)
    return [*last, *map(stacked, lists)]


def _list_or_zeros(name: str, given: _Ints, count: int) -> _Ints:
    """Returns the list attribute `given`, which must have `count` entries, or zeros if empty."""
    if given and len(given) != count:
        raise GraphError(f"{name} must have {count} entries, got {list(given)}")
    return given or (0,) * count


def _scan_sequences(
    body: Body, initial: list[Value], sequences: list[Value], axes: _Ints, backward: _Ints
) -> tuple[list[Value], list[Value]]:
    """Runs `body` on each slice of `sequences`, and returns the final state and stacked outputs.

    For each sequence, `axes` has the axis to slice along, and `backward` is nonzero to start from
    the end.
    """
    emit, length = sequences[0].emit, size_of(sequences[0], axes[0])
    for each, axis in zip(sequences[1:], axes[1:], strict=True):
        other = size_of(each, axis)
        message = "the scanned inputs must have one length, got {} and {}"
        length = require(emit("equals", length, other), length, message, length, other)

    def step(iteration: Value, state: list[Value]) -> list[Value]:
        slices = [
            take(each, axis, -1 - iteration if is_reversed else iteration)
            for each, axis, is_reversed in zip(sequences, axes, backward, strict=True)
        ]
        return body(*state, *slices)

    last, lists = loop(emit, length, initial, step)
    return last, list(map(stacked, lists))


@maps("Scan")
def _scan(
    node: SourceNode,
    *inputs: Value,
    body: Body,
    num_scan_inputs: int,
    directions: _Ints = (),
    scan_input_axes: _Ints = (),
    scan_input_directions: _Ints = (),
    scan_output_axes: _Ints = (),
    scan_output_directions: _Ints = (),
) -> list[Value]:
    lengths, given = (inputs[0], inputs[1:]) if node.version < 9 else (None, inputs)
    if not 0 < num_scan_inputs <= len(given):
        raise GraphError(f"num_scan_inputs is {num_scan_inputs}, of {len(given)} inputs")
    initial, sequences = list(given[:-num_scan_inputs]), list(given[-num_scan_inputs:])
    backward = _list_or_zeros(
        "the input directions", directions or scan_input_directions, len(sequences)
    )
    if node.version < 9:
        return _scan_batch(body, lengths, initial, sequences, backward)
    axes = _list_or_zeros("scan_input_axes", scan_input_axes, len(sequences))
    last, collected = _scan_sequences(body, initial, sequences, axes, backward)
    layouts = zip(
        collected,
        _list_or_zeros("scan_output_axes", scan_output_axes, len(collected)),
        _list_or_zeros("scan_output_directions", scan_output_directions, len(collected)),
        strict=True,
    )
    return last + [
        move_axis(node.emit("reverse", each, [0]) if is_reversed else each, 0, axis)
        for each, axis, is_reversed in layouts
    ]


def _scan_batch(
    body: Body, lengths: Value | None, initial: list[Value], sequences: list[Value], backward: _Ints
) -> list[Value]:
    """Maps opset 8's Scan, whose inputs have a batch axis first.

    Each batch item is scanned up to its own length, and its scan outputs are padded with zeros to
    the full length.
    """
    emit, longest = sequences[0].emit, size_of(sequences[0], 1)

    def step(item: Value, _: list[Value]) -> list[Value]:
        length = longest if lengths is None else take(lengths, 0, item)
        item_sequences = [slice_axis(take(each, 0, item), 0, 0, length) for each in sequences]
        state = [take(each, 0, item) for each in initial]
        last, collected = _scan_sequences(
            body, state, item_sequences, (0,) * len(item_sequences), backward
        )
        padding = emit("expand_dims", int_vector(emit, 0, longest - length), 0)
        return last + [emit("pad", each, padding, None, [0]) for each in collected]

    return list(map(stacked, loop(emit, size_of(sequences[0], 0), [], step)[1]))
