"""The record that describes an op to the shared checks in test_cases.py."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

import sdops
from sdops.core import dtypes

TOLERANCES = {
    "float16": 1e-3,
    "bfloat16": 8e-3,
    "float32": 2e-6,
    "complex64": 2e-6,
    "float64": 1e-14,
    "complex128": 1e-14,
}
WORDS = np.array(
    [b"", b"a", b"a\0", b" Two  words ", b"a,b,,c", "\u00c9t\u00e9".encode(), b"\xffx"], object
)


class Call:
    """Inputs and arguments, written as for `sdops.execute`."""

    def __init__(self, *inputs, **arguments):
        self.inputs = inputs
        self.arguments = arguments

    def map(self, function):
        """The call with `function` applied to each NumPy array in it."""

        def mapped(value):
            return function(value) if isinstance(value, np.ndarray) else value

        arguments = {name: mapped(value) for name, value in self.arguments.items()}
        return Call(*map(mapped, self.inputs), **arguments)

    def arrays(self):
        values = (*self.inputs, *self.arguments.values())
        return [value for value in values if isinstance(value, np.ndarray)]

    def __repr__(self):
        shown = self.map(lambda array: sdops.Spec(array.shape, array.dtype))
        return f"Call({shown.inputs}, {shown.arguments})"


class Maker:
    """Makes seeded arrays in the dtype under test."""

    def __init__(self, dtype):
        self.dtype = dtypes.as_dtype(dtype)
        self.is_float = dtypes.is_float(self.dtype)
        self.rng = np.random.default_rng(0)

    def __call__(self, *shape, low=-3, high=3):
        """Uniform values from `low` to `high`; unsigned ones start at 0."""
        if self.dtype == dtypes.STRING:
            return np.asarray(WORDS[self.rng.integers(len(WORDS), size=shape)], object)
        if self.dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtypes.is_integer(self.dtype):
            low = max(low, 0) if self.dtype.kind == "u" else low
            return self.array(self.rng.integers(np.ceil(low), high, shape, endpoint=True))
        real, imaginary = self.rng.uniform(low, high, (2, *shape))
        return self.array(real + 1j * imaginary if self.dtype.kind == "c" else real)

    def array(self, values):
        return np.asarray(values).astype(self.dtype)


@dataclass(frozen=True)
class Case:
    op: str
    # Takes a call's inputs and arguments and gives the outputs, dtypes included, without sdops.
    reference: Callable
    # Takes a Maker and yields Calls. One must have an empty input or output.
    samples: Callable[[Maker], Iterable[Call]]
    # Calls that must fail, each with a pattern that its message must match.
    errors: Sequence[tuple[Call, str]]
    # Each is a call in the numbered form; then the same call by name, or its outputs; and then,
    # if the numbered call uses one, a synonym of the op.
    numbered: Sequence[tuple] = ()
    # The dtypes to make samples in; by default, all that the first input allows.
    dtypes: Sequence[str] | None = None
    # A multiple of TOLERANCES, relative and absolute. 0 asks for equality.
    tolerance: float = 0
    # For a `_bp` op, the forward op, whose finite differences it is checked against.
    gradient_of: str | None = None
    # For a rule that is not the derivative of the op's own arithmetic, as a sampler's may not be:
    # takes a call, and gives the function of calls near it whose derivative the rule is, or None.
    differenced: Callable | None = None
    # False for a sample whose gradient the op refuses.
    is_differentiable: Callable[[Call], bool] = lambda call: True
    takes_empty: bool = True

    def dtype_names(self):
        return self.dtypes or tuple(sdops.describe(self.op).inputs[0].dtypes) or dtypes.ALL
