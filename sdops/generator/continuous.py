"""The continuous distributions for which a Generator does more than pass its arguments to an op.

The gamma, beta and Dirichlet ops refuse parameters such as 0, inf and NaN, to which NumPy gives a
result. A call with one of those is worked out on the host, from draws with ordinary parameters.
"""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from sdops.core.dtypes import FLOAT64, DType
from sdops.core.errors import InvalidTypeError, InvalidValueError, shown, user_errors
from sdops.core.gpu import to_host
from sdops.generator.arguments import (
    Size,
    as_float_dtype,
    as_host_array,
    as_real,
    require,
    size_of_out,
)
from sdops.generator.calls import Call
from sdops.generator.errors import FactorisationError, RangeError
from sdops.helpers.common.random import CONCENTRATION_LIMIT

# How far along its stream a call makes a second set of gamma draws.
_SECOND_SET = 2**61


def uniform(call: Call, size: Size, low: Any, high: Any) -> Any:
    low, high = as_real("low", low), as_real("high", high)
    try:
        return call.sample("randomuniform", size, {"low": low, "high": high}, dtype=FLOAT64)
    except InvalidValueError as error:
        with user_errors():
            is_finite = np.isfinite(to_host(high) - to_host(low)).all()
        raise error if is_finite else RangeError("high - low must be finite") from None


def _gamma_on_host(call: Call, size: Size, shape: Any, scale: Any, dtype: DType) -> Any:
    """Returns gamma draws as a NumPy array or scalar, for any parameters that are not negative."""
    shape, scale = (np.asarray(to_host(each), dtype) for each in (shape, scale))
    rate = 1 / scale
    usual_shape, usual_rate = ((each > 0) & (each < math.inf) for each in (shape, rate))
    usual = {"alpha": np.where(usual_shape, shape, 1), "beta": np.where(usual_rate, rate, 1)}
    draws = np.asarray(call.on_host().sample("random_gamma", size, usual), dtype)
    return draws * np.where(usual_shape, 1, shape) * np.where(usual_rate, 1, scale)


def gamma(call: Call, size: Size, shape: Any, scale: Any) -> Any:
    shape, scale = as_real("shape", shape), as_real("scale", scale)
    rate = math.inf if type(scale) is float and scale == 0 else 1 / scale
    try:
        return call.sample("random_gamma", size, {"alpha": shape, "beta": rate}, dtype=FLOAT64)
    except InvalidValueError:
        pass
    require("shape", shape, shape < 0, "at least 0")
    require("scale", scale, scale < 0, "at least 0")
    return call.result(_gamma_on_host(call, size, shape, scale, FLOAT64), size)


def standard_gamma(call: Call, size: Size, shape: Any, dtype: Any, out: Any) -> Any:
    shape, dtype = as_real("shape", shape), as_float_dtype(dtype)
    if out is not None:
        size = size_of_out(out, size, dtype, call.device)
        if not out.flags.c_contiguous:
            raise InvalidValueError("out must be C-contiguous")
    try:
        return call.sample("random_gamma", size, {"alpha": shape}, dtype=dtype, out=out)
    except InvalidValueError:
        pass
    require("shape", shape, shape < 0, "at least 0")
    draws = call.result(_gamma_on_host(call, size, shape, 1.0, dtype), size)
    if out is not None:
        out[...] = draws
    return draws if out is None else out


def chisquare(call: Call, size: Size, df: Any) -> Any:
    df = as_real("df", df)
    require("df", df, df <= 0, "positive")
    return gamma(call, size, df / 2, 2.0)


def beta(call: Call, size: Size, a: Any, b: Any) -> Any:
    a, b = as_real("a", a), as_real("b", b)
    try:
        return call.sample("random_beta", size, {"alpha": a, "beta": b}, dtype=FLOAT64)
    except InvalidValueError:
        pass
    require("a", a, a <= 0, "positive")
    require("b", b, b <= 0, "positive")
    with user_errors():
        a, b = np.broadcast_arrays(to_host(a), to_host(b))
    is_usual = (a < CONCENTRATION_LIMIT) & (b < CONCENTRATION_LIMIT)
    usual = {"alpha": np.where(is_usual, a, 1), "beta": np.where(is_usual, b, 1)}
    draws = call.on_host().sample("random_beta", size, usual)
    # At half their scale, two finite draws have a finite sum.
    own = _gamma_on_host(call, size, a, 0.5, FLOAT64)
    rest = _gamma_on_host(call.on_host(_SECOND_SET), size, b, 0.5, FLOAT64)
    return call.result(np.where(is_usual, draws, own / (own + rest)), size)


