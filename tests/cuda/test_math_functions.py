"""Right values on cuda where CuPy's own functions give wrong ones."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
import scipy.fft

from sdops.declarable.math.fourier import _cuda_irfftn
from tests.cuda.support import on_cuda


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("divide", (1 + 2j, np.inf), 0),
        ("sigmoid", (-1000,), 0),
        ("expm1", (1e-10 + 1e-10j,), 1e-10 + 1e-10j),
        ("sign", (complex(2, -np.inf),), -1j),
        ("pow", (0, 0), 1),
        ("pow", (1 + 1j, 8), 16),
    ],
)
def test_complex_functions(cupy, op, inputs, expected):
    (got,) = on_cuda(op, *(np.array([each], np.complex64) for each in inputs))
    np.testing.assert_allclose(got, [expected], rtol=1e-7)


@pytest.mark.parametrize("order", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_scaled_bessel_functions_do_not_overflow(cupy, order):
    x = np.array([95, 800, 1e30], np.float32)
    points = [mpmath.mpf(each) for each in x.tolist()]
    with mpmath.workdps(60):
        first = [float(mpmath.besseli(order, each) * mpmath.exp(-each)) for each in points]
        second = [float(mpmath.besselk(order, each) * mpmath.exp(each)) for each in points]
    np.testing.assert_allclose(*on_cuda(f"bessel_i{order}e", x), first, rtol=1e-6)
    np.testing.assert_allclose(*on_cuda(f"bessel_k{order}e", x), second, rtol=1e-6)


def test_the_mean_of_large_integers_is_exact(cupy):
    (mean,) = on_cuda("reduce_mean", np.array([-(2**60), -(2**60) - 3], np.int64))
    assert mean == -(2**60) - 1


@pytest.mark.parametrize(
    ("sizes", "axes"),
    [(None, (-1,)), (None, (2, 0)), ([4], (1,)), ([5], (1,)), ([14], (1,)), ([2, 7, 6], (0, 2, 1))],
)
def test_irfft_gives_cufft_only_the_spectrum_of_a_real_signal(sizes, axes):
    """The emulator has no cuFFT, so SciPy stands in for it and checks what cuFFT requires."""

    def irfft(spectrum, length, axis):
        signal = scipy.fft.irfft(spectrum, length, axis)
        kept = range(min(length // 2 + 1, spectrum.shape[axis]))
        again = scipy.fft.rfft(signal, axis=axis)
        np.testing.assert_allclose(again.take(kept, axis), spectrum.take(kept, axis), atol=1e-12)
        return signal

    x = np.random.default_rng(0).normal(size=(3, 5, 8)).view(complex)
    before = x.copy()
    xp = SimpleNamespace(fft=SimpleNamespace(ifftn=scipy.fft.ifftn, irfft=irfft))
    got = _cuda_irfftn(xp, x, sizes, axes)
    np.testing.assert_allclose(got, scipy.fft.irfftn(x, sizes, axes), atol=1e-12)
    np.testing.assert_array_equal(x, before)
