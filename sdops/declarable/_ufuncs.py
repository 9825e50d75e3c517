"""The elementwise functions for which CuPy does not give NumPy's or SciPy's results.

Each takes `xp` first, and is NumPy's or SciPy's own function on the host. On CuPy arrays of the
dtypes for which CuPy's version differs, it is one small kernel.
"""

import operator
from functools import cache
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.gpu import load_cupy
from sdops.declarable._elementwise import Body, special

_PREAMBLE = """
// Smith's division. CuPy's gives NaN for an infinite divisor, where the quotient is 0.
template <typename R>
__device__ complex<R> quotient(complex<R> x, complex<R> y) {
    R a = x.real(), b = x.imag(), c = y.real(), d = y.imag();
    if (c == 0 && d == 0) return complex<R>(a / R(0), b / R(0));
    if (fabs(c) >= fabs(d)) return complex<R>(a + b * (d / c), b - a * (d / c)) / (c + d * (d / c));
    return complex<R>(a * (c / d) + b, b * (c / d) - a) / (d + c * (c / d));
}

template <typename R>
__device__ complex<R> without_nan(complex<R> x) {
    return complex<R>(isnan(x.real()) ? 0 : x.real(), isnan(x.imag()) ? 0 : x.imag());
}

// Returns a finite number that points the same way as x.
template <typename R>
__device__ complex<R> direction(complex<R> x) {
    R a = x.real(), b = x.imag();
    if (!isinf(x)) return without_nan(x);
    return complex<R>(copysign(R(isinf(a)), a), copysign(R(isinf(b)), b));
}
"""

# CuPy always takes a logarithm, so its powers of 0 may be NaN and its whole powers are inexact.
_POWER = """
typedef typename T::value_type R;
R n = y.real();
if (y == T(0)) {
    z = T(1);
} else if (x == T(0)) {
    z = n > 0 ? T(0) : quotient(x, x);
} else if (y.imag() == 0 && fabs(n) < 100 && n == floor(n)) {
    T product = T(1), factor = x;
    for (int bits = fabs(n); bits; bits /= 2, factor = factor * factor) {
        if (bits % 2) product = product * factor;
    }
    z = n < 0 ? quotient(T(1), product) : product;
} else {
    T logarithm = isinf(x) ? T(abs(x), arg(x)) : log(x), exponent = y * logarithm;
    bool is_lost = isnan(exponent.real()) && isnan(exponent.imag());
    if (is_lost && (isinf(y) || isinf(logarithm) || isinf(without_nan(y) * logarithm))) {
        // As in C, an infinite product keeps its direction.
        exponent = direction(y) * direction(logarithm) / R(0);
    }
    z = exp(exponent);
}
"""

# A number with one infinite part points along that axis.
_SIGN = """
auto size = abs(x);
if (isinf(x.real()) != isinf(x.imag())) {
    z = direction(x);
} else {
    z = size == 0 ? T(0) : x / size;
}
"""

# CuPy subtracts 1 from exp(x), which loses a small result.
_EXPM1 = """
auto a = x.real(), b = x.imag(), half_sine = sin(b / 2);
z = T(expm1(a) * cos(b) - 2 * half_sine * half_sine, exp(a) * sin(b));
"""

# CuPy takes the remainder of integers in floats. The lowest integer over -1 would overflow.
_FMOD = "z = y == 0 || (y < 0 && y == T(-1)) ? 0 : x % y;"

# This is NumPy's formula. CuPy's rounds differently near 0.
_LOG1P = "z = T(log(hypot(1 + x.real(), x.imag())), atan2(x.imag(), 1 + x.real()));"


@cache
def _kernel(name: str, count: int, code: str, preamble: str) -> Any:
    """Returns the CuPy kernel whose `code` sets z from `count` inputs, x and y, of one type T."""
    inputs = ", ".join(["T x", "T y"][:count])
    return load_cupy().ElementwiseKernel(inputs, "T z", code, f"sdops_{name}", preamble=preamble)


def _with_kernel(function: Body, kinds: str, code: str) -> Body:
    """Returns `function(*inputs)` as `f(xp, *inputs)`, which runs `code` on some CuPy arrays.

    Those are the arrays whose dtype is of one of NumPy's `kinds`. An input may be a Python number.
    """

    def corrected(xp: Any, *inputs: Any) -> Any:
        if xp is np or xp.result_type(*inputs).kind not in kinds:
            return function(*inputs)
        return _kernel(function.__name__, len(inputs), code, _PREAMBLE)(*inputs)

    return corrected


divide = _with_kernel(operator.truediv, "c", "z = quotient(x, y);")
power = _with_kernel(np.power, "c", _POWER)
sign = _with_kernel(np.sign, "c", _SIGN)
expm1 = _with_kernel(np.expm1, "c", _EXPM1)
log1p = _with_kernel(np.log1p, "c", _LOG1P)
fmod = _with_kernel(np.fmod, "iu", _FMOD)

# CuPy ships xsf, the C++ library that SciPy computes with, but has its own versions of these
# functions. They scale a Bessel function after it has overflowed, or differ at inf and NaN. Each
# has its C++ function here, and then the headers that it needs.
_XSF = {
    "j0": ("cephes::j0", "cephes/j0"),
    "j1": ("cephes::j1", "cephes/j1"),
    "y0": ("cephes::y0", "cephes/j0"),
    "y1": ("cephes::y1", "cephes/j1"),
    "i0": ("cephes::i0", "cephes/i0"),
    "i1": ("cephes::i1", "cephes/i1"),
    "i0e": ("cephes::i0e", "cephes/i0"),
    "i1e": ("cephes::i1e", "cephes/i1"),
    "k0e": ("cephes::k0e", "cephes/k0"),
    "k1e": ("cephes::k1e", "cephes/i1", "cephes/k1"),
    "expi": ("expi", "expint"),
}


def special_function(xp: Any, name: str, x: Array) -> Any:
    """Applies the named function of `scipy.special` to a float32 or float64 array."""
    if xp is np or name not in _XSF:
        return getattr(special(), name)(x)
    function, *headers = _XSF[name]
    preamble = "".join(f"#include <cupy/xsf/{header}.h>\n" for header in headers)
    return _kernel(name, 1, f"z = xsf::{function}(double(x));", preamble)(x)
