"""Plain recurrent layers, in one direction or both, over padded sequences.

In shapes, T is time, B the batch, I the input width and U the state width.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.spec import Size, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    cast_like,
    grads_or_zeros,
    require_grad_shape,
    size_along,
)
from sdops.declarable._indices import as_int64
from sdops.declarable.nn._recurrence import Lengths, require_shape
from sdops.registry.annotations import Float, FloatTensor, Indices, Input
from sdops.registry.catalog import declare, fixed_inputs, numbered_form
from sdops.registry.composite import composite

# The dtype of `h0` is independent of the other inputs', because the integer `lengths` may be passed
# in its place.
_InitialState: TypeAlias = Annotated[Spec, Input(dtypes.REALS, group=None)]


def _h0_and_lengths(h0: Any, lengths: Any) -> tuple[Any, Any]:
    """Returns `(h0, lengths)` from the two optional inputs, which are Specs or arrays.

    If only the first is given, it is h0 if it is a matrix, and otherwise it is the lengths.
    """
    if h0 is not None and lengths is None and h0.shape is not None and len(h0.shape) != 2:
        return None, h0
    return h0, lengths


def _states_shape(
    x: Spec, w_x: Spec, w_h: Spec, b: Spec, *optional: Any
) -> tuple[Size, Size, Size]:
    """Checks the inputs' shapes, and returns the shape [T, B, U] of the states."""
    h0, lengths = _h0_and_lengths(*optional)
    times, batch, width = shapes.with_rank("x", x, 3)
    units = shapes.with_rank("w_x", w_x, 2)[1]
    require_shape("w_x", w_x, width, units)
    require_shape("w_h", w_h, units, units)
    require_shape("b", b, units and 2 * units)
    if h0 is not None:
        require_shape("h0", h0, batch, units)
    if lengths is not None:
        dtypes.require("lengths", lengths.dtype, dtypes.INTEGERS)
        require_shape("lengths", lengths, batch)
    return times, batch, units


@fixed_inputs("h0")
@declare(outputs=("states", "last"))
def static_rnn(
    x: Float,
    w_x: Float,
    w_h: Float,
    b: Float,
    h0: _InitialState | None = None,
    lengths: Indices | None = None,
) -> tuple[Spec, Spec]:
    """`h = tanh(x[t] @ w_x + h @ w_h + b[:U] + b[U:])` for each t of `x` [T, B, I].

    h starts as `h0` [B, U], by default zeros. A sequence stops after its entry of `lengths`, by
    default T. A lone fifth input is `h0` if it is a matrix, and otherwise `lengths`. The outputs
    are every state [T, B, U], with zeros past a sequence's length, and each sequence's last state
    [B, U].
    """
    shape = _states_shape(x, w_x, w_h, b, h0, lengths)
    return Spec(shape, x.dtype), Spec(shape[1:], x.dtype)


@declare(outputs=("x_grad", "w_x_grad", "w_h_grad", "b_grad", "h0_grad"))
def static_rnn_bp(
    x: Float,
    w_x: Float,
    w_h: Float,
    b: Float,
    grad_states: Float,
    grad_last: Float,
    h0: _InitialState | None = None,
    lengths: Indices | None = None,
) -> tuple[Spec, ...]:
    """The gradients of `static_rnn`, given those of its two outputs. Padding is never read."""
    shape = _states_shape(x, w_x, w_h, b, h0, lengths)
    require_grad_shape(grad_states, shape, "grad_states")
    return x, w_x, w_h, b, Spec(require_grad_shape(grad_last, shape[1:], "grad_last"), x.dtype)


@static_rnn.check
@static_rnn_bp.check
def _check_lengths(*inputs: Array | None, xp: Any) -> None:
    _, lengths = _h0_and_lengths(*inputs[-2:])
    if lengths is not None:
        require_all(xp, "lengths", lengths, lengths >= 0, "0 or more")


def _run_forward(inputs: tuple[Any, ...], xp: Any) -> tuple[Any, Any]:
    """Runs the layer, and returns a mask [T, B, 1] and the states [T + 1, B, U], with h0 first.

    The mask is true for the steps within each sequence's length. After those steps, a sequence's
    state stays the same.
    """
    x, w_x, w_h, b = map(widen, inputs[:4])
    h0, lengths = _h0_and_lengths(*inputs[-2:])
    (times, batch, width), units = x.shape, len(w_h)
    ends = xp.full(batch, times) if lengths is None else as_int64(lengths, xp)
    is_active = (xp.arange(times)[:, None] < ends)[..., None]
    from_x = (x.reshape(times * batch, width) @ w_x).reshape(times, batch, units)
    from_x += b[:units] + b[units:]
    states = xp.empty((times + 1, batch, units), x.dtype)
    states[0] = 0 if h0 is None else h0
    for time, before in enumerate(states[:-1]):
        states[time + 1] = xp.where(is_active[time], xp.tanh(from_x[time] + before @ w_h), before)
    return is_active, states


@static_rnn.body
def _static_rnn(*inputs: Array, xp: Any) -> list[Any]:
    is_active, states = _run_forward(inputs, xp)
    outputs = xp.where(is_active, states[1:], 0), states[-1].copy()
    return [each.astype(inputs[0].dtype, copy=False) for each in outputs]


