"""GRU and LSTM ops. In shapes, T is time, B the batch, I the input width and U the state width."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    cast_like,
    grads_or_zeros,
    require_grad_shape,
    size_along,
)
from sdops.declarable._operands import single_value
from sdops.declarable.nn._recurrence import gru_step, require_shape, run_cell, times
from sdops.declarable.nn.activation import logistic
from sdops.registry.annotations import Float, FloatTensor, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, fixed_inputs, numbered_form, weight_inputs
from sdops.registry.composite import composite
from sdops.registry.scan import scan

# The order of the weights' column blocks: input gate, candidate, forget gate and output gate.
_GateOrder: TypeAlias = Literal["icfo", "ifco", "iofc"]
_LSTM_OUTPUTS = ("i", "c", "f", "o", "candidate", "squashed", "h")


def _state_sizes(batch: Size, **states: Spec) -> tuple[Size, Size]:
    """Checks that the states all have one shape [B, U], and returns B and U."""
    units = None
    for name, state in states.items():
        require_shape(name, state, batch, units)
        batch, units = shapes.merge(name, state.shape, (batch, units)) or ()
    return batch, units


def _require_weights_and_bias(
    width: Size, units: Size, gates: int, names: tuple[str, str], weights: Spec, bias: Spec
) -> None:
    """Raises unless `weights` is [width + units, gates * units] and `bias` is [gates * units]."""
    rows = None if width is None or units is None else width + units
    require_shape(names[0], weights, rows, units and gates * units)
    require_shape(names[1], bias, units and gates * units)


@fixed_inputs("h")
@declare("gruCell", synonyms=["gru_cell"], outputs=("r", "u", "c", "h"))
def gru_cell(
    x: Float, h: Float, w_ru: Float, w_c: Float, b_ru: Float, b_c: Float
) -> tuple[Spec, ...]:
    """One step of a gated recurrent unit, from x [B, I] and the state h [B, U].

    With `[a, b]` joining columns, the reset and update gates, the candidate and the new state are

        [r, u] = sigmoid([x, h] @ w_ru + b_ru)
        c = tanh([x, r * h] @ w_c + b_c)
        h = u * h + (1 - u) * c
    """
    batch, width = shapes.with_rank("x", x, 2)
    batch, units = _state_sizes(batch, h=h)
    _require_weights_and_bias(width, units, 2, ("w_ru", "b_ru"), w_ru, b_ru)
    _require_weights_and_bias(width, units, 1, ("w_c", "b_c"), w_c, b_c)
    return (Spec((batch, units), x.dtype),) * 4


def _gru_gates(inputs: Sequence[Array], xp: Any) -> tuple[Any, Any, Any]:
    """Returns the reset gate, the update gate and the candidate, from the inputs of `gruCell`."""
    x, h, w_ru, w_c, b_ru, b_c = inputs
    gates = logistic(xp.concatenate([x, h], 1) @ w_ru + b_ru, xp)
    r, u = gates[:, : len(b_c)], gates[:, len(b_c) :]
    return r, u, xp.tanh(xp.concatenate([x, r * h], 1) @ w_c + b_c)


@gru_cell.body
def _gru_cell(*inputs: Array, xp: Any) -> list[Any]:
    _, h, *_ = wide = list(map(widen, inputs))
    r, u, c = _gru_gates(wide, xp)
    return [each.astype(inputs[0].dtype, copy=False) for each in (r, u, c, u * h + (1 - u) * c)]


@declare(
    "gruCell_bp",
    synonyms=["gru_cell_bp"],
    outputs=("x_grad", "h_grad", "w_ru_grad", "w_c_grad", "b_ru_grad", "b_c_grad"),
)
def gru_cell_bp(
    x: Float,
    h: Float,
    w_ru: Float,
    w_c: Float,
    b_ru: Float,
    b_c: Float,
    grad_r: Float,
    grad_u: Float,
    grad_c: Float,
    grad_h: Float,
) -> tuple[Spec, ...]:
    """The gradients of `gruCell`'s inputs, from the gradients of its outputs.

    Pass zeros as the gradient of an unused output.
    """
    inputs = x, h, w_ru, w_c, b_ru, b_c
    shape = gru_cell.shape_function(*inputs)[0].shape
    for name, grad in zip("ruch", (grad_r, grad_u, grad_c, grad_h), strict=True):
        require_grad_shape(grad, shape, f"grad_{name}")
    return inputs


@gru_cell_bp.body
def _gru_cell_bp(*inputs: Array, xp: Any) -> list[Any]:
    x, h, w_ru, w_c, _, _, grad_r, grad_u, grad_c, grad_h = wide = list(map(widen, inputs))
    r, u, c = _gru_gates(wide[:6], xp)
    width = x.shape[1]
    grad_candidate = (grad_c + grad_h * (1 - u)) * (1 - c * c)
    through_candidate = grad_candidate @ w_c.T
    grad_reset_h = through_candidate[:, width:]
    grad_gates = xp.concatenate(
        [(grad_r + grad_reset_h * h) * r * (1 - r), (grad_u + grad_h * (h - c)) * u * (1 - u)], 1
    )
    through_gates = grad_gates @ w_ru.T
    gradients = (
        through_gates[:, :width] + through_candidate[:, :width],
        through_gates[:, width:] + grad_reset_h * r + grad_h * u,
        xp.concatenate([x, h], 1).T @ grad_gates,
        xp.concatenate([x, r * h], 1).T @ grad_candidate,
        grad_gates.sum(0),
        grad_candidate.sum(0),
    )
    return [each.astype(inputs[0].dtype, copy=False) for each in gradients]


@gru_cell.gradient
def _gru_cell_rule(op: Emit, grads: Any, *inputs: Tensor, result: Any) -> Any:
    return op("gruCell_bp", *inputs, *grads_or_zeros(op, grads, result))


@composite
def gru(
    op: Emit, x: FloatTensor, h: FloatTensor, w_x: FloatTensor, w_h: FloatTensor, b: FloatTensor
) -> Any:
    """Every state [T, B, U] of a gated recurrent unit over x [T, B, I], from the state h [B, U].

    `x[t] @ w_x + b` is cut into the blocks of columns xr, xu and xc, and `h @ w_h` into hr, hu and
    hc. Unlike in `gruCell`, the reset gate applies after the product.

        u = sigmoid(xu + hu);  h = u * h + (1 - u) * tanh(xc + sigmoid(xr + hr) * hc)
    """
    _, batch, width = shapes.with_rank("x", x.spec, 3)
    _, units = _state_sizes(batch, h=h.spec)
    require_shape("w_x", w_x, width, times(3, units))
    require_shape("w_h", w_h, units, times(3, units))
    require_shape("b", b, times(3, units))
    return run_cell(op, gru_step, [h], x @ w_x + b, w_h=w_h)[0]


derive_bp(gru)


def _lstm_state_shape(
    batch: Size, width: Size, c: Spec, h: Spec, w: Spec, peepholes: tuple[Spec, ...], b: Spec
) -> tuple[Size, Size]:
    """Checks the shapes of an LSTM's states and weights, and returns the state shape [B, U]."""
    batch, units = _state_sizes(batch, c=c, h=h)
    _require_weights_and_bias(width, units, 4, ("w", "b"), w, b)
    for name, weights in zip(("w_ci", "w_cf", "w_co"), peepholes, strict=False):
        require_shape(name, weights, units)
    return batch, units


