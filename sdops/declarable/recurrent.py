"""Recurrent cells and layers. B is the batch, I the width of the input and U that of the state."""

from typing import Any, Literal, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, compatible, format_shape
from sdops.declarable._elementwise import widen
from sdops.declarable._operands import single_value
from sdops.declarable.activation import logistic
from sdops.registry.annotations import Float, IntValue
from sdops.registry.catalog import declare

# The input gate, the candidate, the forget gate and the output gate, as the weights hold them.
_GateOrder: TypeAlias = Literal["icfo", "ifco", "iofc"]
_LSTM_OUTPUTS = ("i", "c", "f", "o", "candidate", "squashed", "h")


def _require_shape(name: str, spec: Spec, *shape: Size) -> None:
    if not compatible(spec.shape, shape):
        raise InvalidValueError(
            f"{name} must have shape {format_shape(shape)}, got {format_shape(spec.shape)}"
        )


def _state_sizes(batch: Size, **states: Spec) -> tuple[Size, Size]:
    units = None
    for name, state in states.items():
        _require_shape(name, state, batch, units)
        batch, units = shapes.merge(name, state.shape, (batch, units)) or ()
    return batch, units


def _require_layer(
    width: Size, units: Size, gates: int, names: tuple[str, str], weights: Spec, bias: Spec
) -> None:
    rows = None if width is None or units is None else width + units
    _require_shape(names[0], weights, rows, units and gates * units)
    _require_shape(names[1], bias, units and gates * units)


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
    _require_layer(width, units, 2, ("w_ru", "b_ru"), w_ru, b_ru)
    _require_layer(width, units, 1, ("w_c", "b_c"), w_c, b_c)
    return (Spec((batch, units), x.dtype),) * 4


@gru_cell.body
def _gru_cell(*inputs: Array, xp: Any) -> list[Any]:
    x, h, w_ru, w_c, b_ru, b_c = map(widen, inputs)
    gates = logistic(xp.concatenate([x, h], 1) @ w_ru + b_ru, xp)
    r, u = gates[:, : len(b_c)], gates[:, len(b_c) :]
    c = xp.tanh(xp.concatenate([x, r * h], 1) @ w_c + b_c)
    return [each.astype(inputs[0].dtype, copy=False) for each in (r, u, c, u * h + (1 - u) * c)]


def _lstm_state(
    batch: Size, width: Size, c: Spec, h: Spec, w: Spec, peepholes: tuple[Spec, ...], b: Spec
) -> tuple[Size, Size]:
    batch, units = _state_sizes(batch, c=c, h=h)
    _require_layer(width, units, 4, ("w", "b"), w, b)
    for name, weights in zip(("w_ci", "w_cf", "w_co"), peepholes, strict=False):
        _require_shape(name, weights, units)
    return batch, units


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
    state = _lstm_state(batch, width, c, h, w, (w_ci, w_cf, w_co) if peephole else (), b)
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
    """The outputs of a cell whose gates get `z` from the input and the last output."""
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
    """`lstmBlockCell` over the first `steps` times of x [T, B, I], from the state c and h.

    Each output is [T, B, U], and 0 at later times.
    """
    times, batch, width = shapes.with_rank("x", x, 3)
    count = single_value("steps", steps)
    if count is not None and (count < 0 or (times is not None and count > times)):
        raise InvalidValueError(f"steps must be from 0 to x's first size, {times}, got {count}")
    state = _lstm_state(batch, width, c, h, w, (w_ci, w_cf, w_co) if peephole else (), b)
    return (Spec((times, *state), x.dtype),) * len(_LSTM_OUTPUTS)


@lstm_layer.body
def _lstm_layer(steps: Array, *inputs: Array, xp: Any, **options: Any) -> list[Any]:
    x, c, h, w, *peepholes, b = map(widen, inputs)
    count, (times, batch, width) = steps.item(), x.shape
    # The input's share of every step is one large product.
    driven = (x[:count].reshape(count * batch, width) @ w[:width] + b).reshape(count, batch, len(b))
    outputs = [xp.zeros((times, *c.shape), inputs[0].dtype) for _ in _LSTM_OUTPUTS]
    for time in range(count):
        step = _lstm_step(driven[time] + h @ w[width:], c, peepholes, xp, **options)
        _, c, *_, h = step
        for output, value in zip(outputs, step, strict=True):
            output[time] = value
    return outputs
