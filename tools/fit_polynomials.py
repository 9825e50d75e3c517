"""Print the coefficients in sdops/helpers/cpu: simd/elementary.py, staged/functions.py.

They interpolate at Chebyshev points. The random streams depend on every bit of them, so this
records where they came from; it is not a way to change them.
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 120
LOG_RANGE = (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
EXP_RANGE = (-mp.log(2) / 2, mp.log(2) / 2)
TURN_SQUARED_RANGE = (0, mp.mpf(1) / 64)

# Each function, its range, and its number of terms in float32 and, if it is used there, in float64.
FITS: dict[str, tuple[Callable[[Any], Any], tuple[Any, Any], *tuple[int, ...]]] = {
    "LOG": (lambda f: (mp.log1p(f) - f + f**2 / 2 - f**3 / 3) / f**4, LOG_RANGE, 8, 20),
    "EXP": (lambda r: (mp.expm1(r) - r) / r**2, EXP_RANGE, 5, 10),
    "SIN": (lambda z: mp.sinpi(2 * mp.sqrt(z)) / mp.sqrt(z), TURN_SQUARED_RANGE, 4, 7),
    "COS": (lambda z: (mp.cospi(2 * mp.sqrt(z)) - 1) / z, TURN_SQUARED_RANGE, 4, 7),
    "ERF": (lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), (0, 0.25), 5),
    "ERFC": (lambda t: mp.erfc(2 / t - 2) * mp.exp((2 / t - 2) ** 2) / t, (1 / mp.mpf(6.25), 1), 9),
}


def main() -> None:
    for name, (function, interval, *term_counts) in FITS.items():
        for dtype, terms in zip((np.float32, np.float64), term_counts, strict=False):
            # The shift keeps a node off 0, where these forms are 0/0.
            highest_first = mp.chebyfit(lambda x, f=function: f(x + 1e-25), interval, terms)
            rounded = [str(dtype(float(each))) for each in reversed(highest_first)]
            print(f"{name} {dtype.__name__}: {', '.join(rounded)}")


if __name__ == "__main__":
    main()