@weight_inputs("w", "b")
@fixed_inputs("c", "h")
@declare(
    "lstmBlockCell",
    synonyms=["lstm_cell"],
    outputs=_LSTM_OUTPUTS,
    i_args=["peephole"],
    t_args=["forget_bias", "cell_clip"],
)
def lstm_cell(
    x: Float,
    c: Float,
    h: Float,
    w: Float,
    w_ci: Float,
    w_cf: Float,
    w_co: Float,
    b: Float,
    *,
    peephole: bool = False,
    forget_bias: float = 0.0,
    cell_clip: float = 0.0,
    gate_order: _GateOrder = "icfo",
) -> tuple[Spec, ...]:
    """One step of a long short-term memory, from x [B, I], the cell c [B, U] and output h [B, U].

    `[x, h] @ w + b` is cut into the four blocks of columns zi, zc, zf and zo, which come in
    `gate_order`. The vectors w_ci, w_cf and w_co count only with `peephole`, and the clip only if
    `cell_clip` is positive.

        i = sigmoid(zi + w_ci * c);  f = sigmoid(zf + forget_bias + w_cf * c)
        candidate = tanh(zc);  c = clip(i * candidate + f * c, -cell_clip, cell_clip)
        o = sigmoid(zo + w_co * c);  squashed = tanh(c);  h = o * squashed
    """
    batch, width = shapes.with_rank("x", x, 2)
    state = _lstm_state_shape(batch, width, c, h, w, (w_ci, w_cf, w_co) if peephole else (), b)
    return (Spec(state, x.dtype),) * len(_LSTM_OUTPUTS)


def _lstm_step(
    z: Array,
    c: Array,
    peepholes: list[Array],
    xp: Any,
    *,
    peephole: bool,
    forget_bias: float,
    cell_clip: float,
    gate_order: str,
) -> tuple[Any, ...]:
    """Returns the `_LSTM_OUTPUTS` of one step, from `z = [x, h] @ w + b` and the cell state `c`."""
    blocks = z.reshape(len(c), 4, c.shape[1])
    zi, zc, zf, zo = (blocks[:, gate_order.index(gate)] for gate in "icfo")
    w_ci, w_cf, w_co = peepholes
    if peephole:
        zi, zf = zi + w_ci * c, zf + w_cf * c
    i, f, candidate = logistic(zi, xp), logistic(zf + forget_bias, xp), xp.tanh(zc)
    c = i * candidate + f * c
    if cell_clip > 0:
        c = xp.clip(c, -cell_clip, cell_clip)
    o, squashed = logistic(zo + w_co * c if peephole else zo, xp), xp.tanh(c)
    return i, c, f, o, candidate, squashed, o * squashed