@static_rnn_bp.body
def _static_rnn_bp(*inputs: Array, xp: Any) -> list[Any]:
    is_active, states = _run_forward(inputs, xp)
    x, w_x, w_h, _, grad_states, grad_h = map(widen, inputs[:6])
    # The gradient of each step's pre-activation.
    grad_z = xp.empty(grad_states.shape, x.dtype)
    for time in reversed(range(len(x))):
        slope = 1 - xp.square(states[time + 1])
        grad_z[time] = xp.where(is_active[time], (grad_h + grad_states[time]) * slope, 0)
        grad_h = xp.where(is_active[time], grad_z[time] @ w_h.T, grad_h)
    flat_grad_z, flat_x, flat_h = (
        each.reshape(is_active.size, each.shape[2])
        for each in (grad_z, xp.where(is_active, x, 0), states[:-1])
    )
    by_x, by_b = (flat_grad_z @ w_x.T).reshape(x.shape), xp.tile(flat_grad_z.sum(0), 2)
    gradients = by_x, flat_x.T @ flat_grad_z, flat_h.T @ flat_grad_z, by_b, grad_h
    return [each.astype(inputs[0].dtype, copy=False) for each in gradients]


@static_rnn.gradient
def _static_rnn_rule(op: Emit, grads: Any, *inputs: Tensor, result: Any) -> Any:
    *required, h0, lengths = inputs
    *by_required, by_h0 = op(
        "static_rnn_bp", *required, *grads_or_zeros(op, grads, result), h0, lengths
    )
    return *by_required, None if h0 is None else cast_like(op, by_h0, h0)


def _swap_time_and_batch(op: Emit, x: Tensor) -> Tensor:
    shapes.with_rank("x", x.spec, 3)
    return op("transpose", x, [1, 0, 2])


@composite(outputs=("states", "last"))
def dynamic_rnn(
    op: Emit,
    x: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    b: FloatTensor,
    h0: FloatTensor | None = None,
    lengths: Lengths | None = None,
    *,
    time_major: bool = False,
) -> Any:
    """`static_rnn` over x [B, T, I], giving states [B, T, U]. With `time_major`, T comes first."""
    require_shape("h0", h0, None, None)
    x = x if time_major else _swap_time_and_batch(op, x)
    states, last = op("static_rnn", x, w_x, w_h, b, h0, lengths)
    return states if time_major else _swap_time_and_batch(op, states), last


@composite(outputs=("states", "reverse_states", "last", "reverse_last"))
def dynamic_bidirectional_rnn(
    op: Emit,
    x: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    b: FloatTensor,
    reverse_w_x: FloatTensor,
    reverse_w_h: FloatTensor,
    reverse_b: FloatTensor,
    h0: FloatTensor | None = None,
    reverse_h0: FloatTensor | None = None,
    lengths: Lengths | None = None,
    *,
    time_major: bool = False,
) -> Any:
    """`dynamic_rnn`, and a second layer that goes from each sequence's last step to its first.

    The states of both are in the order of x, and their widths may differ.
    """
    time, batch = (0, 1) if time_major else (1, 0)

    def in_reverse(each: Tensor) -> Tensor:
        if lengths is None:
            return op("reverse", each, [time])
        ends = op("minimum", op("cast", lengths, dtype=dtypes.INT64), size_along(op, x, time))
        return op("reverse_sequence", each, ends, axis=time, batch_axis=batch)

    states, last = op("dynamic_rnn", x, w_x, w_h, b, h0, lengths, time_major=time_major)
    inputs = in_reverse(x), reverse_w_x, reverse_w_h, reverse_b, reverse_h0, lengths
    reverse_states, reverse_last = op("dynamic_rnn", *inputs, time_major=time_major)
    return states, in_reverse(reverse_states), last, reverse_last


@composite(outputs=("states", "last", "reverse_last"))
def static_bidirectional_rnn(
    op: Emit,
    x: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    b: FloatTensor,
    reverse_w_x: FloatTensor,
    reverse_w_h: FloatTensor,
    reverse_b: FloatTensor,
    h0: FloatTensor | None = None,
    reverse_h0: FloatTensor | None = None,
    lengths: Lengths | None = None,
) -> Any:
    """`dynamic_bidirectional_rnn` over x [T, B, I], with the two layers' states side by side."""
    inputs = x, w_x, w_h, b, reverse_w_x, reverse_w_h, reverse_b, h0, reverse_h0, lengths
    states, reverse_states, *last = op("dynamic_bidirectional_rnn", *inputs, time_major=True)
    return op("concat", states, reverse_states, axis=2), *last


def _one_way(inputs: Sequence[Tensor]) -> list[Tensor]:
    """Returns a numbered call's inputs, with a lone fifth one in the place of `h0` or `lengths`."""
    return [*inputs[:4], *(_h0_and_lengths(inputs[4], None) if len(inputs) == 5 else inputs[4:])]


def _both_ways(inputs: Sequence[Tensor]) -> list[Tensor]:
    """Returns a numbered call's inputs, with a lone eighth one in the place of `lengths`."""
    return [*inputs[:7], *[None, None] * (len(inputs) == 8), *inputs[7:]]


@numbered_form(static_rnn)
def _static_by_number(op: Emit, *inputs: Tensor) -> Any:
    """A lone fifth input that is not a matrix is `lengths`, even if it holds floats."""
    return op("static_rnn", *_one_way(inputs))


@numbered_form(dynamic_rnn, i_args=["time_major"])
def _dynamic_by_number(op: Emit, *inputs: Tensor) -> Any:
    """A lone fifth input that is not a matrix is `lengths`."""
    return op("dynamic_rnn", *_one_way(inputs))


@numbered_form(static_bidirectional_rnn)
def _static_bidirectional_by_number(op: Emit, *inputs: Tensor) -> Any:
    """A lone eighth input is `lengths`."""
    return op("static_bidirectional_rnn", *_both_ways(inputs))


@numbered_form(dynamic_bidirectional_rnn, i_args=["time_major"])
def _dynamic_bidirectional_by_number(op: Emit, *inputs: Tensor) -> Any:
    """A lone eighth input is `lengths`."""
    return op("dynamic_bidirectional_rnn", *_both_ways(inputs))
