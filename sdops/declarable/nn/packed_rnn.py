"""Stacks of recurrent layers whose weights are packed in one vector, as cuDNN packs them.

In shapes, T is time, B the batch, I the input width, U the state width, L the number of layers and
D that of directions.
"""

from functools import partial
from typing import Any, Literal

from sdops.core import shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable.nn._recurrence import (
    Lengths,
    active_steps,
    gru_step,
    lstm_step,
    projected,
    require_shape,
    run_cell,
)
from sdops.registry.annotations import FloatTensor
from sdops.registry.composite import composite
from sdops.registry.scan import scan

# The number of blocks of U rows in each matrix of a cell.
GATES = {"lstm": 4, "gru": 3, "tanh": 1, "relu": 1}


def _plain_step(activation: str, op: Emit, h: Tensor, from_x: Tensor, *, w_h: Tensor) -> Any:
    return [op(activation, from_x + h @ w_h)]


def matrix_shapes(rows: Any, width: Any, outputs: Any, projected_units: Any = None) -> list[Any]:
    """Returns the shapes of one direction's matrices, in their order. Sizes may be tensors."""
    projection = [] if projected_units is None else [(outputs, projected_units)]
    return [(rows, width), (rows, outputs), *projection]


def _size_of(matrices: list[Any]) -> Any:
    return sum(rows * columns for rows, columns in matrices)


@composite(outputs=("h", "last_h", "last_c"))
def packed_rnn(
    op: Emit,
    x: FloatTensor,
    weights: FloatTensor,
    h0: FloatTensor,
    c0: FloatTensor | None = None,
    lengths: Lengths | None = None,
    *,
    cell: Literal["lstm", "gru", "tanh", "relu"],
    bidirectional: bool = False,
    projection: bool = False,
) -> Any:
    """L recurrent layers over x [T, B, I], from `h0` and, for an LSTM, `c0` [L * D, B, U].

    It gives the last layer's h [T, B, D * U], which is 0 past a sequence's entry of `lengths`, and
    the last states. The last c of a cell that has none is zeros.

    For each layer and direction, the vector `weights` has the matrices for the input and for h,
    with a row for each unit of each gate. After them all come the two biases of each. The gates are
    in the order of `lstm` and `gru`. With `projection`, an LSTM's h has a width P of its own, and a
    third matrix [P, U] gives it.
    """
    is_lstm, directions = cell == "lstm", 1 + bidirectional
    if (c0 is not None) != is_lstm or (projection and not is_lstm):
        raise InvalidTypeError("an LSTM needs c0, and no other cell takes c0 or a projection")
    _, batch, _ = shapes.with_rank("x", x.spec, 3)
    count, _, known_units = shapes.with_rank("h0", h0.spec, 3)
    require_shape("h0", h0, count, batch, None)
    require_shape("c0", c0, count, batch, None if projection else known_units)
    require_shape("lengths", lengths, batch)
    require_shape("weights", weights, None)
    if count is not None and (count == 0 or count % directions):
        raise InvalidValueError(f"h0 must have {directions} states for each layer, got {count}")

    def matrices(op: Emit, x_width: Any, h: Tensor, c: Tensor) -> list[Any]:
        units = size_along(op, c, 2)
        rows, outputs = units * GATES[cell], size_along(op, h, 2)
        return matrix_shapes(rows, x_width, outputs, units if projection else None)

    def layer(
        op: Emit, x: Tensor, flat: Tensor, biases: Tensor, *state: Tensor, active: Any
    ) -> Any:
        """Returns one layer's h, and its last states [D, B, U]."""
        own, results = matrices(op, size_along(op, x, 2), state[0], state[-1]), []
        sizes = op("stack", *(rows * columns for rows, columns in own))
        for at in range(directions):
            parts = zip(op("split_v", flat[at], sizes, count=len(own)), own, strict=True)
            w_x, w_h, *w_p = (op("transpose", op("reshape", w, op("stack", *s))) for w, s in parts)
            b_x, b_h = op("split", biases[at], count=2)
            step: Any = {"lstm": lstm_step, "gru": gru_step}.get(cell, partial(_plain_step, cell))
            extra = {"b_h": b_h} if cell == "gru" else {"w_projection": w_p[0]} if w_p else {}
            from_x = projected(op, x, w_x, b_x if cell == "gru" else b_x + b_h, active)
            first = [each[at] for each in state]
            h, last = run_cell(op, step, first, from_x, active, reverse=at == 1, w_h=w_h, **extra)
            results.append((h, *last))
        both, *states = zip(*results, strict=True)
        return [op("concat", *both, axis=2), *(op("stack", *each) for each in states)]

    state: list[Tensor] = [h0, c0] if is_lstm else [h0]
    layers = size_along(op, h0, 0) // directions
    first_shapes = matrices(op, size_along(op, x, 2), h0, state[-1])
    later_shapes = matrices(op, size_along(op, h0, 2) * directions, h0, state[-1])
    # For the first layer's matrices, the other layers' matrices and the biases: the number of
    # layers, and the size for one direction.
    blocks = (1, _size_of(first_shapes)), (layers - 1, _size_of(later_shapes))
    blocks += ((layers, first_shapes[0][0] * 2),)  # type: ignore[assignment]
    sizes = op("stack", *(number * size * directions for number, size in blocks))
    if sizes.spec.value is not None:
        require_shape("weights", weights, int(sizes.spec.value.sum()))
    first, later, biases = (
        op("reshape", part, op("stack", number, directions, size))
        for part, (number, size) in zip(op("split_v", weights, sizes, count=3), blocks, strict=True)
    )
    active = active_steps(op, x, lengths)
    h, *last = layer(op, x, first[0], biases[0], *(y[:directions] for y in state), active=active)
    if count != directions:

        def by_layer(each: Tensor) -> Tensor:
            shape = layers - 1, directions, size_along(op, each, 1), size_along(op, each, 2)
            return op("reshape", each[directions:], op("stack", *shape))

        rows = [later, biases[1:], *map(by_layer, state)]
        (h,), others = scan(op, layer, [h], rows, active=active)
        last = [
            op("reshape", op("concat", one[None], rest, axis=0), op("shape_of", like))
            for one, rest, like in zip(last, others, state, strict=True)
        ]
    return h, last[0], last[1] if is_lstm else op("zeros_as", h0)
