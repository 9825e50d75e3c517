"""The references multiply by the matrix of each transform."""

import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X


def along(x, axis, length, op):
    terms = length // 2 + 1 if length else 0
    rows = np.arange(terms if op == "rfft" else length)
    columns = np.arange(x.shape[axis])
    matrix = np.exp(2j * np.pi * np.outer(rows, columns) / max(length, 1)) * (columns < length)
    if op == "irfft":  # Each term stands for its mirror image too, unless it is that image.
        matrix *= (columns < terms) * np.where(2 * columns % max(length, 1), 2, 1)
    matrix = matrix / max(length, 1) if op[0] == "i" else matrix.conj()
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def fourier_case(op):
    def reference(x, lengths=None, axes=None):
        double = x.real.itemsize == 8
        axes = range(-1 if lengths is None else -len(lengths), 0) if axes is None else axes
        if lengths is None:
            lengths = [x.shape[axis] for axis in axes]
            lengths[-1] = max(2 * lengths[-1] - 2, 0) if op == "irfft" else lengths[-1]
        x = x.astype(complex)
        for axis, length in zip(axes, lengths, strict=True):
            x = along(x, axis, length, op if axis == axes[-1] else op.replace("r", ""))
        if op == "irfft":
            return x.real.astype("float64" if double else "float32")
        return x.astype("complex128" if double else "complex64")

    def samples(make):
        yield from (Call(make(*shape)) for shape in [(8,), (2, 5), (1,), (0, 4), (2, 0)])
        yield from (Call(make(2, 3, 4), np.array(lengths)) for lengths in [[3], [9], [2, 6], [0]])
        yield Call(make(3, 2, 4), axes=np.array([2, 0]))
        yield Call(make(3, 0), np.array([2, 3]), np.array([-1, 0]))

    x = X.astype("complex64" if op == "irfft" else "float32")
    errors = [
        (Call(x, [2, 2, 2]), "axis -3 is out of range"),
        (Call(x, [-1]), "lengths has a negative size"),
        (Call(x, [2], [0, 1]), "1 lengths for 2 axes"),
        (Call(x, axes=[1, -1]), "an axis twice"),
        (Call(x, np.int32([])), "an axis to transform"),
    ]
    return Case(op, reference, samples, errors, tolerance=5)


CASES = [fourier_case(op) for op in ("fft", "ifft", "rfft", "irfft")]
