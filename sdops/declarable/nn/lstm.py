"""LSTM cells and layers with separate weights for the input and the state.

In shapes, T is time, B the batch, I the input width, U the cell's width and P that of a projection.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

from sdops.core import shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Size
from sdops.declarable._gradients import Emit, Tensor, grads_or_zeros
from sdops.declarable.nn._recurrence import (
    Activation,
    Lengths,
    active_steps,
    lstm_step,
    projected,
    require_shape,
    run_cell,
    times,
)
from sdops.registry.annotations import FloatTensor
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite
from sdops.registry.scan import scan

# The members of each are in the order of libnd4j's codes.
_Layout: TypeAlias = Literal["TBI", "BTI", "BIT"]
_Direction: TypeAlias = Literal["forward", "backward", "sum", "concat", "stack"]
_Activation: TypeAlias = Literal[
    "tanh", "relu", "sigmoid", "affine", "lrelu", "thresholded_relu", "scaled_tanh", "hardsigmoid",
    "elu", "softsign", "softplus",
]  # fmt: skip
# The activations that have parameters: how many, and a function of `op`, x and the parameters.
_PARAMETRIC: dict[str, tuple[int, Callable[..., Tensor]]] = {
    "affine": (2, lambda op, x, alpha, beta: x * alpha + beta),
    "lrelu": (1, lambda op, x, alpha: op("lrelu", x, alpha=alpha)),
    "thresholded_relu": (1, lambda op, x, alpha: op("select", x > alpha, x, 0)),
    "scaled_tanh": (2, lambda op, x, alpha, beta: op("tanh", x * beta) * alpha),
    "elu": (1, lambda op, x, alpha: op("elu", x, alpha=alpha)),
}
_ROLES = ("gate", "candidate", "output")
_PROJECTED: dict[str, Any] = {
    "outputs": ("h", "c"),
    "i_args": ["peephole", "projection"],
    "t_args": ["cell_clip", "projection_clip", "forget_bias"],
}


def _projected_weights(
    batch: Size, width: Size, inputs: Sequence[Tensor], peephole: bool, projection: bool
) -> dict[str, Tensor]:
    """Checks the inputs of `lstmCell` after x, and returns the weights that a step reads."""
    h, c, w_x, w_h, w_peephole, w_projection, b = inputs
    units = shapes.with_rank("c", c.spec, 2)[1]
    outputs = shapes.with_rank("h", h.spec, 2)[1] if projection else units
    used = {"w_peephole": w_peephole} if peephole else {}
    used |= {"w_projection": w_projection} if projection else {}
    require_shape("h", h, batch, outputs)
    require_shape("c", c, batch, units)
    require_shape("w_x", w_x, width, times(4, units))
    require_shape("w_h", w_h, outputs, times(4, units))
    require_shape("w_peephole", used.get("w_peephole"), times(3, units))
    require_shape("w_projection", used.get("w_projection"), units, outputs)
    require_shape("b", b, times(4, units))
    return {"w_h": w_h, **used}


@composite("lstmCell", **_PROJECTED)
def projected_cell(
    op: Emit,
    x: FloatTensor,
    h: FloatTensor,
    c: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    w_peephole: FloatTensor,
    w_projection: FloatTensor,
    b: FloatTensor,
    *,
    peephole: bool = False,
    projection: bool = False,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    forget_bias: float = 0.0,
) -> Any:
    """One step of an LSTM whose output may be projected, from x [B, I], h [B, P] and c [B, U].

    `x @ w_x + h @ w_h + b` is cut into the blocks of columns zi, zf, zc and zo, and `w_peephole`
    into wi, wf and wo, which count only with `peephole`. A clip counts only if it is positive.

        c = sigmoid(zf + forget_bias + wf * c) * c + sigmoid(zi + wi * c) * tanh(zc)
        c = clip(c, -cell_clip, cell_clip);  h = sigmoid(zo + wo * c) * tanh(c)

    With `projection`, h is then multiplied by `w_projection` [U, P] and clipped to
    `projection_clip`. Without it, P is U.
    """
    inputs = h, c, w_x, w_h, w_peephole, w_projection, b
    batch, width = shapes.with_rank("x", x.spec, 2)
    weights = _projected_weights(batch, width, inputs, peephole, projection)
    options: Any = {"cell_clip": cell_clip, "projection_clip": projection_clip}
    return lstm_step(op, h, c, x @ w_x + b, forget_bias=forget_bias, **weights, **options)


@composite("lstm", **_PROJECTED)
def projected_layer(
    op: Emit,
    x: FloatTensor,
    h: FloatTensor,
    c: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    w_peephole: FloatTensor,
    w_projection: FloatTensor,
    b: FloatTensor,
    *,
    peephole: bool = False,
    projection: bool = False,
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    forget_bias: float = 0.0,
) -> Any:
    """`lstmCell` over x [T, B, I], from h and c. It gives every h [T, B, P] and c [T, B, U]."""
    inputs = h, c, w_x, w_h, w_peephole, w_projection, b
    _, batch, width = shapes.with_rank("x", x.spec, 3)
    weights = _projected_weights(batch, width, inputs, peephole, projection)
    options: Any = {"cell_clip": cell_clip, "projection_clip": projection_clip}

    def step(op: Emit, h: Tensor, c: Tensor, from_x: Tensor, **weights: Tensor) -> list[Tensor]:
        # The state is given twice: to go on with, and to be stacked.
        return 2 * lstm_step(op, h, c, from_x, forget_bias=forget_bias, **weights, **options)

    return scan(op, step, [h, c], [x @ w_x + b], **weights)[1]


def _parameter_count(activation: str) -> int:
    return _PARAMETRIC[activation][0] if activation in _PARAMETRIC else 0


def _cell(
    names: Sequence[str], parameters: Sequence[tuple[float, ...]], cell_clip: float
) -> Callable[..., list[Tensor]]:
    """Returns `lstm_step` with these activations, of the gates, the candidate and the output."""

    def activation(role: str, name: str, given: tuple[float, ...]) -> Activation:
        if len(given) != (count := _parameter_count(name)):
            raise InvalidValueError(
                f"{role}_parameters must have {count} entries for {name}, got {list(given)}"
            )
        return lambda op, x: _PARAMETRIC[name][1](op, x, *given) if given else op(name, x)

    if not cell_clip >= 0:
        raise InvalidValueError(f"cell_clip must be 0 or more, got {cell_clip}")
    activations = list(map(activation, _ROLES, names, parameters))
    return partial(lstm_step, activations=activations, cell_clip=cell_clip)


def _require_layer_shapes(
    lead: tuple[int, ...], batch: tuple[Size, ...] | None, width: Size, **inputs: Tensor
) -> None:
    """Checks the weights and states of `lstmLayer` or its cell, whose first axes are `lead`."""
    units = shapes.with_rank("w_h", inputs["w_h"].spec, len(lead) + 2)[-2]
    gates = times(4, units)
    wanted = {"w_x": (width, gates), "w_h": (units, gates), "b": (gates,)}
    wanted["w_peephole"] = (times(3, units),)
    for name, x in inputs.items():
        if name in wanted or batch is not None:
            require_shape(name, x, *lead, *wanted.get(name, (*(batch or ()), units)))


@composite("lstmLayerCell", outputs=("h", "c"))
def layer_cell(
    op: Emit,
    x: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    h: FloatTensor,
    c: FloatTensor,
    b: FloatTensor | None = None,
    w_peephole: FloatTensor | None = None,
    *,
    gate_activation: _Activation = "sigmoid",
    candidate_activation: _Activation = "tanh",
    output_activation: _Activation = "tanh",
    gate_parameters: tuple[float, ...] = (),
    candidate_parameters: tuple[float, ...] = (),
    output_parameters: tuple[float, ...] = (),
    cell_clip: float = 0.0,
) -> Any:
    """One step of an LSTM with any activations, from x [B, I] and h and c [B, U]. B is optional.

    `x @ w_x + h @ w_h + b` is cut into the blocks of columns zi, zf, zc and zo, and `w_peephole`
    into wi, wf and wo. c is clipped to `cell_clip`, unless that is 0.

        c = gate(zf + wf * c) * c + gate(zi + wi * c) * candidate(zc)
        h = gate(zo + wo * c) * output(c)

    The parameters of "affine" are (a, b) in `a * x + b`, and those of "scaled_tanh" in
    `a * tanh(b * x)`. "lrelu" and "elu" take their alpha, and "thresholded_relu" its threshold.
    """
    if x.shape is not None and len(x.shape) not in (1, 2):
        raise InvalidValueError(f"x must have rank 1 or 2, got {x.spec}")
    batch, width = (x.shape[:-1], x.shape[-1]) if x.shape else (None, None)
    _require_layer_shapes((), batch, width, w_x=w_x, w_h=w_h, h=h, c=c, b=b, w_peephole=w_peephole)
    cell = _cell(
        (gate_activation, candidate_activation, output_activation),
        (gate_parameters, candidate_parameters, output_parameters),
        cell_clip,
    )
    return cell(op, h, c, projected(op, x, w_x, b, None), w_h=w_h, w_peephole=w_peephole)


@composite("lstmLayer", outputs=("h", "last_h", "last_c"))
def layer(
    op: Emit,
    x: FloatTensor,
    w_x: FloatTensor,
    w_h: FloatTensor,
    b: FloatTensor | None = None,
    lengths: Lengths | None = None,
    h0: FloatTensor | None = None,
    c0: FloatTensor | None = None,
    w_peephole: FloatTensor | None = None,
    *,
    layout: _Layout = "TBI",
    direction: _Direction = "forward",
    pad_start: bool = False,
    gate_activation: _Activation = "sigmoid",
    candidate_activation: _Activation = "tanh",
    output_activation: _Activation = "tanh",
    gate_parameters: tuple[float, ...] = (),
    candidate_parameters: tuple[float, ...] = (),
    output_parameters: tuple[float, ...] = (),
    cell_clip: float = 0.0,
) -> Any:
    """`lstmLayerCell` over sequences. It gives every h, and the last h and c [B, U].

    `layout` orders the axes of x and of h: time, the batch, and the input or state. `h0` and `c0`
    are zeros by default. A sequence has its entry of `lengths` as its steps, which are the first
    ones or, with `pad_start`, the last. h is 0 at the other steps, and so is the last state of an
    empty sequence.

    The directions "sum", "concat" and "stack" run forward and backward. The weights and the first
    and last states then have a first axis of 2. The two h are added, joined along the state's axis,
    or stacked as [T, 2, B, U], which needs the layout "TBI".
    """
    if direction == "stack" and layout != "TBI":
        raise InvalidValueError(f"the direction 'stack' needs the layout 'TBI', got {layout!r}")
    sizes = dict(zip(layout, shapes.with_rank("x", x.spec, 3), strict=True))
    is_single = direction in ("forward", "backward")
    inputs = {"w_x": w_x, "w_h": w_h, "b": b, "h0": h0, "c0": c0, "w_peephole": w_peephole}
    _require_layer_shapes(() if is_single else (2,), (sizes["B"],), sizes["I"], **inputs)
    require_shape("lengths", lengths, sizes["B"])
    cell = _cell(
        (gate_activation, candidate_activation, output_activation),
        (gate_parameters, candidate_parameters, output_parameters),
        cell_clip,
    )
    x = x if layout == "TBI" else op("transpose", x, list(map(layout.index, "TBI")))
    active = active_steps(op, x, lengths)
    if active is not None and pad_start:
        active = op("reverse", active, [0])

    def run(reverse: bool, w_x: Tensor, b: Tensor, h0: Tensor, c0: Tensor, **w: Tensor) -> Any:
        from_x = projected(op, x, w_x, b, active)
        # Summing no steps gives the shape of a step, even if there are none.
        zeros = op("zeros_as", op("split", op("reduce_sum", from_x[:0], 0), 1, count=4)[0])
        state = [zeros if each is None else each for each in (h0, c0)]
        h, last = run_cell(op, cell, state, from_x, active, reverse=reverse, **w)
        if lengths is not None:
            last = [op("select", lengths[:, None] > 0, each, 0) for each in last]
        return h, *last

    if is_single:
        h, *last = run(direction == "backward", **inputs)
    else:
        halves = [{k: v if v is None else v[at] for k, v in inputs.items()} for at in (0, 1)]
        both, *states = zip(run(False, **halves[0]), run(True, **halves[1]), strict=True)
        axis = 1 if direction == "stack" else 2
        h = both[0] + both[1] if direction == "sum" else op(direction, *both, axis=axis)
        last = [op("stack", *each) for each in states]
    return h if layout == "TBI" else op("transpose", h, list(map("TBI".index, layout))), *last


layer_cell_bp = derive_bp(layer_cell, synonyms=["lstmLayerCellBp"])
layer_bp = derive_bp(layer)

_LISTS: dict[str, Any] = {"i_args": ["*codes"], "t_args": ["*numbers"], "b_args": ["*flags"]}


def _require_count(form: str, values: Sequence[Any], count: int) -> None:
    if len(values) < count:
        raise InvalidTypeError(f"{form} must have {count} entries here, got {list(values)}")


def _decoded(what: str, code: int, choices: Sequence[str]) -> str:
    if not 0 <= code < len(choices):
        raise InvalidValueError(f"the {what} must be from 0 to {len(choices) - 1}, got {code}")
    return choices[code]


def _cell_options(codes: Sequence[int], numbers: Sequence[float]) -> dict[str, Any]:
    """Returns the arguments for three activation codes, and the clip and parameters in t_args."""
    names = [_decoded("activation", code, get_args(_Activation)) for code in codes[:3]]
    _require_count("t_args", numbers, 1 + sum(map(_parameter_count, names)))
    rest = iter(numbers)
    options: dict[str, Any] = {"cell_clip": next(rest)}
    for role, name in zip(_ROLES, names, strict=True):
        options[f"{role}_activation"] = name
        options[f"{role}_parameters"] = [next(rest) for _ in range(_parameter_count(name))]
    return options


def _layer_options(codes: Sequence[int], numbers: Sequence[float]) -> dict[str, Any]:
    """Returns the arguments for the format, direction and activation codes, and for t_args."""
    _require_count("i_args", codes, 5)
    direction = _decoded("direction", codes[1], get_args(_Direction))
    layouts = (*get_args(_Layout), *["TBI"] * (direction == "stack"))
    return {
        "layout": _decoded("data format", codes[0], layouts),
        "direction": direction,
        "pad_start": direction == "backward" or None,
        **_cell_options(codes[2:], numbers),
    }


def _flagged(inputs: Sequence[Tensor], flags: Sequence[bool]) -> list[Tensor | None]:
    """Returns the next of the inputs for each flag that is set, and None for the others."""
    if len(inputs) < sum(flags):
        raise InvalidTypeError(
            f"b_args call for {sum(flags)} inputs after the weights, got {len(inputs)}"
        )
    rest = iter(inputs)
    return [next(rest) if flag else None for flag in flags]


@numbered_form(layer_cell, **_LISTS)
def _cell_by_number(
    op: Emit,
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    *rest: Tensor,
    codes: Any,
    numbers: Any,
    flags: Any,
) -> Any:
    """The inputs after the weights are b, h, c and the peepholes, and b_args say whether the first
    and the last are there. i_args are the activations, and t_args the clip and their parameters.
    """
    _require_count("i_args", codes, 3)
    _require_count("b_args", flags, 2)
    b, h, c, w_peephole = _flagged(rest, [flags[0], True, True, flags[1]])
    return op("lstmLayerCell", x, w_x, w_h, h, c, b, w_peephole, **_cell_options(codes, numbers))


@numbered_form(layer_cell_bp, **_LISTS)
def _cell_bp_by_number(
    op: Emit,
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    *rest: Tensor,
    codes: Any,
    numbers: Any,
    flags: Any,
) -> Any:
    """It takes the numbered call of `lstmLayerCell` and then the gradient of h. The outputs are in
    the order of those inputs.
    """
    _require_count("i_args", codes, 3)
    _require_count("b_args", flags, 2)
    b, h, c, w_peephole, grad = _flagged(rest, [flags[0], True, True, flags[1], True])
    inputs = x, w_x, w_h, h, c, grad, op("zeros_as", c), b, w_peephole
    found = list(op("lstmLayerCell_bp", *inputs, **_cell_options(codes, numbers)))
    if b is not None:
        found.insert(3, found.pop(5))
    return found


def _returned(flags: Sequence[bool]) -> list[int]:
    """Returns the positions of the outputs of `lstmLayer` that b_args ask for."""
    _require_count("b_args", flags, 8)
    if not any(flags[5:8]):
        raise InvalidValueError("b_args must ask for at least one of h, the last h and the last c")
    return [at for at in range(3) if flags[5 + at]]


@numbered_form(layer, **_LISTS)
def _layer_by_number(
    op: Emit,
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    *rest: Tensor,
    codes: Any,
    numbers: Any,
    flags: Any,
) -> Any:
    """i_args are the data format, the direction and the activations, and t_args the clip and the
    activations' parameters. b_args say which of the five optional inputs are there, and then which
    of the three outputs to give. The backward direction alone takes the last steps of `lengths`.
    """
    wanted = _returned(flags)
    optional = _flagged(rest, flags[:5])
    outputs = op("lstmLayer", x, w_x, w_h, *optional, **_layer_options(codes, numbers))
    return [outputs[at] for at in wanted]


@numbered_form(layer_bp, **_LISTS)
def _layer_bp_by_number(
    op: Emit,
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    *rest: Tensor,
    codes: Any,
    numbers: Any,
    flags: Any,
) -> Any:
    """It takes the numbered call of `lstmLayer`, and then the gradients of the outputs that b_args
    name. It gives an output for each forward input, with zeros for `lengths`.
    """
    _returned(flags)
    *optional, of_h, of_last_h, of_last_c = _flagged(rest, flags[:8])
    grads, options = [of_h, of_last_h, of_last_c], _layer_options(codes, numbers)
    if not all(flags[5:8]):
        grads = grads_or_zeros(op, grads, op("lstmLayer", x, w_x, w_h, *optional, **options))
    found = list(op("lstmLayer_bp", x, w_x, w_h, *grads, *optional, **options))
    if (lengths := optional[1]) is not None:
        found.insert(3 + flags[0], op("zeros_as", lengths))
    return found