@lstm_cell.body
def _lstm_cell(*inputs: Array, xp: Any, **options: Any) -> list[Any]:
    x, c, h, w, *peepholes, b = map(widen, inputs)
    outputs = _lstm_step(xp.concatenate([x, h], 1) @ w + b, c, peepholes, xp, **options)
    return [each.astype(inputs[0].dtype, copy=False) for each in outputs]


def _lstm_step_gradients(
    op: Emit,
    grads: Sequence[Tensor],
    outputs: Sequence[Tensor],
    old_c: Tensor,
    peepholes: Sequence[Tensor],
    options: dict[str, Any],
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of a step's `z` and first cell state, given those of its outputs."""
    i, c, f, o, candidate, squashed = outputs[:6]
    grad_i, grad_c, grad_f, grad_o, grad_candidate, grad_squashed, grad_h = grads
    w_ci, w_cf, w_co = peepholes
    # The gradient of each gate's pre-activation, keyed by the gate's letter.
    grad_z = {"o": op("sigmoid_grad", grad_o + grad_h * squashed, o)}
    grad_c += (grad_squashed + grad_h * o) * (1 - squashed * squashed)
    if options["peephole"]:
        grad_c += grad_z["o"] * w_co
    if options["cell_clip"] > 0:
        grad_c = op("select", abs(c) < options["cell_clip"], grad_c, 0)
    grad_z["i"] = op("sigmoid_grad", grad_i + grad_c * candidate, i)
    grad_z["f"] = op("sigmoid_grad", grad_f + grad_c * old_c, f)
    grad_z["c"] = (grad_candidate + grad_c * i) * (1 - candidate * candidate)
    by_old_c = grad_c * f
    if options["peephole"]:
        by_old_c += grad_z["i"] * w_ci + grad_z["f"] * w_cf
    return op("concat", *map(grad_z.get, options["gate_order"]), axis=1), by_old_c


def _lstm_weight_gradients(
    op: Emit, grad_z: Tensor, x: Tensor, h: Tensor, old_c: Tensor, c: Tensor, options: Any
) -> list[Tensor]:
    """Returns the gradients of w, the peepholes and b. Each tensor has a row for each sample."""
    by_peepholes = [None] * 3
    if options["peephole"]:
        blocks = dict(zip(options["gate_order"], op("split", grad_z, 1, count=4), strict=True))
        peeped = {"i": old_c, "f": old_c, "o": c}
        by_peepholes = [op("reduce_sum", blocks[gate] * peeped[gate], 0) for gate in peeped]
    by_w = op("matmul", op("concat", x, h, axis=1), grad_z, transpose_a=True)
    return [by_w, *by_peepholes, op("reduce_sum", grad_z, 0)]


@lstm_cell.gradient
def _lstm_cell_rule(op: Emit, grads: Any, *inputs: Tensor, result: Any, **options: Any) -> Any:
    x, old_c, h, w, *peepholes, _ = inputs
    grads = grads_or_zeros(op, grads, result)
    grad_z, by_old_c = _lstm_step_gradients(op, grads, result, old_c, peepholes, options)
    widths = op("stack", size_along(op, x, 1), size_along(op, h, 1))
    by_x, by_h = op("split_v", op("matmul", grad_z, w, transpose_b=True), widths, 1)
    by_weights = _lstm_weight_gradients(op, grad_z, x, h, old_c, result[1], options)
    return by_x, by_old_c, by_h, *by_weights


@weight_inputs("w", "b")
@fixed_inputs("c", "h")
@declare(
    "lstmBlock",
    synonyms=["lstm_layer"],
    outputs=_LSTM_OUTPUTS,
    i_args=["peephole"],
    t_args=["forget_bias", "cell_clip"],
)
def lstm_layer(
    steps: IntValue,
    x: Float,
    c: Float,
    h: Float,
    w: Float,
    w_ci: Float,
    w_cf: Float,
    w_co: Float,
    b: Float,
    *,
    peephole: bool = False,
    forget_bias: float = 0.0,
    cell_clip: float = 0.0,
    gate_order: _GateOrder = "icfo",
) -> tuple[Spec, ...]:
    """`lstmBlockCell` over the first `steps` time steps of x [T, B, I], from the state c and h.

    Each output is [T, B, U], and is 0 at later time steps.
    """
    length, batch, width = shapes.with_rank("x", x, 3)
    count = single_value("steps", steps)
    if count is not None and (count < 0 or (length is not None and count > length)):
        raise InvalidValueError(f"steps must be from 0 to x's first size, {length}, got {count}")
    state = _lstm_state_shape(batch, width, c, h, w, (w_ci, w_cf, w_co) if peephole else (), b)
    return (Spec((length, *state), x.dtype),) * len(_LSTM_OUTPUTS)


@numbered_form(lstm_layer, i_args=["peephole", "data_format"], t_args=["forget_bias", "cell_clip"])
def _lstm_layer_by_number(
    op: Emit,
    steps: Tensor,
    x: Tensor,
    *others: Tensor,
    data_format: int | None = None,
) -> Any:
    """The axes of x and of the outputs are [T, B, I], [B, I, T] or [B, T, I] for a `data_format` of
    0, 1 or 2. If it is given, all of x is run, whatever `steps` is.
    """
    if data_format is None:
        return op("lstmBlock", steps, x, *others)
    if data_format not in (0, 1, 2):
        raise InvalidValueError(f"data_format must be 0, 1 or 2, got {data_format}")
    layout = ("TBI", "BIT", "BTI")[data_format]
    x = op("transpose", x, list(map(layout.index, "TBI")))
    outputs = op("lstmBlock", size_along(op, x, 0), x, *others)
    return [op("transpose", each, list(map("TBI".index, layout))) for each in outputs]


@lstm_layer.body
def _lstm_layer(steps: Array, *inputs: Array, xp: Any, **options: Any) -> list[Any]:
    x, c, h, w, *peepholes, b = map(widen, inputs)
    count, (length, batch, width) = steps.item(), x.shape
    # The input's contribution to all the steps is computed in one matrix product.
    from_x = (x[:count].reshape(count * batch, width) @ w[:width] + b).reshape(count, batch, len(b))
    outputs = [xp.zeros((length, *c.shape), inputs[0].dtype) for _ in _LSTM_OUTPUTS]
    for time in range(count):
        step = _lstm_step(from_x[time] + h @ w[width:], c, peepholes, xp, **options)
        _, c, *_, h = step
        for output, value in zip(outputs, step, strict=True):
            output[time] = value
    return outputs


@lstm_layer.gradient
def _lstm_layer_rule(
    op: Emit, grads: Any, steps: Tensor, *inputs: Tensor, result: Any, **options: Any
) -> Any:
    def wide(each: Tensor) -> Tensor:
        dtype = dtypes.working_dtype(each.dtype)
        return each if each.dtype == dtype else op("cast", each, dtype=dtype)

    def merged(each: Tensor) -> Tensor:
        """Merges the axes of time and of the batch."""
        rows = size_along(op, each, 0) * size_along(op, each, 1)
        return op("reshape", each, op("stack", rows, size_along(op, each, 2)))

    x, first_c, first_h, w, w_ci, w_cf, w_co, _ = map(wide, inputs)
    count, width = op("reshape", steps, np.zeros(0, np.int64)), size_along(op, x, 2)
    outputs = [wide(each)[:count] for each in result]
    old_c = op("concat", first_c[None], outputs[1], axis=0)[:-1]
    old_h = op("concat", first_h[None], outputs[6], axis=0)[:-1]
    given = {at: wide(each)[:count] for at, each in enumerate(grads) if each is not None}

    def step(op: Emit, by_c: Tensor, by_h: Tensor, old_c: Tensor, *rows: Tensor, **w: Any) -> Any:
        own = dict(zip(given, rows[6:], strict=True))
        totals = [own.get(at, 0.0) for at in range(len(_LSTM_OUTPUTS))]
        totals[1], totals[6] = totals[1] + by_c, totals[6] + by_h
        w_h, *peepholes = w.values()
        grad_z, by_c = _lstm_step_gradients(op, totals, rows, old_c, peepholes, options)
        return by_c, op("matmul", grad_z, w_h, transpose_b=True), grad_z

    zeros, rows = op("zeros_as", first_c), [old_c, *outputs[:6], *given.values()]
    weights = {"w_h": w[width:], "w_ci": w_ci, "w_cf": w_cf, "w_co": w_co}
    by_state, (grad_z,) = scan(op, step, [zeros, zeros], rows, reverse=True, **weights)
    by_steps = op("matmul", grad_z, w[:width], transpose_b=True)
    by_x = op("concat", by_steps, op("zeros_as", x[count:]), axis=0)
    grad_z, x, old_h, old_c, c = map(merged, (grad_z, x[:count], old_h, old_c, outputs[1]))
    found = by_x, *by_state, *_lstm_weight_gradients(op, grad_z, x, old_h, old_c, c, options)
    return None, *(each if each is None else cast_like(op, each, inputs[0]) for each in found)
