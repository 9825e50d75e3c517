"""`default_rng` and `Generator`: the interface of NumPy's Generator, on top of the random ops."""

import hashlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import BitGenerator, RandomState, SeedSequence

from sdops.core.dtypes import INT64
from sdops.core.errors import (
    InvalidValueError,
    UnsupportedError,
    raise_within,
    shown,
    user_errors,
)
from sdops.core.float_errors import ERROR_STATE, ignoring_all
from sdops.core.limits import require_array_limit
from sdops.generator import continuous, discrete, selection
from sdops.generator.arguments import as_integers, as_size
from sdops.generator.calls import Call, sample_reals, sample_standard
from sdops.generator.errors import RangeError
from sdops.registry.platforms import find_platform

# The version of the state that a pickle holds. Later releases must go on reading this one.
_STATE_VERSION = 1
# Offsets are multiples of 8, where a Philox block of any op starts, and leave room for any array.
_OFFSET_MASK = 2**61 - 8


def default_rng(seed: Any = None, device: str = "cpu") -> "Generator":
    """Returns a Generator, which a program can use in place of `np.random.default_rng(seed)`.

    `seed` is an integer of any size, a sequence of integers, a SeedSequence, or None for entropy
    from the operating system. A Generator is returned as it is, and one of NumPy's is asked for a
    key. Arrays are drawn on `device`, "cpu" or "cuda", with the same bits on both.
    """
    if not isinstance(seed, Generator):
        return Generator(seed, device)
    if device not in ("cpu", seed.device):
        raise InvalidValueError(f"default_rng: seed is on {seed.device!r}, not {shown(device)}")
    return seed


def _key_of(seed: Any) -> int:
    """Returns the 128-bit key for a seed."""
    if isinstance(seed, np.random.Generator | BitGenerator | RandomState):
        source = seed if isinstance(seed, RandomState) else np.random.default_rng(seed)
        return int.from_bytes(source.bytes(16), "little")
    with user_errors():
        sequence = seed if isinstance(seed, SeedSequence) else SeedSequence(seed)
    low, high = sequence.generate_state(2, np.uint64).tolist()
    return int(low | high << 64)


def _spawn(call: Call, size: None, n_children: Any) -> list["Generator"]:
    """Returns Generators whose keys are hashes of the call's place and their own numbers."""
    count = as_integers("n_children", n_children)
    if type(count) is not int or not 0 <= count < 2**32:
        raise RangeError(f"n_children must be from 0 to 2^32 - 1, got {shown(n_children)}")
    require_array_limit((count, 32), INT64)  # About what the children take.
    children = [object.__new__(Generator) for _ in range(count)]
    for number, child in enumerate(children):
        message = b"".join(x.to_bytes(8, "little") for x in (call.seed, call.offset, number))
        key = int.from_bytes(hashlib.blake2b(message, digest_size=16).digest(), "little")
        child._start(key, 0, call.device)
    return children


