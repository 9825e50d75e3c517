"""Mappings for RNN, GRU and LSTM.

In shapes, T is the number of time steps, B the batch size, and U the hidden size.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import loop, stacked
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    require,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.mappings import activations
from sdops.importers.onnx.mappings.qlinear import dynamic_matmul
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

_LAYER_ATTRIBUTES = (
    "activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
    "layout",
)  # fmt: skip
_Activation = Callable[[Value], Value]


# Each activation's function, and what it takes from `activation_alpha` and `activation_beta`.
_PARAMETRIC_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[str, ...]]] = {
    "affine": (activations.affine, ("alpha", "beta")),
    "elu": (activations.elu, ("alpha",)),
    "hardsigmoid": (activations.hard_sigmoid, ("alpha", "beta")),
    "leakyrelu": (activations.leaky_relu, ("alpha",)),
    "scaledtanh": (activations.scaled_tanh, ("alpha", "beta")),
    "thresholdedrelu": (activations.thresholded_relu, ("alpha",)),
}
_PLAIN_ACTIVATIONS = ("relu", "sigmoid", "softplus", "softsign", "tanh")


def _activation(node: SourceNode, name: str, parameters: dict[str, Iterator[float]]) -> _Activation:
    """Returns the activation function called `name`.

    It consumes the next alpha and beta from `parameters` if it has such parameters, and uses its
    defaults once they run out.
    """
    if name in _PLAIN_ACTIVATIONS:
        return partial(node.emit, name)
    function, keys = look_up_option("activation", name, _PARAMETRIC_ACTIVATIONS)
    taken = {key: next(parameters[key], None) for key in keys}
    return partial(function, node, **{key: x for key, x in taken.items() if x is not None})


class _Direction(NamedTuple):
    """The input, weights and activations of one direction of a recurrent layer.

    `x` is [T, B, inputs]. For a backward direction it is already reversed, so a cell always steps
    forward through it.
    """

    # The position of this direction on the direction axis of the node's inputs.
    number: int
    x: Value
    # `weights` is [inputs, gates * U], and `recurrence` is [U, gates * U].
    weights: Value
    recurrence: Value
    input_bias: Value
    state_bias: Value
    initial: list[Value]
    activations: list[_Activation]
    # Applies the node's `clip` attribute to the input of an activation.
    clipped: _Activation
    # True if the activations are the op's defaults and there is no `clip`.
    is_standard: bool

    def run(
        self, bias: Value, cell: Callable[..., list[Value]], product: Value | None = None
    ) -> list[Value]:
        """Loops `cell` over time, and returns each state tensor at every step, as [T, B, U].

        `cell` takes one step of `x @ weights + bias` and the state tensors, and returns the new
        state tensors. A `product` takes the place of `x @ weights`.
        """
        emit = self.x.emit
        projected = (product or emit("matmul", self.x, self.weights)) + bias

        def step(time: Value, state: list[Value]) -> list[Value]:
            # The state is listed twice: once to carry forward, and once to collect.
            return cell(take(projected, 0, time), *state) * 2

        return list(map(stacked, loop(emit, size_of(self.x, 0), self.initial, step)[1]))


def _layer(
    node: SourceNode,
    run_direction: Callable[[_Direction], list[Value]],
    default_activations: tuple[str, ...],
    given: Sequence[Value | None],
    initial: Sequence[Value | None],
    *,
    direction: str,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    activations: tuple[str, ...] = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Value]:
    """Returns the outputs of an RNN, GRU or LSTM: Y, and then the final value of each state.

    This handles what the three ops share: directions, layout, activations and sequence lengths.
    `run_direction` computes the states of one direction at every step. `default_activations` are
    those of one direction. `given` is the inputs X, W, R, B and sequence_lens, and `initial` is the
    initial states.
    """
    emit, (x, weights, recurrence, bias, lengths) = node.emit, given
    assert x and weights and recurrence
    dtype, units = x.dtype, size_of(recurrence, 2)
    if hidden_size is not None and units.known not in (None, hidden_size):
        raise GraphError(f"hidden_size is {hidden_size}, but the weights are for {units.known}")
    directions = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backward = look_up_option("direction", direction, directions)
    names = tuple(map(str.lower, activations)) or default_activations * len(backward)
    if len(names) < len(default_activations) * len(backward):
        raise GraphError(
            f"it needs {len(default_activations) * len(backward)} activations, got {len(names)}"
        )
    parameters = {"alpha": iter(activation_alpha), "beta": iter(activation_beta)}
    functions = [_activation(node, name, parameters) for name in names]

    def time_first(each: Value) -> Value:
        return emit("transpose", each, [1, 0, 2]) if layout else each

    x = widen(time_first(x)).with_rank(3)
    zero = emit.constant(0, x.dtype)
    zeros = emit("fill", int_vector(emit, size_of(x, 1), units), zero)
    if lengths is not None:
        lengths = cast(lengths, dtypes.INT64)
        fits = emit("reduce_all", (lengths >= 0) & (lengths <= size_of(x, 0)))
        message = "sequence_lens must be from 0 to {}, got {}"
        lengths = require(fits, lengths, message, size_of(x, 0), lengths)

    def reverse_time(each: Value) -> Value:
        if lengths is None:
            return emit("reverse", each, [0])
        return emit("reverse_sequence", each, lengths, axis=0, batch_axis=1)

    results = []
    for number, is_reversed in enumerate(backward):
        own = slice(number * len(default_activations), (number + 1) * len(default_activations))
        matrices = [emit("transpose", widen(take(w, 0, number))) for w in (weights, recurrence)]
        no_bias = emit("fill", shape_of(weights, 1, 2), zero)
        biases = (
            emit.with_outputs(2, "split", widen(take(bias, 0, number)), count=2) if bias else None
        )
        states = run_direction(
            _Direction(
                number,
                reverse_time(x) if is_reversed else x,
                matrices[0],
                matrices[1],
                biases[0] if biases else no_bias,
                biases[1] if biases else no_bias,
                [widen(take(time_first(each), 0, number)) if each else zeros for each in initial],
                functions[own],
                lambda z: z if clip is None else emit("clipbyvalue", z, -clip, clip),
                is_standard=names[own] == default_activations and clip is None,
            )
        )
        outputs = _zero_past_end(states[0], lengths)
        last = [_final_state(each, lengths) for each in states]
        results.append([reverse_time(outputs) if is_reversed else outputs, *last])
    axes = [2 if layout else 1, *[int(bool(layout))] * len(initial)]
    parts = [list(each) for each in zip(*results, strict=True)]
    parts[0] = list(map(time_first, parts[0]))
    return [cast(emit("stack", *x, axis=axis), dtype) for x, axis in zip(parts, axes, strict=True)]


def _zero_past_end(states: Value, lengths: Value | None) -> Value:
    """Returns `states` [T, B, U] with zeros past the end of each sequence."""
    if lengths is None:
        return states
    is_live = expand_dims(arange(size_of(states, 0)), 1) < lengths
    return states.emit("select", expand_dims(is_live, 2), states, 0)


def _final_state(states: Value, lengths: Value | None) -> Value:
    """Returns the state at the last step of each sequence, or zeros for an empty sequence."""
    if lengths is None:
        return take(states, 0, -1)
    places = states.emit("stack", lengths - 1, arange(size_of(lengths, 0)), axis=1)
    return states.emit("gather_nd", states, places, ignore_bad_indices=True)


@maps("RNN", shared=_LAYER_ATTRIBUTES)
def _rnn(
    node: SourceNode,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    **shared: Any,
) -> list[Value]:
    def run_direction(layer: _Direction) -> list[Value]:
        def cell(projected: Value, h: Value) -> list[Value]:
            z = projected + node.emit("matmul", h, layer.recurrence)
            return [layer.activations[0](layer.clipped(z))]

        return layer.run(layer.input_bias + layer.state_bias, cell)

    return _layer(
        node, run_direction, ("tanh",), (x, weights, recurrence, bias, lengths), [h], **shared
    )


@maps("GRU", shared=_LAYER_ATTRIBUTES)
def _gru(
    node: SourceNode,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    linear_before_reset: int,
    **shared: Any,
) -> list[Value]:
    emit = node.emit

    def run_direction(layer: _Direction) -> list[Value]:
        gate, activation = layer.activations
        gates_end = size_of(recurrence, 2) * 2
        gates, candidate = (
            slice_axis(layer.recurrence, 1, 0, gates_end),
            slice_axis(layer.recurrence, 1, gates_end),
        )

        def cell(projected: Value, h: Value) -> list[Value]:
            if linear_before_reset:
                recurrent = emit("matmul", h, layer.recurrence) + layer.state_bias
            z = (
                slice_axis(recurrent, 1, 0, gates_end)
                if linear_before_reset
                else emit("matmul", h, gates)
            )
            gate_values = gate(layer.clipped(slice_axis(projected, 1, 0, gates_end) + z))
            update, reset = emit.with_outputs(2, "split", gate_values, 1, count=2)
            if linear_before_reset:
                past = reset * slice_axis(recurrent, 1, gates_end)
            else:
                past = emit("matmul", reset * h, candidate)
            new = activation(layer.clipped(slice_axis(projected, 1, gates_end) + past))
            return [new + update * (h - new)]

        total_bias = (
            layer.input_bias if linear_before_reset else layer.input_bias + layer.state_bias
        )
        return layer.run(total_bias, cell)

    given = x, weights, recurrence, bias, lengths
    return _layer(node, run_direction, ("sigmoid", "tanh"), given, [h], **shared)


@maps("LSTM", shared=_LAYER_ATTRIBUTES)
def _lstm(
    node: SourceNode,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    peepholes: Value | None = None,
    *,
    input_forget: int,
    **shared: Any,
) -> list[Value]:
    given = x, weights, recurrence, bias, lengths
    return _lstm_layer(node, given, [h, c], peepholes, None, input_forget, shared)


def _lstm_layer(
    node: SourceNode,
    given: Sequence[Any],
    initial: Sequence[Value | None],
    peepholes: Value | None,
    multiply: Callable[[Value, int, int], Value] | None,
    input_forget: int,
    shared: dict[str, Any],
) -> list[Value]:
    """Returns the outputs of an LSTM. `given` and `initial` are as for `_layer`.

    If there is a `multiply`, it does the products. It takes the left operand, 0 for the weights or
    1 for the recurrence, and the number of the direction.
    """
    emit, recurrence = node.emit, given[2]

    def run_direction(layer: _Direction) -> list[Value]:
        gate, input_activation, cell_activation = layer.activations
        total_bias = layer.input_bias + layer.state_bias
        if peepholes is None:
            p_i = p_o = p_f = emit(
                "fill", shape_of(recurrence, 2), emit.constant(0, total_bias.dtype)
            )
        else:
            p_i, p_o, p_f = emit.with_outputs(
                3, "split", widen(take(peepholes, 0, layer.number)), count=3
            )
        if layer.is_standard and not (input_forget or multiply):
            joined = emit("concat", layer.weights, layer.recurrence, axis=0)
            inputs = (
                size_of(layer.x, 0),
                layer.x,
                *layer.initial[::-1],
                joined,
                p_i,
                p_f,
                p_o,
                total_bias,
            )
            outputs = emit.with_outputs(
                7, "lstmBlock", *inputs, peephole=peepholes is not None, gate_order="iofc"
            )
            # Outputs 6 and 1 are the hidden state and the cell state at every step.
            return [outputs[6], outputs[1]]

        def cell(projected: Value, h: Value, c: Value) -> list[Value]:
            z = projected + (
                multiply(h, 1, layer.number) if multiply else emit("matmul", h, layer.recurrence)
            )
            z_i, z_o, z_f, z_c = emit.with_outputs(4, "split", z, 1, count=4)
            i = gate(layer.clipped(z_i + p_i * c))
            f = 1 - i if input_forget else gate(layer.clipped(z_f + p_f * c))
            c = f * c + i * input_activation(layer.clipped(z_c))
            return [gate(layer.clipped(z_o + p_o * c)) * cell_activation(c), c]

        return layer.run(total_bias, cell, multiply(layer.x, 0, layer.number) if multiply else None)

    return _layer(node, run_direction, ("sigmoid", "tanh", "tanh"), given, initial, **shared)


@maps("com.microsoft.DynamicQuantizeLSTM")
def _quantized_lstm(
    node: SourceNode,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None,
    lengths: Value | None,
    h: Value | None,
    c: Value | None,
    peepholes: Value | None,
    weights_scale: Value,
    weights_zero: Value,
    recurrence_scale: Value,
    recurrence_zero: Value,
    *,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    activations: tuple[str, ...] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
) -> list[Value]:
    matrices = (
        (weights, weights_scale, weights_zero),
        (recurrence, recurrence_scale, recurrence_zero),
    )

    def multiply(left: Value, which: int, number: int) -> Value:
        matrix, scale, zero = (take(each, 0, number) for each in matrices[which])
        return dynamic_matmul(node, left, matrix, scale, zero)

    # The weights are stored transposed. Only their shapes are read in this form.
    as_in_lstm = (node.emit("transpose", each, [0, 2, 1]) for each in (weights, recurrence))
    shared = {
        "activation_alpha": activation_alpha,
        "activation_beta": activation_beta,
        "activations": activations,
        "clip": clip,
        "direction": direction,
        "hidden_size": hidden_size,
    }
    given = x, *as_in_lstm, bias, lengths
    return _lstm_layer(node, given, [h, c], peepholes, multiply, input_forget, shared)
