"""Cases for `_bp` ops, made from those of their forward ops."""

import numpy as np

import sdops
from tests.ops.case import Call, Case, Maker


def backward_case(forward, reference, *, samples=None, tolerance=2, **fields):
    """For an op that takes `x`, `grad` and then the rest of what the forward op does."""

    def with_grad(call, make=None):
        x, *rest = call.inputs
        result = sdops.infer(forward.op, *call.inputs, **call.arguments)
        return Call(x, (make or Maker(result.dtype))(*result.shape), *rest, **call.arguments)

    def own_samples(make):
        return [with_grad(call, make) for call in (samples or forward.samples)(make)]

    first = next(iter(own_samples(Maker("float32"))))
    misfit = Call(first.inputs[0], np.zeros(7, np.float32), *first.inputs[2:], **first.arguments)
    return Case(
        f"{forward.op}_bp",
        reference,
        own_samples,
        errors=[(misfit, r"the forward result and of grad must match, got .* and \[7\]")],
        numbered=[tuple(map(with_grad, pair)) for pair in forward.numbered],
        tolerance=tolerance,
        gradient_of=forward.op,
        **fields,
    )


def _by_element(x, change):
    return np.reshape([change(unit.reshape(x.shape)) for unit in np.eye(x.size)], x.shape)


def by_unit_steps(function):
    """The gradient of a reference that is affine in its first input."""

    def reference(x, grad, *inputs, **arguments):
        def weighted(at):
            return np.sum(function(at, *inputs, **arguments) * grad.astype("float64"))

        origin = weighted(np.zeros(x.shape))
        return _by_element(x, lambda unit: weighted(unit) - origin).astype(x.dtype)

    return reference


def by_unit_steps_in_each(function, inputs, grad, **arguments):
    """The gradient for each input of a reference that is affine in each."""
    wide = [each.astype("float64") for each in inputs]

    def gradient(at):
        def of_one(x):
            return function(*wide[:at], x, *wide[at + 1 :], **arguments)

        return by_unit_steps(of_one)(inputs[at], grad)

    return list(map(gradient, range(len(inputs))))


def by_complex_steps(function, inputs, grads):
    """The gradients of an analytic function with several outputs, exact to rounding."""
    wide = [each.astype("float64") for each in inputs]

    def change(position, unit):
        moved = [*wide[:position], wide[position] + 1e-40j * unit, *wide[position + 1 :]]
        pairs = zip(function(*moved), grads, strict=True)
        return sum(np.sum(np.imag(y) * grad.astype("float64")) for y, grad in pairs) / 1e-40

    return [
        _by_element(x, lambda unit, at=at: change(at, unit)).astype(x.dtype)
        for at, x in enumerate(inputs)
    ]
