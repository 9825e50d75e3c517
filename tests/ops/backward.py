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


def derived_case(forward, function, **fields):
    """For a `_bp` op from `derive_bp`, whose forward op is the analytic `function`."""
    required = sum(not each.optional for each in sdops.describe(forward.op).inputs)

    def with_grad(call, make=None):
        result = sdops.infer(forward.op, *call.inputs, **call.arguments)
        grad = (make or Maker(result.dtype))(*result.shape)
        return Call(*call.inputs[:required], grad, *call.inputs[required:], **call.arguments)

    def reference(*inputs, **named):
        grad, rest = inputs[required], inputs[required + 1 :]
        return by_complex_steps(
            lambda *x: [function(*x, *rest, **named)], inputs[:required], [grad]
        )

    first = with_grad(next(iter(forward.samples(Maker("float32")))))
    misfit = Call(*first.inputs[:required], np.zeros(7, np.float32), **first.arguments)
    fields.setdefault("numbered", [tuple(map(with_grad, pair)) for pair in forward.numbered[:1]])
    return Case(
        f"{forward.op}_bp",
        reference,
        lambda make: [with_grad(call, make) for call in forward.samples(make)],
        errors=[(misfit, "the forward result and of grad must match")],
        dtypes=forward.dtypes,
        tolerance=4 * max(forward.tolerance, 1),
        gradient_of=forward.op,
        **fields,
    )