def dirichlet(call: Call, size: Size, alpha: Any) -> Any:
    alpha, size = as_real("alpha", alpha), size or ()
    if type(alpha) is float:
        raise InvalidTypeError(f"alpha must be a sequence, got {alpha}")
    if alpha.ndim > 1:
        raise InvalidValueError(f"alpha must have rank 1, got shape {alpha.shape}")
    with suppress(InvalidValueError):
        return call.run("random_dirichlet", size, alpha)
    alpha = to_host(alpha)
    require("alpha", alpha, alpha < 0, "at least 0")
    if (alpha < CONCENTRATION_LIMIT).all():
        shares = call.on_host().run("random_dirichlet", size, alpha[alpha > 0])
        draws = np.zeros((*size, len(alpha)))
        draws[..., alpha > 0] = shares
        return call.place(draws)
    # At this scale, finite draws have a finite sum.
    draws = _gamma_on_host(call, (*size, len(alpha)), alpha, 0.5 / len(alpha), FLOAT64)
    return call.place(draws / draws.cumsum(axis=-1)[..., -1:])


def _square_root(cov: Any, method: str, tol: float) -> tuple[Any, bool]:
    """Returns a matrix F with `F @ F.T == cov`, and whether `cov` is positive semidefinite.

    Apart from Cholesky's, F is the symmetric root, which does not depend on the signs and bases
    that a build of LAPACK chooses for the eigenvectors.
    """
    if method == "cholesky":
        return np.linalg.cholesky(cov), True
    if method == "eigh":
        values, vectors = np.linalg.eigh(cov)
        is_valid = not (values < -tol).any()
    else:
        vectors, values, right = np.linalg.svd(cov)
        is_valid = (abs((right.T * values) @ right - cov) <= tol + tol * abs(cov)).all()
    return (vectors * np.sqrt(abs(values))) @ vectors.T, is_valid


def multivariate_normal(
    call: Call, size: Size, mean: Any, cov: Any, check_valid: str, tol: Any, method: str
) -> Any:
    if not isinstance(method, str) or method not in ("svd", "eigh", "cholesky"):
        raise InvalidValueError(f"method must be 'svd', 'eigh' or 'cholesky', got {shown(method)}")
    if not isinstance(check_valid, str) or check_valid not in ("warn", "raise", "ignore"):
        choices = "'warn', 'raise' or 'ignore'"
        raise InvalidValueError(f"check_valid must be {choices}, got {shown(check_valid)}")
    mean, cov, tol = as_host_array("mean", mean), as_host_array("cov", cov), as_real("tol", tol)
    if type(tol) is not float:
        raise InvalidTypeError(f"tol must be a number, got an array of shape {tol.shape}")
    if mean.ndim != 1 or cov.shape != mean.shape * 2 or not mean.size:
        got = f"{mean.shape} and {cov.shape}"
        raise InvalidValueError(f"mean and cov must have shapes (n,) and (n, n), n > 0, got {got}")
    if method == "svd" and not np.isfinite(cov).all():  # LAPACK may never return.
        raise FactorisationError("cov must be finite")
    try:
        root, is_valid = _square_root(cov, method, tol)
    except np.linalg.LinAlgError as error:
        raise FactorisationError(f"cov cannot be factorised by {method}: {error}") from None
    if not is_valid and check_valid != "ignore":
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise InvalidValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=4)

    normals = call.run("random_normal", (*(size or ()), len(mean)), dtype=FLOAT64)
    draws = normals.reshape(-1, len(mean)) @ call.place(root).T
    draws += call.place(mean)
    return draws.reshape(normals.shape)