class Generator:
    """Draws random numbers through the methods of `np.random.Generator`. See `default_rng`.

    Its state is a key and a count of its calls. Each call draws from a stream of its own, so
    threads may share a Generator, and a copy or a pickle resumes exactly.

    A method's parameters are numbers or arrays, which broadcast to `size`. Without a `size`, the
    result has their shape, and is a Python number if they are all scalars.
    """

    # Pickles name the class by its public name, which outlasts any move of this module.
    __module__ = "sdops"

    def __init__(self, seed: Any = None, device: str = "cpu") -> None:
        try:
            self._start(_key_of(seed), 0, device)
        except Exception as error:
            raise_within("default_rng", error)

    def _start(self, key: int, calls: int, device: str) -> None:
        self._key, self._offset = key, key >> 64 & _OFFSET_MASK
        self._device = find_platform(device).name
        # Taking a number from this is atomic, and unlike a lock it is safe across a fork.
        self._calls = itertools.count(calls)

    @property
    def device(self) -> str:
        """The device that the Generator's arrays are on: "cpu" or "cuda"."""
        return self._device

    def __getstate__(self) -> dict[str, Any]:
        # The text "count(n)" is the only way to read a counter without advancing it.
        calls = int(repr(self._calls).removeprefix("count(").removesuffix(")"))
        return {"version": _STATE_VERSION, "key": self._key, "calls": calls, "device": self._device}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != _STATE_VERSION:
            raise UnsupportedError("this Generator was pickled by a later release of sdops")
        self._start(state["key"], state["calls"], state["device"])

    def __repr__(self) -> str:
        return "<sdops.Generator on {device}, after {calls} calls>".format(**self.__getstate__())

    def _call(self, name: str, function: Callable[..., Any], size: Any, *arguments: Any) -> Any:
        """Returns `function(call, size, *arguments)` for the next call. Errors name the method.

        NumPy's floating-point errors are ignored meanwhile.
        """
        seed = (self._key + next(self._calls)) % 2**64
        call = tuple.__new__(Call, (seed, self._offset, self._device))
        float_errors = ERROR_STATE.set(ignoring_all(ERROR_STATE.get()))
        try:
            return function(call, None if size is None else as_size(size), *arguments)
        except RuntimeWarning:  # The caller has turned warnings into errors.
            raise
        except Exception as error:
            raise_within(name, error)
        finally:
            ERROR_STATE.reset(float_errors)

    def spawn(self, n_children: int) -> list["Generator"]:
        """Returns new Generators, which are independent of each other and of this one."""
        children: list[Generator] = self._call("spawn", _spawn, None, n_children)
        return children

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Returns uniform draws on [0, 1), in float32 or float64."""
        return self._call("random", sample_standard, size, "randomuniform", dtype, out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Returns uniform draws on [low, high), or `low` where the two are equal."""
        return self._call("uniform", continuous.uniform, size, low, high)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Returns uniform integers in [low, high), or in [0, low) if there is no `high`.

        With `endpoint`, the upper bound is included. One draw is a scalar of the type `dtype`.
        """
        return self._call("integers", discrete.integers, size, low, high, dtype, endpoint)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns normal draws with mean `loc` and standard deviation `scale`."""
        given = {"loc": loc, "scale": scale}
        return self._call("normal", sample_reals, size, "random_normal", given)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Returns normal draws with mean 0 and standard deviation 1, in float32 or float64."""
        return self._call("standard_normal", sample_standard, size, "random_normal", dtype, out)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """Returns draws whose logarithms are normal, with this mean and standard deviation."""
        given = {"mean": mean, "sigma": sigma}
        return self._call("lognormal", sample_reals, size, "random_lognormal", given)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns exponential draws with mean `scale`."""
        return self._call("exponential", sample_reals, size, "random_exponential", {"scale": scale})

    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        """Returns exponential draws with mean 1, in float32 or float64. `method` has no effect."""
        op = "random_exponential"
        return self._call("standard_exponential", sample_standard, size, op, dtype, out)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns gamma draws with mean `shape * scale`."""
        return self._call("gamma", continuous.gamma, size, shape, scale)

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None
    ) -> Any:
        """Returns gamma draws with scale 1, in float32 or float64."""
        return self._call("standard_gamma", continuous.standard_gamma, size, shape, dtype, out)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        """Returns beta draws with mean `a / (a + b)`."""
        return self._call("beta", continuous.beta, size, a, b)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        """Returns Dirichlet draws for the vector `alpha`, each along a new last axis."""
        return self._call("dirichlet", continuous.dirichlet, size, alpha)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        """Returns chi-squared draws with `df` degrees of freedom."""
        return self._call("chisquare", continuous.chisquare, size, df)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        """Returns draws from Student's t distribution with `df` degrees of freedom."""
        return self._call("standard_t", sample_reals, size, "random_student_t", {"df": df})

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns draws from the Laplace, or double exponential, distribution."""
        given = {"loc": loc, "scale": scale}
        return self._call("laplace", sample_reals, size, "random_laplace", given)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns draws from the Gumbel distribution of maxima, whose mode is `loc`."""
        given = {"loc": loc, "scale": scale}
        return self._call("gumbel", sample_reals, size, "random_gumbel", given)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Returns draws from the logistic distribution."""
        given = {"loc": loc, "scale": scale}
        return self._call("logistic", sample_reals, size, "random_logistic", given)

    def weibull(self, a: Any, size: Any = None) -> Any:
        """Returns Weibull draws with shape `a` and scale 1."""
        return self._call("weibull", sample_reals, size, "random_weibull", {"a": a})

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Returns Poisson draws with mean `lam`."""
        return self._call("poisson", discrete.poisson, size, lam)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """Returns the number of successes in `n` trials, each of chance `p`."""
        return self._call("binomial", discrete.binomial, size, n, p)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """Returns the number of failures before `n` successes, each of chance `p`."""
        return self._call("negative_binomial", discrete.negative_binomial, size, n, p)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        """Returns how many of `n` trials fall in each category, along the last axis.

        The last category has whatever probability the others in `pvals` leave.
        """
        return self._call("multinomial", discrete.multinomial, size, n, pvals)

    def geometric(self, p: Any, size: Any = None) -> Any:
        """Returns the number of trials up to and including the first success, of chance `p`."""
        return self._call("geometric", sample_reals, size, "random_geometric", {"p": p}, INT64)

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Any:
        """Returns normal vectors with this mean and covariance, each along a new last axis.

        `method` factorises `cov`: "svd", "eigh" or "cholesky". `check_valid` says what to do if
        `cov` is not positive semidefinite to within `tol`: "warn", "raise" or "ignore".
        """
        given = mean, cov, check_valid, tol, method
        return self._call("multivariate_normal", continuous.multivariate_normal, size, *given)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Returns members of `a` along `axis`, or numbers below `a` if it is an integer.

        `p` holds the members' probabilities, which are equal by default. The sample is always in
        the order in which it was drawn, so `shuffle` has no effect.
        """
        return self._call("choice", selection.choice, size, a, replace, p, axis)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """Returns a copy of `x`, or `arange(x)` for an integer, in a random order along `axis`."""
        return self._call("permutation", selection.permutation, None, x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Puts an array or a mutable sequence in a random order along `axis`, in place."""
        self._call("shuffle", selection.shuffle, None, x, axis)
