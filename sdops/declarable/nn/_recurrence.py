"""The steps of recurrent cells, and the loop over padded sequences, for composite ops.

In shapes, T is time, B the batch, I the input width and U the state width.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, compatible, format_shape
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.registry.annotations import Input
from sdops.registry.scan import scan

Lengths: TypeAlias = Annotated[Any, Input(dtypes.INTEGERS, group=None)]
# It takes `op` and a tensor.
Activation: TypeAlias = Callable[[Emit, Tensor], Tensor]


def require_shape(name: str, x: Any, *shape: Size) -> None:
    """Raises unless a Spec or tensor is None or can have this shape. None matches any size."""
    if x is not None and not compatible(x.shape, shape):
        raise InvalidValueError(
            f"{name} must have shape {format_shape(shape)}, got {format_shape(x.shape)}"
        )


def times(count: int, size: Size) -> Size:
    return None if size is None else count * size


def named(name: str) -> Activation:
    """Returns the activation that is the op of this name."""
    return lambda op, x: op(name, x)


def clipped(op: Emit, x: Tensor, bound: float) -> Tensor:
    """Returns `x` clipped to `bound` on both sides, if that is positive."""
    return op("clipbyvalue", x, -bound, bound) if bound > 0 else x


def lstm_step(
    op: Emit,
    h: Tensor,
    c: Tensor,
    from_x: Tensor,
    *,
    w_h: Tensor,
    w_peephole: Tensor | None = None,
    w_projection: Tensor | None = None,
    activations: Sequence[Activation] = (named("sigmoid"), named("tanh"), named("tanh")),
    forget_bias: float = 0.0,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
) -> list[Tensor]:
    """Returns an LSTM's next h and c, given `from_x = x @ w_x + b`.

    The blocks of columns are for the input gate, the forget gate, the candidate and the output
    gate. The `activations` are for the gates, the candidate and the cell's output.
    """
    gate, candidate, squash = activations
    z_i, z_f, z_c, z_o = op("split", from_x + h @ w_h, -1, count=4)
    if w_peephole is not None:
        w_i, w_f, w_o = op("split", w_peephole, count=3)
        z_i, z_f = z_i + c * w_i, z_f + c * w_f
    forget = gate(op, z_f + forget_bias if forget_bias else z_f)
    c = clipped(op, forget * c + gate(op, z_i) * candidate(op, z_c), cell_clip)
    h = gate(op, z_o if w_peephole is None else z_o + c * w_o) * squash(op, c)
    return [h if w_projection is None else clipped(op, h @ w_projection, projection_clip), c]


def gru_step(
    op: Emit, h: Tensor, from_x: Tensor, *, w_h: Tensor, b_h: Tensor | None = None
) -> list[Tensor]:
    """Returns a GRU's next h. The blocks of columns are for reset, update and the candidate."""
    x_r, x_u, x_c = op("split", from_x, -1, count=3)
    h_r, h_u, h_c = op("split", h @ w_h if b_h is None else h @ w_h + b_h, -1, count=3)
    candidate = op("tanh", x_c + op("sigmoid", x_r + h_r) * h_c)
    return [candidate + op("sigmoid", x_u + h_u) * (h - candidate)]


def active_steps(op: Emit, x: Tensor, lengths: Tensor | None) -> Tensor | None:
    """Returns a mask [T, B, 1] of the steps of `x` within `lengths`, or None if there are none."""
    if lengths is None:
        return None
    steps = op("range", 0, size_along(op, x, 0) + 1)
    # The gather refuses a length that is not from 0 to T.
    return steps[:-1, None, None] < op("gather", steps, lengths)[:, None]


def projected(op: Emit, x: Tensor, w_x: Tensor, b: Tensor | None, active: Tensor | None) -> Tensor:
    """Returns `x @ w_x + b` for all steps. Padding counts as zeros, so it may even hold NaN."""
    from_x = (x if active is None else op("select", active, x, 0)) @ w_x
    return from_x if b is None else from_x + b


def run_cell(
    op: Emit,
    cell: Callable[..., list[Tensor]],
    state: Sequence[Tensor],
    from_x: Tensor,
    active: Tensor | None = None,
    *,
    reverse: bool = False,
    **weights: Tensor | None,
) -> tuple[Tensor, list[Tensor]]:
    """Repeats `cell(op, *state, from_x[t], **weights)`, which gives the next state.

    It returns the first tensor of every state, and the whole last state. A step that is not
    `active` leaves the state alone, and gives zeros.
    """
    count = len(state)

    def step(op: Emit, *inputs: Tensor, **weights: Tensor) -> list[Tensor]:
        new = cell(op, *inputs[: count + 1], **weights)
        if active is None:
            return [*new, new[0]]
        kept = [op("select", inputs[-1], *pair) for pair in zip(new, inputs, strict=False)]
        return [*kept, op("select", inputs[-1], new[0], 0)]

    rows = [from_x] if active is None else [from_x, active]
    last, (outputs,) = scan(op, step, state, rows, reverse=reverse, **weights)
    return outputs, last
