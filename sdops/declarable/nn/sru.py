"""The simple recurrent unit (SRU), whose gates depend on the input alone.

In shapes, T is time, B the batch and K the width of both the input and the state.
"""

from collections.abc import Sequence
from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable.nn._recurrence import require_shape, times
from sdops.registry.annotations import FloatTensor
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite
from sdops.registry.scan import gradients, scan

_GRADIENTS = ("x_grad", "w_grad", "b_grad", "c0_grad")


def _gates(op: Emit, blocks: Sequence[Tensor], b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the candidate and the forget and reset gates, from the blocks of `x @ w`."""
    b_f, b_r = op("split", b, count=2)
    return blocks[0], op("sigmoid", blocks[1] + b_f), op("sigmoid", blocks[2] + b_r)


def _cell_states(
    op: Emit,
    c0: Tensor,
    z: Tensor,
    f: Tensor,
    known: Tensor | None = None,
    *,
    reverse: bool = False,
) -> Tensor:
    """Returns every c [T, B, K]. With `known`, they have those values and their own gradient."""

    def step(op: Emit, c: Tensor, z: Tensor, f: Tensor, known: Tensor = None) -> Any:
        c = z + f * (c - z)
        c = c if known is None else c - op("stop_gradient", c) + known
        return c, c

    rows = [z, f] if known is None else [z, f, known]
    return scan(op, step, [c0], rows, reverse=reverse)[1][0]


@composite("sruCell", outputs=("h", "c"))
def sru_cell(op: Emit, x: FloatTensor, c: FloatTensor, w: FloatTensor, b: FloatTensor) -> Any:
    """One step of a simple recurrent unit, from x and the state c, both [B, K].

    `x @ w` is cut into the blocks of columns z, zf and zr, and b into bf and br.

        f = sigmoid(zf + bf);  r = sigmoid(zr + br)
        c = f * c + (1 - f) * z;  h = r * tanh(c) + (1 - r) * x
    """
    batch, width = shapes.with_rank("x", x.spec, 2)
    require_shape("c", c, batch, width)
    require_shape("w", w, width, times(3, width))
    require_shape("b", b, times(2, width))
    z, f, r = _gates(op, op("split", x @ w, 1, count=3), b)
    c = z + f * (c - z)
    return x + r * (op("tanh", c) - x), c


def _require_shapes(batch: Any, width: Any, b: Tensor, c0: Tensor, mask: Tensor) -> None:
    require_shape("b", b, times(2, width))
    require_shape("c0", c0, batch, width)
    require_shape("mask", mask, batch, width)


def _require_sru_shapes(x: Tensor, w: Tensor, *others: Tensor) -> None:
    batch, width, _ = shapes.with_rank("x", x.spec, 3)
    require_shape("w", w, times(3, width), width)
    _require_shapes(batch, width, *others)


def _require_bi_shapes(x: Tensor, w: Tensor, *others: Tensor) -> None:
    _, batch, width = shapes.with_rank("x", x.spec, 3)
    if width is not None and width % 2:
        raise InvalidValueError(f"the last size of x must be even, got {width}")
    require_shape("w", w, width, times(3, width))
    _require_shapes(batch, width, *others)


def _sru(
    op: Emit, *, x: Tensor, w: Tensor, b: Tensor, c0: Tensor, mask: Tensor, c: Tensor = None
) -> Any:
    """Computes `sru`. `w` may have a batch axis, and `c` gives the states' values."""

    def time_first(each: Tensor) -> Tensor:
        return None if each is None else op("transpose", each, [2, 0, 1])

    x = x if mask is None else x * mask[:, :, None]
    z, f, r = _gates(op, op("split", time_first(w @ x), 2, count=3), b)
    x, c = time_first(x), _cell_states(op, c0, z, f, time_first(c))
    return [op("transpose", each, [1, 2, 0]) for each in (x + r * (op("tanh", c) - x), c)]


def _sru_bi(
    op: Emit, *, x: Tensor, w: Tensor, b: Tensor, c0: Tensor, mask: Tensor, c: Tensor = None
) -> Any:
    """Computes `sru_bi`. `w` may have a time axis, and `c` gives the states' values."""
    x = x if mask is None else x * mask
    from_x = x @ w
    z, f, r = _gates(op, [from_x[..., at::3] for at in range(3)], b)
    halves = [op("split", each, -1, count=2) for each in (c0, z, f, c) if each is not None]
    forward, backward = zip(*halves, strict=True)
    c = op("concat", _cell_states(op, *forward), _cell_states(op, *backward, reverse=True), axis=2)
    squashed = op("tanh", c) if mask is None else op("tanh", c) * mask
    return x + r * (squashed - x), c


@composite(outputs=("h", "c"))
def sru(
    op: Emit,
    x: FloatTensor,
    w: FloatTensor,
    b: FloatTensor,
    c0: FloatTensor,
    mask: FloatTensor | None = None,
) -> Any:
    """`sruCell` over x [B, K, T], from the state `c0`. It gives every h and c, in the shape of x.

    `w` is [3K, K], the transpose of the cell's. Each step of x is multiplied by `mask` [B, K].
    """
    _require_sru_shapes(x, w, b, c0, mask)
    return _sru(op, x=x, w=w, b=b, c0=c0, mask=mask)


@composite(outputs=("h", "c"))
def sru_bi(
    op: Emit,
    x: FloatTensor,
    w: FloatTensor,
    b: FloatTensor,
    c0: FloatTensor,
    mask: FloatTensor | None = None,
) -> Any:
    """`sruCell` over x [T, B, K], forward for the first half of K and backward for the second.

    It gives every h and c, in the shape of x. Columns 3k, 3k + 1 and 3k + 2 of `w` [K, 3K] give z,
    zf and zr of unit k. Each step of x, and of tanh(c), is multiplied by `mask` [B, K].
    """
    _require_bi_shapes(x, w, b, c0, mask)
    return _sru_bi(op, x=x, w=w, b=b, c0=c0, mask=mask)


def _backward(
    op: Emit, forward: Any, grads: tuple[Tensor, Tensor], unsummed: bool, **inputs: Tensor
) -> list[Tensor]:
    """Returns the gradients of x, w, b and c0. With `unsummed`, w gets x's first axis."""
    x, w = inputs["x"], inputs["w"]
    for name, each in {"grad_h": grads[0], "grad_c": grads[1], "c": inputs["c"]}.items():
        require_shape(name, each, *shapes.with_rank("x", x.spec, 3))
    if unsummed:
        inputs["w"] = op("tile", w[None], op("stack", size_along(op, x, 0), 1, 1))
    found = gradients(op, forward, grads, **inputs)
    return [found[name] for name in ("x", "w", "b", "c0")]


@composite(outputs=_GRADIENTS)
def sru_bp(
    op: Emit,
    x: FloatTensor,
    w: FloatTensor,
    b: FloatTensor,
    c0: FloatTensor,
    grad_h: FloatTensor,
    grad_c: FloatTensor,
    mask: FloatTensor | None = None,
    *,
    c: FloatTensor | None = None,
    per_sequence: bool = False,
) -> Any:
    """The gradients of `sru`, given those of its outputs.

    `c`, if given, is used as the forward op's states. With `per_sequence`, the gradient of `w` is
    not summed over the batch, and is [B, 3K, K].
    """
    _require_sru_shapes(x, w, b, c0, mask)
    return _backward(op, _sru, (grad_h, grad_c), per_sequence, x=x, w=w, b=b, c0=c0, mask=mask, c=c)


@composite(outputs=_GRADIENTS)
def sru_bi_bp(
    op: Emit,
    x: FloatTensor,
    w: FloatTensor,
    b: FloatTensor,
    c0: FloatTensor,
    grad_h: FloatTensor,
    grad_c: FloatTensor,
    mask: FloatTensor | None = None,
    *,
    c: FloatTensor | None = None,
    per_step: bool = False,
) -> Any:
    """The gradients of `sru_bi`, given those of its outputs.

    `c`, if given, is used as the forward op's states. With `per_step`, the gradient of `w` is not
    summed over time, and is [T, K, 3K].
    """
    _require_bi_shapes(x, w, b, c0, mask)
    return _backward(op, _sru_bi, (grad_h, grad_c), per_step, x=x, w=w, b=b, c0=c0, mask=mask, c=c)


def _is_step(op: Emit, x: Tensor, axis: int, index: int) -> Tensor:
    """Returns a mask along the time axis of `x` that is true at step 0 or, for -1, at the last."""
    count = size_along(op, x, axis)
    return op("range", 0, count) == (count + index if index < 0 else index)


@numbered_form(sru_bp)
def _sru_bp_by_number(
    op: Emit,
    x: Tensor,
    w: Tensor,
    b: Tensor,
    c0: Tensor,
    c: Tensor,
    grad_last_c: Tensor,
    grad_h: Tensor,
    mask: Tensor = None,
) -> Any:
    """It takes the states, and the gradient of the last one only. The gradient of `w` is for each
    sequence, and that of `b` is a row.
    """
    grad_c = op("select", _is_step(op, x, 2, -1), grad_last_c[:, :, None], 0)
    inputs = x, w, op("reshape", b, [-1]), c0, grad_h, grad_c, mask
    by_x, by_w, by_b, by_c0 = op("sru_bp", *inputs, c=c, per_sequence=True)
    return by_x, by_w, by_b[None], by_c0


@numbered_form(sru_bi_bp)
def _sru_bi_bp_by_number(
    op: Emit,
    x: Tensor,
    w: Tensor,
    b: Tensor,
    c0: Tensor,
    c: Tensor,
    grad_last_c: Tensor,
    grad_h: Tensor,
    mask: Tensor = None,
) -> Any:
    """It takes the states, and the gradient of each direction's last one only. The gradient of `w`
    is for each step.
    """
    halves = zip((-1, 0), op("split", grad_last_c, 1, count=2), strict=True)
    parts = [op("select", _is_step(op, x, 0, at)[:, None, None], half, 0) for at, half in halves]
    grad_c = op("concat", *parts, axis=2)
    return op("sru_bi_bp", x, w, b, c0, grad_h, grad_c, mask, c=c, per_step=True)
