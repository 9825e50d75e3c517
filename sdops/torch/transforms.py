"""How autograd and `torch.func` differentiate and batch a function."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C import _functorch
from torch.autograd import forward_ad

from sdops.bridging.batching import call_on_batch
from sdops.bridging.derivatives import Pullback, Pushforward
from sdops.bridging.functions import ArrayFunction, OpCall
from sdops.bridging.inference import deciding_operands, traced_size_error
from sdops.torch import shapes
from sdops.torch.operator import LIBRARY, call_operator, decode, empty_results
from sdops.torch.tensors import run

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_plain(tensor: Any) -> bool:
    """True for a tensor that holds data, and that no transform has wrapped."""
    return (
        type(tensor) in _PLAIN_TYPES
        and not _functorch.is_functorch_wrapped_tensor(tensor)
        and not tensor.is_meta
    )


def is_tracing() -> bool:
    """True if something records the calls of operators."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch.compiler.is_compiling()
    )


def apply(function: ArrayFunction, device: Any, tensors: Sequence[Any]) -> Sequence[Any]:
    """Returns the function's results, as PyTorch's current transforms and tracers need them."""
    results: Sequence[Any]
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        results = _Transformed.apply(function, device, *tensors)
    elif is_tracing() or device.type == "meta" or not all(map(is_plain, tensors)):
        results = call_operator(function, device, list(map(_functorch.unwrap_if_dead, tensors)))
    # The dispatcher would take several times as long as a small op.
    elif torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        results = _Eager.apply(function, device, *tensors)
    else:
        results = run(function, device, tensors)
    return results


def _is_differentiable(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _save(
    ctx: Any, function: ArrayFunction, device: Any, tensors: Sequence[Any], results: Sequence[Any]
) -> None:
    """Keeps what the backward pass needs."""
    ctx.function, ctx.device, ctx.count = function, device, len(tensors)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors, *(results if function.saves_results else ()))


# A compiled function may call `backward`, and Dynamo must not then trace our NumPy code.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _gradients(ctx: Any, needed: Sequence[bool], grads: Sequence[Any]) -> list[Any]:
    """Returns the gradient of each operand, or None where it is zero or is not `needed`."""
    inputs = tuple([at for at, is_needed in enumerate(needed) if is_needed])
    outputs = tuple([at for at, x in enumerate(grads) if x is not None and _is_differentiable(x)])
    found: list[Any] = [None] * ctx.count
    if inputs and outputs:
        saved, pullback = ctx.saved_tensors, Pullback(ctx.function, ctx.count, inputs, outputs)
        results = apply(pullback, ctx.device, [*saved, *[grads[at] for at in outputs]])
        for at, gradient in zip(inputs, results, strict=True):
            found[at] = gradient.to(saved[at].device)
    return found


class _Eager(torch.autograd.Function):  # type: ignore[misc]
    """A function of plain tensors. PyTorch calls this form of Function the most quickly."""

    @staticmethod
    def forward(ctx: Any, function: ArrayFunction, device: Any, *tensors: Any) -> tuple[Any, ...]:
        results = run(function, device, tensors)
        _save(ctx, function, device, tensors, results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return None, None, *_gradients(ctx, ctx.needs_input_grad[2:], grads)


class _Transformed(torch.autograd.Function):  # type: ignore[misc]
    """A function under `torch.func`'s transforms, or forward-mode differentiation."""

    @staticmethod
    def forward(function: ArrayFunction, device: Any, *tensors: Any) -> tuple[Any, ...]:
        return tuple(call_operator(function, device, tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        function, device, *tensors = inputs
        _save(ctx, function, device, tensors, output)
        ctx.save_for_forward(*tensors, *output)

    backward = _Eager.backward

    @staticmethod
    def jvp(ctx: Any, _function: None, _device: None, *tangents: Any) -> tuple[Any, ...]:
        saved = ctx.saved_tensors
        results = saved[ctx.count :]
        inputs = tuple(at for at, x in enumerate(tangents) if x is not None)
        outputs = tuple(at for at, y in enumerate(results) if _is_differentiable(y))
        found = {}
        if outputs:
            pushforward = Pushforward(ctx.function, ctx.count, inputs, outputs)
            operands = [*saved, *(tangents[at] for at in inputs)]
            found = dict(zip(outputs, apply(pushforward, ctx.device, operands), strict=True))
        return tuple(map(found.get, range(len(results))))

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], function: ArrayFunction, device: Any, *tensors: Any
    ) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        results = _map(function, device, tensors, in_dims[2:], info.batch_size)
        return tuple(results), (0,) * len(results)


def _map(
    function: ArrayFunction, device: Any, tensors: Sequence[Any], axes: Sequence[Any], size: Any
) -> Sequence[Any]:
    """Returns the results for a batch, whose members lie along `axes` and then along the first."""
    batches = [
        x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(tensors, axes, strict=True)
    ]
    members = [torch.empty(x.shape[1:], dtype=x.dtype, device="meta") for x in batches]
    specs, example = list(map(shapes.spec_of, members)), shapes.with_numbers(function.root)
    results = call_on_batch(function, batches, specs, lambda f, xs: apply(f, device, xs))
    if results is not None:
        return results
    if isinstance(function, OpCall):
        varying = [at for at in deciding_operands(example, specs) if axes[at] is not None]
        if varying:
            raise traced_size_error(function, varying).within(repr(function))
    if size == 0:
        return [y.expand(0, *y.shape) for y in empty_results(function, device, members)]
    # Unlike indexing, `unbind` has a gradient that takes no longer than one pass over the batch.
    columns = [
        [x] * int(size) if axis is None else x.unbind(axis)
        for x, axis in zip(tensors, axes, strict=True)
    ]
    rows = [apply(function, device, operands) for operands in zip(*columns, strict=True)]
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def _save_for_operator(ctx: Any, inputs: tuple[Any, ...], output: list[Any]) -> None:
    text, tensors, sizes, device = inputs
    _save(ctx, decode(text, sizes), device, tensors, output)
    ctx.size_count = len(sizes)


def _operator_backward(ctx: Any, grads: list[Any]) -> tuple[Any, ...]:
    # PyTorch takes an empty list for one of tensors, and then wants a list of their gradients.
    by_size: list[Any] | None = None if ctx.size_count else []
    return None, _gradients(ctx, ctx.needs_input_grad[1], grads), by_size, None


torch.library.register_autograd(
    "sdops::execute", _operator_backward, setup_context=_save_for_operator, lib=LIBRARY
)
