"""Cases for elementwise ops, whose references work in double precision."""

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case

X = np.zeros((2, 3), np.float32)
SPECIAL = [0, -0.0, 0.5, -0.5, 1.5, 2.5, 1e-4, 7, 100, -100, np.inf, -np.inf, np.nan]


def in_double(function):
    """A reference that works floats in double precision, and gives the first input's dtype."""

    def reference(*arrays, **arguments):
        dtype = arrays[0].dtype
        wide = "float64" if dtypes.is_float(dtype) else "complex128" if dtype.kind == "c" else dtype
        return np.asarray(function(*(x.astype(wide) for x in arrays), **arguments)).astype(dtype)

    return reference


def real_valued(function):
    """As `in_double`, but a complex input gives the dtype of its parts."""
    return lambda x: in_double(function)(x).real


def unary_samples(make):
    yield from (Call(make(3, 4)), Call(make()), Call(make(0, 2)))
    if make.is_float:
        yield Call(make.array(SPECIAL))


def binary_samples(make):
    yield Call(make(3, 4), make(3, 4))
    yield Call(make(2, 1, 3), make(4, 1))
    yield Call(make(), make())
    yield Call(make(0, 2), make(2))
    if make.is_float:
        yield Call(make.array(SPECIAL)[:, None], make.array(SPECIAL))


def unary_case(op, reference, *, rejects="bool", **fields):
    errors = [(Call(X.astype(rejects)), f"x must be .*, got {rejects}"), (Call(X, X), "at most 1")]
    return Case(op, reference, fields.pop("samples", unary_samples), errors, **fields)


def binary_case(op, reference, *, dtype="float32", errors=(), **fields):
    x = np.ones((2, 3), dtype)
    errors = [
        (Call(x, x.T), r"shapes \[2, 3\] and \[3, 2\] do not broadcast"),
        (Call(x, x.astype("float64")), "float64"),
        *errors,
    ]
    return Case(op, reference, fields.pop("samples", binary_samples), errors, **fields)
