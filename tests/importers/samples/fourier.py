"""Fourier transforms. TensorFlow has no kernel on the CPU for the ND ones."""

from functools import partial

import numpy as np

from tests.importers.samples import ints, samples
from tests.ops.case import Call


def complex_samples(make):
    if make.dtype.kind == "c":
        yield from (Call(make(*shape)) for shape in [(2, 3, 4, 5), (1, 1, 8), (2, 3), (0, 2, 2)])


def real_samples(make, rank, inverse):
    if make.dtype.name not in (("complex64", "complex128") if inverse else ("float32", "float64")):
        return
    double = make().real.dtype == "float64"
    if inverse:
        dtypes = {"Treal": "float64" if double else "float32"}
    else:
        dtypes = {"Tcomplex": "complex128" if double else "complex64"}
    for lengths in [(3, 4, 6), (2, 3, 5), (1, 1, 1)]:  # A length of 0 aborts TensorFlow.
        yield Call(make(2, 3, 4, 6), ints(*lengths[-rank:]), **dtypes)
    yield Call(make(0, 2, 2, 4), ints(*[2] * rank), **dtypes)
    yield Call(make(2, 2, 2, 4), ints(*[2] * (rank + 1)), **dtypes)


for _rank, _suffix in enumerate(("", "2D", "3D"), start=1):
    samples(f"FFT{_suffix} IFFT{_suffix}")(complex_samples)
    samples(f"RFFT{_suffix}")(partial(real_samples, rank=_rank, inverse=False))
    samples(f"IRFFT{_suffix}")(partial(real_samples, rank=_rank, inverse=True))


def any_axes(name, dtype, transform):
    def calls(make):
        if make.dtype == dtype:
            yield Call(make(3, 2, 4), ints(4, 3), ints(2, 0))

    calls.definition = lambda *inputs: [transform(*inputs)]
    samples(name)(calls)


any_axes("FFTND", "complex64", np.fft.fftn)
any_axes("IFFTND", "complex64", np.fft.ifftn)
any_axes("RFFTND", "float32", np.fft.rfftn)
any_axes("IRFFTND", "complex64", np.fft.irfftn)
